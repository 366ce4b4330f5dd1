"""What the health rules ask of the record of sources."""

from datetime import datetime

import sqlalchemy as sa

from monitor.store.schema import arrivals, runs

_LATEST = (
    sa.select(arrivals.c.hour)
    .where(arrivals.c.source_id == sa.bindparam("id"), arrivals.c.hour <= sa.bindparam("last"))
    .order_by(arrivals.c.hour.desc())
    .limit(sa.bindparam("most"))
)
_STARTED = sa.select(runs.c.started_at).where(runs.c.id == sa.bindparam("id"))


def latest_arrivals(connection: sa.Connection, source_id: int, last: int, most: int) -> list[int]:
    """The latest hours, up to `last`, in which labels came from a source. Newest first."""
    return list(connection.scalars(_LATEST, {"id": source_id, "last": last, "most": most}).all())


def run_started(connection: sa.Connection, run: int) -> datetime | None:
    started: datetime | None = connection.scalar(_STARTED, {"id": run})
    return started
