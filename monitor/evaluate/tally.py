"""The second counting query: resolved rows summed into tallies.

It runs unchanged on DuckDB, PostgreSQL and Trino. Band edges and the zone's offsets are passed as data.
"""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from monitor import days
from monitor.evaluate.plan import (
    BY_BAND,
    BY_DAY,
    BY_DELAY,
    BY_HOUR,
    LOWEST,
    NONE,
    UNKNOWN_DELAY,
    UNSCORED,
    WITHHELD,
    Plan,
    by_segment,
)
from monitor.evaluate.resolve import Sql, class_of, optional, whole

Span = tuple[int, int]


def _double(value: float) -> str:
    # From text, since engines read a bare 0.29 as a decimal and may round it their own way.
    return f"CAST('{float(value)!r}' AS DOUBLE PRECISION)"


def double(value: float) -> Sql:
    return sa.literal_column(_double(value), sa.Double)


def _steps(subject: Sql, edges: Sequence[Sql], results: Sequence[Sql]) -> Sql:
    """The result that follows the last edge at or under `subject`, by halving; the first if there is none."""
    if not edges:
        return results[0]
    middle = len(edges) // 2
    above = _steps(subject, edges[middle + 1 :], results[middle + 1 :])
    return sa.case(
        (subject >= edges[middle], above), else_=_steps(subject, edges[:middle], results[: middle + 1])
    )


def band_of(score: Sql, edges: Sequence[float]) -> Sql:
    """The highest edge with score >= edge. Thresholds are edges, so this is the rule of flagging."""
    literals = [double(edge) for edge in edges]
    return sa.case(
        (score.is_(None), double(UNSCORED)), else_=_steps(score, literals, [double(LOWEST), *literals])
    )


def wall_clock(ts: Sql, zone: str, span: Span) -> Sql:
    """Microseconds as the zone's clocks showed them, for instants within `span`."""
    changes = days.offsets(zone, *span)
    offset = _steps(ts, [whole(start) for start, _ in changes[1:]], [whole(offset) for _, offset in changes])
    return sa.type_coerce(ts + offset, sa.BigInteger)


def day_end(ts: Sql, zone: str, span: Span) -> Sql:
    """The instant at which the day of `ts` ends."""
    day = wall_clock(ts, zone, span) // whole(days.DAY)
    # The offset is the one in force at that midnight, which is not the one of `ts` if the clocks change.
    (_, first), *changes = days.offsets(zone, span[0], span[1] + 2 * days.DAY)
    midnight = (day + whole(1)) * whole(days.DAY)
    offsets = [first, *(offset for _, offset in changes)]
    edges = [
        whole(start + max(offset, before)) for (start, offset), before in zip(changes, offsets, strict=False)
    ]
    return midnight - _steps(midnight, edges, [whole(offset) for offset in offsets])


def mark(rows: sa.FromClause, plan: Plan, span: Span) -> sa.Subquery:
    """Resolved rows with what a tally is keyed on: day, hour, delay, band, tier, decision and label."""
    score, predicted = optional(rows, "score"), optional(rows, "predicted")
    clock = wall_clock(rows.c.ts, plan.zone, span)
    day = clock // whole(days.DAY)
    if plan.flagged is None:
        decision: Sql = sa.func.coalesce(class_of(predicted, plan.label_codes), whole(NONE))
    else:
        decision = sa.case(
            (predicted.is_(None), whole(NONE)), (predicted.in_(plan.flagged), whole(1)), else_=whole(0)
        )
    tier = band_of(score, plan.tracked)
    label: Sql = sa.func.coalesce(rows.c.truth, whole(NONE))
    weight: Sql | None = sa.func.coalesce(rows.c.weight, double(1)) if "weight" in rows.c else None
    if plan.holdout_rate:
        thresholds = [double(threshold) for threshold in plan.live_thresholds or [-LOWEST]]
        live = _steps(day, [whole(start) for start in plan.live_days[1:]], thresholds)
        flagged = (decision == 1) | ((decision == NONE) & (tier >= live))
        let_through = sa.func.coalesce(optional(rows, "let_through"), sa.false())
        label = sa.case((flagged & ~let_through, whole(WITHHELD)), else_=label)
        factor = sa.case((flagged & let_through, double(1 / plan.holdout_rate)), else_=double(1))
        weight = factor if weight is None else weight * factor
    waited = wall_clock(rows.c.known_at, plan.zone, span) // whole(days.DAY) - day
    delay = sa.case(
        (rows.c.truth.is_(None) | rows.c.known_at.is_(None), whole(UNKNOWN_DELAY)),
        (rows.c.known_at <= rows.c.ts, whole(0)),
        else_=waited,
    )
    marks = {
        "day": day,
        "hour": (clock % whole(days.DAY)) // whole(days.HOUR),
        "delay": delay,
        "band": band_of(score, plan.edges),
        "tier": tier,
        "decision": decision,
        "label": label,
    } | ({} if weight is None else {"weight": weight})
    kept = (column for column in rows.c if column.name not in marks)
    return sa.select(*kept, *(sql.label(name) for name, sql in marks.items())).subquery()


def tally(rows: sa.FromClause, plan: Plan, span: Span) -> sa.Select[Any]:
    """TALLY_KEYS, TALLY_SUMS and the `newest` timestamp, for resolved rows whose times lie within `span`.

    `segment_N` holds the value of `plan.segments[N]`, and is never NULL.
    """
    marked = mark(rows, plan, span).c
    values = {BY_DELAY: marked.delay, BY_HOUR: marked.hour}
    values |= {by_segment(name): marked[f"segment_{place}"] for place, name in enumerate(plan.segments)}
    shared = (marked.day, marked.decision)
    groupings = [
        sa.tuple_(*shared, marked.tier, marked.label),
        sa.tuple_(*shared, marked.band, marked.label),
        # Hours leave labels out, so that a late label has no hourly tally to move.
        *(
            sa.tuple_(*shared, marked.tier, v, *([] if by == BY_HOUR else [marked.label]))
            for by, v in values.items()
        ),
    ]
    grouped_by = sa.case(
        (marked.band.is_not(None), BY_BAND), *((v.is_not(None), by) for by, v in values.items()), else_=BY_DAY
    )
    weight, amount = marked.get("weight"), marked.get("amount")
    worth = amount if weight is None or amount is None else amount * weight
    count = sa.cast(sa.func.count(), sa.Double)
    sums: dict[str, Sql] = {"n": sa.func.count()}
    for name, each, absent in (
        ("weight", weight, count),
        ("amount", worth, double(0)),
        ("score", marked.get("score"), double(0)),
    ):
        sums[name] = absent if each is None else sa.func.coalesce(sa.func.sum(each), double(0))
        sums[f"{name}2"] = absent if each is None else sa.func.coalesce(sa.func.sum(each * each), double(0))
    return sa.select(
        grouped_by.label("grouped_by"),
        marked.day,
        sa.func.coalesce(*(sa.cast(value, sa.String) for value in values.values()), "").label("value"),
        sa.func.coalesce(marked.band, marked.tier).label("band"),
        marked.decision,
        sa.func.coalesce(marked.label, whole(NONE)).label("label"),
        *(sql.label(name) for name, sql in sums.items()),
        sa.func.max(marked.ts).label("newest"),
    ).group_by(sa.func.grouping_sets(*groupings))
