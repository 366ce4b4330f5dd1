"""How earlier estimates compare with the figures that those days ended on."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

import numpy as np

from monitor.days import day_start
from monitor.evaluate.counts import AMOUNT, WEIGHT, N
from monitor.evaluate.late.delay import known_now, learn_delay
from monitor.evaluate.late.estimates import estimate
from monitor.evaluate.late.replay import as_known_on
from monitor.evaluate.tallies import TallySource

PERIOD_DAYS, PERIODS = 28, 6


class PastEstimate(NamedTuple):
    first: int
    last: int
    seen: float
    value: float
    low: float
    high: float
    final: float
    basis: str
    """Changes when what was known then does, as after a load of old labels."""


def past_estimates(
    tallied: TallySource, now: datetime, metric: str = "recall", made_before: Iterable[PastEstimate] = ()
) -> list[PastEstimate]:
    """The latest final periods, oldest first, each estimated from what was known when its last day ended.

    Periods stay in place from day to day, so one that was `made_before` with the same settings need not be made again.
    """
    delay, span = learn_delay(tallied, now), tallied.span()
    if not delay.learned or delay.last is None or span is None:
        return []
    newest, found = min(delay.today - delay.maturity_days - 1, delay.last), []
    kept = {past.basis: (past.value, past.low, past.high) for past in made_before}
    for last in range(newest - newest % PERIOD_DAYS, span[0] + PERIOD_DAYS, -PERIOD_DAYS)[:PERIODS]:
        first, then = last - PERIOD_DAYS + 1, as_known_on(tallied, last)
        seen, final = (each.daily(first, last).total() for each in (then, known_now(tallied, delay)))
        basis = f"{metric} {span[0]} {last} {seen.sums[:, [N, WEIGHT, AMOUNT]].round(3).ravel().tolist()}"
        value, low, high = kept.get(basis) or _made(then, first, last, metric)
        past = PastEstimate(first, last, float(seen.ratio(metric)), value, low, high, float(final.ratio(metric)), basis)
        if not np.isnan([past.value, past.final]).any():
            found.append(past)
    return found[::-1]


def _made(then: TallySource, first: int, last: int, metric: str) -> tuple[float, float, float]:
    made = estimate(then, day_start(last + 1, then.plan.zone), first, last, metric, total=True)
    value, low, high = [np.nan] * 3 if made is None else np.ravel(made).tolist()
    return value, low, high
