"""Deleting in bulk: rows past `keep_days`, and whole models."""

import sqlalchemy as sa

from monitor.days import DAY
from monitor.store import schema
from monitor.store.models import StoredModel
from monitor.store.schema import labels, predictions
from monitor.store.sources import StoredSource, count_labels, labels_on


def drop_rows(connection: sa.Connection, model_id: int, before: int, since: int = 0) -> int:
    """Drop the predictions made between two instants, their labels, and labels that have waited since the end."""
    old = (
        predictions.c.model_id == model_id,
        predictions.c.utc_day.between(since // DAY, before // DAY),
        predictions.c.ts.between(since, before - 1),
    )
    owner = sa.exists().where(*old, predictions.c.utc_day == labels.c.utc_day, predictions.c.id == labels.c.id)
    for mine in (
        (labels_on(model_id, labels.c.utc_day.between(since // DAY, before // DAY)), owner),
        (labels_on(model_id, labels.c.utc_day.is_(None)), labels.c.labelled_at < before),
    ):
        counted = sa.select(labels.c.source_id, sa.func.count()).where(*mine).group_by(labels.c.source_id)
        count_labels(connection, {source_id: -count for source_id, count in connection.execute(counted).all()})
        connection.execute(labels.delete().where(*mine))
    filters = schema.id_filters.delete().filter_by(model_id=model_id)
    connection.execute(filters.where(schema.id_filters.c.utc_day.between(since // DAY, before // DAY)))
    return connection.execute(predictions.delete().where(*old)).rowcount


def drop_labels(connection: sa.Connection, source: StoredSource) -> None:
    """Drop a label source's labels and its record. The caller counts again."""
    file_ids = sa.select(schema.files.c.id).filter_by(source_id=source.id)
    connection.execute(schema.rejects.delete().where(schema.rejects.c.file_id.in_(file_ids)))
    connection.execute(labels.delete().filter_by(model_id=source.model_id, source_id=source.id))
    for table in (schema.files, schema.arrivals, schema.label_days):
        connection.execute(table.delete().filter_by(source_id=source.id))
    connection.execute(schema.sources.delete().filter_by(id=source.id))


def drop_model(connection: sa.Connection, model: StoredModel) -> None:
    for table, key, parent in (
        (schema.rejects, "file_id", schema.files),
        (schema.arrivals, "source_id", schema.sources),
        (schema.label_days, "source_id", schema.sources),
    ):
        connection.execute(table.delete().where(table.c[key].in_(sa.select(parent.c.id).filter_by(model_id=model.id))))
    for table in schema.metadata.tables.values():
        # Alerts outlive their model's history.
        if "model_id" in table.c and table is not schema.alerts:
            connection.execute(table.delete().filter_by(model_id=model.id))
    connection.execute(schema.daily_metrics.delete().filter_by(model=model.name))
    connection.execute(schema.models.delete().filter_by(id=model.id))


def overwrite_deleted(connection: sa.Connection) -> None:
    """Have SQLite blank what this connection deletes, which otherwise stays readable in the file."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA secure_delete = ON")
