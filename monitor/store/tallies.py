"""Stored tallies, the days that they cover, and the `daily_metrics` that other programs read."""

import json
from collections.abc import Mapping, Sequence
from datetime import date
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from monitor.days import FIRST_DAY, LAST_DAY
from monitor.store.models import mark_restated
from monitor.store.schema import TALLY_KEYS, TALLY_SUMS, daily_metrics, days, tallies

if TYPE_CHECKING:
    import pyarrow as pa

_KEYS = [tallies.c[name] for name in TALLY_KEYS[2:]]
_SUMS = [tallies.c[name] for name in TALLY_SUMS]
_CHOSEN = sa.and_(
    tallies.c.model_id == sa.bindparam("model_id"),
    tallies.c.grouped_by == sa.bindparam("grouping"),
    tallies.c.day.between(sa.bindparam("first"), sa.bindparam("last")),
)
_READ = sa.select(tallies.c.day, *_KEYS, *_SUMS).where(_CHOSEN).order_by(tallies.c.day)
_SUMMED = sa.select(sa.func.max(tallies.c.day), *_KEYS, *map(sa.func.sum, _SUMS)).where(_CHOSEN).group_by(*_KEYS)
_DAYS = sa.select(days.c.day, days.c.newest, days.c.frozen_plan).where(days.c.model_id == sa.bindparam("model_id"))


def _chosen(model_id: int, grouping: str, first: int, last: int) -> dict[str, Any]:
    return {"model_id": model_id, "grouping": grouping, "first": int(first), "last": int(last)}


def read_tallies(connection: sa.Connection, model_id: int, grouping: str, first: int, last: int) -> list[Any]:
    """In order of day."""
    with connection.execute(_READ, _chosen(model_id, grouping, first, last)) as result:
        cursor: Any = result.cursor
        rows: list[Any] = cursor.fetchall()
    return rows


def sum_tallies(connection: sa.Connection, model_id: int, grouping: str, first: int, last: int) -> list[Any]:
    """Rows like those of `read_tallies`, summed over the days, and each dated by the last day in it."""
    return list(connection.execute(_SUMMED, _chosen(model_id, grouping, first, last)))


def read_value_days(
    connection: sa.Connection, model_id: int, grouping: str, first: int, last: int
) -> dict[str, tuple[int, int]]:
    """The first and last day on which each of a grouping's values is found."""
    spans = sa.select(tallies.c.value, sa.func.min(tallies.c.day), sa.func.max(tallies.c.day)).where(_CHOSEN)
    found = connection.execute(spans.group_by(tallies.c.value), _chosen(model_id, grouping, first, last))
    return {value: (start, end) for value, start, end in found}


def read_days(connection: sa.Connection, model_id: int) -> Sequence[Any]:
    """(day, newest, frozen_plan) for each day with predictions."""
    return connection.execute(_DAYS, {"model_id": model_id}).all()


def frozen_days(connection: sa.Connection, model_id: int) -> list[int]:
    return [day for day, _, plan in read_days(connection, model_id) if plan]


def add_tallies(connection: sa.Connection, model_id: int, changes: "pa.Table", newest: Mapping[int, int]) -> None:
    """Add differences to the tallies, and note each day's newest prediction."""
    from monitor.store import bulk

    known = {day: latest for day, latest, _ in read_days(connection, model_id)}
    on_day = (days.c.model_id == model_id) & (days.c.day == sa.bindparam("on"))
    if fresh := [{"model_id": model_id, "day": day, "newest": ts} for day, ts in newest.items() if day not in known]:
        connection.execute(days.insert(), fresh)
    if later := [{"on": day, "newest": ts} for day, ts in newest.items() if ts > known.get(day, ts)]:
        connection.execute(days.update().where(on_day), later)
    if not len(changes):
        return
    bulk.insert(connection, tallies, changes, "add")
    changed_days = sorted(changes["day"].unique().to_pylist())
    mine = (tallies.c.model_id == model_id) & tallies.c.grouped_by.in_(changes["grouped_by"].unique().to_pylist())
    connection.execute(tallies.delete().where(mine, tallies.c.day.in_(changed_days), tallies.c.n == 0))
    counted = sa.exists().where(mine, tallies.c.day == days.c.day)
    connection.execute(days.delete().where(days.c.model_id == model_id, days.c.day.in_(changed_days), ~counted))
    mark_restated(connection, model_id, changed_days[0])


def clear_tallies(
    connection: sa.Connection, model_id: int, first: int = FIRST_DAY, last: int = LAST_DAY, frozen_too: bool = False
) -> None:
    chosen = (days.c.model_id == model_id) & days.c.day.between(first, last)
    chosen = chosen if frozen_too else chosen & days.c.frozen_plan.is_(None)
    cleared = sa.select(days.c.day).where(chosen)
    connection.execute(tallies.delete().where(tallies.c.model_id == model_id, tallies.c.day.in_(cleared)))
    connection.execute(days.delete().where(chosen))
    mark_restated(connection, model_id, first)


def freeze_days(
    connection: sa.Connection, model_id: int, before: int, plan: Mapping[str, Any], since: int = FIRST_DAY
) -> None:
    """Mark days that have no rows here to count again, and so keep their plan."""
    thawed = (days.c.model_id == model_id) & days.c.day.between(since, before - 1) & days.c.frozen_plan.is_(None)
    connection.execute(days.update().where(thawed).values(frozen_plan=json.dumps(plan)))


def read_values(connection: sa.Connection, model_id: int, groupings: Sequence[str], on: Sequence[int]) -> list[Any]:
    """Each distinct (grouping, day, value) on these days."""
    mine = (tallies.c.model_id == model_id) & tallies.c.grouped_by.in_(groupings) & tallies.c.day.in_(on)
    return list(
        connection.execute(sa.select(tallies.c.grouped_by, tallies.c.day, tallies.c.value).distinct().where(mine))
    )


def replace_metrics(connection: sa.Connection, model: str, since: date, rows: Sequence[Mapping[str, Any]]) -> None:
    connection.execute(daily_metrics.delete().where(daily_metrics.c.model == model, daily_metrics.c.day >= since))
    if rows:
        names = daily_metrics.c.keys()
        connection.execute(daily_metrics.insert(), [{name: row.get(name) for name in names} for row in rows])


def earliest_provisional(connection: sa.Connection, model: str) -> date | None:
    """The first day that the table still calls provisional."""
    first = sa.select(sa.func.min(daily_metrics.c.day))
    found: date | None = connection.scalar(first.where(daily_metrics.c.model == model, daily_metrics.c.provisional))
    return found
