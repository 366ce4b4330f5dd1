"""The counting queries as DuckDB's SQL. Compiling one takes longer than counting a day's rows, so each is kept."""

import json
from collections.abc import Sequence
from functools import cache, lru_cache

import sqlalchemy as sa

from monitor.evaluate.plan import Plan
from monitor.evaluate.sql.aggregate import Counting, Span, mark
from monitor.evaluate.sql.duck import duck_sql, relation
from monitor.evaluate.sql.resolve import resolve
from monitor.store.rows import LABEL_COLUMNS


class Queries:
    """They read stored rows from `predictions` and, if they are `labelled`, from `labels`."""

    def __init__(self, plan: Plan, columns: Sequence[str], counting: Counting, weighted: bool) -> None:
        """`weighted` says that some label has a weight. Only then is it worked out which are a review sample's."""
        self._label_columns = [name for name in LABEL_COLUMNS if weighted or name != "weight"]
        self.plan, self.columns, self.counting = plan, columns, counting
        self._rows, self._tally_of = cache(self._resolve), cache(self._tally_of_columns)
        self.tally, self.resolved = cache(self._tally), cache(self._resolved)

    def marked(self, labelled: bool, span: Span) -> str:
        return duck_sql(sa.select(mark(self._rows(labelled), self.plan, span)))

    def tally_of_resolved(self, labelled: bool, span: Span) -> str:
        """Reads what the query `resolved` gave, with a `sign`, from a table of that name."""
        return self._tally_of((*self._kept(labelled), "sign"), span)

    def _tally(self, labelled: bool, span: Span) -> str:
        return duck_sql(self.counting.query(self._rows(labelled), self.plan, span))

    def _tally_of_columns(self, names: tuple[str, ...], span: Span) -> str:
        return duck_sql(self.counting.query(relation("resolved", names), self.plan, span))

    def _resolved(self, labelled: bool) -> str:
        return duck_sql(sa.select(*(self._rows(labelled).c[name] for name in self._kept(labelled))))

    def _kept(self, labelled: bool) -> tuple[str, ...]:
        return tuple(column.name for column in self._rows(labelled).c if column.name not in ("id", "utc_day"))

    def _resolve(self, labelled: bool) -> sa.Subquery:
        segments = [f"segment_{place}" for place in range(len(self.plan.segments))]
        predictions = relation("predictions", [*(name for name in self.columns if name != "segments"), *segments])
        labels = relation("labels", self._label_columns) if labelled else None
        return resolve(predictions, labels, self.plan, unique=True)


def queries_for(plan: Plan, columns: Sequence[str], counting: Counting, weighted: bool) -> Queries:
    return _queries(json.dumps(plan.to_json()), tuple(columns), counting, weighted)


@lru_cache(32)
def _queries(plan: str, columns: tuple[str, ...], counting: Counting, weighted: bool) -> Queries:
    return Queries(Plan.from_json(json.loads(plan)), columns, counting, weighted)
