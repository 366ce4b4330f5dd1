"""The charts over time, their table, and how late labels come."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from monitor.config.model import Metric
from monitor.evaluate.late.delay import DelayCurves, delay_curves
from monitor.evaluate.late.hindsight import PastEstimate, past_estimates
from monitor.reports.charts.geometry import Chart
from monitor.reports.charts.hours import hour_charts
from monitor.reports.charts.scores import delay_chart
from monitor.reports.charts.trends import Trends
from monitor.reports.measures import MetricSpec, leading_measures
from monitor.reports.sections.alerts import AlertSections
from monitor.status.model import FloorStatus

MAX_TRENDS = 4
_TABULATED: tuple[Metric, ...] = ("recall", "precision")


class TrendSections(AlertSections):
    estimated_before: Sequence[PastEstimate] = ()
    """The `past_estimates` of an earlier page with the same settings."""

    @cached_property
    def trends(self) -> Trends:
        return Trends(self.history, self.now, self.period, self.alerts)

    @cached_property
    def trend_charts(self) -> list[tuple[MetricSpec, Chart]]:
        charts = []
        missed = [MetricSpec.of(each.floor, self.model) for each in self._missed]
        floored = [MetricSpec.of(floor, self.model) for floor in self.model.floors]
        for measure in list(dict.fromkeys(leading_measures(self.model) + missed + floored))[:MAX_TRENDS]:
            counts, floors = measure.daily(self.history, *self.days).total(), measure.floors(self.model)
            if self.measurable(measure.metric) and counts.cases(measure.metric):
                whole = self.breach_days([floor for floor in floors if not floor.column])
                charts.append((measure, self.trends.measure(measure, whole, self.breach_days(floors))))
        return charts

    @cached_property
    def _missed(self) -> list[FloorStatus]:
        """The floors that are alerting, then those that are merely missed."""
        return [each for state in ("alert", "under") for each in self.status.floors if each.state == state]

    @cached_property
    def steps(self) -> list[tuple[Any, ...]]:
        """The trends as a table, newest first."""
        counts, final = self.trends.counts, self.trends.estimates(self.leading)
        blank = np.full(len(self.period.starts), np.nan)
        columns = [self.trends.provisional, counts.volume, counts.tp, counts.fp, counts.fn]
        columns += [counts.ratio(name) if self.measurable(name) else blank for name in _TABULATED]
        columns.append(blank if final is None else final[0])
        rows = zip(self.period.labels, *(column.tolist() for column in columns), strict=True)
        return [row for row in rows if row[2]][::-1]

    def step_bounds(self, metric: Metric) -> dict[str, str]:
        """As text, by the label of each step that has only bounds."""
        counts = self.trends.counts
        return {self.period.labels[n]: self.ratio(counts[n], metric) for n in np.flatnonzero(counts.is_bounded(metric))}

    @cached_property
    def hour_charts(self) -> list[Chart]:
        """They end with the newest prediction, unless it is overdue."""
        newest = self.status.newest_prediction
        if self.summary.review or newest is None:
            return []
        return hour_charts(self.history, newest if self.status.fresh else self.now)

    @cached_property
    def delay(self) -> DelayCurves | None:
        return delay_curves(self.history, self.now)

    @cached_property
    def delay_chart(self) -> Chart | None:
        return self.delay and delay_chart(self.delay, self.model)

    @cached_property
    def past_estimates(self) -> list[PastEstimate]:
        return past_estimates(self.history, self.now, self.leading.metric, self.estimated_before)
