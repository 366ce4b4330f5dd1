"""The second counting query: resolved rows summed into tallies.

It runs unchanged on DuckDB, PostgreSQL and Trino. Band edges and the zone's offsets are passed as data.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from monitor import days
from monitor.evaluate.plan import (
    BY_BAND,
    BY_CURRENCY,
    BY_DAY,
    BY_DELAY,
    BY_HOUR,
    FEED_STEP,
    NO_CURRENCY,
    NONE,
    UNKNOWN_DELAY,
    Plan,
    by_segment,
)
from monitor.evaluate.sql.actions import handled
from monitor.evaluate.sql.expressions import Edges, Sql, double, fine_edges, named, once, oriented, steps, whole
from monitor.evaluate.sql.resolve import optional
from monitor.store.schema import TALLY_SUMS

Span = tuple[int, int]
_HOURS_A_DAY = whole(days.DAY // days.HOUR)
_SHARED_KEYS, _FINER_KEYS = ("coarse", "decision", "label", "sign"), ("hours", "fine", "delay")


def wall_clock(ts: Sql, zone: str, span: Span) -> Sql:
    """Microseconds as the zone's clocks showed them, for instants within `span`."""
    changes = days.offsets(zone, *span)
    offset = steps(ts, [whole(start) for start, _ in changes[1:]], [whole(offset) for _, offset in changes])
    return sa.type_coerce(ts if zone == "UTC" else ts + offset, sa.BigInteger)


def instant(clock: Sql, zone: str, span: Span) -> Sql:
    """The reverse. An hour that comes twice is the first, and a skipped one keeps the offset from before."""
    (_, first), *changes = days.offsets(zone, span[0] - days.DAY, span[1] + 2 * days.DAY)
    offsets = [first, *(offset for _, offset in changes)]
    edges = [whole(start + max(offset, before)) for (start, offset), before in zip(changes, offsets, strict=False)]
    return clock if zone == "UTC" else clock - steps(clock, edges, [whole(offset) for offset in offsets])


def day_end(ts: Sql, zone: str, span: Span) -> Sql:
    """The instant at which the day of `ts` ends."""
    day = wall_clock(ts, zone, span) // whole(days.DAY)
    return instant((day + whole(1)) * whole(days.DAY), zone, span)


def _keyed(rows: sa.FromClause, plan: Plan, span: Span) -> sa.Subquery:
    """Each row's keys, as whole numbers: `hours` since 1970 by the clock, and its places among the edges.

    A key that follows from the others is left to `_implied`.
    """
    score = oriented(optional(rows, "score"), plan)
    clock = wall_clock(rows.c.ts, plan.zone, span)
    day = clock // whole(days.DAY)
    decision, label, factor = handled(rows, plan, day)
    weight: Sql | None = sa.func.coalesce(rows.c.weight, double(1)) if "weight" in rows.c else None
    if factor is not None:
        weight = factor if weight is None else weight * factor
    keys = {"hours": clock // whole(days.HOUR), "fine": fine_edges(plan).place(score), "label": label}
    if plan.holdout_rate or not rows.c.known_at.shares_lineage(rows.c.ts):
        waited = sa.case(
            (rows.c.known_at <= rows.c.ts, whole(0)),
            else_=wall_clock(rows.c.known_at, plan.zone, span) // whole(days.DAY) - day,
        )
        undated = whole(UNKNOWN_DELAY)
        if {"sample", "feed"} <= {*rows.c.keys()}:
            undated -= rows.c.feed * whole(FEED_STEP)
        keys["delay"] = sa.case(
            (rows.c.truth.is_(None), whole(UNKNOWN_DELAY)),
            (rows.c.known_at.is_(None), undated),
            else_=waited + rows.c.feed * whole(FEED_STEP) if "feed" in rows.c else waited,
        )
    if not {*plan.tracked} <= {*fine_edges(plan).edges}:
        keys["coarse"] = Edges(plan.tracked).place(score)
    keys |= {} if decision is None else {"decision": decision}
    keys |= {"score": score} if "score" in rows.c else {}
    keys |= {} if weight is None else {"weight": weight}
    keys |= _money(rows, plan)
    return sa.select(*(column for column in rows.c if column.name not in keys), *named(keys)).subquery()


def _money(rows: sa.FromClause, plan: Plan) -> dict[str, Sql]:
    """Each row's `worth`, and the `unit` that its amount is in, or empty text. A refund counts by its size."""
    if "amount" not in rows.c:
        return {}
    size = sa.func.abs(rows.c.amount, type_=sa.Double)
    if "currency" not in rows.c and not plan.rates:
        return {"worth": size}
    given = sa.func.nullif(sa.func.lower(rows.c.get("currency", sa.literal(""))), "")
    unit = sa.func.coalesce(given, NO_CURRENCY if plan.rates else "", type_=sa.String)
    rates = {name: double(rate) for name, rate in (plan.rates or {}).items()}
    worth = size * sa.case(rates, value=unit) if rates else size
    return {"worth": worth, "unit": sa.case((size > double(0), unit), else_="")}


def _implied(keyed: sa.FromClause, plan: Plan) -> dict[str, Sql]:
    """The keys that these rows lack. Worked out for each sum instead, they cost next to nothing."""
    keys: dict[str, Sql] = {}
    if "delay" not in keyed.c:
        keys["delay"] = sa.case((keyed.c.label == whole(NONE), whole(UNKNOWN_DELAY)), else_=whole(0))
    if "coarse" not in keyed.c:
        keys["coarse"] = fine_edges(plan).place_among(plan.tracked, keyed.c.fine)
    if "decision" not in keyed.c:
        keys["decision"] = whole(NONE)
    return keys


def _with_every_key(keyed: sa.FromClause, plan: Plan) -> sa.Subquery:
    return once(sa.select(*keyed.c, *named(_implied(keyed, plan) | {"day": keyed.c.hours // _HOURS_A_DAY})))


def _bands(rows: sa.FromClause, plan: Plan) -> dict[str, Sql]:
    """`tier` is cut at the tracked thresholds alone, and `band` at every edge."""
    tier = Edges(plan.tracked).band(rows.c.coarse)
    return {"tier": tier, "band": sa.func.greatest(fine_edges(plan).band(rows.c.fine), tier)}


def mark(rows: sa.FromClause, plan: Plan, span: Span) -> sa.Subquery:
    """Resolved rows with what a tally is keyed on: day, hour, delay, band, tier, decision and label."""
    keyed = _with_every_key(_keyed(rows, plan, span), plan)
    marks = {"hour": keyed.c.hours % _HOURS_A_DAY} | _bands(keyed, plan)
    kept = (column for column in keyed.c if column.name not in ("hours", "fine", "coarse"))
    return sa.select(*kept, *named(marks)).subquery()


def row_sums(rows: sa.FromClause) -> dict[str, Sql]:
    """Those of TALLY_SUMS that the rows have a column for."""
    weight, amount = rows.c.get("weight"), rows.c.get("worth")
    worth = amount if weight is None or amount is None else amount * weight
    sums: dict[str, Sql] = {"n": sa.func.count()}
    for name, each in (("weight", weight), ("amount", worth), ("score", rows.c.get("score"))):
        if each is not None:
            sums |= {name: sa.func.sum(each), f"{name}2": sa.func.sum(each * each)}
    return sums


def totals(summed: sa.FromClause) -> dict[str, Sql]:
    """All of TALLY_SUMS, from those that `row_sums` gave."""
    each = summed.c
    every: dict[str, Sql] = {"n": sa.cast(each.n, sa.BigInteger)}
    for name in TALLY_SUMS[1:]:
        absent = sa.cast(each.n, sa.Double) if name.startswith("weight") else double(0)
        every[name] = sa.func.coalesce(each[name], double(0)) if name in each else absent
    return every


def _gathered(keyed: sa.FromClause, plan: Plan) -> sa.Subquery:
    """The one pass over the rows: sums by all keys at once, and by each segment, which `whose` names.

    Segments stay apart from the finer keys, since crossed they would leave as many groups as rows.
    """
    rows = _with_every_key(keyed, plan) if plan.segments or "unit" in keyed.c else keyed
    shared, finer = ([rows.c[name] for name in names if name in rows.c] for names in (_SHARED_KEYS, _FINER_KEYS))
    segments = {by_segment(name): rows.c[f"segment_{place}"] for place, name in enumerate(plan.segments)}
    segments |= {BY_CURRENCY: rows.c.unit} if "unit" in rows.c else {}
    if segments:
        whose = sa.case(*((value.is_not(None), by) for by, value in segments.items()), else_=BY_DAY)
        keys = {"day": rows.c.day, "whose": whose, "value": sa.func.coalesce(*segments.values(), "")}
        sets = (sa.tuple_(rows.c.day, *shared, *own) for own in (finer, *([v] for v in segments.values())))
        groups: list[Any] = [sa.func.grouping_sets(*sets)]
    else:
        keys = {"day": rows.c.hours // _HOURS_A_DAY, "whose": sa.literal(BY_DAY), "value": sa.literal("")}
        groups = [*shared, *finer]
    sums = row_sums(rows) | {"newest": sa.func.max(rows.c.ts)}
    return sa.select(*shared, *finer, *named(_implied(rows, plan) | keys | sums)).group_by(*groups).subquery()


def tally(rows: sa.FromClause, plan: Plan, span: Span) -> sa.Select[Any]:
    """TALLY_KEYS, TALLY_SUMS and the `newest` timestamp, for resolved rows whose times lie within `span`.

    `segment_N` holds the value of `plan.segments[N]`, and is never NULL. Rows that have a `sign` are summed
    apart by it, and it comes last.
    """
    parts = _gathered(_keyed(rows, plan, span), plan).c
    signed = ["sign"] if "sign" in parts else []
    shared = [parts[name] for name in ("day", "coarse", "decision", *signed)]
    groupings = {
        BY_BAND: (parts.fine, parts.label),
        BY_DELAY: (parts.delay, parts.label),
        # Hours leave labels out, so that a late label has no hourly tally to move.
        BY_HOUR: (parts.hours,),
    }
    sets = [(parts.whose, parts.value, parts.label), *groupings.values()]
    number = sa.func.coalesce(parts.delay, parts.hours % _HOURS_A_DAY)
    keys = {
        "grouped_by": sa.case(*((own[0].is_not(None), by) for by, own in groupings.items()), else_=parts.whose),
        "value": sa.func.coalesce(parts.value, sa.cast(number, sa.String), ""),
        "label": sa.func.coalesce(parts.label, whole(NONE)),
        "newest": sa.func.max(parts.newest),
    }
    sums = {name: sa.func.sum(parts[name]) for name in TALLY_SUMS if name in parts}
    summed = (
        sa.select(*shared, parts.fine, *named(keys | sums))
        .group_by(sa.func.grouping_sets(*(sa.tuple_(*shared, *own) for own in sets)))
        .subquery()
    )
    bands, each = _bands(summed, plan), summed.c
    band = sa.case((each.fine.is_(None), bands["tier"]), else_=bands["band"])
    chosen = each.grouped_by, each.day, each.value, band.label("band"), each.decision, each.label
    # A segment's sums have none of the finer keys, and fall into no grouping but their own.
    return sa.select(*chosen, *named(totals(summed)), each.newest, *(each[name] for name in signed)).where(
        each.grouped_by.is_not(None), (each.grouped_by != BY_CURRENCY) | (each.value != "")
    )


class Counting:
    """Which tallies to make of resolved rows: here, those that are stored."""

    def query(self, rows: sa.FromClause, plan: Plan, span: Span) -> sa.Select[Any]:
        return tally(rows, plan, span)

    def kept(self, plan: Plan) -> dict[str, Sequence[str]]:
        """What `with_overflow` takes."""
        return {by_segment(name): [v for column, v in plan.floor_segments if column == name] for name in plan.segments}


DAILY = Counting()
