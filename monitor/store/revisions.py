"""The schema's revisions: which one a database has, and how to bring it to another."""

from importlib.resources import files
from pathlib import Path

import sqlalchemy as sa

from monitor.store import schema

MIGRATIONS = Path(str(files("monitor.migrations")))
# Each file is named for its revision, so that a current database needs no import of Alembic.
REVISIONS = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("[0-9]*.py"))
VERSION_TABLE = "monitor_version"


def create_schema(connection: sa.Connection) -> None:
    """What all the migrations would build, without the time that it takes to load them."""
    # A table of someone else's with one of our names must be an error.
    schema.metadata.create_all(connection, checkfirst=False)
    key = sa.PrimaryKeyConstraint("version_num", name=f"{VERSION_TABLE}_pkc")
    version = sa.Table(VERSION_TABLE, sa.MetaData(), sa.Column("version_num", sa.String(32), nullable=False), key)
    version.create(connection)
    connection.execute(version.insert().values(version_num=REVISIONS[-1]))


def upgrade_schema(connection: sa.Connection, revision: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, revision)
