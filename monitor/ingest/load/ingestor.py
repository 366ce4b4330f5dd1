"""Pulls whatever is new from a model's sources. One that fails does not stop the others."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import get_args

from monitor.config import Config, Source
from monitor.config.read_options import ReadOptions, digest_of, reading_digests
from monitor.config.source import HTTP_SOURCE, Holds, Role
from monitor.days import DAY, to_micros
from monitor.errors import MonitorError, unexpected
from monitor.formatting import plural
from monitor.ingest.limits import watched_days
from monitor.ingest.load.extent import overlapping
from monitor.ingest.source_errors import report_errors
from monitor.ingest.sources import open_reader
from monitor.ingest.sources.base import MOVED_AWAY, Checkpoints, PendingFile, SourceReader
from monitor.redaction import redact
from monitor.result import RunResult
from monitor.store import sources
from monitor.store.database import Database
from monitor.store.inbox import Inbox
from monitor.store.models import StoredModel, update_model
from monitor.store.sources import StoredFile, StoredSource

# Files are loaded together up to this many bytes, so that thousands of small ones cost like one.
GROUP_BYTES = 256 << 20


class Ingestor:
    """The caller holds the database's lock."""

    def __init__(
        self, config: Config, database: Database, stored: StoredModel, run: int, now: datetime, result: RunResult
    ) -> None:
        self.config, self.database, self.stored = config, database, stored
        self.run, self.now, self.result = run, now, result
        self.model = config.models[stored.name]
        self.readings = reading_digests(config, self.model)
        self._refresh()

    def all_sources(self) -> None:
        found = []
        for role in get_args(Role):
            found += [self._configured(role, source) for each, source in self.model.sources if each == role]
            found += self._pushed(role)
        report_errors(self.database, self.result, self.stored.name, found, hint=": see `monitor rejects`")
        if self.readings != self.stored.readings:
            with self.database.write() as connection:
                update_model(connection, self.stored.id, readings=self.readings)

    def pushed_rows(self) -> list[str]:
        """Load only what waits in the inbox, and return why any of it was refused."""
        return [error for role in get_args(Role) for _, errors in self._pushed(role) for error in errors]

    def _configured(self, role: Role, source: Source) -> tuple[StoredSource, list[str]]:
        stored, reading = self.source(role, source.name), ReadOptions.of(self.config, self.model, role, source)
        return stored, _errors(
            stored, lambda: self.ingest(open_reader(source, self.config.folder), stored, reading, source.holds)
        )

    def _pushed(self, role: Role) -> list[tuple[StoredSource, list[str]]]:
        inbox = Inbox(self.database, self.stored.name, role)
        if (newest := inbox.newest()) is None:
            return []
        from monitor.ingest.sources.inbox import InboxReader

        stored, reader = self.source(role, HTTP_SOURCE), InboxReader(inbox, newest, self.config, self.model, role)
        return [(stored, _errors(stored, lambda: self.ingest(reader, stored, reader.reading)))]

    def ingest(
        self, reader: SourceReader, stored: StoredSource, reading: ReadOptions, holds: Holds | None = None
    ) -> list[str]:
        """Load what is pending in one source, and return why any of it was refused."""
        digest = digest_of(reading)
        if holds:
            self._settle_doubts(stored, holds)
        checkpoints = self._checkpoints(stored, digest)
        changes = reader.pending(checkpoints)
        if changes.note:
            self.result.note(f"{self.stored.name}: {changes.note}")
        found = {entry.id for entry in changes.noted} | {item.before.id for item in changes.pending}
        others = [entry for entry in checkpoints.known if entry.id not in found and entry.source_id == stored.id]
        # Each refused file that is still there is pending again, so these have gone, and are no longer listed.
        self._save([*changes.noted, *(replace(entry, path=MOVED_AWAY, error=None) for entry in others if entry.error)])
        gone = [entry for entry in changes.gone if entry.digest and not entry.error]
        self._save([replace(entry, gone_run=self.run, doubt=None) for entry in gone if entry.gone_run is None])
        errors = self._load(reader, stored, reading, changes.pending, holds) if changes.pending else []
        if gone and holds != "new":
            self._replace_gone(stored, digest, stated=holds == "all" or changes.overwritten)
        unfit = self._settle_unfit(changes.pending, digest, stored.role) if errors else []
        misread = [entry for entry in others if entry.reading != digest and entry.digest]
        if kept := unfit + (misread if self.stored.readings not in ({}, self.readings) else []):
            names = (entry.error or entry.path or "the earlier content of a rewritten file" for entry in kept[:3])
            self.result.note(
                f"{self.stored.name}: the way to read {stored.name} has changed, but {len(kept):,} of its files "
                "cannot be read again. Their rows keep the columns, times and segments read before, until "
                f"`monitor forget` removes them: {'; '.join(names)}"
            )
        excused = {entry.error for entry in unfit}
        return [error for error in errors if error not in excused]

    def _settle_doubts(self, stored: StoredSource, holds: Holds) -> None:
        """Now that the source says what it holds, the files that were in doubt are looked at again."""
        doubted = [entry for entry in self._files(stored.role) if entry.doubt and entry.source_id == stored.id]
        self._save([replace(entry, doubt=None) if holds == "new" else replace(entry, stamp=None) for entry in doubted])

    def _replace_gone(self, stored: StoredSource, digest: str, stated: bool) -> None:
        entries = [
            entry for entry in self._files(stored.role) if (entry.source_id, entry.reading) == (stored.id, digest)
        ]
        gone, newer = overlapping(entries, self.run, stated)
        if newer:
            from monitor.ingest.load.other_files import OtherFiles
            from monitor.ingest.load.replaced import replace_gone

            others = OtherFiles(self.config, self.stored.name, stored, self.run)
            replace_gone(self.database, others, gone, newer, stated, self.now, self.result)
            self._refresh()
        else:
            self._save([replace(entry, stamp=None) for entry in gone if entry.stamp])

    def _settle_unfit(self, pending: Sequence[PendingFile], digest: str, role: str) -> list[StoredFile]:
        """Loaded files that a new reading refuses, while it suits others, predate it. They stay as they were read."""
        entries = {entry.id: entry for entry in self._files(role)}
        if not any(entry.reading == digest and entry.digest and not entry.error for entry in entries.values()):
            return []
        unchanged = (item for item in pending if item.after.digest and item.before.digest == item.after.digest)
        unfit = [item for item in unchanged if item.read_anew and entries[item.after.id].error]
        with self.database.write() as connection:
            for item in unfit:
                sources.clear_rejects(connection, item.after.id)
        self._save([replace(item.after, last_line=item.before.last_line, bad=0) for item in unfit])
        return [entries[item.after.id] for item in unfit]

    def _save(self, entries: Sequence[StoredFile]) -> None:
        if entries:
            with self.database.write() as connection:
                sources.save_files(connection, entries)
            self._refresh()

    def _load(
        self,
        reader: SourceReader,
        stored: StoredSource,
        reading: ReadOptions,
        pending: Sequence[PendingFile],
        holds: Holds | None,
    ) -> list[str]:
        from monitor.ingest.load.loader import Loader
        from monitor.ingest.load.other_files import OtherFiles

        others = OtherFiles(self.config, self.stored.name, stored, self.run)
        loader = Loader(
            self.database, self.stored.name, stored, reader, reading, self.run, self.now, self.result, others, holds
        )
        try:
            return [error for group in _groups(pending) for error in loader.load(group)]
        finally:
            self._refresh()
            if loader.rows:
                new = f", {loader.new_rows:,} of them new" * (loader.new_rows < loader.rows)
                self.result.note(
                    f"{self.stored.name}: read {plural(loader.rows, reading.role[:-1])} from {stored.name}{new}."
                )
            if withdrawn := str(loader.withdrawn):
                self.result.note(f"{self.stored.name}: withdrew {withdrawn} that {stored.name} no longer gives.")

    def _checkpoints(self, stored: StoredSource, digest: str) -> Checkpoints:
        claims = {source.id: self.readings.get(f"{source.role}: {source.name}", ()) for source in self.sources}
        # Those read the same way, or in a way that no source in the config claims any more.
        ours = [e for e in self._files(stored.role) if e.reading == digest or e.reading not in claims[e.source_id]]
        open_from = to_micros(self.now) - watched_days(self.model.maturity_days) * DAY
        return Checkpoints(stored, digest, self.run, ours, self._file_ids(), open_from)

    def _files(self, role: str) -> list[StoredFile]:
        """Read only when asked for, since a year of hourly files leaves thousands."""
        if role not in self._stored_files:
            with self.database.read() as connection:
                self._stored_files[role] = sources.stored_files(connection, self.stored.id, role)
        return self._stored_files[role]

    def _file_ids(self) -> Iterator[int]:
        with self.database.read() as connection:
            first = sources.next_file_id(connection)
        yield from itertools.count(first)

    def source(self, role: Role, name: str) -> StoredSource:
        for source in self.sources:
            if (source.role, source.name) == (role, name):
                return source
        with self.database.write() as connection:
            self.sources.append(sources.add_source(connection, self.stored.id, role, name))
        return self.sources[-1]

    def _refresh(self) -> None:
        with self.database.read() as connection:
            self.sources = sources.stored_sources(connection, self.stored.id)
        self._stored_files: dict[str, list[StoredFile]] = {}


def _errors(source: StoredSource, load: Callable[[], list[str]]) -> list[str]:
    try:
        return load()
    except MonitorError as error:
        return [redact(error)]
    except Exception as error:  # Whatever stops a load must raise an ingest alert.
        return [redact(f"{source.name}: {unexpected(error)}")]


def _groups(pending: Sequence[PendingFile]) -> Iterator[list[PendingFile]]:
    group: list[PendingFile] = []
    size = 0
    for item in pending:
        group.append(item)
        size += item.after.length or 0
        if size >= GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
