"""Loads a group of files, a SQL source or a frame in one transaction: rows, tallies, rejects and ledger."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import sqlalchemy as sa

from monitor.config.reading import Reading, digest_of
from monitor.days import bounds, to_date, to_micros
from monitor.evaluate.engine import Duck, first_row, open_duck
from monitor.evaluate.handover import hand_over_days
from monitor.evaluate.plan import Plan
from monitor.evaluate.restate import Restatement
from monitor.ingest.batches import describe_origins
from monitor.ingest.labels import add_labels, remove_outdated_labels
from monitor.ingest.ledger import Due
from monitor.ingest.predictions import add_predictions, remove_outdated_predictions
from monitor.ingest.rejects import set_aside
from monitor.ingest.segment_limit import check_arrived, check_stored
from monitor.ingest.staging import Origin, Staged, stage
from monitor.outcome import Outcome
from monitor.progress import with_progress
from monitor.store import sources
from monitor.store.database import Database
from monitor.store.models import StoredModel, stored_model, update_model
from monitor.store.rows import OPTIONAL_COLUMNS
from monitor.store.sources import StoredSource
from monitor.store.tallies import read_days


@dataclass
class Load:
    """One source's loads in one run."""

    database: Database
    model: str
    source: StoredSource
    reading: Reading
    origin_of: Callable[[Due, Reading], Origin]
    run: int
    now: datetime
    outcome: Outcome
    rows: int = 0
    new_rows: int = 0

    def group(self, due: Sequence[Due]) -> list[str]:
        """Load these, and return why any were refused."""
        loaded = new = 0
        with open_duck() as duck:
            staged = stage(duck, [self.origin_of(item, self.reading) for item in due], self.reading)
            duck.execute("ALTER TABLE staged RENAME TO arrived")
            describe_origins(duck, due)
            check_arrived(duck, self.source.name, self.reading.segments)
            with self.database.write() as connection:
                if any(result.rows for result in staged) or self._outdated(due, staged):
                    loaded, new = self._store_rows(connection, duck, due, staged)
                self._record(connection, duck, due, staged)
        self.rows += loaded
        self.new_rows += new
        return [result.error for result in staged if result.error]

    def _store_rows(
        self, connection: sa.Connection, duck: Duck, due: Sequence[Due], staged: Sequence[Staged]
    ) -> tuple[int, int]:
        """Returns how many rows were loaded, and how many of those were new."""
        model = self._widened(connection, staged)
        outdated = {digest: sources.stored_reading(connection, digest) for digest in self._outdated(due, staged)}
        backlog = self.source.first_run in (None, self.run) or bool(outdated)
        hours: set[int] = set()
        if self.reading.role == "predictions":
            hand_over_days(connection, duck, model, "arrived")
            self._skip_frozen(connection, duck, model)
        with Restatement(connection, duck, model) as change:
            for digest, settings in outdated.items():
                former = {n: item for n, item in enumerate(due) if item.before.reading == digest}
                self._remove_outdated(change, former, staged, Reading.model_validate_json(str(settings)))
            self._remove_cut_rows(change, due, staged)
            if self.reading.role == "predictions":
                steps = add_predictions(change, self.reading.segments, _with_ids(staged), self.now, hours)
            else:
                steps = add_labels(change, self.source.id, self.reading.timezone, self.now, backlog, hours)
            loaded = sum(with_progress(steps, self.model, sum(result.rows for result in staged), int))
        sources.add_arrivals(connection, self.source.id, hours)
        past = f"SELECT max(ts) FROM arrived WHERE reason IS NULL AND ts <= {to_micros(self.now)}"
        if (newest := first_row(duck, past)[0]) is not None:
            sources.note_newest(connection, self.source.id, newest)
        if added_to := change.counter.newest():
            check_stored(connection, model.id, self.source.name, self.reading.segments, (min(added_to), max(added_to)))
        if self.source.first_run is None:
            sources.update_source(connection, self.source.id, first_run=self.run)
        return loaded, max(change.added, 0)

    def _widened(self, connection: sa.Connection, staged: Sequence[Staged]) -> StoredModel:
        """The model, knowing of every column that these rows bring."""
        model = stored_model(connection, self.model)
        assert model is not None
        given = {name for result in staged if result.rows for name in result.columns}
        if self.reading.role == "labels":
            brought = {"label_weight"} if "weight" in given else set()
        else:
            brought = given & set(OPTIONAL_COLUMNS) | ({"let_through"} if self.reading.holdout else set())
        return update_model(connection, model.id, filled=sorted({*model.filled, *brought}))

    def _outdated(self, due: Sequence[Due], staged: Sequence[Staged]) -> set[str]:
        """The earlier readings under which the accepted origins were last loaded."""
        accepted = (item for item, result in zip(due, staged, strict=True) if not result.error)
        return {item.before.reading for item in accepted if item.before.reading != item.after.reading}

    def _remove_outdated(
        self, change: Restatement, due: Mapping[int, Due], staged: Sequence[Staged], earlier: Reading
    ) -> None:
        # Reading the files the old way tells exactly which rows they gave. Rows that they no longer hold stay.
        places = [n for n in due if not staged[n].error]
        former = stage(change.duck, [self.origin_of(due[n], earlier) for n in places], earlier, strict=False)
        change.duck.execute(f"UPDATE staged SET origin = {places}[origin + 1]")
        if self.reading.role == "predictions":
            remove_outdated_predictions(change, (_with_ids(former), _with_ids(staged)))
        else:
            remove_outdated_labels(change)

    def _remove_cut_rows(self, change: Restatement, due: Sequence[Due], staged: Sequence[Staged]) -> None:
        """A line that was cut short in its id or time gave a row which the whole line does not replace."""
        cut = {
            place: replace(item, file=replace(item.file, upto=item.before.length))
            for place, item in enumerate(due)
            if item.file and item.was_cut and not staged[place].error
        }
        if cut:
            self._remove_outdated(change, cut, staged, self.reading)
            # Id 123, cut to 12, took the place of an earlier line's row, so that line is loaded again.
            change.duck.execute(
                "UPDATE arrived SET line = from_line + 1 FROM origins WHERE arrived.origin = origins.origin "
                "AND line <= from_line AND reason IS NULL AND id IN (SELECT id FROM outdated)"
            )

    def _skip_frozen(self, connection: sa.Connection, duck: Duck, model: StoredModel) -> None:
        """A frozen day has no rows to tell a repeat from a new prediction, so it takes neither."""
        frozen = [day for day, _, plan in read_days(connection, model.id) if plan]
        if not frozen:
            return
        zone = Plan.from_json(model.plan).zone
        spans = ", ".join(str(bounds(day, day, zone)) for day in frozen)
        skipped = first_row(
            duck,
            f"DELETE FROM arrived USING (VALUES {spans}) f(first, until) "
            f"WHERE ts < {bounds(0, max(frozen), zone)[1]} AND ts >= first AND ts < until AND reason IS NULL",
        )[0]
        if skipped:
            self.outcome.note(
                f"{self.model}: skipped {skipped:,} predictions on frozen days, which keep only their counts "
                f"(up to {to_date(max(frozen))}). To load such days afresh, `monitor forget` them first."
            )

    def _record(self, connection: sa.Connection, duck: Duck, due: Sequence[Due], staged: Sequence[Staged]) -> None:
        sources.save_reading(connection, digest_of(self.reading), self.reading.model_dump_json())
        entries = []
        for place, (item, result) in enumerate(zip(due, staged, strict=True)):
            bad, news = set_aside(connection, duck, place, item) if result.bad or item.before.bad else (0, None)
            if news and not result.error:
                self.outcome.problem(f"{self.model}: {news}", bad_rows=True)
            if result.error:
                entries.append(replace(item.before, path=item.after.path, error=result.error, bad=bad))
                continue
            last_line = min(item.after.last_line, result.last_line)
            entries.append(replace(item.after, last_line=last_line, cursor=result.cursor, bad=bad))
            entries += [item.displaced] if item.displaced else []
        sources.save_files(connection, list({entry.id: entry for entry in entries}.values()))


def _with_ids(staged: Sequence[Staged]) -> bool:
    return all("id" in result.columns for result in staged if result.rows)
