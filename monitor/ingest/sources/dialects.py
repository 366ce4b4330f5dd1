"""What differs between the databases that a SQL source can be: sessions, names, types and checksums."""

import re
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from monitor.errors import SourceError
from monitor.store.urls import PSYCOPG_OPTIONS, engine_url

Column = sa.ColumnClause[Any]
Sql = sa.ColumnElement[Any]

CONNECT_SECONDS = 15
_MYSQL = ("mysql", "mariadb")
# As its protocol numbers the types of columns.
_MYSQL_TIMESTAMP, _MYSQL_BIT = 7, 16
_NAME_PART = re.compile(r'"((?:[^"]|"")+)"|\[((?:[^]]|]])+)]|`([^`]+)`|([^.]+)')


@contextmanager
def connect(address: str, folder: Path, seconds: float, given_up: threading.Event) -> Iterator[sa.Connection]:
    """Read-only and with one view of the data, where we know how to ask for that."""
    url = engine_url(address, folder)
    driver, options = url.get_driver_name(), {}
    if driver == "pysqlite":
        if not (path := Path(url.database or "")).is_file():
            raise SourceError("no such file. Correct `url`; its path starts at the config's folder.")
        url = url.set(database=path.absolute().as_uri(), query={"mode": "ro", "uri": "true"})
    elif driver == "psycopg":
        url, options = url.set(query={"connect_timeout": str(CONNECT_SECONDS), **url.query}), PSYCOPG_OPTIONS
    with sa.create_engine(url, poolclass=sa.NullPool, connect_args=options).connect() as connection:
        raw: Any = connection.connection.driver_connection
        if driver == "pysqlite":
            raw.set_progress_handler(given_up.is_set, 1_000_000)
            raw.create_function("crc32", -1, lambda *cells: zlib.crc32(repr(cells).encode()), deterministic=True)
        elif driver == "psycopg":
            from psycopg.types.string import TextLoader

            # As text they parse faster, and 'infinity' is one bad row, not an error.
            for kind in ("date", "timestamp", "timestamptz", "uuid", "numeric"):
                raw.adapters.register_loader(kind, TextLoader)
            connection.exec_driver_sql(
                "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL DateStyle = ISO; "
                f"SET LOCAL statement_timeout = {min(int(seconds + 1) * 1000, 2**31 - 1)}"
            )
        elif connection.dialect.name in _MYSQL:
            connection.exec_driver_sql("SET time_zone = '+00:00'")
            connection.exec_driver_sql("START TRANSACTION READ ONLY")
        yield connection


def query_text(query: str) -> str:
    """Fit to stand in brackets, whatever semicolon or comment it ends with."""
    return re.sub(r";\s*(--.*\s*)*$", "", query) + "\n"


def table_name(table: str, exact: Callable[[str], str], bare: Callable[[str], str]) -> str:
    """A part in any database's quotes, which may hold dots, is spelled by `exact`, and any other by `bare`."""

    def spelled(part: re.Match[str]) -> str:
        double, square, backticks, plain = part.groups("")
        return bare(plain) if plain else exact(double.replace('""', '"') + square.replace("]]", "]") + backticks)

    return _NAME_PART.sub(spelled, table)


def spelled_for(dialect: sa.Dialect, table: str) -> str:
    preparer = dialect.identifier_preparer

    def bare(name: str) -> str:
        # Snowflake and Oracle keep plain names in capitals, so quotes around `Scores` would name another table.
        if dialect.requires_name_normalize and re.fullmatch(r"[A-Za-z_][\w$]*", name, re.ASCII):
            name = name.upper()
        return preparer.quote(name)

    return table_name(table, preparer.quote_identifier, bare)


def readable(dialect: sa.Dialect, column: Column, type_code: Any) -> Sql:
    """MySQL sends a TIMESTAMP without its zone, which `connect` has made UTC, and a BIT as a byte."""
    if dialect.name in _MYSQL and type_code == _MYSQL_TIMESTAMP:
        return sa.func.concat(column, "+00:00")
    if dialect.name in _MYSQL and type_code == _MYSQL_BIT:
        return column + sa.literal_column("0")
    return column


def checksum(dialect: sa.Dialect, cells: Sequence[Column]) -> Sql | None:
    """A whole number from 0 to 2**31 for these cells of a row, or None where we know of no function for that."""
    hashed: Sql
    match dialect.name:
        case "sqlite":
            hashed = sa.func.crc32(*cells)
        case "postgresql":
            hashed = sa.func.hashtext(sa.cast(sa.func.row(*cells), sa.Text))
        case "mysql" | "mariadb":
            # As bytes, columns of any collations can be joined. QUOTE keeps the place of a NULL.
            quoted = (sa.func.quote(sa.cast(cell, sa.LargeBinary)) for cell in cells)
            hashed = sa.func.crc32(sa.func.concat_ws(",", *quoted))
        case "snowflake":
            hashed = sa.func.hash(*cells)
        case "bigquery":
            hashed = sa.func.farm_fingerprint(sa.func.to_json_string(sa.func.struct(*cells)))
        case "mssql":
            # Its own CHECKSUM misses many changes, and CONCAT drops a time's seconds unless it is converted by style.
            texts = (sa.func.convert(sa.literal_column("nvarchar(max)"), c, sa.literal_column("126")) for c in cells)
            comma: Sql = sa.literal_column("','")
            joined = sa.func.concat(*(part for text in texts for part in (text, comma)))
            hashed = sa.cast(sa.func.hashbytes(sa.literal_column("'SHA2_256'"), joined), sa.BigInteger)
        case _:
            return None
    return sa.func.abs(remainder(dialect, hashed, 2**31 - 1))


def remainder(dialect: sa.Dialect, number: Sql, divisor: int) -> Sql:
    by: Sql = sa.literal_column(str(divisor))
    # These two lack MOD, and BigQuery and Oracle lack the operator.
    return number % by if dialect.name in ("sqlite", "mssql") else sa.func.mod(number, by)
