"""The log of who did what, which is only ever added to, and the settings that a config is compared with."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal

import sqlalchemy as sa

from monitor.store.schema import configs, log

LogEvent = Literal["note", "ack", "silence", "lift", "forget", "config"]
# In `configs`, the settings that belong to no model.
TOP_LEVEL = ""


@dataclass(frozen=True)
class LogEntry:
    at: datetime
    model: str | None
    """None for what concerns every model."""
    event: LogEvent
    by: str | None
    text: str
    recorded_at: datetime
    """Differs from `at` only for a note that was given a time."""


LOG_COLUMNS = tuple(each.name for each in fields(LogEntry))


def add_entry(
    connection: sa.Connection,
    now: datetime,
    model: str | None,
    event: LogEvent,
    by: str | None,
    text: str,
    at: datetime | None = None,
) -> None:
    connection.execute(log.insert().values(at=at or now, model=model, event=event, by=by, text=text, recorded_at=now))


def read_log(
    connection: sa.Connection,
    model: str | None = None,
    between: tuple[datetime, datetime] | None = None,
    events: Collection[LogEvent] | None = None,
) -> list[LogEntry]:
    """Oldest first, up to but not including the second time. A model's entries include those for every model."""
    query = sa.select(*(log.c[name] for name in LOG_COLUMNS)).order_by(log.c.at, log.c.id)
    if model is not None:
        query = query.where(sa.or_(log.c.model == model, log.c.model.is_(None)))
    if between:
        query = query.where(log.c.at >= between[0], log.c.at < between[1])
    if events is not None:
        query = query.where(log.c.event.in_(events))
    return [LogEntry(*row) for row in connection.execute(query)]


def is_logged(connection: sa.Connection, model: str) -> bool:
    return connection.scalar(sa.select(log.c.id).filter_by(model=model).limit(1)) is not None


def configured(connection: sa.Connection) -> set[str]:
    """Whose settings are kept: models, and TOP_LEVEL."""
    return set(connection.scalars(sa.select(configs.c.model)))


def read_settings(connection: sa.Connection, model: str) -> dict[str, Any] | None:
    settings: dict[str, Any] | None = connection.scalar(sa.select(configs.c.settings).filter_by(model=model))
    return settings


def save_settings(connection: sa.Connection, model: str, settings: dict[str, Any] | None) -> None:
    connection.execute(configs.delete().filter_by(model=model))
    if settings is not None:
        connection.execute(configs.insert().values(model=model, settings=settings))
