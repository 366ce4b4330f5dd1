"""Questions that tallies cannot answer, put to the stored rows by the same two queries."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from monitor import arrays
from monitor.config.values import term
from monitor.days import bounds, to_date
from monitor.errors import MonitorError, StaleCounts
from monitor.evaluate.counts import Floats
from monitor.evaluate.history import History
from monitor.evaluate.plan import BY_DAY, OTHER, UNSCORED, Plan, by_segment
from monitor.evaluate.sql.aggregate import DAILY, Counting
from monitor.evaluate.sql.counter import BatchCounter
from monitor.evaluate.sql.duck import open_duck
from monitor.evaluate.tallies import MemoryTallies, Tallies
from monitor.progress import with_progress
from monitor.store.models import StoredModel
from monitor.store.rows import RowFilter, StoredRows
from monitor.store.schema import TALLY_KEYS, TALLY_SUMS

Batches = Iterator[tuple[pa.Table, pa.Table]]


def counting(batches: Batches, name: str, total: int | None = None) -> Batches:
    return with_progress(batches, f"Counting {name}", total, lambda batch: len(batch[0]))


def require_rows(history: History, first: int, last: int, question: str) -> StoredModel:
    if history.stored is None:
        raise MonitorError(f"{history.name}: nothing is stored yet. Run `monitor run` first.")
    if history.stale:
        raise StaleCounts(history.stale)
    if history.model.in_place:
        raise MonitorError(f"{history.name}: {question} needs stored rows, and with `in_place` only tallies are kept.")
    if frozen := [day for day in history.frozen if first <= day <= last]:
        raise MonitorError(
            f"{history.name}: {question} needs the rows that `keep_days` has dropped. "
            f"Ask for days from {to_date(frozen[-1] + 1)} on (--from)."
        )
    return history.stored


def _batches(history: History, rows: StoredRows, first: int, last: int) -> Batches:
    total = int(history.tallies(BY_DAY, first, last).sums[:, 0].sum())
    return counting(rows.between(*bounds(first, last, history.plan.zone)), history.name, total)


def recounted(
    history: History, first: int, last: int, question: str, plan: Plan, by: Counting = DAILY
) -> MemoryTallies:
    """These days counted afresh from their stored rows."""
    stored = require_rows(history, first, last, question)
    rows = StoredRows(history.connection, stored, to_count=True)
    with open_duck() as duck:
        counter = BatchCounter(duck, stored, plan, rows.columns, by)
        for predictions, labels in _batches(history, rows, first, last):
            counter.add_stored(predictions, labels)
        counted = counter.changes().select([*TALLY_KEYS, *TALLY_SUMS])
    return MemoryTallies.from_arrow(history.name, history.model, plan, counted, history.reviews)


def possible_mistakes(history: History, threshold: float | None) -> RowFilter:
    """Every mistake was flagged or is positive, and most predictions are neither."""
    plan = history.plan
    if history.model.classes:
        return RowFilter(labels=list(plan.label_codes), unlike_decision=True)
    positive = [word for word, code in plan.label_codes.items() if code == 1]
    thresholds = [*plan.live_thresholds, *([] if threshold is None else [threshold])]
    return RowFilter(min(thresholds, default=None), plan.flagged or positive, positive)


def marked_at(history: History, keys: pa.Table) -> list[tuple[pa.Table, Tallies]]:
    """Like `marked_rows`, for those of these (utc_day, id) that are stored."""
    assert history.stored is not None
    rows = StoredRows(history.connection, history.stored, to_count=True)
    predictions = rows.predictions_at(keys.sort_by([("utc_day", "ascending"), ("id", "ascending")]))
    if not len(predictions):
        return []
    with open_duck() as duck:
        counter = BatchCounter(duck, history.stored, history.plan, rows.columns)
        marked = counter.marked(predictions, rows.labels_of(predictions["id"]))
    return [(marked, _one_each(marked))]


def marked_rows(history: History, first: int, last: int, sieve: RowFilter) -> Iterator[tuple[pa.Table, Tallies]]:
    """Batches of the predictions that the sieve keeps (see `tally.mark`), each also as a tally of its own.

    Such a tally's band is the oriented score itself, so it answers for any threshold. Its label is as it was counted,
    before any review sample is weighed.
    """
    stored = require_rows(history, first, last, "a list of single predictions")
    rows = StoredRows(history.connection, stored, to_count=True)
    if sieve.segment_value == OTHER:
        sieve = replace(sieve, segment_value="")
    batches = rows.candidates(
        *bounds(first, last, history.plan.zone),
        replace(sieve, negated=history.plan.flags_low, rates=history.plan.rates),
    )
    with open_duck() as duck:
        counter = BatchCounter(duck, stored, history.plan, rows.columns)
        for predictions, labels in counting(batches, history.name):
            marked = counter.marked(predictions, labels)
            yield marked, _one_each(marked)


def every_row(history: History, first: int, last: int) -> Iterator[tuple[pa.Table, Tallies, pa.Table]]:
    """The same for all predictions of these days, with their stored labels."""
    stored = require_rows(history, first, last, "a list of single predictions")
    rows = StoredRows(history.connection, stored, to_count=True)
    with open_duck() as duck:
        counter = BatchCounter(duck, stored, history.plan, rows.columns)
        for predictions, labels in _batches(history, rows, first, last):
            marked = counter.marked(predictions, labels)
            yield marked, _one_each(marked), labels


def segment_column(history: History, column: str) -> str:
    """What marked rows call a segment column."""
    return f"segment_{history.plan.segments.index(column)}"


def of_segment(history: History, marked: pa.Table, column: str, value: str) -> NDArray[np.bool_]:
    """In any spelling, as for a floor. A row is of `(other)` where its day's tallies do not tell its value apart."""
    values = marked[segment_column(history, column)].to_pylist()
    if value != OTHER or not values:
        alike = {each for each in set(values) if term(str(each)) == term(value)}
        return np.array([each in alike for each in values], np.bool_)
    days = marked["day"].to_pylist()
    tallies = history.tallies(by_segment(column), min(days), max(days))
    apart = set(zip(tallies.day.tolist(), tallies.value.tolist(), strict=True))
    return np.array([each == OTHER or (day, each) not in apart for day, each in zip(days, values, strict=True)])


def _one_each(marked: pa.Table) -> Tallies:
    def numbers(name: str, empty: float) -> Floats:
        if name not in marked.column_names:
            return np.full(len(marked), empty, np.float64)
        return np.nan_to_num(arrays.to_floats(marked[name]), nan=empty)

    day, decision, label = (numbers(name, 0).astype(np.int64) for name in ("day", "decision", "label"))
    weight, score = numbers("weight", 1), numbers("score", 0)
    worth = numbers("worth", 0) * weight
    sums = np.stack([np.ones(len(day)), weight, weight**2, worth, worth**2, score, score**2], axis=1)
    return Tallies(day, np.full(len(day), "", object), numbers("score", UNSCORED), decision, label, sums)
