"""Tallies by hour with their labels and segments, which are too many to store and so are counted when asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from monitor.evaluate.plan import BY_DAY, Plan, at_hour, by_segment
from monitor.evaluate.sql.aggregate import Counting, Span, mark, row_sums, totals
from monitor.evaluate.sql.expressions import named, once
from monitor.store.schema import TALLY_KEYS


@dataclass(frozen=True)
class HourlyCounting(Counting):
    """Gives BY_DAY, and `at_hour` of the column's grouping, or of BY_DAY without one."""

    column: str | None

    def query(self, rows: sa.FromClause, plan: Plan, span: Span) -> sa.Select[Any]:
        marked = once(sa.select(mark(rows, plan, span)))
        cells = marked.c
        shared = [cells.day, cells.tier.label("band"), *(cells[name] for name in TALLY_KEYS[4:])]
        own = [cells.hour, *([cells[f"segment_{plan.segments.index(self.column)}"]] if self.column else [])]
        grouping = by_segment(self.column) if self.column else BY_DAY
        keys = {
            "grouped_by": sa.case({h: at_hour(grouping, h) for h in range(24)}, value=cells.hour, else_=BY_DAY),
            "value": sa.func.coalesce(own[-1], "") if self.column else sa.literal(""),
        }
        groups = [cells.day, cells.tier, *shared[2:]]
        summed = (
            sa.select(*shared, *named(keys | row_sums(marked)), sa.func.max(cells.ts).label("newest"))
            .group_by(sa.func.grouping_sets(sa.tuple_(*groups), sa.tuple_(*groups, *own)))
            .subquery()
        )
        return sa.select(*(summed.c[name] for name in TALLY_KEYS), *named(totals(summed)), summed.c.newest)

    def kept(self, plan: Plan) -> dict[str, Sequence[str]]:
        if self.column is None:
            return {}
        grouping = by_segment(self.column)
        return {at_hour(grouping, hour): super(HourlyCounting, self).kept(plan)[grouping] for hour in range(24)}
