"""The amounts caught and missed, and what mistakes cost."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from monitor import formatting
from monitor.config.model import Costs
from monitor.evaluate.counts import AMOUNT, FN, FP, TP, Counts, Floats
from monitor.reports.charts.geometry import Chart
from monitor.reports.sections.totals import UNTOLD
from monitor.reports.sections.trends import TrendSections

_AMOUNTS = {"caught": TP, "missed": FN, "wrongly_flagged": FP}


class MoneySection(TrendSections):
    @cached_property
    def costs(self) -> Costs | None:
        costs = self.model.costs
        return costs if costs and self.total.can_price(costs) else None

    @cached_property
    def money(self) -> dict[str, float]:
        """The amounts caught, missed and wrongly flagged, if there are any."""
        sums = {name: float(self.final.counts.of(outcome, measure=AMOUNT)) for name, outcome in _AMOUNTS.items()}
        return sums if any(sums.values()) and not self.model.classes else {}

    def final_money(self, name: str) -> tuple[str, str]:
        """One of `money`, or the cost, as text. Then a sentence on how sure it is, if labels are still to come."""
        of = self._sum_of(name)
        estimate = self.final.figure(of)
        value, low, high, seen = map(formatting.money, (*map(float, estimate), float(of(self.total))))
        if np.isnan(estimate.value) and not np.isnan(estimate.low):
            return f"{low} to {high}", "Blocked predictions show no outcome."
        if np.isnan(estimate.value):
            return UNTOLD, f"{seen} so far." * (seen != formatting.UNDEFINED)
        return (
            (value, "")
            if low == high
            else (f"≈ {value}", f"Likely {low} to {high}{f'; {seen} so far' * bool(self.final.errors)}.")
        )

    def _sum_of(self, name: str) -> Callable[[Counts], Floats]:
        if name == "cost" and (costs := self.costs):
            return lambda counts: counts.cost(costs)
        return lambda counts: counts.amount(_AMOUNTS[name])

    @cached_property
    def money_chart(self) -> Chart | None:
        """Of the first sum that is known and not zero."""
        sums = {"Cost of mistakes": "cost"} if self.costs else {}
        sums |= {"Amount missed": "missed"} if self.money else {}
        title = next((title for title, name in sums.items() if self._sum_of(name)(self.final.counts) > 0), None)
        return self.trends.money(title, self._sum_of(sums[title])) if title else None

    @property
    def extra_cost(self) -> list[str]:
        """What the incident in `focus` has cost, as the lead says it."""
        found = [each for each in self._leading_incidents if (each.floor, each.days) == self.focus]
        return [line for each in found for line in self.explain(each).cost]
