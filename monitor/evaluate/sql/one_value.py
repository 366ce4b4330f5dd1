"""Tallies of one value of a segment column. With all bands tracked, those of every value would be millions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from monitor.evaluate.plan import BY_HOUR, OTHER, Plan
from monitor.evaluate.sql.aggregate import Counting, Span, tally


@dataclass(frozen=True)
class OneValueCounting(Counting):
    """Gives the whole model's tallies bar the hourly ones, and the column's with all other values as one."""

    column: str
    value: str

    def query(self, rows: sa.FromClause, plan: Plan, span: Span) -> sa.Select[Any]:
        own: sa.ColumnElement[str] = rows.c[f"segment_{plan.segments.index(self.column)}"]
        # Which values are too small to keep apart shows only beside all the others.
        if self.value != OTHER:
            own = sa.case((own == self.value, own), else_=OTHER)
        others = (each for each in rows.c if not each.name.startswith("segment_"))
        narrowed = sa.select(*others, own.label("segment_0")).subquery()
        tallies = tally(narrowed, replace(plan, segments=[self.column]), span)
        return tallies.where(tallies.selected_columns.grouped_by != BY_HOUR)

    def kept(self, plan: Plan) -> dict[str, Sequence[str]]:
        return super().kept(plan) if self.value == OTHER else {}
