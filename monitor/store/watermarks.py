"""How far a model's predictions had been read at each time. A row's own `run` is only the last that read it."""

from datetime import datetime

import sqlalchemy as sa

from monitor.store.schema import watermarks

_HIGHEST = sa.select(sa.func.max(watermarks.c.newest)).where(watermarks.c.model_id == sa.bindparam("model"))


def raise_watermark(connection: sa.Connection, model_id: int, newest: int, now: datetime) -> None:
    if newest > (connection.scalar(_HIGHEST, {"model": model_id}) or 0):
        connection.execute(watermarks.insert().values(model_id=model_id, newest=newest, read_at=now))


def watermark_at(connection: sa.Connection, model_id: int, when: datetime, raised_by: datetime) -> int | None:
    """The microsecond of the newest prediction that had been read then, if newer ones came by the second time."""
    marks, mine = watermarks.c, {"model": model_id}
    if connection.scalar(_HIGHEST.where(marks.read_at > when, marks.read_at <= raised_by), mine) is None:
        return None
    newest: int | None = connection.scalar(_HIGHEST.where(marks.read_at <= when), mine)
    return newest
