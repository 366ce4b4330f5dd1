"""What the database remembers of a model that is counted in place, beside its tallies."""

import json
from typing import Any

import sqlalchemy as sa

from monitor.store.schema import days as tallied_days
from monitor.store.schema import files, labels, metadata, rejects, runs, sources

in_place = sa.Table(
    "in_place",
    metadata,
    sa.Column("model_id", sa.Integer, primary_key=True, autoincrement=False),
    # What each source held on each day, and which labels each day owned, when it was last counted.
    sa.Column("ledger", sa.JSON, nullable=False),
    # The days that the sources had whole. Their tallies give way to stored rows, should those be loaded.
    sa.Column("days", sa.JSON, nullable=False),
    sa.Column("bad", sa.BigInteger, nullable=False),
    # [source id, count] for labels that match no prediction.
    sa.Column("waiting", sa.JSON, nullable=False),
)
_THIS_RUN = sa.select(sa.func.max(runs.c.id))


def _read(connection: sa.Connection, model_id: int, column: str) -> Any:
    return connection.scalar(sa.select(in_place.c[column]).where(in_place.c.model_id == model_id))


def read_ledger(connection: sa.Connection, model_id: int) -> dict[str, Any]:
    return _read(connection, model_id, "ledger") or {}


def days_to_hand_over(connection: sa.Connection, model_id: int) -> set[int]:
    """Only the first run that stores rows again reads the sources whole. After it, a row for such a day is a stray."""
    held = set(_read(connection, model_id, "days") or ())
    handed_over = read_ledger(connection, model_id).get("handed_over_in") if held else None
    return held if handed_over is None or handed_over == connection.scalar(_THIS_RUN) else set()


def note_handover(connection: sa.Connection, model_id: int, still_held: set[int]) -> None:
    if "handed_over_in" not in read_ledger(connection, model_id):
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
    connection: sa.Connection, model_id: int, ledger: dict[str, Any], days: set[int], bad: int, waiting: dict[int, int]
) -> None:
    connection.execute(in_place.delete().where(in_place.c.model_id == model_id))
    values = {"ledger": ledger, "days": sorted(days), "bad": bad, "waiting": list(waiting.items())}
    connection.execute(in_place.insert().values(model_id=model_id, **values))


def retire_files(connection: sa.Connection, model_id: int) -> None:
    """Withdraw what storing had to say of a model's files. Should it be stored again, all are read afresh."""
    mine = files.c.model_id == model_id
    connection.execute(rejects.delete().where(rejects.c.file_id.in_(sa.select(files.c.id).where(mine))))
    connection.execute(files.update().where(mine).values(stamp=None, cursor=None, last_line=0, bad=0, error=None))


def freeze(connection: sa.Connection, model_id: int, first: int, last: int, plan: dict[str, Any]) -> None:
    """A day counted in place has no rows here, so like any such day it keeps its plan until it is replaced."""
    chosen = tallied_days.c.model_id == model_id, tallied_days.c.day.between(first, last)
    connection.execute(tallied_days.update().where(*chosen).values(frozen_plan=json.dumps(plan)))
