"""What the database remembers of each run and each model, with the checkpoint of one that is counted in place."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.store.database import insert_row
from monitor.store.schema import files, in_place, labels, models, rejects, runs, sources

_THIS_RUN = sa.select(sa.func.max(runs.c.id))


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


@dataclass(frozen=True)
class StoredRun:
    id: int
    started_at: datetime
    finished_at: datetime | None
    problems: int | None
    failure: str | None


_BY_NAME = models.select().where(models.c.name == sa.bindparam("name"))
_STARTED = sa.select(runs.c.started_at).where(runs.c.id == sa.bindparam("id"))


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
    return connection.scalar(_THIS_RUN) or 0


def runs_between(connection: sa.Connection, after: datetime, until: datetime) -> list[int]:
    return list(connection.scalars(sa.select(runs.c.id).where(runs.c.started_at > after, runs.c.started_at <= until)))


def run_times(connection: sa.Connection) -> list[datetime]:
    return sorted(connection.scalars(sa.select(runs.c.started_at)))


def last_run(connection: sa.Connection) -> StoredRun | None:
    """The latest run that reached its end."""
    finished = runs.select().where(runs.c.finished_at.is_not(None)).order_by(runs.c.id.desc()).limit(1)
    row = connection.execute(finished).first()
    return StoredRun(*row) if row else None


def _read(connection: sa.Connection, model_id: int, column: str) -> Any:
    return connection.scalar(sa.select(in_place.c[column]).where(in_place.c.model_id == model_id))


def read_checkpoint(connection: sa.Connection, model_id: int) -> dict[str, Any]:
    return _read(connection, model_id, "ledger") or {}


def days_to_hand_over(connection: sa.Connection, model_id: int) -> set[int]:
    """Only the first run that stores rows again reads the sources whole. After it, a row for such a day is a stray."""
    held = set(_read(connection, model_id, "days") or ())
    handed_over = read_checkpoint(connection, model_id).get("handed_over_in") if held else None
    return held if handed_over is None or handed_over == connection.scalar(_THIS_RUN) else set()


def note_handover(connection: sa.Connection, model_id: int, still_held: set[int]) -> None:
    if "handed_over_in" not in read_checkpoint(connection, model_id):
        stored = sa.select(sa.func.count()).where(labels.c.model_id == model_id, labels.c.source_id == sources.c.id)
        connection.execute(
            sources.update().where(sources.c.model_id == model_id).values(labels=stored.scalar_subquery())
        )
    save_in_place(connection, model_id, {"handed_over_in": connection.scalar(_THIS_RUN)}, still_held, 0, {})


def bad_in_place(connection: sa.Connection, model_id: int) -> int:
    return _read(connection, model_id, "bad") or 0


def waiting_in_place(connection: sa.Connection, model_id: int) -> dict[int, int]:
    return dict(_read(connection, model_id, "waiting") or ())


def save_in_place(
    connection: sa.Connection,
    model_id: int,
    checkpoint: dict[str, Any],
    days: set[int],
    bad: int,
    waiting: dict[int, int],
) -> None:
    connection.execute(in_place.delete().where(in_place.c.model_id == model_id))
    values = {"ledger": checkpoint, "days": sorted(days), "bad": bad, "waiting": list(waiting.items())}
    connection.execute(in_place.insert().values(model_id=model_id, **values))


def retire_files(connection: sa.Connection, model_id: int) -> None:
    """Withdraw what storing had to say of a model's files. Should it be stored again, all are read afresh."""
    mine = files.c.model_id == model_id
    connection.execute(rejects.delete().where(rejects.c.file_id.in_(sa.select(files.c.id).where(mine))))
    connection.execute(files.update().where(mine).values(stamp=None, cursor=None, last_line=0, bad=0, error=None))
