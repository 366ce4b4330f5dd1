"""The record of each source: the files read, the rows set aside, and how its labels have been arriving."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import sqlalchemy as sa

from monitor.store.database import insert_row
from monitor.store.in_place import bad_in_place, waiting_in_place
from monitor.store.runs import NEWEST_RUN
from monitor.store.schema import (
    arrivals,
    files,
    labels,
    models,
    readings,
    rejects,
    runs,
    sources,
)


@dataclass(frozen=True)
class StoredSource:
    id: int
    model_id: int
    role: str
    name: str
    first_run: int | None
    labels: int
    error: str | None
    """Why the last run could not read it, or some file of it."""
    newest: int | None
    added_run: int | None


# Not frozen, which would make each of the thousands that a run reads four times as dear.
@dataclass
class StoredFile:
    id: int
    model_id: int
    source_id: int
    path: str
    reading: str
    lineage: int
    stamp: str | None = None
    length: int | None = None
    head: str | None = None
    digest: str | None = None
    cursor: str | None = None
    last_line: int = 0
    bad: int = 0
    error: str | None = None
    run: int = 0
    first_ts: int | None = None
    last_ts: int | None = None
    first_key: str | None = None
    last_key: str | None = None
    row_count: int | None = None
    doubt: str | None = None
    gone_run: int | None = None


REJECT_COLUMNS = ("model", "source", "line", "reason")
_SOURCES = sources.select().where(sources.c.model_id == sa.bindparam("model_id")).order_by(sources.c.id)
_FILES = (
    files.select()
    .where(files.c.model_id == sa.bindparam("model_id"))
    .where(files.c.source_id.in_(sa.select(sources.c.id).where(sources.c.role == sa.bindparam("role"))))
    .order_by(files.c.id)
)
_ARRIVALS = (
    sa.select(arrivals.c.hour)
    .where(arrivals.c.source_id == sa.bindparam("id"), arrivals.c.hour.between(sa.bindparam("a"), sa.bindparam("b")))
    .order_by(arrivals.c.hour)
)
_LATEST_ARRIVALS = (
    sa.select(arrivals.c.hour)
    .where(arrivals.c.source_id == sa.bindparam("id"), arrivals.c.hour <= sa.bindparam("last"))
    .order_by(arrivals.c.hour.desc())
    .limit(sa.bindparam("limit"))
)


def stored_sources(connection: sa.Connection, model_id: int) -> list[StoredSource]:
    return [StoredSource(*row) for row in connection.execute(_SOURCES, {"model_id": model_id})]


def add_source(connection: sa.Connection, model_id: int, role: str, name: str) -> StoredSource:
    this_run = NEWEST_RUN.scalar_subquery()
    added = insert_row(connection, sources, model_id=model_id, role=role, name=name, labels=0, added_run=this_run)
    return StoredSource(**added)


def update_source(connection: sa.Connection, source_id: int, **values: Any) -> None:
    connection.execute(sources.update().where(sources.c.id == source_id).values(values))


def note_newest(connection: sa.Connection, source_id: int, ts: int | None) -> int | None:
    """Returns the newest time that the source has given."""
    known: int | None = connection.scalar(sa.select(sources.c.newest).where(sources.c.id == source_id))
    if ts is None or (known is not None and known >= ts):
        return known
    update_source(connection, source_id, newest=ts)
    return ts


def count_labels(connection: sa.Connection, changes: Mapping[int, int]) -> None:
    for source_id, change in changes.items():
        update_source(connection, source_id, labels=sources.c.labels + change)


def labels_on(model_id: int, days: sa.ColumnElement[bool]) -> sa.ColumnElement[bool]:
    """Chooses labels by a test of their `utc_day`. Asked directly, SQLite passes over its index and reads them all."""
    mine = (labels.c.model_id == model_id) & days
    return mine & labels.c.id.in_(sa.select(labels.c.id).where(mine).correlate(None))


def waiting_labels(connection: sa.Connection, model_id: int) -> dict[int, int]:
    """How many labels of each source match no prediction."""
    waiting = labels_on(model_id, labels.c.utc_day.is_(None))
    counted = sa.select(labels.c.source_id, sa.func.count()).where(waiting).group_by(labels.c.source_id)
    return {row[0]: row[1] for row in connection.execute(counted)} | waiting_in_place(connection, model_id)


def add_arrivals(connection: sa.Connection, source_id: int, hours: Collection[int]) -> None:
    if hours and (new := set(hours) - set(arrival_hours(connection, source_id, min(hours), max(hours)))):
        connection.execute(arrivals.insert(), [{"source_id": source_id, "hour": hour} for hour in sorted(new)])


def arrival_hours(connection: sa.Connection, source_id: int, first: int, last: int) -> list[int]:
    """The hours since 1970 (UTC) in which labels came from a source, in order."""
    return list(connection.scalars(_ARRIVALS, {"id": source_id, "a": first, "b": last}))


def latest_arrivals(connection: sa.Connection, source_id: int, last: int, limit: int) -> list[int]:
    """The latest hours, up to `last`, in which labels came from a source. Newest first."""
    return list(connection.scalars(_LATEST_ARRIVALS, {"id": source_id, "last": last, "limit": limit}).all())


def stored_files(connection: sa.Connection, model_id: int, role: str) -> list[StoredFile]:
    return [StoredFile(*row) for row in connection.execute(_FILES, {"model_id": model_id, "role": role}).all()]


def next_file_id(connection: sa.Connection) -> int:
    return (connection.scalar(sa.select(sa.func.max(files.c.id))) or 0) + 1


def save_files(connection: sa.Connection, saved: Sequence[StoredFile]) -> None:
    if saved:
        connection.execute(files.delete().where(files.c.id == sa.bindparam("id")), [{"id": f.id} for f in saved])
        connection.execute(files.insert(), [asdict(file) for file in saved])


def extend_back(connection: sa.Connection, earliest: Mapping[int, int]) -> None:
    """Have the files of each lineage cover the time back to its instant."""
    for lineage, ts in earliest.items():
        connection.execute(files.update().where(files.c.lineage == lineage, files.c.first_ts > ts).values(first_ts=ts))


def doubts(connection: sa.Connection, source_ids: Collection[int]) -> list[str]:
    """What these sources' files may or may not have withdrawn."""
    doubted = sa.select(files.c.doubt).where(files.c.source_id.in_(source_ids), files.c.doubt.is_not(None))
    return list(dict.fromkeys(connection.scalars(doubted.order_by(files.c.id))))


def reread_files(connection: sa.Connection, model_id: int, role: str) -> None:
    """Have the next run read a model's predictions, or its labels, again from their start."""
    chosen = files.c.source_id.in_(sa.select(sources.c.id).filter_by(model_id=model_id, role=role))
    connection.execute(files.update().where(chosen).values(stamp=None, cursor=None, last_line=0))


def reload_labels(connection: sa.Connection, model_id: int) -> None:
    """Have the next run read a model's labels as in a first load, whose time says nothing of their delay."""
    reread_files(connection, model_id, "labels")
    loaded = sources.update().filter_by(model_id=model_id, role="labels").where(sources.c.first_run.is_not(None))
    connection.execute(loaded.values(first_run=sa.select(sa.func.max(runs.c.id) + 1).scalar_subquery()))


def save_reading(connection: sa.Connection, digest: str, settings: str) -> None:
    if stored_reading(connection, digest) is None:
        connection.execute(readings.insert().values(digest=digest, settings=settings))


def stored_reading(connection: sa.Connection, digest: str) -> str | None:
    settings: str | None = connection.scalar(sa.select(readings.c.settings).where(readings.c.digest == digest))
    return settings


def reject_reasons(connection: sa.Connection, file_id: int) -> list[str]:
    return list(connection.scalars(sa.select(rejects.c.reason).where(rejects.c.file_id == file_id)))


def clear_rejects(connection: sa.Connection, file_id: int) -> None:
    connection.execute(rejects.delete().where(rejects.c.file_id == file_id))


def list_rejects(connection: sa.Connection, names: Collection[str]) -> list[dict[str, Any]]:
    """Bad rows, and refused files as rows without a line."""
    named = (models.c.name.label("model"), files.c.path.label("source"))
    of_models = files.join(models, models.c.id == files.c.model_id)
    chosen = models.c.name.in_(names), files.c.path != ""
    rows = sa.select(*named, rejects.c.line, rejects.c.reason).select_from(
        of_models.join(rejects, rejects.c.file_id == files.c.id)
    )
    refused = sa.select(*named, sa.null(), files.c.error).select_from(of_models).where(files.c.error.is_not(None))
    listed = [dict(row._mapping) for row in connection.execute(rows.where(*chosen).union_all(refused.where(*chosen)))]
    return sorted(listed, key=lambda row: (row["model"], row["source"], row["line"] or 0))


def bad_rows(connection: sa.Connection, model_id: int) -> int:
    """How many of a model's rows are set aside at present."""
    total = sa.select(sa.func.sum(files.c.bad)).where(files.c.model_id == model_id, files.c.path != "")
    return int(connection.scalar(total) or 0) + bad_in_place(connection, model_id)
