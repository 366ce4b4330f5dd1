"""The schema, its upgrades, and several processes on one database."""

import re
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from monitor.store.revisions import REVISIONS
from monitor.store.schema import metadata, runs
from tests import servers
from tests.site import Site, day_of_counts

DAY = "2026-03-02"
NOW = "2026-03-03T06:00Z"


def described(site):
    """The schema as the database itself describes it."""
    with site.open() as monitor, monitor.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": "monitor_version"})
        assert compare_metadata(context, metadata) == []
        if site.database:
            columns = "table_name, column_name, data_type, collation_name, is_nullable, column_default"
            asked = (
                f"SELECT {columns} FROM information_schema.columns WHERE table_schema = 'public'",
                "SELECT indexdef FROM pg_indexes WHERE schemaname = 'public'",
            )
        else:
            asked = ("SELECT name, sql FROM sqlite_master",)
        queries = (*asked, "SELECT * FROM monitor_version")
        rows = [" ".join(map(str, row)) for sql in queries for row in connection.exec_driver_sql(sql)]
        # ALTER TABLE adds a column at the end, so the order of a table's parts may differ.
        return sorted(sorted(part.strip() for part in re.split("[(),]", row)) for row in rows)


def test_the_migrations_build_the_schema_that_a_new_database_gets(each_site, request, tmp_path_factory):
    server = each_site.database and request.getfixturevalue("postgres_server")
    migrated = Site(tmp_path_factory.mktemp("migrated"), server and servers.new_database(server))
    with migrated.open() as monitor:
        monitor.database.migrate(REVISIONS[0])
    assert described(migrated) == described(each_site)


def test_a_new_database_gets_every_table_whichever_command_opens_it(site):
    subprocess.run([sys.executable, "-m", "monitor", "rejects", "-c", site.config], check=True, capture_output=True)
    with closing(sqlite3.connect(site.folder / "monitor.db")) as database:
        assert {name for (name,) in database.execute("SELECT name FROM sqlite_master")} >= set(metadata.tables)


def tables_in(connection):
    """With only the columns that they have at this revision."""
    inspector = sa.inspect(connection)
    for name in set(inspector.get_table_names()) & set(metadata.tables):
        # An upgrade may clear `published_config`, so that the next run publishes again.
        kept = [each["name"] for each in inspector.get_columns(name) if each["name"] != "published_config"]
        yield sa.table(name, *(sa.column(each, metadata.tables[name].c[each].type) for each in kept))


def dump(connection, tables):
    return {table.name: sorted(map(repr, connection.execute(table.select()))) for table in tables}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("filled"))
    site.configure(labels="labels.csv", floors=[{"metric": "recall", "min": 0.8}])
    site.write("predictions/a.csv", day_of_counts(DAY, 60, 10, 40, 90))
    site.write("labels.csv", "id,label\nstray,1\n")
    site.run(NOW)
    return site


@pytest.mark.parametrize("revision", REVISIONS[:-1])
def test_a_database_of_each_earlier_revision_upgrades_whole(each_site, filled, revision):
    with each_site.open() as monitor, filled.open() as source:
        monitor.database.migrate(revision)
        with monitor.database.engine.begin() as connection, source.database.read() as full:
            tables = list(tables_in(connection))
            for table in tables:
                if rows := full.execute(table.select()).mappings().all():
                    connection.execute(table.insert(), rows)
            before = dump(connection, tables)
        with monitor.database.read() as connection:
            assert connection.scalar(sa.text("SELECT version_num FROM monitor_version")) == REVISIONS[-1]
            assert dump(connection, tables) == before
    assert each_site.counts() == {DAY: (60, 10, 40, 90)}


def test_a_database_from_a_newer_release_is_refused_untouched(each_site):
    each_site.run(NOW)
    with each_site.open() as monitor:
        with monitor.database.write() as connection:
            connection.execute(sa.text("UPDATE monitor_version SET version_num = '9999'"))
        assert "newer release" in each_site.run(NOW, code=1).stderr
        with monitor.database.read() as connection:
            assert len(connection.execute(runs.select()).all()) == 1


def test_a_file_that_is_no_database_is_named_and_left_alone(site):
    file = site.write("monitor.db", "These are someone's notes.\n" * 100)
    assert "file is not a database" in site.run(NOW, code=1).stderr
    assert file.read_text() == "These are someone's notes.\n" * 100


def test_runs_that_start_together_on_a_new_database_count_once(each_site):
    rows = day_of_counts(DAY, 70, 10, 30, 890)
    each_site.write("predictions/a.csv", [{k: v for k, v in row.items() if k != "id"} for row in rows])
    command = [sys.executable, "-m", "monitor", "run", "-c", each_site.config, "--now", NOW]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    outputs = [process.communicate(timeout=120)[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0]
    assert sum("read 1,000 predictions" in output for output in outputs) == 1
    assert each_site.counts() == {DAY: (70, 10, 30, 890)}


def test_readers_see_the_last_whole_state_while_a_run_writes(each_site):
    each_site.write("predictions/a.csv", day_of_counts(DAY, 3, 2, 1, 4))
    each_site.run(NOW)
    with each_site.open() as monitor, monitor.database.lock(), monitor.database.write() as connection:
        connection.execute(sa.text("DELETE FROM tallies"))
        assert each_site.counts() == {DAY: (3, 2, 1, 4)}
