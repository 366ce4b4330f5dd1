"""The `daily_metrics` table, which other programs read."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa

from monitor.store.schema import daily_metrics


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
