"""What an incident costs: its days' mistakes, less what as many predictions cost on the days before."""

from collections.abc import Callable, Iterable
from datetime import datetime

import numpy as np

from monitor import formatting
from monitor.config.model import Floor
from monitor.days import DayRange
from monitor.evaluate.counts import FN, FP, TN, TP, Counts, Floats
from monitor.evaluate.coverage import rests_on_misses, unconfirmed_flags
from monitor.evaluate.late.estimates import FinalCounts
from monitor.evaluate.tallies import TallySource
from monitor.formatting import money
from monitor.investigate.answer import days_before
from monitor.investigate.totals import floor_totals

Price = Callable[[Counts], Floats]
# With less than this share of the outcomes known or expected, a sum is not that of all predictions.
_NEARLY_ALL = 0.95


def cost_lines(
    tallied: TallySource, floor: Floor, days: DayRange, now: datetime, segment: str | None = None
) -> list[str]:
    """None without `costs` or amounts, and none for a floor at a threshold that production does not use."""
    if tallied.model.classes or floor.threshold is not None:
        return []
    if (present := floor_totals(tallied, now, days, floor).get(segment)) is None:
        return []
    if (costs := tallied.model.costs) and not present.counts.can_price(costs):
        return []
    name, price = _price(tallied, floor, present.counts, now)
    if np.isnan(price(present.counts)):
        return ["The extra cost cannot be told, since blocked predictions show no outcome."]
    if not price(present.counts):
        return []
    name += "" if segment is None else f" in {floor.column} {formatting.segment_value(segment)}"
    if tallied.is_best_case(*days):
        name += ", as far as reported,"
    elif _known(present.counts) < _NEARLY_ALL * present.counts.volume:
        name += ", on labelled predictions alone,"
    cost = present.figure(price)
    if np.isnan(cost.value):
        least = f"{name} is {money(price(present.counts))} so far."
        return [f"The extra cost cannot be told until the delay of labels is learned. {least}"]
    earlier_days = days_before(*days)
    earlier = floor_totals(tallied, now, earlier_days, floor).get(segment)
    whole = f"{name} is {'about ' * bool(cost.low < cost.high)}{money(cost.value)} on these days"
    if earlier is None or not _known(earlier.counts) or np.isnan(earlier.figure(price).value):
        return [f"{whole}. There are no earlier days to compare it with."]
    usual, extra, low, high = _extra(present, earlier, price)
    since = max(earlier_days[0], (tallied.span() or earlier_days)[0])
    against = f"{whole}, against {money(usual)} at the rate of {formatting.days(since, earlier_days[1])}."
    if extra <= 0:
        return [f"{'No extra cost' if high <= 0 else 'No extra cost shows yet'}. {against}"]
    said = money(extra) if money(low) == money(high) else f"about {money(extra)} ({_range((low, high))})"
    daily = f", or {money(extra / (days[1] - days[0] + 1))} a day" * (days[0] < days[1])
    return [f"Extra cost: {said}{daily}. {against}"]


def _price(tallied: TallySource, floor: Floor, counts: Counts, now: datetime) -> tuple[str, Price]:
    costs = tallied.model.costs
    # Flags that are never confirmed would all be priced as wrong, and blocked ones have no price.
    if costs and not unconfirmed_flags(tallied, now) and not np.isnan(counts.cost(costs)):
        return "The cost of mistakes", lambda each: each.cost(costs)
    outcome, name = (FN, "missed") if rests_on_misses(floor.metric) else (FP, "wrongly flagged")
    return f"The amount {name}", lambda each: each.amount(outcome)


def _known(counts: Counts) -> float:
    """The weight of the predictions that a sum of mistakes speaks for."""
    return float(counts.supposing(right=True).of(TP, FP, FN, TN))


def _extra(present: FinalCounts, earlier: FinalCounts, price: Price) -> tuple[float, float, float, float]:
    """The usual cost, then the extra one with its interval. The errors of the two periods add in squares."""
    cost, low, high = map(float, present.figure(price))
    usual, least, most = (float(end) * _known(present.counts) / _known(earlier.counts) for end in earlier.figure(price))
    extra = cost - usual
    return usual, extra, extra - np.hypot(cost - low, most - usual), extra + np.hypot(high - cost, usual - least)


def _range(ends: Iterable[float]) -> str:
    return " to ".join(money(end) if end > 0 else "none" for end in ends)
