"""Embedded DuckDB, which runs the counting queries on each batch."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NewType

import duckdb
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.base import PGCompiler, PGDialect

from monitor.errors import MonitorError
from monitor.evaluate.sql.spill import spill_folder

Duck = duckdb.DuckDBPyConnection
# Rows in DuckDB, as the SQL that follows FROM. Only the code that makes one knows its name, and it holds until that
# code makes the next under the same name, which frees its memory.
Relation = NewType("Relation", str)
# Past this DuckDB spills to disk, so that a load of any size stays under 1 GB.
MEMORY_LIMIT = "400MB"
# Each needs its share of that limit.
THREADS = 2
# With no folder, no rows and no threads, so that the process may fork.
_MAKE_IDLE = """
    SET temp_directory = ''; SET threads = 1; SET async_threads = 0;
    ATTACH ':memory:' AS spare; USE spare; DETACH memory; ATTACH ':memory:' AS memory; USE memory; DETACH spare
"""
_idle: list[Duck] = []
MAX_STATEMENTS = 200
_statements: dict[str, duckdb.Statement] = {}


class _Compiler(PGCompiler):
    def visit_floordiv_binary(self, binary: Any, operator: Any, **kw: Any) -> str:
        return f"{self.process(binary.left, **kw)} // {self.process(binary.right, **kw)}"


class _Dialect(PGDialect):
    """DuckDB speaks PostgreSQL's SQL, but for whole-number division."""

    name = "duckdb"
    statement_compiler = _Compiler
    _backslash_escapes = False


_DIALECT = _Dialect(paramstyle="named")  # type: ignore[no-untyped-call]


def duck_sql(query: sa.ClauseElement) -> str:
    return str(query.compile(dialect=_DIALECT, compile_kwargs={"literal_binds": True}))


@contextmanager
def open_duck(reusable: bool = True) -> Iterator[Duck]:
    """An empty database. It is not `reusable` if the caller changes settings beyond those that are made here."""
    with spill_folder() as spill:
        folder = spill.replace("'", "''")
        try:
            with _instance(reusable) as instance, instance.cursor() as duck:
                duck.execute(
                    f"SET memory_limit = '{MEMORY_LIMIT}'; SET temp_directory = '{folder}'; SET threads = {THREADS}; "
                    "RESET async_threads; RESET enable_external_file_cache; SET enable_progress_bar = false"
                )
                yield duck
        except (duckdb.IOException, duckdb.OutOfMemoryException) as error:
            raise MonitorError(
                f"counting ran out of room ({str(error).splitlines()[0]}). "
                f"Free space in {Path(spill).parent}, or set TMPDIR to a larger folder."
            ) from None


@contextmanager
def _instance(reusable: bool) -> Iterator[Duck]:
    """Starting DuckDB takes as long as loading a small file, so one that ends well is emptied and kept."""
    try:
        instance = _idle.pop()
    except IndexError:
        instance = duckdb.connect(config={"autoinstall_known_extensions": False, "python_enable_replacements": False})
    with ExitStack() as unless_kept:
        unless_kept.enter_context(instance)
        yield instance
        if reusable and not _idle:
            # One that has spilled refuses to give up its folder.
            with suppress(duckdb.Error):
                instance.execute(_MAKE_IDLE)
                unless_kept.pop_all()
                _idle.append(instance)


def load(duck: Duck, name: str, rows: pa.Table) -> Relation:
    """Copy Arrow rows into a table."""
    table = make_table(duck, name, f"FROM {view(duck, 'arrow_rows', rows)}")
    duck.unregister("arrow_rows")
    return table


def view(duck: Duck, name: str, rows: pa.Table) -> Relation:
    """Query Arrow rows where they are."""
    duck.register(name, rows)
    return Relation(name)


def make_table(duck: Duck, name: str, rows: str, streamed: bool = False) -> Relation:
    """Only a `streamed` one is seen by cursors. The table that it replaces is kept while any cursor is open."""
    run(duck, f"CREATE OR REPLACE {'' if streamed else 'TEMP'} TABLE {name} AS {rows}")
    return Relation(name)


def fetch(duck: Duck, sql: str) -> pa.Table:
    return duck.sql(_parsed(duck, sql)).to_arrow_table()


def relation(name: str, columns: Iterable[str]) -> sa.TableClause:
    return sa.table(name, *map(sa.column, columns))


def with_columns(rows: Relation, columns: Iterable[str]) -> sa.FromClause:
    """The rows, for a query that SQLAlchemy builds."""
    return relation(sa.quoted_name(rows, quote=False), columns).alias()


def first_row(duck: Duck, sql: str) -> tuple[Any, ...]:
    return run(duck, sql)[0]


def run(duck: Duck, sql: str) -> list[tuple[Any, ...]]:
    return duck.execute(_parsed(duck, sql)).fetchall()


def _parsed(duck: Duck, sql: str) -> duckdb.Statement:
    """Every batch and model puts the same queries, and on a day's rows parsing is a quarter of their cost."""
    if (statement := _statements.get(sql)) is None:
        if len(_statements) >= MAX_STATEMENTS:
            _statements.clear()
        [statement] = duck.extract_statements(sql)
        _statements[sql] = statement
    return statement
