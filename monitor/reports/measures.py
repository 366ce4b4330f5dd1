"""The ratios that a model's reports follow, and each one's figure for a period."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple, Self

import numpy as np

from monitor import formatting
from monitor.alerts.floors import misses
from monitor.config import Floor, Model
from monitor.config.model import Metric
from monitor.config.values import term
from monitor.evaluate.counts import FN, Counts
from monitor.evaluate.coverage import rests_on_confirmations, rests_on_misses
from monitor.evaluate.history import History
from monitor.evaluate.late.estimates import FinalCounts, final_counts
from monitor.evaluate.late.expected import Expectation
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.plan import BY_DAY
from monitor.investigate.classes import baseline
from monitor.metrics import ERROR_RATES
from monitor.reports.period import ReportPeriod
from monitor.status.model import FloorStatus, ModelStatus

MIN_TO_COMPARE = 20


@dataclass(frozen=True)
class MetricSpec:
    """A metric at one operating point, for one class."""

    metric: Metric
    threshold: float | None = None
    """As the config has it."""
    class_: int | None = None

    @classmethod
    def of(cls, floor: Floor, model: Model) -> Self:
        return cls(floor.metric, floor.threshold, model.class_code(floor.class_))

    def title(self, model: Model) -> str:
        title = formatting.metric_name(self.metric)
        if self.class_ is not None and model.classes:
            title += f" of {model.classes[self.class_]}"
        return title if self.threshold is None else f"{title} at {formatting.score(self.threshold)}"

    def floors(self, model: Model) -> list[Floor]:
        """Those on this measure, for the whole model or for segments."""
        return [floor for floor in model.floors if MetricSpec.of(floor, model) == self]

    def floor(self, model: Model, segment: tuple[str, str] | None = None) -> Floor | None:
        """The strictest of those for the whole model, or for a column's value."""
        column, value = segment or (None, "")
        own = [floor for floor in self.floors(model) if floor.column == column]
        whole = [floor for floor in own if term(value) in map(term, (floor.segment or {"": value}).values())]
        return (min if self.metric in ERROR_RATES else max)(whole, key=lambda floor: floor.bound, default=None)

    def daily(self, history: History, first: int, last: int) -> Counts:
        return history.daily(first, last, history.plan.oriented(self.threshold), self.class_)

    def final(self, history: History, now: datetime, period: ReportPeriod) -> FinalCounts | None:
        """A period's total, shaped (1). None unless it awaits late labels."""
        if period.last < first_provisional(history, now):
            return None
        return final_counts(
            history, now, period.first, period.last, history.plan.oriented(self.threshold), self.class_, total=True
        )


def leading_measures(model: Model) -> list[MetricSpec]:
    return [MetricSpec("accuracy")] if model.classes else [MetricSpec("recall"), MetricSpec("precision")]


class Lately(NamedTuple):
    """The latest days of a period, where they miss the floor. The period's own figure can average that out."""

    since: int
    until: int
    text: str


@dataclass(frozen=True)
class Figure:
    metric: str
    title: str
    value: float
    """The estimate of the final value where there is one, else the value as seen. NaN is undefined."""
    low: float = np.nan
    high: float = np.nan
    seen: float = np.nan
    cases: float = 0
    estimated: bool = False
    unsettled: bool = False
    """Late labels will move it, and too little is known to say how far."""
    blind: bool = False
    """It has no value because no miss is known, and none could be expected to have shown."""
    bounded: bool = False
    """It has no value, since blocked predictions show no outcome. It lies between `low` and `high`."""
    upper_bound: bool = False
    floor: float | None = None
    missed: bool = False
    standing: FloorStatus | None = None
    """How its floor stands now."""
    lately: Lately | None = None
    baseline: float | None = None
    """With accuracy: what always guessing the commonest class would score."""
    change: float | None = None
    """Since the period before."""
    expected: float = np.nan
    """From scores alone, where labels give no figure to rely on."""

    @property
    def is_told(self) -> bool:
        return self.bounded or formatting.known(self.value)

    @property
    def is_exact(self) -> bool:
        """Then its interval is that of chance. An estimate's is that of the labels still to come."""
        return self.is_told and not (self.bounded or self.estimated or self.unsettled or self.upper_bound)

    @property
    def text(self) -> str:
        if self.blind:
            return "cannot tell"
        if self.bounded:
            return formatting.bounds(self.low, self.high, self.estimated, self.floor)
        return formatting.ratio(self.value, self.metric, self.upper_bound, self.estimated, self.floor)

    @property
    def words(self) -> str:
        """The same without signs, for plain text."""
        if not self.is_told:
            return self.text
        said, low, high = (formatting.percent(each, self.floor) for each in (self.value, self.low, self.high))
        if self.bounded:
            said = f"{'estimated to be ' * self.estimated}between {low} and {high}"
        elif self.estimated:
            said = f"an estimated {said}, likely {low} to {high}"
        best_case = ("at least " if self.metric in ERROR_RATES else "at most ") * self.upper_bound
        return f"{best_case}{said}{' so far' * self.unsettled}"

    @property
    def expectation(self) -> str | None:
        said = f"Expected from scores alone: {formatting.percent(self.expected, self.floor)}"
        return said if formatting.known(self.expected) else None


def figure(history: History, now: datetime, measure: MetricSpec, period: ReportPeriod, status: ModelStatus) -> Figure:
    found = _from_labels(history, now, measure, period, status)
    if found.is_told and not found.unsettled:
        return found
    expected = Expectation(history, now, np.array([period.first]), period.last).ratios(
        history.plan.oriented(measure.threshold)
    )
    return replace(found, expected=float(expected.get(measure.metric, [np.nan])[0]))


def _from_labels(
    history: History, now: datetime, measure: MetricSpec, period: ReportPeriod, status: ModelStatus
) -> Figure:
    model, floor = history.model, measure.floor(history.model)
    bound = floor.bound if floor else None
    if not measurable(measure.metric, status):
        return Figure(measure.metric, measure.title(model), np.nan, floor=bound, blind=measure.metric in status.voided)
    present, before = (_counted(history, now, measure, each) for each in (period, period.previous))
    if status.blind and rests_on_misses(measure.metric) and not present.estimated:
        if not measure.daily(history, period.first, period.last).total().of(FN):
            return Figure(measure.metric, measure.title(model), np.nan, floor=bound, blind=True)
        present = replace(present, unsettled=True)
    comparable = all(
        each.cases >= MIN_TO_COMPARE and not (each.unsettled or each.bounded) for each in (present, before)
    )
    standing = next((each for each in status.floors if each.floor is floor), None)
    best_case = history.is_best_case(period.first, period.last)
    return replace(
        present,
        upper_bound=best_case,
        lately=_lately(standing, period, best_case) if standing else None,
        floor=bound,
        missed=floor is not None and misses(floor, present.high if present.bounded else present.value),
        standing=standing,
        baseline=_baseline(history, measure, period) if measure.metric == "accuracy" else None,
        change=present.value - before.value if comparable else None,
    )


def _lately(standing: FloorStatus, period: ReportPeriod, best_case: bool) -> Lately | None:
    floor, shown = standing.floor, standing.finding.facts.figure
    if shown is None or standing.state not in ("alert", "under") or not misses(floor, shown.value):
        return None
    since, until = shown.days
    if since <= period.first or until > period.last:
        return None
    if shown.bounded and not shown.estimated:
        return Lately(since, until, formatting.bounds(shown.low, shown.high, floor=floor.bound))
    is_best = best_case or bool(shown.bounded)
    return Lately(since, until, formatting.ratio(shown.value, floor.metric, is_best, shown.estimated, floor.bound))


def measurable(metric: Metric, status: ModelStatus) -> bool:
    unconfirmed = status.unconfirmed and rests_on_confirmations(Floor.model_construct(metric=metric))
    return not unconfirmed and metric not in status.voided


def _counted(history: History, now: datetime, measure: MetricSpec, period: ReportPeriod) -> Figure:
    metric, title = measure.metric, measure.title(history.model)
    counts = measure.daily(history, period.first, period.last).total()
    seen, cases = float(counts.ratio(metric)), float(counts.cases(metric))
    completed = measure.final(history, now, period) if counts.volume else None
    final = completed.ratio(metric) if completed else None
    bounded = bool(counts.is_bounded(metric))
    if final is not None and not np.isnan((final.low if bounded else final.value)[0]):
        value, low, high = (float(each[0]) for each in final)
        return Figure(metric, title, value, low, high, seen, cases, estimated=True, bounded=bounded)
    low, high = map(float, counts.interval(metric))
    bounded &= formatting.known(low + high)
    return Figure(metric, title, seen, low, high, seen, cases, unsettled=final is not None, bounded=bounded)


def _baseline(history: History, measure: MetricSpec, period: ReportPeriod) -> float:
    tallies = history.tallies(BY_DAY, period.first, period.last)
    return float(baseline(history, tallies, np.zeros_like(tallies.day), 1, measure.class_)[0])
