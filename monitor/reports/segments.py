"""The tables of segment values on a model's page."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from monitor.evaluate.counts import FN, Counts
from monitor.evaluate.history import History
from monitor.evaluate.late.estimates import FinalCounts, forecast
from monitor.evaluate.plan import by_segment
from monitor.investigate.classes import baseline
from monitor.reports.period import ReportPeriod

# Shared among a model's columns, so that a page stays small.
MAX_SEGMENT_ROWS = 60
MIN_SEGMENT_ROWS = 5


@dataclass(frozen=True)
class SegmentTable:
    column: str
    values: list[str]
    """Those with the most misses first."""
    final: FinalCounts
    """Shaped (value)."""
    left_out: int
    baselines: list[float]
    """The accuracy of always guessing each value's commonest class."""

    @property
    def counts(self) -> Counts:
        """With the labels that are still expected."""
        return self.final.counts

    @property
    def hides_misses(self) -> np.ndarray:
        return self.counts.hides(FN)


def segment_tables(history: History, now: datetime, period: ReportPeriod) -> list[SegmentTable]:
    tables, columns, days = [], history.model.segments, (period.first, period.last)
    most = min(max(MAX_SEGMENT_ROWS // max(len(columns), 1), MIN_SEGMENT_ROWS), 20)
    for column in columns:
        coming = forecast(history, now, by_segment(column), *days)
        tallies = (coming.tallied if coming else history).total(by_segment(column), *days)
        values, places = tallies.distinct()
        if not any(values):
            continue
        final = FinalCounts(history.count(tallies, places, len(values)), [], [])
        if coming:
            tallies, seen = coming.completed(tallies), len(tallies)
            places = tallies.distinct()[1]
            final = coming.final(final.counts, places[seen : seen + len(coming.cells)])
        shown = np.lexsort((-final.counts.volume, -final.counts.fp, -final.counts.fn))[:most]
        baselines = baseline(history, tallies, places, len(values), None)[shown].tolist()
        left_out = len(values) - len(shown)
        tables.append(SegmentTable(column, [values[n] for n in shown], final[shown], left_out, baselines))
    return tables
