"""Counts a model with `in_place`, for a run or a question. Days are counted in full and replaced, never added to."""

from datetime import datetime
from typing import TYPE_CHECKING

import sqlalchemy as sa

from monitor import days
from monitor.columns import OPTIONAL_COLUMNS
from monitor.config import Config
from monitor.config.read_options import ReadOptions, reading_digests
from monitor.errors import MonitorError, StaleCounts
from monitor.evaluate.history import History
from monitor.evaluate.late.maturity import maturity_days
from monitor.evaluate.plan import Plan
from monitor.evaluate.reviews.codes import CODED, WEIGHTED_LABELS
from monitor.evaluate.tallies import MemoryTallies
from monitor.formatting import plural
from monitor.ingest.in_place import expiry
from monitor.ingest.in_place.checkpoint import Checkpoint
from monitor.ingest.in_place.day_ranges import (
    EVERY_DAY,
    DayRanges,
    holds,
    in_words,
    joined,
    ranges_of,
    since,
    to_utc_days,
)
from monitor.ingest.in_place.sources import InPlaceFiles, InPlaceSource, SourceFailure
from monitor.ingest.load.recount import lacks_codes, why_counted_again
from monitor.ingest.load.retention import retention
from monitor.ingest.source_errors import report_errors
from monitor.ingest.sources.files import waiting_note
from monitor.result import RunResult
from monitor.store.database import Database
from monitor.store.in_place import read_checkpoint, retire_files, save_in_place
from monitor.store.matching import ID_DAYS, add_shared_ids, clear_shared_ids
from monitor.store.models import StoredModel, update_model
from monitor.store.sources import add_source, stored_sources

if TYPE_CHECKING:
    from monitor.evaluate.sql.aggregate import Counting
    from monitor.ingest.in_place.engine import Engine

# A day that has ended is read for this much longer, for the rows that are still on their way.
GRACE_DAYS = 1


def count_in_place(
    config: Config,
    database: Database,
    stored: StoredModel,
    run: int,
    now: datetime,
    result: RunResult,
    recount_from: int | None = None,
) -> None:
    """The caller holds the database's lock. If a source fails nothing changes, since its days would shrink."""
    count = _Count(config, database, stored, run, now, result)
    try:
        count.bring_up_to_date(recount_from)
    except SourceFailure:
        pass
    finally:
        count.report_errors()


def _sources_of(config: Config, name: str, plan: Plan, checkpoint: Checkpoint) -> list[InPlaceSource]:
    model = config.models[name]
    kind: type[InPlaceSource] = InPlaceFiles
    if model.predictions[0].url:
        from monitor.ingest.in_place.tables import InPlaceTable

        kind = InPlaceTable
    return [kind(config, ReadOptions.of(config, model, role, s), s, plan, checkpoint) for role, s in model.sources]


class _Count:
    def __init__(
        self, config: Config, database: Database, stored: StoredModel, run: int, now: datetime, result: RunResult
    ) -> None:
        self.config, self.database, self.stored = config, database, stored
        self.run, self.now, self.result = run, now, result
        self.model, self.plan = config.models[stored.name], Plan.from_json(stored.plan)
        self.readings = reading_digests(config, self.model)
        with database.read() as connection:
            self.checkpoint = Checkpoint.model_validate(read_checkpoint(connection, stored.id))
            history = self._history(connection)
            self.zones = {day: history.frozen.get(day, self.plan).zone for day in history.newest_by_day}
            known = {(s.role, s.name): s for s in stored_sources(connection, stored.id)}
        self.sources = _sources_of(config, stored.name, self.plan, self.checkpoint)
        for role, name in dict.fromkeys((s.role, s.spec.name) for s in self.sources):
            if (role, name) not in known:
                with database.write() as connection:
                    known[role, name] = add_source(connection, stored.id, role, name)
        self.stored_sources = [known[s.role, s.spec.name] for s in self.sources]
        self.states = {source.key: source.state for source in self.sources}
        self.config_changed = (
            self.checkpoint.plan != stored.plan
            or self.states.keys() != self.checkpoint.records.keys()
            or any(source.reread for source in self.sources)
        )

    def bring_up_to_date(self, recount_from: int | None) -> None:
        forgotten = ranges_of((self.checkpoint.counted | self.checkpoint.kept) - self.zones.keys())
        asked = [] if recount_from is None else since(recount_from)
        forced = EVERY_DAY if self.config_changed or lacks_codes(self.stored) else joined(forgotten + asked)
        changed = False
        for source in self.sources:
            with source.attribute_errors():
                changed |= source.may_have_changed()
        if forced or changed:
            with self.sources[0].attribute_errors():
                self._count(forced)
        elif self.states != self.checkpoint.records:
            with self.database.write() as connection:
                self._save(connection)
        for source in self.sources:
            if isinstance(source, InPlaceFiles) and not (source.files or source.state.lost):
                self._note(waiting_note(source.spec.name))

    def _count(self, forced: DayRanges) -> None:
        from monitor.ingest.in_place import saving
        from monitor.ingest.in_place.dirty_days import DirtyDays
        from monitor.ingest.in_place.queries import Queries, open_engine

        today, earlier = days.to_micros(self.now) // days.DAY, Plan.from_json(self.checkpoint.plan or self.stored.plan)
        counted_on = None if self.config_changed else min(self.checkpoint.counted_at // days.DAY, today)
        with open_engine(self.config, self.model) as engine:
            queries = Queries(engine, self.sources, [s.id for s in self.stored_sources], self.plan, self.now)
            dirty = DirtyDays(queries, forced, self._open_from(), self._traced_days())
            dirty.find(self.checkpoint, counted_on, waits_for_labels=self.model.maturity_days is None)
            maybe_expired = self._maybe_expired(engine)
            counted = None
            if dirty.days:
                tallies = queries.tallies(dirty.utc, dirty.owners_from, dirty.labels_from)
                counted = saving.CountedDays(tallies, dirty.days)
            newest = max((day for day, _ in self._newest_day(EVERY_DAY, today)), default=today)
            latest = ranges_of(day for day in range(newest - ID_DAYS, newest + 1) if holds(dirty.utc, day))
            shared = queries.shared_ids(latest) if latest else {}
        with self.database.write() as connection:
            kept: set[int] = set()
            if counted:
                before = expiry.tallied_volumes(connection, self.stored.id, dirty.days)
                kept = expiry.kept_days(before, counted.volumes, maybe_expired, self._labels_expired_until())
                replaced = {*before.rows, *counted.newest} - kept
                seen_on = None if self.config_changed else days.day_of(self.now, self.plan.zone)
                saving.replace_days(self._history(connection), self.stored.id, counted, replaced, seen_on)
            # Said once, unless someone has asked for those days again.
            news = kept if forced else kept - self.checkpoint.kept
            self.checkpoint.record_count(dirty.days, counted.newest.keys() if counted else set(), kept)
            if not self.checkpoint.records:
                retire_files(connection, self.stored.id)
            for first, last in dirty.utc:
                clear_shared_ids(connection, self.stored.id, first, last)
            add_shared_ids(connection, self.stored.id, shared)
            feeds, afresh = {source_id for _, source_id in queries.label_sources}, self.stored.readings != self.readings
            is_alive = {each: dirty.labels.record(connection, each, queries.now, afresh) for each in feeds}
            pairs = zip(self.sources, self.stored_sources, strict=True)
            saving.record_sources(connection, pairs, self.run, self.now, is_alive)
            filled = {*self.stored.filled, *queries.filled & {*OPTIONAL_COLUMNS, WEIGHTED_LABELS}}
            filled |= {CODED} if WEIGHTED_LABELS in filled else set()
            update_model(connection, self.stored.id, filled=sorted(filled), readings=self.readings)
            self.checkpoint.counted_at = days.to_micros(self.now)
            self._save(connection)
        if counted and (fresh := counted.newest.keys() - kept):
            again = f"{why_counted_again(earlier, self.plan)}, so " if self.config_changed and self.zones else ""
            total = sum(counted.volumes.rows[day] for day in fresh)
            self._note(f"{again}counted {total:,} predictions in place ({in_words(fresh)}).")
        self._report(news)

    def _traced_days(self) -> int | None:
        """How far back a label is traced: as far as stored rows would be kept."""
        if self.config_changed or self.model.keep_days is None:
            return self.model.keep_days
        with self.database.read() as connection:
            kept = retention(self._history(connection), self.now).days
        # From the last count, since labels have been coming ever since.
        return kept and kept + max(days.to_micros(self.now) // days.DAY - self.checkpoint.counted_at // days.DAY, 0)

    def _open_from(self) -> int:
        """The first UTC day that could still change when the model was last counted."""
        if self.config_changed:
            return days.FIRST_DAY
        with self.database.read() as connection:
            maturity = maturity_days(self._history(connection), self.now)
        last = days.day_of(min(days.to_moment(self.checkpoint.counted_at), self.now), self.plan.zone)
        return days.bounds(last - maturity - GRACE_DAYS, last, self.plan.zone)[0] // days.DAY

    def _newest_day(self, utc: DayRanges, today: int) -> DayRanges:
        held = (day for s in self.sources if s.role == "predictions" for day, _ in s.state.day_stats())
        return ranges_of(sorted(day for day in held if day <= today + 1 and holds(utc, day))[-1:])

    def _maybe_expired(self, engine: "Engine") -> set[int]:
        """The tallied days of which the sources may have dropped predictions."""
        if self._was_stored():
            return set(self.zones)
        every = self.checkpoint.records | self.states
        maybe_expired = self.checkpoint.kept | expiry.expired_days(every, self.plan.zone)
        same_rows = expiry.prediction_keys(self.states) == expiry.prediction_keys(self.checkpoint.records)
        if self.zones and not (same_rows and self.checkpoint.plan["zone"] == self.plan.zone):
            held = [pair for s in self.sources if s.role == "predictions" for pair in s.unfiltered_days(engine)]
            maybe_expired |= expiry.missing_days(held, self.zones, self.plan.zone)
        return maybe_expired

    def _was_stored(self) -> bool:
        """Whether these very sources have been stored until now, so that nothing but expiry explains less."""
        return not self.checkpoint.records and self.stored.readings == self.readings

    def _labels_expired_until(self) -> int:
        return days.LAST_DAY if self._was_stored() else expiry.labels_expired_until(self.sources, self.plan.zone)

    def _save(self, connection: sa.Connection) -> None:
        self.checkpoint.plan, self.checkpoint.records = self.stored.plan, self.states
        bad = sum(each.bad for state in self.states.values() for _, each in state.day_stats())
        dumped = self.checkpoint.model_dump(mode="json", exclude_defaults=True)
        whole = self.checkpoint.counted - self.checkpoint.kept - expiry.expired_days(self.states, self.plan.zone)
        save_in_place(connection, self.stored.id, dumped, whole, bad, self.checkpoint.waiting)

    def _report(self, kept: set[int]) -> None:
        if kept:
            settings = ", with the settings that they were counted under" if self.config_changed else ""
            self._note(
                f"the sources no longer have all of {in_words(kept)}, so those days keep their counts{settings}. "
                "If the rows were removed on purpose, `monitor forget` those days."
            )
        for source in self.sources:
            if faults := source.new_faults:
                self.result.problem(
                    f"{self.stored.name}: {source.spec.name}: left out {plural(faults.total(), 'bad row')}, "
                    f"which `in_place` counts and does not list. Most often, {faults.most_common(1)[0][0]}.",
                    bad_rows=True,
                )

    def report_errors(self) -> None:
        # Once one source has failed, the others were not read to the end, and their earlier errors stand.
        failed = any(source.failure for source in self.sources)
        found = zip(self.stored_sources, (source.errors for source in self.sources), strict=True)
        report_errors(self.database, self.result, self.stored.name, (pair for pair in found if pair[1] or not failed))

    def _history(self, connection: sa.Connection) -> History:
        return History(connection, self.config, self.stored.name, self.stored)

    def _note(self, text: str) -> None:
        self.result.note(f"{self.stored.name}: {text}")


def recounted_in_place(
    history: History, first: int, last: int, question: str, plan: Plan, by: "Counting"
) -> MemoryTallies:
    """These days as the sources have them now. Nothing is stored."""
    from monitor.ingest.in_place.queries import Queries, open_engine
    from monitor.ingest.in_place.saving import CountedDays

    if history.stored is None:
        raise MonitorError(f"{history.name}: nothing is counted yet. Run `monitor run` first.")
    if history.stale:
        raise StaleCounts(history.stale)
    wanted = joined([(first, last)])
    utc = to_utc_days(wanted, plan.zone)
    checkpoint = Checkpoint.model_validate(read_checkpoint(history.connection, history.stored.id))
    sources = _sources_of(history.config, history.name, plan, checkpoint)
    known = {(s.role, s.name): s.id for s in stored_sources(history.connection, history.stored.id)}
    source_ids = [known.get((s.role, s.spec.name), 0) for s in sources]
    try:
        with sources[0].attribute_errors(), open_engine(history.config, history.model) as engine:
            for source in sources:
                with source.attribute_errors():
                    source.may_have_changed()
                    source.profile(engine, utc if source.role == "predictions" else EVERY_DAY)
            queries = Queries(engine, sources, source_ids, plan, days.to_moment(checkpoint.counted_at))
            counted = CountedDays(queries.tallies(utc, days.FIRST_DAY, days.FIRST_DAY, by), wanted)
    except SourceFailure as error:
        raise MonitorError(f"{history.name}: {error}") from None
    maybe_expired = checkpoint.kept | expiry.expired_days({s.key: s.state for s in sources}, plan.zone)
    before = expiry.tallied_volumes(history.connection, history.stored.id, wanted)
    if lost := expiry.kept_days(
        before, counted.volumes, maybe_expired, expiry.labels_expired_until(sources, plan.zone)
    ):
        raise MonitorError(
            f"{history.name}: {question} needs rows that the sources no longer have. "
            f"Ask for days from {days.to_date(max(lost) + 1)} on (--from)."
        )
    return MemoryTallies.from_arrow(history.name, history.model, plan, counted.on(counted.newest), history.reviews)
