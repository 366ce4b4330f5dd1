"""What other thresholds would have done."""

from functools import cached_property

import numpy as np

from monitor.days import DayRange
from monitor.evaluate.counts import Counts
from monitor.evaluate.tallies import Tallies
from monitor.investigate.advice import Advice, advise
from monitor.investigate.advice_text import advice_sentence
from monitor.reports.charts.geometry import Chart
from monitor.reports.charts.scores import distribution_chart, threshold_chart
from monitor.reports.sections.alerts import AlertSections


class ThresholdSection(AlertSections):
    @cached_property
    def advice(self) -> Advice | None:
        if self.model.classes or not self.history.has("score") or self.status.miscounts:
            return None
        return advise(self.history, self.now, *self.days, incident=self.focus)

    @property
    def advice_text(self) -> str | None:
        return advice_sentence(self.advice) if self.advice else None

    @cached_property
    def threshold_chart(self) -> Chart | None:
        return threshold_chart(self.advice) if self.advice and not self.advice.withheld else None

    @cached_property
    def distribution_chart(self) -> Chart | None:
        return distribution_chart(self.advice) if self.advice else None

    def threshold_on(self, first: int, last: int) -> float | None:
        """The threshold that was live on all these days, if one was."""
        live = {self.history.plan.live_on(each) for each in range(first, last + 1)}
        return self.history.plan.oriented(live.pop()) if len(live) == 1 and not self.history.has("predicted") else None

    def tracked(self, days: DayRange, completed: Tallies | None) -> list[tuple[float, Counts]]:
        """Each tracked threshold that all these days can answer for, oriented. `completed` adds expected labels."""
        history, volume = self.history, self.history.daily(*days).total().volume
        tracked = history.plan.tracked if history.has("score") else []
        totals = ((threshold, history.daily(*days, threshold).total()) for threshold in tracked)
        whole = [(threshold, counts) for threshold, counts in totals if counts.volume == volume]
        if completed is None:
            return whole
        return [(each, history.count(completed, np.zeros_like(completed.day), 1, each)[0]) for each, _ in whole]
