"""Embedded DuckDB as the engine for Parquet and CSV files.

Times and numbers that are written as text have one reader, which storing uses too. So a file that has such text
is parsed into a typed Parquet copy, which lasts for the run.
"""

import glob
import os
import re
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import pyarrow as pa
import sqlalchemy as sa

from monitor.columns import kind_of
from monitor.config.first_rows import FirstRows
from monitor.config.read_options import ReadOptions, digest_of
from monitor.errors import SourceError
from monitor.evaluate.sql.duck import Duck, duck_sql, first_row, open_duck
from monitor.evaluate.sql.expressions import Sql, whole
from monitor.ingest.columns import Wanted
from monitor.ingest.formats.dispatch import open_file
from monitor.ingest.in_place.engine import Engine, SourceColumn, Table, TypeFamily, quoted
from monitor.ingest.sources.buckets import Bucket
from monitor.ingest.sources.files import File
from monitor.redaction import redact

if TYPE_CHECKING:
    from monitor.ingest.parse.parquet_copy import ParquetCopy

MEGABYTES_A_THREAD = 1000
# With less, a thread runs out of memory before it can spill.
MIN_MEGABYTES_A_THREAD = 200
# Of what DuckDB would take by itself. Its limit leaves out Python, Arrow and some of its own buffers.
MEMORY_SHARE = 0.6


class DuckDB(Engine):
    def __init__(self, duck: Duck, seconds: int) -> None:
        self.duck, self.seconds = duck, seconds
        self._copies: dict[tuple[str, str], ParquetCopy] = {}
        self._accounts: dict[str, str] = {}

    def rows(self, query: sa.ClauseElement) -> list[Any]:
        with self._limited(), self._watched():
            return self.duck.execute(duck_sql(query)).fetchall()

    def tallies(self, query: sa.Select[Any]) -> pa.Table:
        with self._limited(), self._watched():
            return self.duck.sql(duck_sql(query)).to_arrow_table()

    def share_done(self) -> float | None:
        return percent / 100 if (percent := self.duck.query_progress()) >= 0 else None

    def layouts(self, files: Sequence[File], options: ReadOptions) -> list[str]:
        """Text for each file that is the same where files can be read together, with no type widened."""
        with self._limited():
            is_parquet = [_is_parquet(file, options) for file in files]
            paths = [
                self._location(file) if parquet else str(self._copy(file, options).path)
                for file, parquet in zip(files, is_parquet, strict=True)
            ]
            described = "list((name, type, duckdb_type) ORDER BY column_id)::VARCHAR"
            query = f"SELECT file_name, {described} FROM parquet_schema({_listed(paths)}) GROUP BY 1"
            schemas = dict(self.duck.execute(query).fetchall())
        return [
            f"{schemas[path]}{list(file.partition)}" if parquet else f"copy {schemas[path]}"
            for file, path, parquet in zip(files, paths, is_parquet, strict=True)
        ]

    def table(self, files: Sequence[File], options: ReadOptions) -> Table:
        """For files of one layout."""
        names, keys = [file.path for file in files], files[0].partition
        with self._limited():
            if _is_parquet(files[0], options):
                paths = [self._location(file) for file in files]
                columns = self._columns(paths[0], _read_parquet(paths[:1]))
                own = {column.name.lower() for column in columns}
                columns += [SourceColumn(key, "text", quoted(key)) for key in keys if key.lower() not in own]
                if _is_typed(columns, options):
                    return Table(self._first_rows(_read_parquet(paths, bool(keys)), files[0].limit), columns, names)
            copies = [self._copy(file, options) for file in files]
            paths = [str(copy.path) for copy in copies]
            # The copy of a file without rows lacks most columns.
            rows = f"read_parquet({_listed(paths)}, hive_partitioning = false, union_by_name = true)"
            columns = [
                replace(column, type_name=TypeFamily.PARSED.value) if column.family is TypeFamily.TEXT else column
                for column in self._columns(paths[0], rows)
            ]
        return Table(rows, columns, names, sorted({why for copy in copies for why in copy.reasons}))

    def _first_rows(self, rows: str, limit: FirstRows | None) -> str:
        if limit is None:
            return rows
        limit.cut |= first_row(self.duck, f"SELECT EXISTS (FROM {rows} WHERE file_row_number = {limit.rows})")[0]
        return f"(SELECT *, file_index FROM {rows} WHERE file_row_number < {limit.rows})"

    def _copy(self, file: File, options: ReadOptions) -> "ParquetCopy":
        from monitor.ingest.parse.parquet_copy import copy_as_parquet

        if (key := (file.location, digest_of(options))) not in self._copies:
            (folder,) = first_row(self.duck, "SELECT current_setting('temp_directory')")
            self._copies[key] = copy_as_parquet(file, options, Path(folder, f"copy-{len(self._copies)}.parquet"))
        return self._copies[key]

    def _columns(self, path: str, rows: str) -> list[SourceColumn]:
        # Spark writes instants in this type, which has no way to say that it is UTC.
        spark = f"SELECT name FROM parquet_schema({_listed([path])}) WHERE type = 'INT96'"
        in_utc = {name for (name,) in self.duck.execute(spark).fetchall()}

        def flattened(fields: Iterable[tuple[str, Any]], *path: str) -> Iterator[SourceColumn]:
            for name, kind in fields:
                if kind.id == "struct":
                    yield from flattened(kind.children, *path, name)
                else:
                    type_name = "timestamptz" if name in in_utc else str(kind)
                    yield SourceColumn(".".join([*path, name]), type_name, ".".join(map(quoted, [*path, name])))

        relation = self.duck.sql(f"FROM {rows}")
        return list(flattened(zip(relation.columns, relation.types, strict=True)))

    def _location(self, file: File) -> str:
        if not isinstance(bucket := file.store, Bucket):
            return file.location
        protocol = bucket.filesystem.protocol[0]
        if not self.duck.filesystem_is_registered(protocol):
            self.duck.register_filesystem(bucket.filesystem)
        # DuckDB takes one file system for each protocol.
        if self._accounts.setdefault(protocol, bucket.account) != bucket.account:
            raise SourceError("`in_place` reads one Azure account for a model. Name the same one in each `path`.")
        return f"{protocol}://{file.location}"

    @contextmanager
    def _limited(self) -> Iterator[None]:
        timer = threading.Timer(self.seconds, self.duck.interrupt)
        timer.start()
        try:
            yield
        except duckdb.InterruptException:
            raise TimeoutError from None
        except (duckdb.Error, OSError, pa.ArrowException, ValueError, OverflowError) as error:
            cause = redact(error).strip().partition("\n")[0][:300]
            raise SourceError(
                f"cannot be counted ({cause}). If it is not still being written, export it again."
            ) from None
        finally:
            timer.cancel()

    def micros(self, time: Sql, family: TypeFamily) -> Sql:
        return sa.func.epoch_us(time, type_=sa.BigInteger)

    def hash(self, text: Sql) -> Sql:
        return sa.cast(sa.func.hash(text) % whole(2**32), sa.BigInteger)

    def replace(self, text: Sql, pattern: str, replacement: str) -> Sql:
        return super().replace(text, re.sub(r"\\u(....)", r"\\x{\1}", pattern), replacement)

    def normalize(self, text: Sql) -> Sql:
        return sa.func.nfc_normalize(text, type_=sa.String)

    def is_ascii(self, text: Sql) -> Sql:
        return sa.func.strlen(text) == sa.func.length(text)

    def last_character(self, text: Sql) -> Sql:
        return sa.func.array_extract(text, whole(-1), type_=sa.String)


def _listed(paths: Iterable[str]) -> str:
    # DuckDB takes every name for a pattern.
    return "[" + ", ".join("'" + glob.escape(path).replace("'", "''") + "'" for path in paths) + "]"


def _read_parquet(paths: Iterable[str], partitioned: bool = False) -> str:
    folders = f"hive_partitioning = {partitioned}, hive_types_autocast = false"
    # A file's statistics leave NaN out, and DuckDB would take them at their word.
    return f"read_parquet({_listed(paths)}, {folders}, can_have_nan = true)"


def _is_parquet(file: File, options: ReadOptions) -> bool:
    if file.path.endswith(".parquet"):
        return file.is_verbatim
    with open_file(file, options.encoding) as (name, _):
        if name not in ("parquet", "csv", None):
            raise SourceError("`in_place` reads Parquet, and CSV. Convert it, or remove `in_place`.")
        return name == "parquet" and file.is_verbatim


def _is_typed(columns: list[SourceColumn], options: ReadOptions) -> bool:
    """Whether SQL alone can read the times and numbers."""
    wanted, header = Wanted(options), [column.name for column in columns]
    if wanted.needs_reshaping(header):
        return False
    found = wanted.find(header)
    parsed = (place for name, place in found.items() if kind_of(name) in ("time", "number", "weight"))
    return all(columns[place].family is not TypeFamily.TEXT for place in parsed)


def _allowance(duck: Duck) -> tuple[int, int]:
    """Threads and megabytes. DuckDB's defaults follow a container's limits, but not the cores that we are pinned to."""
    duck.execute("RESET threads; RESET memory_limit")
    defaults = "SELECT current_setting('threads'), parse_formatted_bytes(current_setting('memory_limit'))"
    threads, memory = first_row(duck, defaults)
    megabytes = int(memory * MEMORY_SHARE / 1e6)
    pinned = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else threads
    threads = max(min(threads, pinned, megabytes // MIN_MEGABYTES_A_THREAD), 1)
    return threads, min(megabytes, threads * MEGABYTES_A_THREAD)


@contextmanager
def open_files(seconds: int) -> Iterator[DuckDB]:
    with open_duck(reusable=False) as duck:
        threads, megabytes = _allowance(duck)
        duck.execute(
            f"SET threads = {threads}; SET memory_limit = '{megabytes}MB'; "
            "SET TimeZone = 'UTC'; SET preserve_insertion_order = false; SET parquet_metadata_cache = true; "
            "SET enable_progress_bar_print = false; SET enable_progress_bar = true"
        )
        try:
            yield DuckDB(duck, seconds)
        except TimeoutError:
            raise SourceError(f"was not counted within {seconds:,} seconds. Raise its `timeout`.") from None
