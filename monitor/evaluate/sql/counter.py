"""Runs the two counting queries on batches of stored rows, in DuckDB."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

import pyarrow as pa
import sqlalchemy as sa

from monitor.days import to_micros, to_moment
from monitor.evaluate.plan import BY_DAY, MAX_SEGMENT_VALUES, Plan
from monitor.evaluate.reviews.codes import WEIGHTED_LABELS
from monitor.evaluate.sql.aggregate import DAILY, Counting, Span
from monitor.evaluate.sql.duck import (
    Duck,
    Relation,
    duck_sql,
    fetch,
    first_row,
    load,
    make_table,
    with_columns,
)
from monitor.evaluate.sql.overflow import with_overflow
from monitor.evaluate.sql.queries import queries_for
from monitor.store.models import StoredModel
from monitor.store.schema import TALLY_KEYS, TALLY_SUMS

# Parts the values in `predictions.segments`. Reading removes it from users' text.
SEPARATOR = "\x1f"
# Sums of fractions that should cancel may differ in their last digits.
_ROUNDING = 1e-11
DEFERRED_ROWS = 1_000_000


@dataclass
class _Deferred:
    """Resolved rows that wait to be counted together."""

    table: Relation
    years: list[int] = field(default_factory=list)


class BatchCounter:
    """Sums the tallies of batches, each added or taken away."""

    def __init__(
        self, duck: Duck, model: StoredModel, plan: Plan, columns: Sequence[str], counting: Counting = DAILY
    ) -> None:
        self.duck, self.model, self.plan, self.columns, self.counting = duck, model, plan, columns, counting
        self._queries = queries_for(plan, columns, counting, WEIGHTED_LABELS in model.filled)
        self._deferred: dict[tuple[int, bool], _Deferred] = {}
        sums = ", ".join(f"{name} {'BIGINT' if name == 'n' else 'DOUBLE'}" for name in TALLY_SUMS)
        self._counted = Relation("counted")
        duck.execute(
            f"CREATE OR REPLACE TEMP TABLE {self._counted} (grouped_by VARCHAR, day INTEGER, value VARCHAR, "
            f"band DOUBLE, decision INTEGER, label INTEGER, {sums}, newest BIGINT, sign INTEGER)"
        )

    def add(self, predictions: Relation, labels: Relation | None, parted: bool = False) -> None:
        """Count predictions without repeats, and labels that are already owned.

        `parted` says that they still have a column for each of the plan's segments, beside their joined text.
        """
        if span := self._years(predictions, labels):
            self._count(self._bind(self._queries.tally(bool(labels), span), predictions, labels, parted), sign=1)

    def add_later(self, predictions: Relation, labels: Relation | None, sign: int) -> None:
        """The same for rows that may be spread over all days. Few of those would give as many tallies as rows."""
        if not (span := self._years(predictions, labels)):
            return
        key, rows = (sign, bool(labels)), self._bind(self._queries.resolved(bool(labels)), predictions, labels)
        if deferred := self._deferred.get(key):
            self.duck.execute(f"INSERT INTO {deferred.table} {rows}")
        else:
            name = f"{'added' if sign > 0 else 'taken'}_{'labelled' if labels else 'alone'}"
            deferred = self._deferred[key] = _Deferred(make_table(self.duck, name, rows))
        deferred.years += span
        if first_row(self.duck, f"SELECT count(*) FROM {deferred.table}")[0] >= DEFERRED_ROWS:
            self._count_deferred(*key)

    def _count_deferred(self, sign: int, labelled: bool) -> None:
        deferred = self._deferred.pop((sign, labelled))
        tallies = self._queries.tally_of_resolved(labelled, (min(deferred.years), max(deferred.years)))
        self._count(f"WITH resolved AS NOT MATERIALIZED (FROM {deferred.table}) FROM ({tallies})", sign)

    def _count(self, tallies: str, sign: int) -> None:
        self.duck.execute(f"INSERT INTO {self._counted} SELECT *, {sign} FROM ({tallies})")

    def add_stored(self, predictions: pa.Table, labels: pa.Table) -> None:
        self.add(*self._load(predictions, labels))

    def marked(self, predictions: pa.Table, labels: pa.Table) -> pa.Table:
        """Stored rows one by one, with the day, band, decision and label that their tallies have."""
        batch = self._load(predictions, labels)
        rows = self._queries.marked(len(labels) > 0, self._years(*batch) or (0, 0))
        return fetch(self.duck, self._bind(rows, *batch))

    def changes(self) -> pa.Table:
        """What the batches add up to, as rows of the `tallies` table. Its overflow is right for whole days only."""
        for key in list(self._deferred):
            self._count_deferred(*key)
        keys = ", ".join(TALLY_KEYS)
        sums = ", ".join(f"sum(sign * {name}) AS {name}" for name in TALLY_SUMS[1:])
        moved = " OR ".join(f"abs(sum(sign * c.{name})) > {_ROUNDING} * max(abs(c.{name}))" for name in TALLY_SUMS)
        net = f"SELECT {keys}, sum(sign * n)::BIGINT AS n, {sums} FROM {self._counted} c GROUP BY {keys} HAVING {moved}"
        values = f"SELECT count(DISTINCT value) FROM {self._counted}"
        if (kept := self.counting.kept(self.plan)) and first_row(self.duck, values)[0] > MAX_SEGMENT_VALUES:
            net = duck_sql(with_overflow(sa.select(with_columns(Relation(f"({net})"), TALLY_KEYS + TALLY_SUMS)), kept))
        return fetch(self.duck, f"SELECT {self.model.id} AS model_id, * FROM ({net}) ORDER BY {keys}")

    def newest(self) -> dict[int, int]:
        """The latest timestamp that was added on each day, as of the last `changes`."""
        added = f"{self._counted} WHERE sign > 0 AND grouped_by = '{BY_DAY}'"
        return dict(self.duck.execute(f"SELECT day, max(newest) FROM {added} GROUP BY day").fetchall())

    def _load(self, predictions: pa.Table, labels: pa.Table) -> tuple[Relation, Relation | None]:
        owned = load(self.duck, "stored_labels", labels) if len(labels) else None
        return load(self.duck, "stored_predictions", predictions), owned

    def _bind(self, query: str, predictions: Relation, labels: Relation | None, parted: bool = False) -> str:
        """One of the `Queries`, on these rows."""
        places = [] if parted else [self.model.segment_order.index(name) + 1 for name in self.plan.segments]
        parts = "".join(
            f", coalesce(split_part(segments, '{SEPARATOR}', {place}), '') AS segment_{n}"
            for n, place in enumerate(places)
        )
        bound = f"predictions AS NOT MATERIALIZED (SELECT *{parts} FROM {predictions})"
        bound += f", labels AS NOT MATERIALIZED (FROM {labels})" if labels else ""
        return f"WITH {bound} FROM ({query})"

    def _years(self, predictions: Relation, labels: Relation | None) -> Span | None:
        """The whole years that the rows' times span."""
        times = [f"max({name})" for name in ("ts", "labelled_at", "known_at") if name in self.columns]
        times += [f"(SELECT max(known_at) FROM {labels})"] if labels else []
        start, end = first_row(self.duck, f"SELECT min(ts), greatest({', '.join(times)}) FROM {predictions}")
        if start is None:
            return None
        first, last = (to_micros(datetime(to_moment(ts).year, 1, 1, tzinfo=UTC)) for ts in (start, end))
        return first, last
