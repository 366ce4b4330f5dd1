"""What the database remembers of each model."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.store.database import insert_row
from monitor.store.schema import models


@dataclass(frozen=True)
class StoredModel:
    id: int
    name: str
    first_run_at: datetime
    plan: dict[str, Any]
    readings: dict[str, list[str]]
    filled: list[str]
    segment_order: list[str]
    revision: int
    restated_from: int | None
    published_day: int | None
    published_config: str | None


_BY_NAME = models.select().where(models.c.name == sa.bindparam("name"))


def stored_models(connection: sa.Connection) -> dict[str, StoredModel]:
    return {row.name: StoredModel(*row) for row in connection.execute(models.select())}


def stored_model(connection: sa.Connection, name: str) -> StoredModel | None:
    row = connection.execute(_BY_NAME, {"name": name}).first()
    return StoredModel(*row) if row else None


def add_model(
    connection: sa.Connection, name: str, plan: dict[str, Any], segments: list[str], now: datetime
) -> StoredModel:
    values = {"plan": plan, "readings": {}, "filled": [], "segment_order": segments, "revision": 0}
    return StoredModel(**insert_row(connection, models, name=name, first_run_at=now, **values))


def update_model(connection: sa.Connection, model_id: int, **values: Any) -> StoredModel:
    connection.execute(models.update().where(models.c.id == model_id).values(values))
    return StoredModel(*connection.execute(models.select().where(models.c.id == model_id)).one())


def mark_restated(connection: sa.Connection, model_id: int, day: int) -> None:
    earliest = sa.case((models.c.restated_from < day, models.c.restated_from), else_=day)
    update_model(connection, model_id, restated_from=earliest, revision=models.c.revision + 1)
