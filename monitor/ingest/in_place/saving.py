"""Stores the outcome of a count in place: tallies, and what the rest of the product knows of each source."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from monitor import days
from monitor.arrays import to_arrow
from monitor.evaluate.history import History
from monitor.evaluate.plan import BY_DAY, BY_DELAY
from monitor.evaluate.tallies import Tallies
from monitor.ingest.in_place.checkpoint import NO_DAY, DayStats, by_day
from monitor.ingest.in_place.day_ranges import DayRanges, holds, ranges_of
from monitor.ingest.in_place.expiry import Volumes
from monitor.ingest.in_place.sources import InPlaceSource
from monitor.ingest.in_place.undated import time_own_labels
from monitor.store.erasure import drop_rows
from monitor.store.sources import StoredSource, add_arrivals, update_source
from monitor.store.tallies import add_tallies, clear_tallies, freeze_days, read_tallies

_NOTHING = DayStats(0, 0, 0, 0, 0, 0, 0)


class CountedDays:
    """The tallies that came back, without those of the days that were read only in part."""

    def __init__(self, table: pa.Table, wanted: DayRanges) -> None:
        self.table, self.volumes, self.newest = table, Volumes(), dict[int, int]()
        self.day = table["day"].to_pylist()
        daily = table.filter(to_arrow(np.array([by == BY_DAY for by in table["grouped_by"].to_pylist()], bool)))
        for day, label, n, newest in zip(*(daily[c].to_pylist() for c in ("day", "label", "n", "newest")), strict=True):
            if day is not None and holds(wanted, day):
                self.volumes.add(day, label, n)
                self.newest[day] = max(newest, self.newest.get(day, newest))

    def on(self, chosen: Collection[int]) -> pa.Table:
        mask = np.array([day in chosen for day in self.day], bool)
        return self.table.filter(to_arrow(mask)).drop_columns("newest")


def replace_days(history: History, model_id: int, counted: CountedDays, replaced: set[int], today: int | None) -> None:
    """`today` is None where the config has changed, so that the counts cannot be compared with the last ones."""
    connection, plan, ranges = history.connection, history.plan, ranges_of(replaced)
    rows = counted.on(replaced)
    comparable = [day for day in replaced if history.frozen.get(day) == plan]
    if today and comparable and history.has("label") and not history.has("labelled_at"):
        before = Tallies.from_rows(
            BY_DELAY, read_tallies(connection, model_id, BY_DELAY, min(comparable), max(comparable))
        )
        rows = time_own_labels(rows, before.on(comparable), today)
    # Rows that were stored before the model went in place would be counted beside the new tallies.
    for first, last in ranges_of(replaced & history.newest_by_day.keys() - history.frozen.keys()):
        start, end = days.bounds(first, last, plan.zone)
        drop_rows(connection, model_id, end, start)
    for first, last in ranges:
        clear_tallies(connection, model_id, first, last, frozen_too=True)
    rows = rows.add_column(0, "model_id", to_arrow(np.full(len(rows), model_id, np.int64)))
    add_tallies(connection, model_id, rows, {d: ts for d, ts in counted.newest.items() if d in replaced})
    for first, last in ranges:
        freeze_days(connection, model_id, last + 1, plan.to_json(), since=first)


def record_sources(
    connection: sa.Connection,
    pairs: Iterable[tuple[InPlaceSource, StoredSource]],
    run: int,
    now: datetime,
    is_alive: Mapping[int, Callable[[int], bool]],
) -> None:
    labels: Counter[int] = Counter()
    for source, stored in pairs:
        after = by_day(source.state.day_stats())
        instants = filter(is_alive.get(stored.id, bool), _arrivals(source, after, days.to_micros(now)))
        add_arrivals(connection, stored.id, {instant // days.HOUR for instant in instants})
        if after and stored.first_run is None:
            update_source(connection, stored.id, first_run=run)
        if source.role == "labels":
            labels[stored.id] += sum(each.labelled for each in after.values())
    for source_id, count in labels.items():
        update_source(connection, source_id, labels=count)


def _arrivals(source: InPlaceSource, after: dict[int, DayStats], now: int) -> set[int]:
    """When labels are known to have come: each day's first and last, and now for late ones."""
    instants = set()
    for day, new in after.items():
        old = source.before.get(day, _NOTHING)
        if new.labelled <= old.labelled and new.last_known <= old.last_known:
            continue
        if source.role == "labels" and (source.before or day == NO_DAY):
            instants.add(now)
        else:
            instants |= {new.first_known, new.last_known}
            if new.labelled - old.labelled > new.rows - old.rows:
                instants.add(now)
    return instants
