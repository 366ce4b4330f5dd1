"""A temporary database, in which a config is tried without a change to the real one."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from monitor.store import schema
from monitor.store.database import REVISIONS, VERSION_TABLE, Database

ROWS_AT_A_TIME = 20_000
# Counting and judging read none of these.
_NOT_COPIED = (VERSION_TABLE, schema.daily_metrics.name, schema.notices.name, schema.inbox.name)
_PLAIN = (sa.Integer, sa.Float, sa.String, sa.Boolean)


@contextmanager
def scratch_database(folder: str) -> Iterator[Database]:
    with closing(Database("sqlite:///scratch.db", Path(folder))) as scratch:
        yield scratch


def copy_history(connection: sa.Connection, revision: str, names: list[str], scratch: Database) -> None:
    """Fill an empty database with what another, of any release, holds of these models."""
    found = sa.MetaData()
    sa.event.listen(found, "column_reflect", _in_utc)
    scratch.migrate("head" if revision == REVISIONS[-1] else revision)
    with scratch.engine.connect() as target:
        target.exec_driver_sql("BEGIN")
        found.reflect(target)
        models = found.tables[schema.models.name]
        ids = connection.scalars(sa.select(models.c.id).where(models.c.name.in_(names))).all()
        for table in (each for each in found.tables.values() if each.name not in _NOT_COPIED):
            # The small tables go whole, so that no id which is given out next is another model's.
            rows = (
                table.select().where(table.c.model_id.in_(ids)) if "model_id" in table.primary_key else table.select()
            )
            is_plain = all(isinstance(column.type, _PLAIN) for column in table.c)
            insert = str(table.insert().compile(target))
            for part in connection.execute(rows, execution_options={"yield_per": ROWS_AT_A_TIME}).partitions():
                if is_plain:
                    target.exec_driver_sql(insert, list(map(tuple, part)))
                else:
                    target.execute(table.insert(), [row._asdict() for row in part])
        target.commit()


def _in_utc(inspector: Any, table: sa.Table, column: dict[str, Any]) -> None:
    if isinstance(column["type"], sa.DateTime):
        column["type"] = schema.Moment()
