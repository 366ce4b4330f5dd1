"""Looks over a source before it is counted: how many rows each file has on each day, and how many are bad."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import sqlalchemy as sa

from monitor.days import DAY
from monitor.evaluate.sql.expressions import Sql, named, whole
from monitor.ingest.in_place.checkpoint import NO_DAY, DayStats
from monitor.ingest.in_place.day_ranges import EVERY_DAY, DayRanges, since
from monitor.ingest.in_place.pruning import on_days
from monitor.ingest.in_place.rows import LAST_INSTANT, SourceRows
from monitor.ingest.limits import MAX_BAD_SHARE
from monitor.ingest.parse.times import from_local


@dataclass
class Profile:
    days: dict[int, DayStats] = field(default_factory=dict)
    faults: Counter[str] = field(default_factory=Counter)

    def new_faults(self, known: int) -> Counter[str]:
        """The bad rows beyond a known number, under the commonest reason."""
        new = self.faults.total() - known
        return Counter({self.faults.most_common(1)[0][0]: new} if new > 0 else {})

    def refusal(self, day_stats: list[DayStats]) -> str | None:
        bad, rows = sum(each.bad for each in day_stats), sum(each.rows for each in day_stats)
        if bad <= MAX_BAD_SHARE * rows:
            return None
        return (
            f"{bad:,} of {rows:,} rows are bad, which is over {MAX_BAD_SHARE:.0%}, so none was counted. "
            f"Most often, {self.faults.most_common(1)[0][0]}."
        )


def profile(rows: SourceRows, written_on: DayRanges = EVERY_DAY) -> list[Profile]:
    """One for each of the table's files, or for the table."""
    several = len(rows.table.paths) > 1
    read = rows.cells(written_on, (sa.literal_column("file_index") if several else whole(0)).label("part"))
    faults = rows.faults(read)
    time: Sql = sa.cast(sa.null(), sa.BigInteger)
    if rows.time in read.c:
        time = sa.case((read.c[rows.time].between(whole(0), whole(LAST_INSTANT)), read.c[rows.time]))
    label: Sql = read.c.get("label", sa.cast(sa.null(), sa.BigInteger))
    keys = {
        "part": read.c.part,
        "day": sa.type_coerce(time, sa.BigInteger) // whole(DAY),
        "is_local": read.c.get(f"local_{rows.time}", sa.false()),
        "fault": sa.case(*((test, whole(place)) for place, test in enumerate(faults.values()))),
        "labelled": label.is_not(None),
    }
    dated = read.c.get("labelled_at", time)
    values = {"instant": time, "dated": dated, "checksum": _label_checksum(rows, read)}
    each = sa.select(*named(keys | values)).subquery().c
    ends = [end(each.instant) for end in (sa.func.min, sa.func.max)]
    if "labelled_at" in read.c:
        ends += [end(sa.func.coalesce(each.dated, each.instant)) for end in (sa.func.min, sa.func.max)]
    # A key that cannot vary would still be hashed for every row.
    fixed = ({} if several else {"part": whole(0)}) | (
        {} if rows.reading.timezone != "UTC" else {"is_local": sa.false()}
    )
    chosen = named({name: fixed.get(name, each[name]) for name in keys})
    groups = (each[name] for name in keys if name not in fixed)
    found = rows.engine.rows(sa.select(*chosen, sa.func.count(), sa.func.sum(each.checksum), *ends).group_by(*groups))

    written = np.array([[end or 0 for end in (*row[7:9], *row[-2:])] for row in found], np.int64)
    instants = from_local(written, rows.reading.timezone) if found else written
    parts, reasons = [Profile() for _ in range(len(rows.table.paths) or 1)], list(faults)
    for place, (part, day, is_local, fault, labelled, count, checksum, *_) in enumerate(found):
        first, last, *known = (instants if is_local else written)[place].tolist()
        labelled, bad = labelled and fault is None, 0 if fault is None else count
        stats = DayStats(count, bad, count * labelled, first, last, *(known if labelled else (0, 0)))
        stats = stats._replace(checksum=int(checksum or 0))
        days, day = parts[part].days, NO_DAY if day is None else day
        days[day] = days[day].plus(stats) if day in days else stats
        if bad:
            parts[part].faults[reasons[fault]] += bad
    return parts


def _label_checksum(rows: SourceRows, read: sa.FromClause) -> Sql:
    """Files need none, since their stamps show a change. Most labels are negative, and only the others are hashed."""
    if rows.table.paths or not {"timestamp", "label"} <= {*read.c.keys()}:
        return whole(0)
    words = (sa.cast(read.c[name], sa.String) for name in ("label", "id", "timestamp") if name in read.c)
    return sa.case((read.c.label > whole(0), rows.engine.hash(sa.func.concat(*words))))


def labelled_since(rows: SourceRows, day: int, among: DayRanges) -> set[int]:
    """Which of these days have predictions whose own labels are dated on `day` or later."""
    read = rows.cells(among, where=on_days(rows.columns["labelled_at"], since(day)))
    written = sa.type_coerce(read.c.timestamp, sa.BigInteger) // whole(DAY)
    return {found for (found,) in rows.engine.rows(sa.select(written).distinct()) if found is not None}
