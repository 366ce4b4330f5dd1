"""The answer of `monitor matrix`: a period's confusion matrix."""

from datetime import datetime

import numpy as np

from monitor import formatting
from monitor.days import FIRST_DAY, LAST_DAY
from monitor.evaluate.counts import FN, TP
from monitor.evaluate.figures import Row, count_cells
from monitor.evaluate.history import History
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.plan import BY_DAY
from monitor.evaluate.voided import void_notice
from monitor.formatting import percent, plural
from monitor.investigate.answer import Answer, period_cells, stored_days
from monitor.investigate.classes import baseline

COLUMNS = ("model", "actual", "predicted", "count", "from", "to", "provisional")
UNDECIDED = "(none)"


def matrix(tallied: History, now: datetime, first: int = FIRST_DAY, last: int = LAST_DAY) -> Answer:
    """A row for each actual and predicted class, at the live operating point."""
    first, last = stored_days(tallied, now, first, last)
    tallies = tallied.total(BY_DAY, first, last)
    one_bin = np.zeros(len(tallies), np.int64)
    total = tallied.count(tallies, one_bin, 1)[0]
    actual = predicted = tallied.model.classes or ["positive", "negative"]
    cells = tallied.matrix(tallies) if tallied.model.classes else np.array([[total.tp, total.fn], [total.fp, total.tn]])
    if tallied.model.classes:
        support = tallied.each_class(tallies, one_bin, 1).of(TP, FN)[:, 0]
        # A labelled row without a decision is a miss, and needs a column of its own.
        if (undecided := (support - cells.sum(axis=1)).round(6)).any():
            cells, predicted = np.column_stack([cells, undecided]), [*actual, UNDECIDED]
    shared = period_cells(first, last) | {"provisional": last >= first_provisional(tallied, now)}
    rows: list[Row] = [
        {"model": tallied.name, "actual": truth, "predicted": guess, "count": count} | shared
        for truth, counts in zip(actual, cells, strict=True)
        for guess, count in zip(predicted, count_cells(counts), strict=True)
    ]
    lines = [f"{tallied.name}, {formatting.days(first, last)}{' (provisional)' * shared['provisional']}."]
    if notice := void_notice(tallied, now, last, ["accuracy"], as_seen=True):
        lines.append(notice)
    elif total.hidden:
        low, high = (percent(end, tallied.model.bounds("accuracy")) for end in total.interval("accuracy"))
        lines.append(f"Accuracy is between {low} and {high}, since blocked predictions show no outcome.")
    elif labelled := cells.sum():
        accuracy = percent(cells.trace() / labelled, tallied.model.bounds("accuracy"))
        at_most = "at most " * tallied.is_best_case(first, last)
        lines.append(
            f"Accuracy {at_most}{accuracy}; always guessing the commonest class "
            f"scores {percent(baseline(tallied, tallies, one_bin, 1, None)[0])}."
        )
    if total.represented:
        lines.append(f"A review sample stands for {plural(total.represented, 'unlabelled prediction')}.")
    if total.left_out:
        lines.append(f"Left out: {plural(total.left_out, 'unlabelled prediction')}.")
    return Answer(rows, COLUMNS, lines)
