"""Charts over time: each measure against its floor, the volume, and what mistakes cost."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from functools import cached_property
from itertools import groupby

import numpy as np

from monitor import formatting
from monitor.alerts.alert import Alert
from monitor.alerts.facts import FloorFacts
from monitor.alerts.floors import floor_key
from monitor.config.values import term
from monitor.days import day_of
from monitor.evaluate.counts import Counts, Floats, safe_divide, wilson
from monitor.evaluate.history import History
from monitor.evaluate.late.estimates import FinalCounts, forecast
from monitor.evaluate.late.expected import Expectation
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.plan import BY_DAY, by_segment
from monitor.evaluate.tallies import Tallies, TallySource
from monitor.formatting import plural
from monitor.metrics import METRICS
from monitor.reports.charts.geometry import HEIGHT, Axis, Chart, day_axis, ratio_axis, round_axis, stretches
from monitor.reports.events import KEYS, Event, period_events
from monitor.reports.measures import MetricSpec
from monitor.reports.period import ReportPeriod

_RUG = HEIGHT - 14


class Trends:
    """Of the whole model, or of one `segment`: a column and its value."""

    def __init__(
        self,
        history: History,
        now: datetime,
        period: ReportPeriod,
        alerts: Sequence[Alert] = (),
        segment: tuple[str, str] | None = None,
    ) -> None:
        self.history, self.now, self.period, self.alerts, self.segment = history, now, period, alerts, segment
        self.daily = self._daily(history)
        self.counts = period.grouped(self.daily)
        self._finals: dict[tuple[float | None, int | None], FinalCounts | None] = {}
        self.axis = day_axis(period)
        self.middles = (period.starts + period.ends + 1) / 2
        self.provisional = period.ends >= first_provisional(history, now)
        # The provisional lines set out from the last final point.
        self.joint = np.append(self.provisional[1:], False) & ~self.provisional

    @property
    def where(self) -> str:
        """To end a title with."""
        return f" in {self.segment[0]} {formatting.segment_value(self.segment[1])}" if self.segment else ""

    def measure(self, measure: MetricSpec, breaches: Collection[int] = (), in_segments: Collection[int] = ()) -> Chart:
        """`breaches` are the days under a floor for the whole model, `in_segments` those under one for a segment."""
        model, period, metric = self.history.model, self.period, measure.metric
        counts = period.grouped(
            self._daily(self.history, self.history.plan.oriented(measure.threshold), measure.class_)
        )
        final, early = self.estimates(measure), self._too_early(measure)
        seen, low, high = np.where(early, np.nan, [counts.ratio(metric), *counts.interval(metric)])
        floor, title = measure.floor(model, self.segment), measure.title(model)
        title += self.where
        best = seen if final is None else np.where(self.provisional, final[0], seen)
        expected = self._expected(measure, np.isnan(best) & ~counts.is_bounded(metric) & ~early)
        least, most = self._bounds(counts, metric, final)
        if final is not None:
            final = np.where(np.isnan(least), final, np.nan)
            low, high = np.where(self.provisional, wilson(final[0], counts.cases(metric)), [low, high])
        low, high = np.where(np.isnan(least), [low, high], np.nan)
        # A usual interval fits the axis, while that of a day with two cases is cut off.
        usual = [np.sort(end[~np.isnan(end)]) for end in (low, high)]
        usual = [end[len(end) // 2 :][:1] for end in usual]
        axis = ratio_axis(
            seen, floor.bound if floor else [], [] if final is None else final[0], expected, least, most, *usual
        )
        chart = Chart(title, f"{title} by {period.step}, {period.label}", self.axis, axis)
        settled = np.where(self.provisional, np.nan, seen)
        self._backdrop(chart, {floor_key(each) for each in measure.floors(model)})
        chart.band("interval", self.middles, low, high, "Chance (95%)")
        chart.band("bounds", self.middles, least, most, "Least to most")
        if final is not None:
            chart.band("range", self.middles, final[1], final[2], "Range of estimate")
            low, high = np.where(self.provisional, final[1:], [low, high])
        if floor:
            word = "Floor" if floor.min is not None else "Limit"
            chart.level("floor", floor.bound, f"{word} {formatting.bound(floor.bound)}")
        as_seen = np.where(self.provisional | self.joint, seen, np.nan)
        chart.line("seen", self.middles, as_seen, "As seen so far")
        if final is not None and not np.isnan(final[0]).all():
            chart.line("estimate", self.middles, np.where(self.joint, seen, final[0]), "Estimated final")
        chart.line("second", self.middles, expected, "Expected from scores")
        is_bound = self.history.is_best_case(period.first, period.last)
        chart.line("final", self.middles, settled, "Upper bound" if is_bound else "Final")
        chart.spans("segment-breach", _ticks(set(in_segments) - set(breaches)), "Breach in a segment", _RUG)
        chart.spans("breach", _ticks(breaches), "Breach day", _RUG)
        readings = _readings(counts, metric, model.bounds(metric), final, self.provisional, low, high)
        for step in np.flatnonzero(~np.isnan(least)):
            readings[step] = formatting.bounds(least[step], most[step], floor=model.bounds(metric))
        for step in np.flatnonzero(~np.isnan(expected)):
            readings[step] += f"; expected from scores {formatting.percent(expected[step], model.bounds(metric))}"
        self._hover(chart, [*readings[:-1], "too early to tell"] if early.any() else readings)
        return chart

    def sparkline(self, measure: MetricSpec) -> Chart:
        period = self.period
        counts = period.grouped(measure.daily(self.history, period.first, period.last))
        seen = np.where(self._too_early(measure), np.nan, counts.ratio(measure.metric))
        final, floor = self.estimates(measure), measure.floor(self.history.model)
        estimated = final is not None and not np.isnan(final[0]).all()
        open_ = final[0] if final is not None and estimated else np.where(self.provisional, seen, np.nan)
        settled, title = np.where(self.provisional, np.nan, seen), measure.title(self.history.model)
        least, most = self._bounds(counts, measure.metric, final)
        axis = ratio_axis(settled, open_, least, most, floor.bound if floor else [])
        chart = Chart(title, f"{title} by {period.step}, {period.label}", Axis(period.first, period.last + 1), axis)
        chart.band("bounds", self.middles, least, most)
        if floor:
            chart.level("floor", floor.bound)
        chart.line("estimate" if estimated else "seen", self.middles, np.where(self.joint, seen, open_))
        chart.line("final", self.middles, settled)
        return chart

    def traffic(self) -> list[Chart]:
        """The charts that need no labels."""
        return [self.volume()] if self.history.model.classes else [self.volume(), self.flag_rate()]

    def volume(self) -> Chart:
        volume = self.counts.volume
        chart = self._bars("Predictions", volume, "volume")
        self._backdrop(chart, {alert.key for alert in self.alerts if alert.kind == "no_data"})
        self._hover(chart, [plural(n, "prediction") for n in volume.tolist()])
        return chart

    def flag_rate(self) -> Chart:
        rate = safe_divide(self.counts.flagged, self.counts.volume)
        axis = round_axis(0, float(np.nanmax(rate)), formatting.bound, 3)
        chart = Chart("Share flagged", f"Share flagged by {self.period.step}", self.axis, axis)
        self._backdrop(chart, {alert.key for alert in self.alerts if alert.kind == "flag_rate"})
        chart.line("final", self.middles, rate)
        pairs = zip(rate.tolist(), self.counts.flagged.tolist(), strict=True)
        self._hover(chart, [f"{formatting.percent(r)} ({formatting.count(n)})" for r, n in pairs])
        return chart

    def money(self, title: str, of: Callable[[Counts], Floats]) -> Chart:
        seen, final = of(self.counts), self._final(None, None)
        value, low, high = np.where(self.provisional, final.figure(of) if final else np.full((3, 1), np.nan), np.nan)
        chart = self._bars(title, seen, "amount", self.provisional, np.nan_to_num(value))
        readings = [formatting.money(amount) for amount in seen.tolist()]
        for step in np.flatnonzero(self.provisional):
            figures = (formatting.money(each[step]) for each in (value, low, high))
            readings[step] += " so far" + "; estimated {} ({}–{})".format(*figures) * formatting.known(value[step])
        self._hover(chart, readings)
        return chart

    def estimates(self, measure: MetricSpec) -> Floats | None:
        """Value, low and high for each provisional step. None unless labels come late."""
        final = self._final(self.history.plan.oriented(measure.threshold), measure.class_)
        shown = self.provisional & ~self._too_early(measure)
        return np.where(shown, final.ratio(measure.metric), np.nan) if final else None

    def _too_early(self, measure: MetricSpec) -> np.ndarray:
        """For each step. Where labels come late, today has next to none, and its point would read as a plunge."""
        is_late = self._final(self.history.plan.oriented(measure.threshold), measure.class_) is not None
        today = day_of(self.now, self.history.plan.zone)
        return np.isin(self.period.starts, [today] if is_late and self.period.days > 1 else [])

    def _bounds(self, counts: Counts, metric: str, final: Floats | None) -> Floats:
        """The least and the most for each step that blocking leaves no ratio, allowing for labels still to come."""
        ends = np.array(counts.interval(metric))
        ends = ends if final is None else np.where(self.provisional, final[1:], ends)
        return np.where(counts.is_bounded(metric), ends, np.nan)

    def _daily(self, tallied: TallySource, threshold: float | None = None, class_: int | None = None) -> Counts:
        first, last = self.period.first, self.period.last
        if self.segment is None:
            return tallied.daily(first, last, threshold, class_)
        tallies = tallied.exact(by_segment(self.segment[0]), first, last, threshold)
        own = tallies[self._is_own(tallies)]
        return tallied.count(own, own.day - first, self.period.days, threshold, class_)

    def _is_own(self, tallies: Tallies) -> np.ndarray:
        values, places = tallies.distinct()
        return np.array([not self.segment or term(value) == term(self.segment[1]) for value in values], bool)[places]

    def _final(self, threshold: float | None, class_: int | None) -> FinalCounts | None:
        """Shaped (step)."""
        period, point = self.period, (threshold, class_)
        if point not in self._finals:
            self._finals[point] = None
            asked = by_segment(self.segment[0]) if self.segment else BY_DAY, period.first, period.last, threshold
            if self.provisional.any() and (coming := forecast(self.history, self.now, *asked)):
                seen = period.grouped(self._daily(coming.tallied, *point)).sums
                # Other segments share the errors of the estimate, so they go into one more bin.
                bins = np.where(self._is_own(coming.cells), np.searchsorted(period.ends, coming.cells.day), len(seen))
                self._finals[point] = coming.final(Counts(np.concatenate([seen, 0 * seen[:1]])), bins, *point)[:-1]
        return self._finals[point]

    @cached_property
    def events(self) -> list[Event]:
        return period_events(self.history, self.period)

    @cached_property
    def _expectation(self) -> Expectation:
        return Expectation(self.history, self.now, self.period.starts, self.period.last)

    def _expected(self, measure: MetricSpec, lacking: np.ndarray) -> Floats:
        """For the steps that lack a figure."""
        lacking = lacking & (self.counts.volume > 0) & (self.segment is None)
        ratios = self._expectation.ratios(self.history.plan.oriented(measure.threshold)) if lacking.any() else {}
        return np.where(lacking, ratios.get(measure.metric, np.nan), np.nan)

    def _bars(
        self, title: str, sums: Floats, kind: str, open_: np.ndarray | bool = False, estimates: Floats | float = 0.0
    ) -> Chart:
        """Averaged by day, or a short week at either end would look like a fall."""
        period = self.period
        heights, estimated = (each / (period.ends - period.starts + 1) for each in (sums, estimates))
        axis = round_axis(0, max(float(heights.max()), float(estimated.max()), 3), steps=3)
        chart = Chart(f"{title} a day", f"{title} by {period.step}, {period.label}", self.axis, axis)
        key = "Final" if np.any(open_) else None
        chart.bars("amount-estimate", period.starts, period.ends + 1, estimated, "Estimated final")
        chart.bars("so-far", period.starts, period.ends + 1, np.where(open_, heights, 0), "As seen so far")
        chart.bars(kind, period.starts, period.ends + 1, np.where(open_, 0, heights), key)
        return chart

    def _backdrop(self, chart: Chart, alert_keys: Collection[str]) -> None:
        """Gaps, alerts and events."""
        period = self.period
        empty = np.repeat(self.counts.volume == 0, period.ends - period.starts + 1)
        chart.spans("gap", stretches(empty, period.first), "No predictions")
        spans = [self._days_of(alert) for alert in self.alerts if alert.key in alert_keys]
        # An alert is often raised the morning after the last day drawn.
        shown = [(min(a, period.last), b) for a, b in spans if b > period.first and a <= period.last + 1]
        chart.spans("alerting", shown, "Alert")
        if shown:
            start, end = max(shown)
            chart.note((max(start, period.first) + min(end, period.last + 1)) / 2, "Alert")
        for kind, key in KEYS.items():
            chart.marks(kind, [event.day for event in self.events if event.kind == kind], key)
        for event in reversed(self.events):
            chart.note(event.day, event.label)

    def _days_of(self, alert: Alert) -> tuple[int, int]:
        """From the first day of a floor's evidence, or else from when it opened."""
        zone, figure = self.history.plan.zone, alert.facts.figure if isinstance(alert.facts, FloorFacts) else None
        opened = day_of(alert.opened_at, zone)
        return min(figure.days[0], opened) if figure else opened, day_of(alert.resolved_at or self.now, zone) + 1

    def _hover(self, chart: Chart, readings: Sequence[str]) -> None:
        period = self.period
        steps = zip(
            (period.ends - period.starts + 1).tolist(), period.labels, readings, self.counts.volume, strict=True
        )
        chart.hovers = [(days, f"{label}: {text if n else 'no predictions'}") for days, label, text, n in steps]
        for step, events in groupby(self.events, lambda event: int(np.searchsorted(period.ends, event.day))):
            days, text = chart.hovers[step]
            chart.hovers[step] = days, ". ".join([text, *dict.fromkeys(event.label for event in events)])


def _ticks(days: Collection[int]) -> list[tuple[float, float]]:
    return [(each + 0.15, each + 0.85) for each in sorted(days)]


def _readings(
    counts: Counts,
    metric: str,
    bounds: list[float],
    final: Floats | None,
    provisional: np.ndarray,
    low: Floats,
    high: Floats,
) -> list[str]:
    hits, rest, _, _ = counts.parts(metric)
    estimates = np.full(len(hits), np.nan) if final is None else final[0]
    columns = (counts.ratio(metric), hits, hits + rest, estimates, low, high, provisional)
    readings = []
    for seen, part, whole, value, least, most, open_ in zip(*(each.tolist() for each in columns), strict=True):
        text = formatting.percent(seen, bounds) + " so far" * open_ if whole else "no cases"
        text += f", {part:,.0f} of {whole:,.0f}" if whole and METRICS[metric].hit_worth == 1 else ""
        text += f"; estimated {formatting.percent(value, bounds)}" if formatting.known(value) else ""
        interval = "–".join(formatting.percent(end, bounds) for end in (least, most)).replace("%", "", 1)
        readings.append(text + (f" ({interval})" if formatting.known(least) else ""))
    return readings
