"""Streams a table or query from any database that SQLAlchemy knows, and writes nothing to it."""

import threading
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from monitor.arrays import from_cells
from monitor.config import Source
from monitor.config.read_options import ReadOptions
from monitor.config.values import suggest
from monitor.errors import MonitorError, SourceError
from monitor.ingest.columns import Wanted, fold
from monitor.ingest.formats.raw_input import BATCH_ROWS, RawInput, batch
from monitor.ingest.formats.reshape import reshaped
from monitor.ingest.sources.base import Changes, Checkpoints, PendingFile
from monitor.ingest.sources.cursors import Watch
from monitor.ingest.sources.dialects import Column, connect, query_text, readable, spelled_for
from monitor.redaction import redact


class SqlReader:
    def __init__(self, source: Source, folder: Path) -> None:
        source.require_address()
        self.source, self.folder, self.labels_open_from = source, folder, 0

    def pending(self, checkpoints: Checkpoints) -> Changes:
        """Only the database can tell what is new, so it is always asked."""
        self.labels_open_from = checkpoints.labels_open_from
        before = checkpoints.by_path.get(self.source.name) or checkpoints.new(self.source.name)
        return Changes([PendingFile(before, checkpoints.advanced(before))])

    def read(self, item: PendingFile, reading: ReadOptions) -> RawInput:
        since = None if item.read_anew else item.before.cursor
        return sql_input(self.source, self.folder, reading, since, self.labels_open_from)


def sql_input(
    source: Source, folder: Path, reading: ReadOptions, since: str | None, labels_open_from: int = 0
) -> RawInput:
    read = _Read(source, folder, reading, since, labels_open_from)
    limited = source.limit.of_batches if source.limit else iter
    return RawInput(source.name, lambda: reshaped(limited(read.batches()), read.wanted), lambda: read.until, unit="row")


class _Read:
    def __init__(
        self, source: Source, folder: Path, reading: ReadOptions, since: str | None, labels_open_from: int
    ) -> None:
        self.source, self.folder, self.since = source, folder, since
        self.wanted, self.labels_open_from = Wanted(reading), labels_open_from
        self.seconds = source.timeout.total_seconds()
        self.until: str | None = None

    def batches(self) -> Iterator[pa.Table]:
        """The driver runs in a thread that can be left behind, since few can time a silent server out."""
        answers: SimpleQueue[pa.Table | Exception | None] = SimpleQueue()
        room, given_up = threading.Semaphore(1), threading.Event()

        def fetch() -> None:
            try:
                with closing(self._fetch(given_up)) as tables:
                    for table in tables:
                        answers.put(table)
                        room.acquire()
                        if given_up.is_set():
                            break
                answers.put(None)
            except Exception as error:  # Handed to the thread that waits.
                answers.put(error)

        threading.Thread(target=fetch, daemon=True).start()
        try:
            while (answer := answers.get(timeout=self.seconds)) is not None:
                if isinstance(answer, Exception):
                    raise _worded(answer)
                room.release()
                yield answer
        except Empty:
            raise SourceError(
                f"no answer for {self.seconds:g} seconds. If it is only slow, raise the source's `timeout`."
            ) from None
        finally:
            given_up.set()
            room.release()

    def _fetch(self, given_up: threading.Event) -> Generator[pa.Table, None, None]:
        assert self.source.url is not None
        with connect(self.source.url.get_secret_value(), self.folder, self.seconds, given_up) as connection:
            everything: sa.Select[Any] = sa.select(sa.literal_column("*")).select_from(self._relation(connection, []))
            with connection.execute(everything.where(sa.false())) as empty:
                header, types = list(empty.keys()), [column[1] for column in empty.cursor.description]
            places, relation = self.wanted.require(header), self._relation(connection, header)
            columns = {ours: relation.c[header[place]] for ours, place in places.items()}
            exact = (readable(connection.dialect, columns[ours], types[place]) for ours, place in places.items())
            query = sa.select(*(cell.label(ours) for ours, cell in zip(places, exact, strict=True)))
            cursor = relation.c[self._cursor_name(header)] if self.source.cursor else None
            if self.source.limit:
                query = query.limit(self.source.limit.rows)
            elif cursor is not None:
                query = self._only_new(connection, query, cursor, columns)
            row = 1
            streamed = connection.execute(query, execution_options={"yield_per": BATCH_ROWS})
            for rows in streamed.partitions():
                cells = map(from_cells, zip(*rows, strict=True))
                yield batch(dict(zip(places, cells, strict=True)), np.arange(row, row + len(rows)))
                row += len(rows)

    def _cursor_name(self, header: list[str]) -> str:
        given = str(self.source.cursor)
        name = given if given in header else next((h for h in header if fold(h) == fold(given)), None)
        if name is None:
            raise SourceError(f"no column '{given}', which `cursor` names. {suggest(given, header)}")
        return name

    def _only_new(
        self, connection: sa.Connection, query: sa.Select[Any], cursor: Column, columns: dict[str, Column]
    ) -> sa.Select[Any]:
        watch = Watch(connection, cursor, columns, self.wanted, self.labels_open_from)
        new, self.until = watch.next_read(self.since, f"{self.source.name} {cursor.name}")
        if new is None:
            return query
        if "id" in columns or (time := columns["timestamp"]) is cursor:
            return query.where(new)
        # Rows without ids are numbered within their timestamp, so they are read a whole timestamp at a time.
        return query.where(time.in_(sa.select(time).where(new).correlate(None)) | time.is_(None))

    def _relation(self, connection: sa.Connection, header: list[str]) -> Any:
        columns: list[Column] = [sa.column(name) for name in dict.fromkeys(header)]
        if self.source.query:
            return sa.text(query_text(self.source.query).replace(":", "\\:")).columns(*columns).subquery("source")
        name = spelled_for(connection.dialect, str(self.source.table))
        return sa.table(sa.quoted_name(name, quote=False), *columns).alias("source")


def _worded(error: Exception) -> MonitorError:
    if isinstance(error, MonitorError):
        return error
    if isinstance(error, ImportError | sa.exc.NoSuchModuleError):
        return SourceError(f"its driver is not installed ({error}). Install its SQLAlchemy dialect with pip.")
    cause = redact(getattr(error, "orig", error)).strip().partition("\n")[0][:300]
    return SourceError(f"cannot be read ({cause}). Check `url`, and `table` or `query`.")
