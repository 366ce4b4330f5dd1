"""The record of each day under a floor."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

import sqlalchemy as sa

from monitor.store.schema import metadata

breaches = sa.Table(
    "breaches",
    metadata,
    sa.Column("model_id", sa.Integer, nullable=False),
    sa.Column("day", sa.Date, nullable=False),
    sa.Column("floor", sa.Text, nullable=False),
    sa.Column("metric", sa.Text, nullable=False),
    sa.Column("value", sa.Double, nullable=False),
    *(sa.Column(name, sa.Double) for name in ("min", "max", "threshold")),
    *(sa.Column(name, sa.Text) for name in ("class", "segment_column", "segment")),
    *(sa.Column(name, sa.Double, nullable=False) for name in ("tp", "fp", "fn", "tn")),
    sa.Index("breaches_by_day", "model_id", "day"),
)

_READ = breaches.select().where(
    breaches.c.model_id == sa.bindparam("model_id"), breaches.c.day.between(sa.bindparam("first"), sa.bindparam("last"))
)


def read_breaches(connection: sa.Connection, model_id: int, first: date, last: date) -> list[dict[str, Any]]:
    found = connection.execute(_READ, {"model_id": model_id, "first": first, "last": last})
    return [dict(row) for row in found.mappings()]


def replace_breaches(connection: sa.Connection, model_id: int, since: date, rows: Sequence[Mapping[str, Any]]) -> None:
    connection.execute(breaches.delete().where(breaches.c.model_id == model_id, breaches.c.day >= since))
    if rows:
        connection.execute(breaches.insert(), [{"model_id": model_id, **row} for row in rows])
