"""The period's counts by segment and by class, and the segments behind a drop."""

from collections import defaultdict
from functools import cached_property

import numpy as np

from monitor.evaluate.counts import Counts
from monitor.evaluate.late.estimates import FinalCounts
from monitor.evaluate.listing import class_averages
from monitor.evaluate.plan import BY_DAY
from monitor.investigate.drop import Drop
from monitor.investigate.explain import drop_lines, floor_drop
from monitor.investigate.matrix import matrix
from monitor.investigate.totals import segment_totals
from monitor.reports.sections.alerts import AlertSections
from monitor.reports.segments import SegmentTable, segment_tables


class BreakdownSections(AlertSections):
    @cached_property
    def drop(self) -> Drop | None:
        """Which segments account for the worst missed floor, over the days of its evidence."""
        drop = self.focus and floor_drop(self.history, self.focus[0], *self.focus[1], self.now)
        return drop if drop and drop_lines(drop) else None

    @cached_property
    def segments(self) -> list[SegmentTable]:
        return segment_tables(self.history, self.now, self.period)

    def focus_by(self, column: str) -> dict[str, FinalCounts]:
        """A column's values on the days of `focus`, at its floor's operating point. Empty if those are the period's."""
        if self.focus is None or self.focus[1] == self.days:
            return {}
        measure = self.focus_measure
        point = self.history.plan.oriented(measure.threshold), measure.class_
        return segment_totals(self.history, self.now, self.focus[1], column, *point)

    @cached_property
    def matrix(self) -> dict[str, dict[str, float]]:
        """Counts by actual class, then by predicted class."""
        if self.is_estimated and not self.model.classes:
            counts, sides = self.final.counts, ("positive", "negative")
            rows = (counts.tp, counts.fn), (counts.fp, counts.tn)
            return {side: dict(zip(sides, map(float, row), strict=True)) for side, row in zip(sides, rows, strict=True)}
        cells: dict[str, dict[str, float]] = defaultdict(dict)
        for row in matrix(self.history, self.now, *self.days).rows:
            cells[row["actual"]][row["predicted"]] = row["count"]
        return cells

    @cached_property
    def by_class(self) -> Counts:
        tallies = self.history.tallies(BY_DAY, *self.days)
        return self.history.each_class(tallies, np.zeros_like(tallies.day), 1)[:, 0]

    @cached_property
    def class_averages(self) -> dict[str, float]:
        return {name: float(value) for name, value in class_averages(self.by_class).items()}
