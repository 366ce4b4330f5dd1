"""The checkpoint of a model that is counted in place, and its hand-over to stored rows."""

from typing import Any

import sqlalchemy as sa

from monitor.store.runs import NEWEST_RUN
from monitor.store.schema import files, in_place, labels, rejects, sources


def _read(connection: sa.Connection, model_id: int, column: str) -> Any:
    return connection.scalar(sa.select(in_place.c[column]).where(in_place.c.model_id == model_id))


def read_checkpoint(connection: sa.Connection, model_id: int) -> dict[str, Any]:
    return _read(connection, model_id, "ledger") or {}


def days_to_hand_over(connection: sa.Connection, model_id: int) -> set[int]:
    """Only the first run that stores rows again reads the sources whole. After it, a row for such a day is a stray."""
    held = set(_read(connection, model_id, "days") or ())
    handed_over = read_checkpoint(connection, model_id).get("handed_over_in") if held else None
    return held if handed_over is None or handed_over == connection.scalar(NEWEST_RUN) else set()


def note_handover(connection: sa.Connection, model_id: int, still_held: set[int]) -> None:
    if "handed_over_in" not in read_checkpoint(connection, model_id):
        stored = sa.select(sa.func.count()).where(labels.c.model_id == model_id, labels.c.source_id == sources.c.id)
        connection.execute(
            sources.update().where(sources.c.model_id == model_id).values(labels=stored.scalar_subquery())
        )
    save_in_place(connection, model_id, {"handed_over_in": connection.scalar(NEWEST_RUN)}, still_held, 0, {})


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
