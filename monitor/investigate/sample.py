"""The answer of `monitor sample`: predictions for people to review, and what their verdicts will tell."""

import re
import zlib
from datetime import datetime

import numpy as np

from monitor import formatting
from monitor.days import FIRST_DAY, LAST_DAY, DayRange, day_of, to_micros
from monitor.errors import MonitorError, UsageError
from monitor.evaluate.counts import Counts
from monitor.evaluate.history import History
from monitor.evaluate.late.chain_ladder import MIN_LABELS
from monitor.evaluate.reviews.design import GAP_DAYS
from monitor.evaluate.reviews.draw import Frame
from monitor.evaluate.sql.stored_rows import require_rows
from monitor.formatting import plural
from monitor.ingest.load.draws import record_draw
from monitor.investigate.answer import Answer, stored_days
from monitor.investigate.cases import prediction_cells

COLUMNS = ("model", "id", "timestamp", "day", "score", "predicted", "amount", "stands_for")
_MADE_UP_ID = re.compile(r"#\d+-\d+-\d+")


def sample(history: History, run: int, now: datetime, first: int, last: int, size: int) -> Answer:
    """Records the draw, in the history's transaction. The rows are shuffled, so that any part of them is a sample."""
    name, (first, last) = history.name, _days(history, now, first, last, size)
    stored = require_rows(history, first, last, "a sample")
    if (frame := Frame.of(history, first, last)) is None:
        raise MonitorError(
            f"{name}: nothing is left to review for {formatting.days(first, last)}. Every prediction has a label, "
            "was blocked or has been drawn. Choose other days with --from and --to."
        )
    random = np.random.default_rng([to_micros(now), stored.revision, zlib.crc32(name.encode())])
    picks, kept = frame.draw(size, random)
    found = record_draw(history, frame, picks, kept, run, now)
    if any(_MADE_UP_ID.fullmatch(row["id"]) for row in found):
        raise UsageError(f"{name}: its predictions have no ids for verdicts to name. Set `id` under `columns`.")
    rows = [
        prediction_cells(history, found[place]) | {"stands_for": round(found[place]["stands_for"], 2)}
        for place in random.permutation(len(found))
    ]
    lines = [
        f"{name}, {formatting.days(first, last)}: drew {len(rows):,} of {plural(frame.size, 'unlabelled prediction')}"
        f"{', which add to the earlier draws from these days' * bool(kept)}.",
        _precision(history, frame, frame.expected(picks, kept)),
        "Return a verdict on each, positive or not, through a source under `labels`. It needs only `id` and `label`.",
    ]
    if history.reviews is None and history.model.unlabelled != "unknown":
        lines.append(
            f"Then sample every day: for {GAP_DAYS} days after a sampled one, a day with no verdicts has no figures."
        )
    return Answer(rows, COLUMNS, lines)


def _days(history: History, now: datetime, first: int, last: int, size: int) -> DayRange:
    name, yesterday = history.name, day_of(now, history.plan.zone) - 1
    if isinstance(size, bool) or not isinstance(size, int | np.integer) or size < 1:
        raise UsageError("the size is a number of predictions, from 1 up.")
    if history.model.in_place:
        raise UsageError(
            f"{name} is counted in place, so no id is kept here, and a draw could not be remembered. Draw the "
            "sample where the rows lie, and give each verdict a `weight`: 50 in a 1-in-50 sample."
        )
    if history.model.rescored:
        raise UsageError(
            f"{name} is `rescored`, so a verdict would go to an id's latest prediction and not to the one that was "
            "drawn. Draw it yourself, and give each verdict a `weight` and its prediction's day as `labelled_at`."
        )
    last = yesterday if last == LAST_DAY else last
    first = last if first == FIRST_DAY else first
    if max(first, last) > yesterday:
        raise UsageError(f"a sample stands for whole days. Ask for days up to {formatting.day(yesterday)}.")
    return stored_days(history, now, first, last)


def _precision(history: History, frame: Frame, expected: Counts) -> str:
    reaches = [
        f"{metric} to within {formatting.points((high - low) / 2)}"
        for metric in (["accuracy"] if history.model.classes else ["recall", "precision"])
        for low, high in [map(float, expected.interval(metric))]
        if not np.isnan(expected.ratio(metric))
    ]
    if not reaches:
        return "The verdicts cannot give recall or precision, which rest on predictions that were blocked."
    guess = " That takes scores for probabilities, since few labels are known." * (frame.labels < MIN_LABELS)
    return f"If all come back, expect {' and '.join(reaches)} (95% interval).{guess}"
