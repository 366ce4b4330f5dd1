"""Loads a group of pending files in one transaction: rows, tallies, rejects and checkpoints."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import datetime

import sqlalchemy as sa

from monitor import formatting
from monitor.columns import OPTIONAL_COLUMNS
from monitor.config.read_options import ReadOptions, digest_of
from monitor.config.source import Holds
from monitor.days import bounds, to_micros
from monitor.evaluate.plan import Plan
from monitor.evaluate.sql.duck import first_row, open_duck
from monitor.ingest.in_place.handover import hand_over_days
from monitor.ingest.load.batches import StagedFiles
from monitor.ingest.load.extent import measured
from monitor.ingest.load.feed_clock import FeedClock
from monitor.ingest.load.labels import add_labels
from monitor.ingest.load.other_files import OtherFiles
from monitor.ingest.load.predictions import add_predictions
from monitor.ingest.load.recount import allow_samples
from monitor.ingest.load.rejects import set_aside
from monitor.ingest.load.reread import remove_misread
from monitor.ingest.load.rewritten import Rewrites
from monitor.ingest.load.shared_ids import noting_conflicts
from monitor.ingest.load.upsert import IncrementalUpdate
from monitor.ingest.load.withdrawal import Withdrawal, Withdrawn
from monitor.ingest.sources.base import PendingFile, SourceReader
from monitor.progress import with_progress
from monitor.result import RunResult
from monitor.store import sources
from monitor.store.database import Database
from monitor.store.models import StoredModel, stored_model, update_model
from monitor.store.sources import StoredFile, StoredSource
from monitor.store.tallies import frozen_days


@dataclass(frozen=True)
class _Loaded:
    entries: Mapping[int, StoredFile]
    """Each file's checkpoint, by place."""
    rows: int = 0
    """The good ones that were read."""
    new_rows: int = 0
    withdrawn: Withdrawn = field(default_factory=Withdrawn)
    handed_over: Mapping[int, int] = field(default_factory=dict)


@dataclass
class Loader:
    """One source's loads in one run."""

    database: Database
    model: str
    source: StoredSource
    reader: SourceReader
    reading: ReadOptions
    run: int
    now: datetime
    result: RunResult
    others: OtherFiles
    holds: Holds | None
    rows: int = 0
    new_rows: int = 0
    withdrawn: Withdrawn = field(default_factory=Withdrawn)

    def load(self, files: Sequence[PendingFile]) -> list[str]:
        """Returns why any were refused."""
        with open_duck() as duck:
            staged = StagedFiles(duck, self.reader, files, self.reading)
            # Begun only once all is read, since other writers wait for it.
            with self.database.write() as connection:
                loaded = self.store(connection, staged)
                self._save_checkpoints(connection, staged, loaded.entries)
                sources.extend_back(connection, loaded.handed_over)
        self.rows += loaded.rows
        self.new_rows += max(loaded.new_rows, 0)
        self.withdrawn += loaded.withdrawn
        return [each.error for each in staged.results if each.error]

    def store(self, connection: sa.Connection, staged: StagedFiles) -> _Loaded:
        total, anew = sum(each.rows for each in staged.results), any(item.read_anew for item in staged.accepted)
        entries = measured(staged, self.now)
        if not (total or anew or any(item.speaks_for and item.speaks_for.sure for item in staged.accepted)):
            return _Loaded(entries)
        source, labels = self.source, self.reading.role == "labels"
        model = self._widened(connection, staged)
        with (
            nullcontext() if labels else noting_conflicts(connection, model, staged),
            IncrementalUpdate(connection, staged.duck, model, labels) as change,
        ):
            if not labels:
                hand_over_days(connection, staged.duck, change.model, staged.table)
            remove_misread(change, staged)
            withdrawal, before = Withdrawal(change, self.others, self.now), change.added
            rewrites = Rewrites(withdrawal, staged, entries, self.holds)
            withdrawn = rewrites.withdraw()
            change.added = before
            change.wait()
            if not labels:
                self._skip_frozen(connection, change.model, staged)
            newest = self._note_newest(connection, staged, "labelled_at" if labels else "ts")
            clock = FeedClock.of(source.newest, newest, self.now, change.plan.zone)
            if labels:
                backlog = source.first_run in (None, self.run) or anew
                steps = add_labels(change, staged, source.id, self._other_feeds(connection, model), clock, backlog)
            else:
                steps = add_predictions(change, staged, clock)
            rows = sum(with_progress(steps, self.model, total, int))
        sources.add_arrivals(connection, source.id, change.label_hours)
        if source.first_run is None:
            sources.update_source(connection, source.id, first_run=self.run)
        return _Loaded(rewrites.entries, rows, change.added, withdrawn, withdrawal.handed_over)

    def _note_newest(self, connection: sa.Connection, staged: StagedFiles, time: str) -> int | None:
        """The newest time that the source has given, with these rows."""
        past = f"SELECT max({time}) FROM {staged.rows} WHERE reason IS NULL AND {time} <= {to_micros(self.now)}"
        return sources.note_newest(connection, self.source.id, first_row(staged.duck, past)[0])

    def _other_feeds(self, connection: sa.Connection, model: StoredModel) -> list[int]:
        """Not those that have left the config, whose labels this one may be giving again."""
        names = self.others.config.models[self.model].source_names("labels") - {self.source.name}
        feeds = (each for each in sources.stored_sources(connection, model.id) if each.role == "labels")
        return [each.id for each in feeds if each.name in names]

    def _widened(self, connection: sa.Connection, staged: StagedFiles) -> StoredModel:
        """The model, knowing of every column that these rows bring."""
        model = stored_model(connection, self.model)
        assert model is not None
        given = {name for each in staged.results if each.rows for name in each.columns}
        if self.reading.role == "labels":
            return allow_samples(connection, model) if "weight" in given else model
        brought = given & set(OPTIONAL_COLUMNS) | ({"let_through"} if self.reading.holdout else set())
        return update_model(connection, model.id, filled=sorted({*model.filled, *brought}))

    def _skip_frozen(self, connection: sa.Connection, model: StoredModel, staged: StagedFiles) -> None:
        """A frozen day has no rows to tell a repeat from a new prediction, so it takes neither."""
        if not (frozen := frozen_days(connection, model.id)):
            return
        zone = Plan.from_json(model.plan).zone
        spans = ", ".join(str(bounds(day, day, zone)) for day in frozen)
        skipped = first_row(
            staged.duck,
            f"DELETE FROM {staged.table} USING (VALUES {spans}) f(first, until) "
            f"WHERE ts < {bounds(0, max(frozen), zone)[1]} AND ts >= first AND ts < until AND reason IS NULL",
        )[0]
        if skipped:
            self.result.note(
                f"{self.model}: skipped {skipped:,} predictions on frozen days, which keep only their counts "
                f"(up to {formatting.day(max(frozen))}). No correction to those days is counted. "
                "To load them afresh, `monitor forget` them first."
            )

    def _save_checkpoints(
        self, connection: sa.Connection, staged: StagedFiles, after: Mapping[int, StoredFile]
    ) -> None:
        sources.save_reading(connection, digest_of(self.reading), self.reading.model_dump_json())
        entries = []
        for place, (item, each) in enumerate(zip(staged.files, staged.results, strict=True)):
            bad, news = set_aside(connection, staged, place) if each.bad or item.before.bad else (0, None)
            if news and not each.error:
                self.result.problem(f"{self.model}: {news}", bad_rows=True)
            if each.error:
                entries.append(replace(item.before, path=item.after.path, error=each.error, bad=bad))
                continue
            last_line = min(item.after.last_line, each.last_line)
            entry = replace(after[place], last_line=last_line, cursor=each.cursor, bad=bad)
            if entry.doubt and entry.doubt != item.before.doubt:
                self.result.problem(f"{self.model}: {entry.doubt}", bad_rows=True)
            entries.append(entry)
            entries += [item.displaced] if item.displaced else []
        sources.save_files(connection, list({entry.id: entry for entry in entries}.values()))
