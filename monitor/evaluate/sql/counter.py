"""Runs the two counting queries on batches of stored rows, in DuckDB."""

from collections.abc import Sequence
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
    run,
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


class BatchCounter:
    """Sums the tallies of batches, each added or taken away."""

    def __init__(
        self, duck: Duck, model: StoredModel, plan: Plan, columns: Sequence[str], counting: Counting = DAILY
    ) -> None:
        self.duck, self.model, self.plan, self.columns, self.counting = duck, model, plan, columns, counting
        self._queries = queries_for(plan, columns, counting, WEIGHTED_LABELS in model.filled)
        self._deferred: dict[bool, Relation] = {}
        """Resolved rows that wait to be counted together, by whether they came with labels."""
        self._deferred_rows = 0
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
        if span := self._years(predictions, self.columns, labels):
            tallies = self._bind(self._queries.tally(bool(labels), span), predictions, labels, parted)
            run(self.duck, f"INSERT INTO {self._counted} SELECT *, 1 FROM ({tallies})")

    def add_later(self, predictions: Relation, labels: Relation | None, sign: int) -> None:
        """The same for rows that may be spread over all days. Few of those would give as many tallies as rows."""
        labelled = bool(labels)
        table = Relation("deferred_labelled" if labelled else "deferred_alone")
        into = f"INSERT INTO {table}" if labelled in self._deferred else f"CREATE OR REPLACE TEMP TABLE {table} AS"
        rows = self._bind(self._queries.resolved(labelled), predictions, labels)
        self._deferred_rows += first_row(self.duck, f"{into} SELECT *, {sign} AS sign FROM ({rows})")[0]
        self._deferred[labelled] = table
        if self._deferred_rows >= DEFERRED_ROWS:
            self._count_deferred()

    def _count_deferred(self) -> None:
        """In one query, since planning it is most of a small load's cost."""
        # Without labels, any truth is from the prediction's own row.
        parts = (
            f"SELECT *{'' if labelled else ', 0 AS feed'} FROM {each}" for labelled, each in self._deferred.items()
        )
        rows = Relation(f"({' UNION ALL BY NAME '.join(parts)})")
        if self._deferred_rows and (span := self._years(rows, ["ts", "known_at"])):
            tallies = self._queries.tally_of_resolved(True in self._deferred, span)
            run(self.duck, f"INSERT INTO {self._counted} WITH resolved AS NOT MATERIALIZED {rows} FROM ({tallies})")
        self._deferred, self._deferred_rows = {}, 0

    def add_stored(self, predictions: pa.Table, labels: pa.Table) -> None:
        self.add(*self._load(predictions, labels))

    def marked(self, predictions: pa.Table, labels: pa.Table) -> pa.Table:
        """Stored rows one by one, with the day, band, decision and label that their tallies have."""
        made, owned = self._load(predictions, labels)
        rows = self._queries.marked(len(labels) > 0, self._years(made, self.columns, owned) or (0, 0))
        return fetch(self.duck, self._bind(rows, made, owned))

    def changes(self) -> pa.Table:
        """What the batches add up to, as rows of the `tallies` table. Its overflow is right for whole days only."""
        self._count_deferred()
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

    def _years(self, predictions: Relation, columns: Sequence[str], labels: Relation | None = None) -> Span | None:
        """The whole years that the rows' times span."""
        times = [f"max({name})" for name in ("ts", "labelled_at", "known_at") if name in columns]
        times += [f"(SELECT max(known_at) FROM {labels})"] if labels else []
        start, end = first_row(self.duck, f"SELECT min(ts), greatest({', '.join(times)}) FROM {predictions}")
        if start is None:
            return None
        first, last = (to_micros(datetime(to_moment(ts).year, 1, 1, tzinfo=UTC)) for ts in (start, end))
        return first, last
