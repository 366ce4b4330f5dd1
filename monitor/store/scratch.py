"""A temporary database, in which a config is tried without a change to the real one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from monitor.store import schema
from monitor.store.database import Database
from monitor.store.revisions import REVISIONS, VERSION_TABLE

ROWS_AT_A_TIME = 20_000
# Counting and judging read none of these.
_NOT_COPIED = (VERSION_TABLE, schema.daily_metrics.name, schema.notices.name, schema.inbox.name)


@contextmanager
def scratch_database(folder: str) -> Iterator[Database]:
    with closing(Database("sqlite:///scratch.db", Path(folder))) as scratch:
        yield scratch


def copy_history(database: Database, connection: sa.Connection, names: list[str], scratch: Database) -> None:
    """Fill an empty database with what another, of any release, holds of these models."""
    revision, found = database.revision(connection), sa.MetaData()
    sa.event.listen(found, "column_reflect", _in_utc)
    scratch.migrate("head" if revision == REVISIONS[-1] else str(revision))
    ids = connection.scalars(sa.select(schema.models.c.id).where(schema.models.c.name.in_(names))).all()
    with scratch.engine.connect() as target:
        found.reflect(target)
        if database.file:
            target.exec_driver_sql("ATTACH ? AS stored", (str(database.file),))
        target.exec_driver_sql("BEGIN")
        for table in [each for each in found.tables.values() if each.name not in _NOT_COPIED]:
            source = table.to_metadata(found, schema="stored") if database.file else table
            # The small tables go whole, so that no id which is given out next is another model's.
            rows = source.select().where(source.c.model_id.in_(ids) if "model_id" in table.primary_key else sa.true())
            if database.file:
                target.execute(table.insert().from_select(table.c.keys(), rows))
                continue
            for part in connection.execute(rows, execution_options={"yield_per": ROWS_AT_A_TIME}).partitions():
                target.execute(table.insert(), [row._asdict() for row in part])
        target.commit()
        # The next transaction would lock what is attached for writing.
        target.invalidate()


def _in_utc(inspector: Any, table: sa.Table, column: dict[str, Any]) -> None:
    if isinstance(column["type"], sa.DateTime):
        column["type"] = schema.Moment()
