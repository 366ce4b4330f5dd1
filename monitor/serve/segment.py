"""One value of a segment column: its figures beside the whole model's, and its trends."""

from functools import cached_property

from flask import Blueprint, request

from monitor.alerts.floors import floor_key
from monitor.config.values import term
from monitor.days import DayRange, to_day
from monitor.errors import UsageError
from monitor.evaluate.answering import check_segment
from monitor.evaluate.late.estimates import FinalCounts
from monitor.evaluate.plan import OTHER, by_segment
from monitor.investigate.totals import segment_totals
from monitor.reports.charts.geometry import Chart
from monitor.reports.charts.trends import Trends
from monitor.reports.environment import render
from monitor.reports.measures import MetricSpec, leading_measures
from monitor.reports.model_page import ModelPage
from monitor.reports.period import stepped
from monitor.reports.sections.trends import MAX_TRENDS
from monitor.serve.live import Choice, Live, model_of
from monitor.serve.runner import Runner


class SegmentPage:
    def __init__(self, page: ModelPage, column: str, value: str) -> None:
        page.history.config.require_settings(page.history.name)
        check_segment(page.history, column)
        self.page, self.history, self.column, self.value = page, page.history, column, value
        self.is_pooled = value == OTHER

    @cached_property
    def final(self) -> FinalCounts | None:
        """None if the period has none of its predictions."""
        return self._total(self.page.days) if self.page.summary.period else None

    @cached_property
    def lately(self) -> FinalCounts | None:
        """On the days of the drop, which the period's own figure can average out."""
        focus, measure = self.page.focus, self.page.focus_measure
        if focus is None or focus[1] == self.page.days:
            return None
        return self._total(focus[1], self.history.plan.oriented(measure.threshold), measure.class_)

    @property
    def other_spellings(self) -> list[str]:
        """They count as this value, as they do for a floor."""
        values = self.history.value_days(by_segment(self.column), *self.page.days)
        return sorted(each for each in values if each != self.value and term(each) == term(self.value))

    @cached_property
    def trends(self) -> Trends:
        """A small segment steps by week where the whole model steps by day."""
        page, segment = self.page, (self.column, self.value)
        daily = Trends(self.history, page.now, page.period, segment=segment).daily
        return Trends(self.history, page.now, stepped(*page.days, daily), segment=segment)

    @cached_property
    def charts(self) -> list[Chart]:
        model = self.page.model
        own = [MetricSpec.of(floor, model) for floor in model.floors if floor.column == self.column]
        measures = [each for each in dict.fromkeys(leading_measures(model) + own) if self.page.measurable(each.metric)]
        return [self.trends.measure(each, self._breach_days(each)) for each in measures[:MAX_TRENDS]]

    @property
    def has_unknown_days(self) -> bool:
        """Whether a day without its predictions may only have been counted without this value."""
        (first, last), grouping = self.page.days, by_segment(self.column)
        uncounted = any(first <= day <= last for day in self.history.unanswerable_days(grouping, None))
        return uncounted or (not self.is_pooled and OTHER in self.history.value_days(grouping, first, last))

    def _total(self, days: DayRange, threshold: float | None = None, class_: int | None = None) -> FinalCounts | None:
        spelled = {term(self.value): self.value}
        totals = segment_totals(self.history, self.page.now, days, self.column, threshold, class_, spelled)
        return totals.get(self.value)

    def _breach_days(self, measure: MetricSpec) -> set[int]:
        keys = {floor_key(floor) for floor in measure.floors(self.page.model) if floor.column == self.column}
        found = (each for each in self.page.settled_breaches if each["floor"] in keys)
        return {to_day(each["day"]) for each in found if term(each["segment"]) == term(self.value)}


def segment_view(runner: Runner) -> Blueprint:
    views = Blueprint("segment", __name__)

    @views.get("/<stem>/segment.html")
    def show(stem: str) -> str:
        choice, now = Choice.asked(), runner.clock()
        if not request.args.get("column"):
            raise UsageError("name a segment, as in `?column=country&value=DE`.")
        with runner.reading() as snapshot:
            page = ModelPage(
                snapshot.history(model_of(snapshot.config, f"{stem}.html")), now, *choice.period, choice.days
            )
            segment = SegmentPage(page, request.args["column"], request.args.get("value", ""))
            live, config = Live.of(runner, choice, f"{stem}.html", ("column", "value")), page.history.config
            return render(
                config, "live/segment.html", page=page, segment=segment, now=now, zone=config.timezone, live=live
            )

    return views
