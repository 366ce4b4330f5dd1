"""Takes rows out again: a bad load, so that it can be reloaded, or ids that must be erased."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import pyarrow as pa
import sqlalchemy as sa

from monitor import formatting
from monitor.config import Config
from monitor.config.values import suggest
from monitor.days import bounds
from monitor.errors import Unconfirmed, UsageError
from monitor.evaluate.counts import N
from monitor.evaluate.plan import BY_DAY
from monitor.evaluate.reviews.codes import DRAW_SOURCE, DRAWN
from monitor.evaluate.sql.duck import open_duck, view
from monitor.evaluate.sql.spill import spill_folder
from monitor.evaluate.tallies import Tallies
from monitor.formatting import plural
from monitor.ingest import pull
from monitor.ingest.load.recount import recount
from monitor.ingest.load.upsert import IncrementalUpdate
from monitor.result import RunResult
from monitor.store.database import Database
from monitor.store.erasure import drop_labels, drop_model, overwrite_deleted
from monitor.store.matching import clear_shared_ids, conflicts_of
from monitor.store.models import StoredModel, stored_model, stored_models
from monitor.store.runs import start_run
from monitor.store.scratch import scratch_database
from monitor.store.sources import reload_labels, reread_files, stored_sources
from monitor.store.tallies import clear_tallies, frozen_days, read_tallies


@dataclass(frozen=True)
class Removal:
    """Of a model's days, ids or one source's labels; with none of them, of the whole model."""

    config: Config
    name: str
    days: tuple[int, int] | None
    ids: Collection[object] | None
    source: str | None

    def __post_init__(self) -> None:
        if sum(given is not None for given in (self.days, self.ids, self.source)) > 1:
            raise UsageError("give only one thing to forget: days, ids or a source of labels.")
        if (self.ids is not None or self.source) and (model := self.config.models.get(self.name)) and model.in_place:
            raise UsageError(f"{self.name} is counted in place, so no row is stored here. Erase it from the source.")

    def require_restorable(self, database: Database, now: datetime) -> None:
        """Only reading the sources can tell whether they still have the days, so they go into a scratch database."""
        with database.read() as connection:
            made, labelled = self._day_sizes(connection)
        if not made:
            return
        with spill_folder() as folder, scratch_database(folder) as scratch:
            if self.name in self.config.models:
                with scratch.write() as connection:
                    run = start_run(connection, now)
                pull(self.config, scratch, self.name, None, run, now, RunResult())
            with scratch.read() as connection:
                made_again, labelled_again = self._day_sizes(connection)
        if lost := sorted({*(made - made_again), *(labelled - labelled_again)}):
            span = formatting.days(lost[0], lost[-1])
            raise Unconfirmed(
                f"{self.name}: the sources no longer have all the predictions and labels of {plural(len(lost), 'day')} "
                f"({span}), with {plural(sum(made[day] for day in lost), 'prediction')}. What they lack would be "
                "gone for good."
            )

    def apply(self, connection: sa.Connection, result: RunResult) -> str:
        """Returns what to put in the log, which names no id."""
        name = self.name
        # Looked up in the database, since a model may be forgotten after it has left the config.
        if (stored := stored_model(connection, name)) is None:
            raise UsageError(f"nothing is stored for '{name}'. {suggest(name, stored_models(connection))}")
        overwrite_deleted(connection)
        if self.ids is not None:
            predictions, labels = _forget_ids(connection, stored, {str(each).strip() for each in self.ids})
            done = f"erased {plural(predictions, 'prediction')} and {plural(labels, 'label')}"
            result.note(f"{name}: {done}.")
            result.note("Remove them from the sources too: a file or table that is read again brings them back.")
            return formatting.sentence(f"{done}, by id")
        if self.source == DRAW_SOURCE:
            done = f"removed {plural(_forget_labels(connection, stored, self.source), 'draw')} of `monitor sample`"
            result.note(f"{name}: {done}. Their verdicts now count like any other labels.")
            return formatting.sentence(done)
        if self.source is not None:
            done = f"removed {plural(_forget_labels(connection, stored, self.source), 'label')}"
            result.note(f"{name}: {done}. While {self.source} is in the config, they are read again.")
            return formatting.sentence(f"{done} from {self.source}")
        if self.days:
            made, _ = self._day_sizes(connection)
            _forget_days(connection, stored, *self.days)
            done = f"removed {plural(len(made), 'day')} with {plural(made.total(), 'prediction')}"
            result.note(f"{name}: {done}. The next run reloads what the sources still have.")
            return formatting.sentence(f"{done}: {formatting.days(min(made), max(made))}" if made else done)
        drop_model(connection, stored)
        result.note(f"{name}: removed its history. While it is in the config, the next run loads it afresh.")
        return "Removed its whole history."

    def _day_sizes(self, connection: sa.Connection) -> tuple[Counter[int], Counter[int]]:
        """Each day's predictions, and the labelled ones. From tallies, since frozen and in-place days have no rows."""
        made, labelled = Counter[int](), Counter[int]()
        if self.days and (model := stored_model(connection, self.name)):
            tallies = Tallies.from_rows(BY_DAY, read_tallies(connection, model.id, BY_DAY, *self.days))
            for day, label, n in zip(tallies.day.tolist(), tallies.label.tolist(), tallies.sums[:, N], strict=True):
                made[day] += int(n)
                labelled[day] += int(n) * (label >= 0)
        return made, labelled


def _forget_days(connection: sa.Connection, model: StoredModel, first: int, last: int) -> None:
    """Remove these days' predictions and tallies. Their labels wait, and the next run reads the sources again."""
    with open_duck() as duck, IncrementalUpdate(connection, duck, model) as change:
        for predictions, _ in change.rows.between(*bounds(first, last, change.plan.zone)):
            change.remove_predictions(change.gather_predictions(view(duck, "forgotten", predictions)))
            change.wait()
    if any(first <= day <= last for day in frozen_days(connection, model.id)):
        # A frozen day's labels were dropped with its rows.
        reload_labels(connection, model.id)
    clear_tallies(connection, model.id, first, last, frozen_too=True)
    clear_shared_ids(connection, model.id, first, last)
    reread_files(connection, model.id, "predictions")


def _forget_labels(connection: sa.Connection, model: StoredModel, name: str) -> int:
    """Remove the labels that one source gave. Returns how many there were."""
    feeds = {source.name: source for source in stored_sources(connection, model.id) if source.role != "predictions"}
    if name not in feeds:
        raise UsageError(f"{model.name} has no labels from '{name}'. {suggest(name, feeds)}")
    drop_labels(connection, feeds[name])
    recount(connection, model)
    # A label that another source gave as well was stored once.
    reload_labels(connection, model.id)
    return feeds[name].labels


def _forget_ids(connection: sa.Connection, model: StoredModel, ids: Collection[str]) -> tuple[int, int]:
    """Remove every prediction and label with these ids. Returns how many of each there were."""
    with open_duck() as duck, IncrementalUpdate(connection, duck, model) as change:
        erased = pa.chunked_array([sorted({*ids, *conflicts_of(connection, model.id, ids)})], pa.string())
        labels, predictions = change.rows.labels_of(erased), change.rows.predictions_until(erased)
        change.remove_labels(view(duck, "erased_labels", labels), change.gather_labels(labels["id"]))
        change.remove_predictions(change.gather_predictions(view(duck, "erased_predictions", predictions)))
    return len(predictions), sum(label not in DRAWN for label in labels["label"].to_pylist())
