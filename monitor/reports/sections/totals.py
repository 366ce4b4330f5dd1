"""What every section starts from: the period, its totals, and how a ratio of them is worded."""

from datetime import datetime
from functools import cached_property

import numpy as np

from monitor import formatting
from monitor.config.model import Metric
from monitor.days import FIRST_DAY, LAST_DAY, to_date
from monitor.evaluate.counts import LABELLED, Counts
from monitor.evaluate.coverage import rests_on_misses
from monitor.evaluate.history import History
from monitor.evaluate.late.estimates import FinalCounts
from monitor.evaluate.late.maturity import first_provisional
from monitor.investigate.totals import final_total
from monitor.reports.measures import leading_measures, measurable
from monitor.reports.period import DEFAULT_DAYS, choose_period
from monitor.reports.summary import positive_noun, summarise
from monitor.status.commands import command

UNTOLD = "cannot tell"


class Totals:
    def __init__(
        self, history: History, now: datetime, first: int = FIRST_DAY, last: int = LAST_DAY, days: int = DEFAULT_DAYS
    ) -> None:
        self.history, self.now, self.model, self.first_asked = history, now, history.model, first
        self.summary = summarise(history, now, choose_period(history, now, first, last, days), (first, last))
        self.status, self.noun = self.summary.status, positive_noun(history)
        self.leading = leading_measures(self.model)[0]
        if self.summary.period:
            self.period = self.summary.period
            self.days = self.period.first, self.period.last

    @cached_property
    def total(self) -> Counts:
        return self.history.daily(*self.days).total()

    @cached_property
    def final(self) -> FinalCounts:
        """`total`, with the labels that are still expected."""
        return final_total(self.history, self.now, self.days)

    @property
    def is_estimated(self) -> bool:
        return bool(self.final.errors) and not self.final.doubts

    @cached_property
    def labelled(self) -> float:
        """How many of the period's predictions have a label of their own."""
        return float(self.total.of(measure=LABELLED))

    @cached_property
    def provisional_from(self) -> int | None:
        first = first_provisional(self.history, self.now)
        return max(first, self.period.first) if first <= self.period.last else None

    @property
    def earlier_history(self) -> int | None:
        """The first day with predictions, if the period leaves it out unasked."""
        first = min(self.history.newest_by_day)
        return first if first < self.period.first and self.first_asked == FIRST_DAY else None

    @cached_property
    def best_case(self) -> bool:
        return self.history.is_best_case(*self.days) if self.summary.period else self.history.is_best_case()

    @property
    def basis(self) -> str:
        """What the period's money and segments rest on, to end a sentence with."""
        if self.final.doubts:
            return ". There is too little history yet to learn how late labels come, so some figures cannot be told"
        if self.final.errors:
            return ", with an estimate (≈) of the labels still to come"
        return ", as seen so far" if self.provisional_from else ""

    def measurable(self, metric: Metric) -> bool:
        is_blind = rests_on_misses(metric) and any(figure.blind for figure in self.summary.figures[:1])
        return measurable(metric, self.status) and not is_blind

    def worded(self, value: float | None, metric: str, estimated: bool = False) -> str:
        return formatting.ratio(value, metric, self.best_case, estimated, self.model.bounds(metric))

    def ratio(self, counts: Counts, metric: Metric, estimated: bool = False) -> str:
        """As text, marked where it is only a bound, and withheld where labels cannot measure it."""
        if not self.measurable(metric):
            return formatting.UNDEFINED
        if counts.is_bounded(metric):
            low, high = map(float, counts.interval(metric))
            return formatting.bounds(low, high, estimated, self.model.bounds(metric))
        return self.worded(float(counts.ratio(metric)), metric, estimated)

    def final_ratio(self, final: FinalCounts, metric: Metric) -> str:
        """The same once all labels are in."""
        if final.doubts and np.isnan(final.ratio(metric).low) and final.counts.cases(metric):
            return UNTOLD
        if final.errors and final.counts.is_bounded(metric) and self.measurable(metric):
            _, low, high = map(float, final.ratio(metric))
            return formatting.bounds(low, high, True, self.model.bounds(metric))
        return self.ratio(final.counts, metric, bool(final.errors))

    @property
    def status_command(self) -> str:
        return command(self.history.config, "status", "--model", self.history.name)

    def command(self, name: str, *words: object) -> str:
        """For this model and period."""
        days = ("--from", to_date(self.days[0]), "--to", to_date(self.days[1])) if self.summary.period else ()
        return command(self.history.config, name, "--model", self.history.name, *days, *words)
