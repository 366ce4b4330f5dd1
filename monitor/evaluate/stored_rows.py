"""Questions that tallies cannot answer, put to the stored rows by the same two queries."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from monitor.days import bounds, to_date
from monitor.errors import MonitorError
from monitor.evaluate.batch import BatchCounter
from monitor.evaluate.engine import open_duck
from monitor.evaluate.history import History
from monitor.evaluate.plan import BY_DAY, Plan
from monitor.evaluate.tallies import Snapshot, Tallies
from monitor.store.models import StoredModel
from monitor.store.rows import Rows
from monitor.store.schema import TALLY_KEYS, TALLY_SUMS


def with_progress(
    batches: Iterator[tuple[pa.Table, pa.Table]], name: str, total: int | None
) -> Iterator[tuple[pa.Table, pa.Table]]:
    with tqdm(
        desc=f"Counting {name}",
        total=total,
        unit=" rows",
        unit_scale=True,
        delay=1,
        disable=None,
        leave=False,
    ) as bar:
        for predictions, labels in batches:
            yield predictions, labels
            bar.update(len(predictions))


def _require_rows(history: History, first: int, last: int, question: str) -> StoredModel:
    if history.stored is None:
        raise MonitorError(f"{history.name}: nothing is stored yet. Run `monitor run` first.")
    if history.model.in_place:
        raise MonitorError(
            f"{history.name}: {question} needs stored rows, and with `in_place` only tallies are kept."
        )
    if frozen := [day for day in history.frozen if first <= day <= last]:
        raise MonitorError(
            f"{history.name}: {question} needs the rows that `keep_days` has dropped. "
            f"Ask for days from {to_date(frozen[-1] + 1)} on (--from)."
        )
    return history.stored


def _batches(history: History, rows: Rows, first: int, last: int) -> Iterator[tuple[pa.Table, pa.Table]]:
    total = int(history.tallies(BY_DAY, first, last).sums[:, 0].sum())
    return with_progress(rows.between(*bounds(first, last, history.plan.zone)), history.name, total)


def recounted(history: History, first: int, last: int, threshold: float) -> Snapshot:
    """These days counted afresh, with one more threshold tracked."""
    stored = _require_rows(history, first, last, f"threshold {threshold:g}, which is not tracked,")
    plan: Plan = replace(history.plan, tracked=sorted({*history.plan.tracked, threshold}))
    rows = Rows(history.connection, stored)
    with open_duck() as duck:
        counter = BatchCounter(duck, stored, plan, rows.columns)
        for predictions, labels in _batches(history, rows, first, last):
            counter.add_stored(predictions, labels)
        counted = counter.changes().select([*TALLY_KEYS, *TALLY_SUMS])
    by_grouping: dict[str, list[tuple[object, ...]]] = {}
    for grouping, *tally in zip(*(column.to_pylist() for column in counted.columns), strict=True):
        by_grouping.setdefault(grouping, []).append(tuple(tally))
    groupings = {grouping: Tallies.from_rows(grouping, held) for grouping, held in by_grouping.items()}
    return Snapshot(history.name, history.model, plan, groupings)


def marked_rows(
    history: History, first: int, last: int, threshold: float | None = None
) -> Iterator[tuple[pa.Table, Tallies]]:
    """Batches of predictions one by one (see `tally.mark`), each also as a tally of its own.

    `history.outcomes(tallies, threshold)` then says which were missed or wrongly flagged.
    """
    stored = _require_rows(history, first, last, "a list of single predictions")
    extra = [] if threshold is None else [threshold]
    plan = replace(history.plan, tracked=sorted({*history.plan.tracked, *extra}))
    rows = Rows(history.connection, stored)
    with open_duck() as duck:
        counter = BatchCounter(duck, stored, plan, rows.columns)
        for predictions, labels in _batches(history, rows, first, last):
            marked = counter.marked(predictions, labels)
            day, band, decision, label = (
                marked[name].to_numpy() for name in ("day", "tier", "decision", "label")
            )
            yield marked, Tallies(day, np.zeros(len(day)), band, decision, label, np.zeros((len(day), 0)))
