"""The record of runs."""

from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from monitor.store.database import insert_row
from monitor.store.schema import runs

NEWEST_RUN = sa.select(sa.func.max(runs.c.id))


@dataclass(frozen=True)
class StoredRun:
    id: int
    started_at: datetime
    finished_at: datetime | None
    problems: int | None
    failure: str | None


_STARTED = sa.select(runs.c.started_at).where(runs.c.id == sa.bindparam("id"))


def start_run(connection: sa.Connection, now: datetime) -> int:
    """Runs are numbered, so that a later one wins whichever way the clock has jumped."""
    return int(insert_row(connection, runs, started_at=now)["id"])


def finish_run(connection: sa.Connection, run: int, now: datetime, problems: int, failure: str | None) -> None:
    connection.execute(runs.update().filter_by(id=run).values(finished_at=now, problems=problems, failure=failure))


def run_started(connection: sa.Connection, run: int) -> datetime | None:
    started: datetime | None = connection.scalar(_STARTED, {"id": run})
    return started


def newest_run_id(connection: sa.Connection) -> int:
    """Finished or not. 0 before the first."""
    return connection.scalar(NEWEST_RUN) or 0


def runs_between(connection: sa.Connection, after: datetime, until: datetime) -> list[int]:
    return list(connection.scalars(sa.select(runs.c.id).where(runs.c.started_at > after, runs.c.started_at <= until)))


def run_times(connection: sa.Connection) -> list[datetime]:
    return sorted(connection.scalars(sa.select(runs.c.started_at)))


def last_run(connection: sa.Connection) -> StoredRun | None:
    """The latest run that reached its end."""
    finished = runs.select().where(runs.c.finished_at.is_not(None)).order_by(runs.c.id.desc()).limit(1)
    row = connection.execute(finished).first()
    return StoredRun(*row) if row else None
