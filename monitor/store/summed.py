"""Stored tallies summed over days by the database, for questions about a whole period."""

from typing import Any

import sqlalchemy as sa

from monitor.store.schema import TALLY_KEYS, TALLY_SUMS, tallies

_KEYS = [tallies.c[name] for name in TALLY_KEYS[2:]]
_SUMMED = (
    sa.select(sa.func.max(tallies.c.day), *_KEYS, *(sa.func.sum(tallies.c[name]) for name in TALLY_SUMS))
    .where(
        tallies.c.model_id == sa.bindparam("model_id"),
        tallies.c.grouped_by == sa.bindparam("grouping"),
        tallies.c.day.between(sa.bindparam("first"), sa.bindparam("last")),
    )
    .group_by(*_KEYS)
)


def sum_tallies(connection: sa.Connection, model_id: int, grouping: str, first: int, last: int) -> list[Any]:
    """Rows like those of `read_tallies`, each dated by the last day in it."""
    wanted = {"model_id": model_id, "grouping": grouping, "first": int(first), "last": int(last)}
    return list(connection.execute(_SUMMED, wanted))


def read_value_days(
    connection: sa.Connection, model_id: int, grouping: str, first: int, last: int
) -> dict[str, tuple[int, int]]:
    day = tallies.c.day
    spans = (
        sa.select(tallies.c.value, sa.func.min(day), sa.func.max(day))
        .where(tallies.c.model_id == model_id, tallies.c.grouped_by == grouping, day.between(first, last))
        .group_by(tallies.c.value)
    )
    return {value: (start, end) for value, start, end in connection.execute(spans)}
