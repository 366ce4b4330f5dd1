"""The answer of `monitor compare`: two sides as they ran and at equal flagged volume."""

from collections.abc import Sequence
from datetime import datetime
from math import hypot

import numpy as np

from monitor import formatting
from monitor.days import FIRST_DAY, LAST_DAY
from monitor.errors import MonitorError
from monitor.evaluate.counts import DECIDED, Counts, safe_divide, wilson
from monitor.evaluate.figures import ENDS, Row, cells, estimate_columns, figure_columns, to_rows
from monitor.evaluate.history import History
from monitor.evaluate.late.estimates import FinalCounts, final_counts, final_segments
from monitor.evaluate.late.maturity import awaits_labels, first_provisional
from monitor.formatting import percent, signed_points
from monitor.investigate.advice import has_scores, hidden_outcomes
from monitor.investigate.answer import Answer, period_cells
from monitor.investigate.matrix import baseline, class_place
from monitor.investigate.sides import CLOSE_ENOUGH, Side, at_flag_rate, choose_sides
from monitor.metrics import METRICS

COLUMNS = (
    *("at", "side", "model", "class", "from", "to", "threshold", "volume", "flagged", "flag_rate"),
    *("tp", "fp", "fn", "tn", "unlabelled", "precision", "precision_low", "precision_high"),
    *("recall", "recall_low", "recall_high", "provisional", "awaits_labels"),
)
DIFFERENCE = "difference"
_UNTOLD = "it needs final days, since the labels that are still to come cannot be estimated"
_COMPARED = [name for name, metric in METRICS.items() if not metric.lower_is_better]


def compare(
    histories: Sequence[History],
    now: datetime,
    first: int = FIRST_DAY,
    last: int = LAST_DAY,
    names: Sequence[str] = (),
    by: str | None = None,
) -> Answer:
    """Three rows for each operating point or class: each side, then the second less the first."""
    one, other = sides = choose_sides(histories, now, first, last, names, by)
    for side in sides:
        if not len(side.tallies()):
            raise MonitorError(f"{side.title} has no predictions for {formatting.days(*side.days)}. Choose other days.")
    waiting = any(_waits(side, now) for side in sides)
    classes = one.history.model.classes
    groups = [[_live_row(side, now, name) for side in sides] for name in (None, *(classes or ()))]
    notes: list[str] = []
    if not classes:
        equal, notes = _equal_volume(one, other, groups[0][0], now)
        groups += equal
    rows = [row for a, b in groups for row in (a, b, _difference(a, b, waiting))]
    lines = [
        f"{one.name} ({formatting.days(*one.days)}) against {other.name} ({formatting.days(*other.days)})."
        if one.history is not other.history or by
        else f"{one.history.name}: {one.title} against {other.title}."
    ]
    lines += [line for row in rows[2::3] if (line := _verdict(row, other.title))]
    if waiting and any(f"{metric}_estimate" in rows[2] for metric in ("recall", "accuracy")):
        notes.append("Labels for these days are still arriving, so only estimated final figures (~) are compared.")
    elif waiting:
        notes.append(
            "Labels for these days are still arriving, and final recall cannot be estimated yet. "
            "Figures as seen would flatter the younger side, so they are not compared."
        )
    if any(side.history.is_best_case(*side.days) for side in sides):
        notes.append("With `unlabelled: as_predicted` the ratios are upper bounds.")
    return Answer(rows, COLUMNS, lines + notes)


def _waits(side: Side, now: datetime) -> bool:
    return awaits_labels(side.history, now, side.days[1])


def _row(side: Side, now: datetime, at: str, threshold: float | None, counts: Counts) -> Row:
    history, one = side.history, counts[None]
    columns = figure_columns(one, history.has("amount"), history.model.costs)
    columns["flag_rate"] = cells(safe_divide(one.flagged, one.volume))
    for metric in _COMPARED:
        if metric in columns:
            columns[f"{metric}_low"], columns[f"{metric}_high"] = map(cells, one.interval(metric))
            columns[f"{metric}_cases"] = cells(one.cases(metric).round(6))
    shared = {
        "at": at,
        "side": side.name,
        "model": history.name,
        "class": None,
        "threshold": history.plan.oriented(threshold),
    }
    shared |= period_cells(*side.days) | {"provisional": side.days[1] >= first_provisional(history, now)}
    return to_rows(shared | {"awaits_labels": _waits(side, now)}, columns)[0]


def _live_row(side: Side, now: datetime, class_name: str | None) -> Row:
    history, tallies, class_ = side.history, side.tallies(), class_place(side.history, class_name)
    one_bin = np.zeros(len(tallies), np.int64)
    counts = history.count(tallies, one_bin, 1, None, class_)[0]
    live = {history.plan.live_on(day) for day in tallies.day.tolist()}
    threshold = live.pop() if len(live) == 1 and not counts.of(measure=DECIDED) else None
    row = _row(side, now, "live", threshold, counts) | {"class": class_name}
    if history.model.classes and class_ is None:
        # Over all classes there are only right and wrong answers.
        kept = ("at", "side", "model", "class", "from", "to", "provisional", "awaits_labels", "volume", "unlabelled")
        row = {name: value for name, value in row.items() if name in kept or name.startswith("accuracy")}
        row |= {"baseline_accuracy": cells(baseline(history, tallies, one_bin, 1, None))[0]}
    return row | _estimates(side, now, row, None, class_)


def _estimates(side: Side, now: datetime, row: Row, threshold: float | None, class_: int | None) -> Row:
    """The final figures of a row that awaits labels, and their bounds."""
    if not row["awaits_labels"] or not (final := _final(side, now, threshold, class_)):
        return {}
    metrics = [metric for metric in _COMPARED if metric in row]
    return to_rows({}, estimate_columns(final, "amount_missed" in row, side.history.model.costs, metrics))[0]


def _final(side: Side, now: datetime, threshold: float | None, class_: int | None) -> FinalCounts | None:
    if side.segment is None:
        return final_counts(side.history, now, *side.days, threshold, class_, total=True)
    column, value = side.segment
    split = final_segments(side.history, now, *side.days, column, threshold, class_)
    return split[1][[split[0].index(value)]] if split and value in split[0] else None


def _equal_volume(one: Side, other: Side, live: Row, now: datetime) -> tuple[list[list[Row]], list[str]]:
    """The first side as it ran, and the second at the threshold that flags the same share."""
    lacking = "No comparison at equal flagged volume:"
    if not has_scores(other.history, *other.days):
        return [], [f"{lacking} {other.title} has no scores. The side named second needs them."]
    if live["awaits_labels"] and live.get("recall_estimate") is None:
        return [], [f"{lacking} {_UNTOLD}."]
    if hidden := hidden_outcomes(other.history, now, *other.days):
        return [], [f"{lacking} {hidden}."]
    if not live["flagged"] or not (found := at_flag_rate(other, live["flag_rate"], not _waits(other, now))):
        return [], [f"{lacking} {(other if live['flagged'] else one).title} flags nothing on these days."]
    row = _row(other, now, "equal_volume", *found)
    row |= _estimates(other, now, row, found[0], None)
    if row["awaits_labels"] and row.get("recall_estimate") is None:
        return [], [f"{lacking} {_UNTOLD}."]
    notes = []
    if abs(row["flag_rate"] - live["flag_rate"]) > max(CLOSE_ENOUGH * live["flag_rate"], 1 / row["volume"]):
        why = "its scores are tied there, or its rows are not kept"
        why = "estimates are made only at the thresholds of its tallies" if row["awaits_labels"] else why
        notes.append(
            f"At the nearest threshold {other.title} flags {percent(row['flag_rate'], live['flag_rate'])}, not "
            f"{percent(live['flag_rate'], row['flag_rate'])}: {why}."
        )
    return [[live | {"at": "equal_volume"}, row]], notes


def _difference(one: Row, other: Row, waiting: bool) -> Row:
    """With Newcombe's interval, which is built from the two sides' own and takes them as independent."""
    row = {"at": one["at"], "side": DIFFERENCE, "class": one["class"]}
    row["provisional"] = one["provisional"] or other["provisional"]
    row["awaits_labels"] = waiting
    if "flag_rate" in one:
        row["flag_rate"] = other["flag_rate"] - one["flag_rate"]
    for metric in _COMPARED:
        ranges = [_range(side, metric) for side in (one, other)]
        if ranges[0] and ranges[1]:
            (a, a_low, a_high), (b, b_low, b_high) = ranges[0], ranges[1]
            ends = b - a, b - a - hypot(b - b_low, a_high - a), b - a + hypot(b_high - b, a - a_low)
            name = f"{metric}_estimate" if waiting else metric
            row |= {f"{name}{end}": value for end, value in zip(ENDS, ends, strict=True)}
    if not waiting and None not in (baselines := [side["baseline_accuracy"] for side in (one, other)]):
        row["baseline_accuracy"] = baselines[1] - baselines[0]
    return row


def _range(row: Row, metric: str) -> list[float] | None:
    """A side's figure and its bounds, if it has one that may be compared."""
    estimated = row["awaits_labels"]
    name = f"{metric}_estimate" if estimated else metric
    figures = [row[f"{name}{end}"] for end in ENDS if row.get(f"{name}{end}") is not None]
    if len(figures) < len(ENDS) or not row[f"{metric}_cases"]:
        return None
    if not estimated:
        return figures
    # An estimate's interval is for the labels still to come. Chance in which cases came adds to it.
    value, low, high = figures
    least, most = wilson(np.array(value), np.array(row[f"{metric}_cases"]))
    return [value, value - hypot(value - low, value - least), value + hypot(high - value, most - value)]


def _verdict(difference: Row, name: str) -> str | None:
    shown = ("recall", "precision", "recall_estimate", "precision_estimate")
    metrics = [metric for metric in shown if metric in difference] or ["accuracy", "accuracy_estimate"]
    said = []
    for metric in (metric for metric in metrics if metric in difference):
        change, low, high = (difference[f"{metric}{end}"] for end in ENDS)
        reading = "higher" if low > 0 else "lower" if high < 0 else "within chance"
        title = f"estimated {metric.removesuffix('_estimate')}" if metric.endswith("_estimate") else metric
        said.append(
            f"{title} {signed_points(change)} points ({signed_points(low)} to {signed_points(high)}, {reading})"
        )
    where = "At equal flagged volume" if difference["at"] == "equal_volume" else "As run"
    where += f", on {difference['class']}" if difference["class"] else ""
    return f"{where}, {name} has {' and '.join(said)}." if said else None
