"""PostgreSQL and Trino as engines. They are sent nothing but SELECT, under a time limit."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.dialects.postgresql.base import PGDialect

from monitor import days
from monitor.config import Source
from monitor.errors import SourceError
from monitor.evaluate.sql.expressions import Sql, double, whole
from monitor.ingest.in_place.engine import Engine, SourceColumn, Table, TypeFamily, quoted
from monitor.ingest.sources.dialects import CONNECT_SECONDS, query_text, table_name
from monitor.redaction import redact
from monitor.store import bulk, schema
from monitor.store.urls import PSYCOPG_OPTIONS, engine_url, server_encoding

# PostgreSQL fails on a product too small for a double, and tallies square the product of two numbers.
_TINY = 1e-60


class Server(Engine):
    def __init__(self, url: sa.URL) -> None:
        self.url = url
        # The queries keep to the SQL that both speak.
        self.dialect = PGDialect(paramstyle="named")  # type: ignore[no-untyped-call]
        self.dialect.name, self.dialect._backslash_escapes = url.get_backend_name(), False
        self.connection: Any = None

    @abstractmethod
    def connect(self, seconds: int) -> None: ...

    @abstractmethod
    def _execute(self, sql: str) -> Any:
        """Returns the cursor."""

    @abstractmethod
    def _type_name(self, described: Any) -> str: ...

    def _open(self, url: sa.URL, **options: Any) -> None:
        self.connection = sa.create_engine(url, poolclass=sa.NullPool, connect_args=options).raw_connection()

    def table(self, source: Source) -> Table:
        spelling = f"({query_text(source.query)})" if source.query else table_name(str(source.table), quoted, quoted)
        source.require_address()
        with _explained("Check `table` or `query`"):
            if source.limit:
                spelling = f"(SELECT * FROM {spelling} AS whole LIMIT {source.limit.rows})"
                ((count,),) = self._execute(f"SELECT count(*) FROM {spelling} AS source").fetchall()
                source.limit.cut |= count == source.limit.rows
            cursor = self._execute(f"SELECT * FROM {spelling} AS source WHERE false")
            cursor.fetchall()
            columns = [SourceColumn(each[0], self._type_name(each), quoted(each[0])) for each in cursor.description]
        return Table(spelling, columns)

    def rows(self, query: sa.ClauseElement) -> list[Any]:
        sql = str(query.compile(dialect=self.dialect, compile_kwargs={"literal_binds": True}))
        with _explained("If it only ran out of time, raise the source's `timeout`"), self._watched():
            return list(self._execute(sql).fetchall())

    def tallies(self, query: sa.Select[Any]) -> pa.Table:
        rows, names = self.rows(query), [*schema.TALLY_KEYS, *schema.TALLY_SUMS]
        newest = bulk.to_arrow(schema.days, ["newest"], [row[-1:] for row in rows])
        return bulk.to_arrow(schema.tallies, names, [row[:-1] for row in rows]).append_column(
            "newest", newest["newest"]
        )


def _whole_micros(seconds: Sql) -> Sql:
    return sa.cast(sa.func.round(seconds * double(days.SECOND)), sa.BigInteger)


class PostgreSQL(Server):
    def connect(self, seconds: int) -> None:
        waits = {"connect_timeout": str(CONNECT_SECONDS), "keepalives_idle": "60"}
        self._open(self.url.set(query={**waits, **self.url.query}), **PSYCOPG_OPTIONS)
        # One snapshot for all of a run's queries. Compiling them would take longer than it saves.
        self.connection.cursor().execute(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL TimeZone = 'UTC'; "
            "SET LOCAL standard_conforming_strings = on; SET LOCAL extra_float_digits = 1; "
            "SET LOCAL DateStyle = ISO; SET LOCAL jit = off; SET LOCAL work_mem = '128MB'; "
            f"SET LOCAL statement_timeout = {min(seconds * 1000, 2**31 - 1)}"
        )

    def table(self, source: Source) -> Table:
        if server_encoding(self.connection) == "SQL_ASCII":
            raise SourceError(
                "is in a database encoded in SQL_ASCII, which would trim and compare bytes and not letters. "
                "Remove `in_place` to store its rows."
            )
        return super().table(source)

    def _execute(self, sql: str) -> Any:
        # Asked for binary results, the server takes one statement only.
        return self.connection.cursor().execute(sql, binary=True)

    def _type_name(self, described: Any) -> str:
        return str(described.type_display)

    def micros(self, time: Sql, family: TypeFamily) -> Sql:
        # 'infinity' is then out of range like any other far time, and no error.
        seconds = sa.func.date_part("epoch", time)
        return _whole_micros(sa.case((sa.func.isfinite(time), seconds), (time.is_not(None), double(-1))))

    def hash(self, text: Sql) -> Sql:
        return sa.cast(sa.func.hashtext(text), sa.BigInteger)

    def text(self, value: Sql) -> Sql:
        return sa.cast(value, sa.Text).collate("C")

    def normalize(self, text: Sql) -> Sql:
        return super().normalize(text) if server_encoding(self.connection) == "UTF8" else text

    def is_ascii(self, text: Sql) -> Sql:
        # In LATIN1 and its like, any letter takes one byte.
        return super().is_ascii(text) if server_encoding(self.connection) == "UTF8" else self.matches(text, "^[ -~]*$")

    def lower(self, text: Sql) -> Sql:
        return self.text(super().lower(text.collate("default")))

    def has_nul(self, text: Sql) -> Sql:
        return sa.false()

    def number(self, value: Sql) -> Sql:
        tiny = sa.func.abs(value) < double(_TINY)
        return sa.case((tiny, sa.func.sign(value) * double(_TINY)), else_=super().number(value))


class Trino(Server):
    _cursor: Any = None

    def connect(self, seconds: int) -> None:
        _, given = self.url.get_dialect()().create_connect_args(self.url)
        limits = {"query_max_run_time": f"{seconds}s", **given.get("session_properties", {})}
        self._open(self.url, timezone="UTC", session_properties=limits)

    def _execute(self, sql: str) -> Any:
        self._cursor = self.connection.cursor()
        return self._cursor.execute(sql)

    def share_done(self) -> float | None:
        stats = self._cursor and self._cursor.stats
        # Until all of its work is scheduled, the total is still growing.
        known = stats and stats.get("scheduled") and stats.get("totalSplits")
        return stats["completedSplits"] / stats["totalSplits"] if known else None

    def _type_name(self, described: Any) -> str:
        return str(described[1])

    def micros(self, time: Sql, family: TypeFamily) -> Sql:
        return _whole_micros(sa.func.to_unixtime(time))

    def hash(self, text: Sql) -> Sql:
        return sa.func.crc32(sa.func.to_utf8(text))

    def matches(self, text: Sql, pattern: str) -> Sql:
        return sa.func.regexp_like(text, pattern, type_=sa.Boolean)

    def replace(self, text: Sql, pattern: str, replacement: str) -> Sql:
        return sa.func.regexp_replace(text, pattern, replacement.replace("\\", "$"), type_=sa.String)

    def is_ascii(self, text: Sql) -> Sql:
        return sa.func.length(sa.func.to_utf8(text)) == sa.func.length(text)

    def last_character(self, text: Sql) -> Sql:
        return sa.func.substr(text, whole(-1), type_=sa.String)

    def number(self, value: Sql) -> Sql:
        return sa.case((~sa.func.is_nan(value, type_=sa.Boolean), value))


@contextmanager
def open_server(source: Source, folder: Path, seconds: int) -> Iterator[Server]:
    assert source.url is not None
    source.require_address()
    url = engine_url(source.url.get_secret_value(), folder)
    server = Trino(url) if url.drivername == "trino" else PostgreSQL(url)
    try:
        with _explained("Check `url`"):
            server.connect(seconds)
        yield server
    finally:
        if server.connection is not None:
            with suppress(Exception):  # It may be gone already, and nothing was written.
                server.connection.invalidate()


@contextmanager
def _explained(advice: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Drivers, and the HTTP library under Trino's, share no base.
        cause = getattr(error, "orig", error)
        text = redact(getattr(cause, "message", cause)).strip().partition("\n")[0][:300]
        raise SourceError(f"cannot be counted ({text}). {advice}.") from None
