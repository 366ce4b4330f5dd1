"""Changes stored rows, and applies the difference that this makes to the tallies.

Each change gathers the few stored rows that it can affect: every label of the ids concerned, and every
prediction that owns one of them or may come to. Counted before and after, they give the difference.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import lru_cache
from types import TracebackType
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from monitor.arrays import texts
from monitor.days import HOUR, LAST_DAY
from monitor.evaluate.plan import Plan
from monitor.evaluate.sql.counter import BatchCounter
from monitor.evaluate.sql.duck import Duck, Relation, duck_sql, fetch, first_row, load, make_table, view, with_columns
from monitor.evaluate.sql.repeats import settled
from monitor.evaluate.sql.resolve import owned
from monitor.ingest.load.label_matches import LabelMatches
from monitor.ingest.load.overflow import add_changes
from monitor.store import schema
from monitor.store.bulk import Writer
from monitor.store.models import StoredModel
from monitor.store.rows import LABEL_COLUMNS, StoredRows

_SAME_PREDICTION = "USING (utc_day, id)"
_SAME_LABEL = "USING (id, labelled_at, label)"


@dataclass(frozen=True)
class Affected:
    """The rows that a change can affect, before or after it."""

    predictions: Relation
    labels: Relation


class IncrementalUpdate:
    """Lives inside one transaction."""

    def __init__(self, connection: sa.Connection, duck: Duck, model: StoredModel, labels_only: bool = False) -> None:
        self.connection, self.duck, self.model = connection, duck, model
        self.plan = Plan.from_json(model.plan)
        self.rows = StoredRows(connection, model, to_count=labels_only)
        self.counter = BatchCounter(duck, model, self.plan, self.rows.columns)
        self.added = 0
        """How many more predictions and labels are stored than before."""
        self.label_hours: set[int] = set()
        """The hours in which the added labels arrived."""
        self.matches = LabelMatches()
        self._writer = Writer(connection)
        self._clear_from = (self.rows.clear_from(), "")
        """A new prediction whose (utc_day, id) lies past this meets nothing, which spares asking the database."""

    def __enter__(self) -> Self:
        # DuckDB keeps ahead with one thread, and more would only take turns with the writer.
        self.duck.execute("SET threads = 1")
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, trace: TracebackType | None) -> None:
        with closing(self._writer):
            if kind is None:
                changes = self.counter.changes()
                self.wait()
                self.rows.filters.drop_outdated()
                add_changes(self.connection, self.model, self.counter, changes)
                self.matches.save(self.connection)

    def split_new(self, rows: pa.Table) -> tuple[pa.Table, pa.Table]:
        """Part sorted predictions, which hold no repeats, into those that meet nothing stored and the others."""
        if _key(rows, 0) <= self._clear_from:
            self.wait()
            if met := self.rows.ids_met(rows):
                meets = pc.is_in(rows["id"], texts(met))
                return rows.filter(pc.invert(meets)), rows.filter(meets)
        return rows, rows.slice(0, 0)

    def add_new_predictions(self, rows: pa.Table) -> None:
        """Store sorted rows which meet nothing."""
        self._write(schema.predictions, rows.select(["model_id", *self.rows.columns]), replace=False)
        batch = view(self.duck, "unmet", rows)
        self.counter.add(batch, None, parted=True)
        if "label" in self.rows.columns:
            self.note_arrivals(batch, "coalesce(labelled_at, ts)" if "labelled_at" in self.rows.columns else "ts")
        self.added += len(rows)

    def gather_predictions(self, batch: Relation) -> Affected:
        """What is stored under the batch's keys, and the labels of its ids."""
        keys = fetch(self.duck, f"SELECT DISTINCT utc_day, id FROM {batch} ORDER BY ALL")
        labels = self.gather_labels(keys["id"])
        return Affected(load(self.duck, "old_predictions", self.rows.predictions_at(keys)), labels)

    def add_predictions(self, batch: Relation, old: Affected) -> None:
        """Merge the batch into the predictions gathered for it."""
        # A repeat that moves a prediction past the end of a label's day sends the label to an older one.
        self._gather_owners(
            old,
            f"SELECT l.id, 0 FROM {old.labels} l JOIN {old.predictions} p {_SAME_PREDICTION} "
            f"JOIN {batch} b {_SAME_PREDICTION} WHERE p.ts < l.day_end AND b.ts >= l.day_end GROUP BY ALL",
        )
        names = ", ".join(self.rows.columns)
        both = Relation(f"(SELECT {names} FROM {old.predictions} UNION ALL SELECT {names} FROM {batch})")
        new = make_table(self.duck, "new_predictions", settled(both, self.rows.columns, self.plan))
        changed = self._changed(old.predictions, new, self.rows.columns, "utc_day, id")
        self._write(schema.predictions, changed, replace=True)
        self._settle(old, Affected(new, old.labels))

    def amend_predictions(self, batch: Relation, old: Affected) -> None:
        """Store the batch in place of the predictions gathered for it. None may move to a later time."""
        self._gather_owners(old, None)
        others = f"FROM {old.predictions} ANTI JOIN {batch} {_SAME_PREDICTION}"
        new = make_table(self.duck, "new_predictions", f"{others} UNION ALL BY NAME FROM {batch}")
        changed = self._changed(old.predictions, new, self.rows.columns, "utc_day, id")
        self._write(schema.predictions, changed, replace=True)
        self._settle(old, Affected(new, old.labels))

    def remove_predictions(self, old: Affected) -> None:
        """Their labels go to another prediction with the same id, or wait."""
        removed = make_table(self.duck, "removed", f"SELECT utc_day, id FROM {old.predictions}")
        self.rows.delete(schema.predictions, keys := fetch(self.duck, f"FROM {removed}"))
        self.rows.filters.outdate(keys["utc_day"].unique().to_pylist())
        orphans = f"{old.labels} SEMI JOIN {removed} {_SAME_PREDICTION}"
        self._gather_owners(old, f"SELECT id, min(day_end) FROM {orphans} GROUP BY id")
        new = make_table(self.duck, "new_predictions", f"FROM {old.predictions} ANTI JOIN {removed} {_SAME_PREDICTION}")
        self._settle(old, Affected(new, old.labels))

    def gather_labels(self, ids: pa.ChunkedArray, untouched: bool = False) -> Relation:
        """The stored labels of these sorted ids. Ids `untouched` since the last `wait` need not wait for its writes."""
        if not untouched:
            self.wait()
        with self._writer.paused():
            labels = self.rows.labels_of(ids)
        return load(self.duck, "old_labels", labels)

    def add_labels(self, batch: Relation, stored: Relation) -> Relation:
        """Store the batch's labels, in place of any gathered ones with the same keys. Returns all with their owners."""
        old = self._with_owners(batch, stored, f"SELECT id, min(day_end) FROM {batch} GROUP BY id")
        labels = Relation(f"(FROM {old.labels} ANTI JOIN {batch} {_SAME_LABEL} UNION ALL BY NAME FROM {batch})")
        return self._settle(old, Affected(old.predictions, labels))

    def remove_labels(self, batch: Relation, stored: Relation) -> None:
        """Remove the gathered labels that the batch names."""
        self.rows.delete(schema.labels, fetch(self.duck, f"FROM {stored} SEMI JOIN {batch} {_SAME_LABEL}"))
        old = self._with_owners(batch, stored, None)
        self._settle(old, Affected(old.predictions, Relation(f"(FROM {old.labels} ANTI JOIN {batch} {_SAME_LABEL})")))

    def note_arrivals(self, batch: Relation, arrived_at: str) -> None:
        """`arrived_at` is SQL for when each of the batch's labels came, and NULL for one that is no news."""
        hours = f"SELECT DISTINCT {arrived_at} // {HOUR} FROM {batch} WHERE label IS NOT NULL"
        self.label_hours.update(hour for (hour,) in self.duck.execute(hours).fetchall() if hour is not None)

    def _with_owners(self, batch: Relation, stored: Relation, ends: str | None) -> Affected:
        self.duck.execute(f"DELETE FROM {stored} WHERE id NOT IN (SELECT id FROM {batch})")
        old = Affected(load(self.duck, "old_predictions", self._candidates(ends)), stored)
        self._gather_owners(old, None)
        return old

    def _candidates(self, ends: str | None) -> pa.Table:
        """The predictions that may own labels with these (id, end)."""
        ids, until = fetch(self.duck, f"{ends} ORDER BY 1").columns if ends else (pa.chunked_array([texts([])]), None)
        with self._writer.paused():
            return self.rows.predictions_until(ids, until)

    def _gather_owners(self, old: Affected, ends: str | None) -> None:
        """Add to the old predictions the owners of the old labels, and all who may own labels with these (id, end)."""

        def include(predictions: pa.Table) -> None:
            if len(predictions):
                found = f"{load(self.duck, 'found', predictions)} ANTI JOIN {old.predictions} {_SAME_PREDICTION}"
                self.duck.execute(f"INSERT INTO {old.predictions} FROM {found}")

        if ends:
            include(self._candidates(ends))
        missing = f"{old.labels} ANTI JOIN {old.predictions} {_SAME_PREDICTION} WHERE utc_day IS NOT NULL"
        if len(keys := fetch(self.duck, f"SELECT DISTINCT utc_day, id FROM {missing} ORDER BY ALL")):
            with self._writer.paused():
                owners = self.rows.predictions_at(keys)
            include(owners)

    def _settle(self, old: Affected, new: Affected) -> Relation:
        """Give the new labels their owners among the new predictions, and count the difference."""
        labels = make_table(self.duck, "new_labels", _owned_sql(new))
        sizes = (f"(SELECT count(*) FROM {each})" for each in (old.labels, labels, old.predictions, new.predictions))
        before, after, made_before, made_after = first_row(self.duck, f"SELECT {', '.join(sizes)}")
        if after:
            changed = self._changed(old.labels if before else None, labels, LABEL_COLUMNS, "id")
            self._write(schema.labels, changed, replace=bool(before))
        if before or after:
            self.matches.note(self.duck, old.labels, labels)
        self.added += made_after - made_before + after - before
        self.counter.add_later(old.predictions, old.labels if before else None, -1)
        self.counter.add_later(new.predictions, labels if after else None, 1)
        return labels

    def _changed(self, old: Relation | None, new: Relation, columns: Sequence[str], order: str) -> pa.Table:
        """The new rows that are not stored as they are."""
        same = " AND ".join(f"n.{name} IS NOT DISTINCT FROM o.{name}" for name in columns)
        rows = f"{new} n ANTI JOIN {old} o ON {same}" if old else f"{new} n"
        return fetch(self.duck, f"SELECT {self.model.id} AS model_id, n.* FROM {rows} ORDER BY {order}")

    def _write(self, table: sa.Table, rows: pa.Table, replace: bool) -> None:
        if len(rows):
            self._clear_from = max(self._clear_from, (LAST_DAY + 1, "") if table is schema.labels else _key(rows, -1))
            if table is schema.predictions:
                self.rows.filters.outdate(rows["utc_day"].unique().to_pylist())
            self._writer.put(table, rows, "replace" if replace else "fail")

    def wait(self) -> None:
        self._writer.wait()


@lru_cache(32)
def _owned_sql(rows: Affected) -> str:
    labels, predictions = with_columns(rows.labels, LABEL_COLUMNS), with_columns(rows.predictions, ["id", "ts"])
    return duck_sql(sa.select(owned(labels, predictions)))


def _key(predictions: pa.Table, place: int) -> tuple[int, str]:
    return predictions["utc_day"][place].as_py(), predictions["id"][place].as_py()
