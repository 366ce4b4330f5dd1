"""Pulls whatever is new from a model's sources. One that fails does not stop the others."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import TYPE_CHECKING

from monitor.config import Config, Source
from monitor.config.reading import Reading, digest_of, reading_digests
from monitor.config.source import API_SOURCE, Role
from monitor.errors import MonitorError, SourceError, unexpected
from monitor.ingest.files import list_files
from monitor.ingest.ledger import MOVED_AWAY, Due, Ledger
from monitor.outcome import Outcome
from monitor.redaction import redact
from monitor.store import sources
from monitor.store.database import Database
from monitor.store.models import StoredModel, update_model
from monitor.store.sources import StoredFile, StoredSource

if TYPE_CHECKING:
    import pandas as pd

    from monitor.ingest.staging import Origin

# Files are loaded together up to this many bytes, so that thousands of small ones cost like one.
GROUP_BYTES = 256 << 20
MOST_PROBLEMS = 10


class Pull:
    """The caller holds the database's lock."""

    def __init__(
        self,
        config: Config,
        database: Database,
        stored: StoredModel,
        run: int,
        now: datetime,
        outcome: Outcome,
    ) -> None:
        self.config, self.database, self.stored = config, database, stored
        self.run, self.now, self.outcome = run, now, outcome
        self.model = config.models[stored.name]
        self.readings = reading_digests(config, self.model)
        self._refresh()

    def all_sources(self) -> None:
        faults: dict[int, str] = {}
        for role, source in self.model.sources:
            stored = self._source(role, source.name)
            reading = Reading.of(self.config, self.model, role, source)
            try:
                errors = (self._files if source.path else self._warehouse)(source, stored, reading)
            except MonitorError as error:
                errors = [redact(error)]
            except Exception as error:  # Whatever stops a load must raise an ingest alert.
                errors = [redact(f"{source.name}: {unexpected(error)}")]
            if len(errors) > MOST_PROBLEMS:
                errors[MOST_PROBLEMS:] = [
                    f"{len(errors) - MOST_PROBLEMS:,} more files were refused: see `monitor rejects`."
                ]
            for text in errors:
                self.outcome.problem(f"{self.stored.name}: {text}")
            # Two sources may share a name, and differ by `where`. The first fault of the run stands.
            fault = faults.setdefault(stored.id, errors[0]) if errors else faults.get(stored.id)
            if fault != stored.error:
                with self.database.write() as connection:
                    sources.update_source(connection, stored.id, error=fault)
                self._refresh()
        if self.readings != self.stored.readings:
            with self.database.write() as connection:
                update_model(connection, self.stored.id, readings=self.readings)

    def frame(self, frame: "pd.DataFrame", role: Role) -> None:
        """Load rows that a program hands over. Raises SourceError if they are refused."""
        import pandas as pd

        from monitor.ingest.frames import frame_origin

        # The frame may use the configured source's column names, or ours.
        has = {str(column).strip().lower() for column in frame.columns}
        like = next((source for each, source in self.model.sources if each == role), Source(path=API_SOURCE))
        reading = Reading.of(self.config, self.model, role, like)
        columns = {ours: theirs for ours, theirs in reading.columns.items() if theirs.lower() in has}
        reading = reading.model_copy(
            update={
                "columns": columns,
                "where": {name: value for name, value in reading.where.items() if name.lower() in has},
                "every_row": None if columns.get("label", "label").lower() in has else reading.every_row,
            }
        )
        path = API_SOURCE
        if columns.get("id", "id").lower() not in has:
            # Without ids, only its content tells a repeated frame from a new one.
            path += f" {int(pd.util.hash_pandas_object(frame.astype(str), index=False).to_numpy().sum()):x}"
        stored = self._source(role, API_SOURCE)
        known = [
            replace(entry, reading=digest_of(reading)) for entry in self.files if entry.source_id == stored.id
        ]
        entry = self._ledger(stored, reading, known).entry_for(path)
        due = Due(entry, replace(entry, run=self.run, error=None))
        if errors := self._load(stored, reading, [[due]], lambda _, how: frame_origin(frame, how)):
            raise SourceError(f"{self.stored.name}: {errors[0]}")

    def _files(self, source: Source, stored: StoredSource, reading: Reading) -> list[str]:
        files = list_files(source, self.config.folder)
        ledger = self._ledger(stored, reading)
        if not files and stored.first_run is None:
            if (
                not any(sign in source.name for sign in "*?[")
                and not (self.config.folder / source.name).is_dir()
            ):
                raise SourceError(
                    f"{source.name}: no such file. Correct `path`; it starts at the config's folder."
                )
            self.outcome.note(f"{self.stored.name}: no file matches {source.name} yet.")
        due, noted = ledger.review(files)
        present = {file.path for file in files} | {MOVED_AWAY}
        claimed = {entry.id for entry in noted} | {item.before.id for item in due}
        gone = [
            e
            for e in ledger.known
            if e.source_id == stored.id and e.path not in present and e.id not in claimed
        ]
        noted += [replace(entry, path=MOVED_AWAY, error=None) for entry in gone if entry.error]
        if noted:
            with self.database.write() as connection:
                sources.save_files(connection, noted)
            self._refresh()
        self._say_what_stays(source, reading, ledger, claimed)
        if not due:
            return []
        from monitor.ingest.formats import file_origin

        def origin_of(item: Due, how: Reading) -> "Origin":
            assert item.file is not None
            return file_origin(item.file, how)

        return self._load(stored, reading, _groups(due), origin_of)

    def _warehouse(self, source: Source, stored: StoredSource, reading: Reading) -> list[str]:
        from monitor.ingest.warehouse import sql_origin

        entry = self._ledger(stored, reading).entry_for(source.name)
        since = entry.cursor if entry.reading == digest_of(reading) else None
        due = Due(
            entry, replace(entry, source_id=stored.id, reading=digest_of(reading), run=self.run, error=None)
        )
        return self._load(
            stored, reading, [[due]], lambda _, how: sql_origin(source, self.config.folder, how, since)
        )

    def _say_what_stays(self, source: Source, reading: Reading, ledger: Ledger, claimed: set[int]) -> None:
        if self.stored.readings in ({}, self.readings):
            return
        lost = [
            e for e in ledger.known if e.reading != digest_of(reading) and e.id not in claimed and e.digest
        ]
        if lost:
            names = ", ".join(entry.path or "the earlier content of a rewritten file" for entry in lost[:3])
            self.outcome.note(
                f"{self.stored.name}: the way to read {source.name} has changed, but {len(lost):,} of its files "
                f"cannot be read again ({names}). Their rows keep the columns, times and segments read before; "
                "`monitor forget` removes such days."
            )

    def _load(
        self,
        stored: StoredSource,
        reading: Reading,
        groups: Iterable[list[Due]],
        origin_of: Callable[[Due, Reading], "Origin"],
    ) -> list[str]:
        from monitor.ingest.load import Load

        load = Load(
            self.database, self.stored.name, stored, reading, origin_of, self.run, self.now, self.outcome
        )
        try:
            return [error for group in groups for error in load.group(group)]
        finally:
            self._refresh()
            if load.rows:
                noun = reading.role if load.rows > 1 else reading.role[:-1]
                self.outcome.note(f"{self.stored.name}: read {load.rows:,} {noun} from {stored.name}.")

    def _ledger(
        self, stored: StoredSource, reading: Reading, known: Sequence[StoredFile] | None = None
    ) -> Ledger:
        digest = digest_of(reading)
        by_id = {source.id: source for source in self.sources}

        def is_ours(entry: StoredFile) -> bool:
            # Read the same way, or in a way that no source in the config claims any more.
            source = by_id[entry.source_id]
            claimed = entry.reading in self.readings.get(f"{source.role}: {source.name}", ())
            return (
                source.role == stored.role
                and source.name != API_SOURCE
                and (entry.reading == digest or not claimed)
            )

        blank = StoredFile(0, self.stored.id, stored.id, "", digest, 0, run=self.run)
        return Ledger(list(filter(is_ours, self.files)) if known is None else known, blank, self._file_ids())

    def _file_ids(self) -> Iterator[int]:
        with self.database.read() as connection:
            first = sources.next_file_id(connection)
        yield from itertools.count(first)

    def _source(self, role: Role, name: str) -> StoredSource:
        for source in self.sources:
            if (source.role, source.name) == (role, name):
                return source
        with self.database.write() as connection:
            self.sources.append(sources.add_source(connection, self.stored.id, role, name))
        return self.sources[-1]

    def _refresh(self) -> None:
        with self.database.read() as connection:
            self.sources = sources.stored_sources(connection, self.stored.id)
            self.files = sources.stored_files(connection, self.stored.id)


def _groups(due: Sequence[Due]) -> Iterator[list[Due]]:
    group: list[Due] = []
    size = 0
    for item in due:
        group.append(item)
        size += item.after.length or 0
        if size >= GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group
