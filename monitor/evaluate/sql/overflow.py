"""Keeps a segment column's tallies bounded, by summing its small values into `(other)`.

The rule looks only at one day's totals and has no tie to break, so it cannot depend on the order of rows.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from monitor.config.values import term
from monitor.evaluate.plan import MAX_SEGMENT_VALUES, OTHER
from monitor.evaluate.sql.expressions import Sql, named, whole
from monitor.store.schema import TALLY_KEYS, TALLY_SUMS


def with_overflow(tallies: sa.Select[Any], kept: Mapping[str, Sequence[str]]) -> sa.Select[Any]:
    """`kept` has each grouping by a segment, and those of its values that stay apart however small."""
    if not kept:
        return tallies
    given = tallies.subquery().c
    day = (given.grouped_by, given.day)
    sizes = {
        "volume": sa.func.sum(given.n).over(partition_by=(*day, given.value)),
        "day_volume": sa.func.sum(given.n).over(partition_by=day),
        "place": sa.func.dense_rank().over(partition_by=day, order_by=given.value),
    }
    sized = sa.select(*given, *named(sizes)).subquery().c
    is_crowded = sa.func.max(sized.place).over(partition_by=(sized.grouped_by, sized.day)) > whole(MAX_SEGMENT_VALUES)
    is_small = sized.volume * whole(MAX_SEGMENT_VALUES) < sized.day_volume
    may_go = sa.or_(*((sized.grouped_by == by) & ~_is_among(sized.value, values) for by, values in kept.items()))
    value = sa.case((is_crowded & is_small & may_go, OTHER), else_=sized.value)
    moved = sa.select(*(value.label("value") if each.name == "value" else sized[each.name] for each in given))
    rows = moved.subquery().c
    keys = [rows[name] for name in TALLY_KEYS]
    sums: dict[str, Sql] = {name: sa.func.sum(rows[name]) for name in TALLY_SUMS}
    sums["n"] = sa.cast(sums["n"], sa.BigInteger)
    sums |= {"newest": sa.func.max(rows.newest)} if "newest" in rows else {}
    return sa.select(*keys, *named(sums)).group_by(*keys)


def _is_among(value: Sql, wanted: Sequence[str]) -> Sql:
    """In the spellings that a floor accepts."""
    if not wanted:
        return sa.false()
    return value.in_(wanted) | sa.func.lower(value).in_([term(each) + end for each in wanted for end in ("", ".0")])
