"""The ratios that a model's reports follow, and each one's figure for a period."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

import numpy as np

from monitor.config import Floor, Model
from monitor.config.model import ERROR_RATES
from monitor.config.values import term
from monitor.evaluate.counts import Counts
from monitor.evaluate.estimates import Estimate, estimate
from monitor.evaluate.history import History
from monitor.evaluate.maturity import first_provisional
from monitor.evaluate.metrics import class_averages
from monitor.reports import wording
from monitor.reports.period import Period

ESTIMATED = ("recall", "precision")


@dataclass(frozen=True)
class Measure:
    """A metric at one operating point, for one class."""

    metric: str
    threshold: float | None = None
    class_: int | None = None

    @classmethod
    def of(cls, floor: Floor, model: Model) -> Self:
        return cls(
            floor.metric, floor.threshold, model.label_codes[term(floor.class_)] if floor.class_ else None
        )

    def title(self, model: Model) -> str:
        title = wording.metric_name(self.metric)
        if self.class_ is not None and model.classes:
            title += f" of {model.classes[self.class_]}"
        return title if self.threshold is None else f"{title} at {wording.score(self.threshold)}"

    def floors(self, model: Model) -> list[Floor]:
        """Those on this measure, for the whole model or for segments."""
        return [floor for floor in model.floors if Measure.of(floor, model) == self]

    def floor(self, model: Model) -> Floor | None:
        """The strictest of those for the whole model."""
        whole = [floor for floor in self.floors(model) if floor.column is None]
        return (min if self.metric in ERROR_RATES else max)(
            whole, key=lambda floor: floor.bound, default=None
        )

    def daily(self, history: History, first: int, last: int) -> Counts:
        return history.daily(first, last, self.threshold, self.class_)

    def estimate(
        self, history: History, now: datetime, first: int, last: int, total: bool
    ) -> Estimate | None:
        if self.metric not in ESTIMATED or last < first_provisional(history, now):
            return None
        return estimate(history, now, first, last, self.metric, self.threshold, self.class_, total)


def leading_measures(model: Model) -> list[Measure]:
    return [Measure("accuracy")] if model.classes else [Measure("recall"), Measure("precision")]


def measures(model: Model) -> list[Measure]:
    """The leading ones, then whatever else has a floor."""
    return list(
        dict.fromkeys([*leading_measures(model), *(Measure.of(floor, model) for floor in model.floors)])
    )


@dataclass(frozen=True)
class Figure:
    metric: str
    title: str
    value: float
    """The estimate of the final value where there is one, else the value as seen."""
    low: float
    high: float
    seen: float
    estimated: bool
    unsettled: bool
    """Late labels will move it, and too little is known to say how far."""
    upper_bound: bool
    floor: float | None
    missed: bool
    baseline: float | None
    """With accuracy: what always guessing the commonest class would score."""
    change: float | None = None
    """Since the period before."""

    @property
    def text(self) -> str:
        sign = ("≥ " if self.metric in ERROR_RATES else "≤ ") if self.upper_bound else "≈ " * self.estimated
        return (sign if wording.known(self.value) else "") + wording.percent(self.value)

    @property
    def floor_word(self) -> str:
        return "limit" if self.metric in ERROR_RATES else "floor"


def figure(
    history: History, now: datetime, measure: Measure, period: Period, compare: bool = False
) -> Figure:
    model, metric = history.model, measure.metric
    counts = measure.daily(history, period.first, period.last).total()
    seen = float(counts.ratio(metric))
    value, (low, high) = seen, map(float, counts.interval(metric))
    final = measure.estimate(history, now, period.first, period.last, total=True)
    estimated = final is not None and not np.isnan(final.value[0])
    if final and estimated:
        value, low, high = (float(each[0]) for each in final)
    unsettled, change = final is not None and not estimated, None
    if compare and not unsettled:
        before = figure(history, now, measure, period.previous)
        change = (
            value - before.value if wording.known(value - before.value) and not before.unsettled else None
        )
    floor = measure.floor(model)
    return Figure(
        metric,
        measure.title(model),
        value,
        low,
        high,
        seen,
        estimated,
        unsettled,
        upper_bound=model.unlabelled == "as_predicted",
        floor=floor.bound if floor else None,
        missed=floor is not None and (value > floor.bound if floor.max is not None else value < floor.bound),
        baseline=_baseline(history, measure, period, counts) if metric == "accuracy" else None,
        change=change,
    )


def class_counts(history: History, period: Period) -> Counts:
    """Shaped (class), each set against the rest."""
    classes = range(len(history.model.classes or ()))
    return Counts(np.stack([history.daily(period.first, period.last, None, c).total().sums for c in classes]))


def _baseline(history: History, measure: Measure, period: Period, counts: Counts) -> float:
    if history.model.classes and measure.class_ is None:
        return float(class_averages(class_counts(history, period))["overall_baseline_accuracy"])
    return float(counts.baseline_accuracy)
