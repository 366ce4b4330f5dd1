"""The search of the latest days for evidence that a model is under its floor, or over it.

This is a cumulative sum test. Evidence is a log-likelihood ratio: the best shift in the odds of a mistake, against
the floor itself, over the best run of days that ends with the latest.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.alerts.rules.floor.evidence import Evidence
from monitor.evaluate.counts import Floats
from monitor.evaluate.tallies import Ints

# Shifts of the log odds. The test is aimed at those up to 0.5, such as from 80% to 71%. A greater one is rare, and is
# what a lucky day or one large clump looks like, so it starts with evidence against it.
AIMED_SHIFT = 0.5
_SHIFTS = np.append(np.geomspace(0.01, AIMED_SHIFT, 12), [1, 1.5, 2, 3, 4])[:, None, None]
_AGAINST = 6.0 * (_SHIFTS > AIMED_SHIFT)
# So much evidence that a drop has given way to the floor or better puts it in the past.
ENDED = 2.5
# Fewer are no pattern, however high the floor.
MIN_MISTAKES = 4
# False alerts are reckoned for a model whose log odds of a mistake are this far under the floor's: 85% against 80%.
MARGIN = 0.35
# Each further unit of evidence makes such a model's false alerts rarer by the exponential of this.
ROOT = 1 + 2 * MARGIN / AIMED_SHIFT


class Run(NamedTuple):
    """For each group, the strongest evidence and the place of the day on which its run starts."""

    strength: Floats
    start: Ints


def from_each_day(daily: np.ndarray) -> Floats:
    return daily[..., ::-1].cumsum(axis=-1)[..., ::-1]


def _ratios(evidence: Evidence, chosen: np.ndarray, shifts: Floats) -> Floats:
    """Shaped (shift, group, day): the evidence in the chosen days from each day on."""
    good, bad = evidence.good * chosen, evidence.bad * chosen
    return from_each_day(bad * shifts - (good + bad) * np.log1p(evidence.chance * np.expm1(shifts)))


def _best(ratios: Floats, starts: np.ndarray) -> Run:
    strengths = np.where(starts, ratios, 0)
    # Of equal runs the shortest, so that none starts on a day without cases.
    start = strengths.shape[1] - 1 - strengths[:, ::-1].argmax(axis=1)
    return Run(strengths.max(axis=1), start)


def over(evidence: Evidence, chosen: np.ndarray, mistakes_due: int = 0) -> Run:
    """A run with estimated days counts only once `mistakes_due` would have been seen at the floor."""
    due = from_each_day((evidence.good + evidence.bad) * evidence.chance * chosen)
    ripe = (due >= mistakes_due) | (from_each_day(evidence.estimated & chosen) == 0)
    return _best((_ratios(evidence, chosen, -_SHIFTS) - _AGAINST).max(axis=0), chosen & ripe)


def under(evidence: Evidence, chosen: np.ndarray) -> tuple[Run, np.ndarray]:
    """The run of the chosen days that most shows a drop.

    Drops that have ended are left out. With the run come the days that follow them.
    """
    rows, places = np.arange(len(evidence.good)), np.arange(evidence.good.shape[1])
    chosen = np.broadcast_to(chosen, evidence.good.shape)
    while True:
        ratios = _ratios(evidence, chosen, _SHIFTS)
        strengths = (ratios - _AGAINST).max(axis=0)
        starts = chosen & (from_each_day(evidence.mistakes * chosen) >= MIN_MISTAKES)
        run = _best(strengths, starts)
        # Against one drop that lasts, set one that stops on some day, with the floor met from then on.
        stopping = (ratios[:, rows, run.start, None] - ratios - _AGAINST).max(axis=0) - run.strength[:, None]
        surplus = from_each_day(evidence.surplus * chosen)
        after = _best(stopping, (surplus <= 1e-9) & (places > run.start[:, None]))
        ended = (after.strength >= ENDED) & (run.strength > 0)
        if not ended.any():
            return run, chosen
        chosen = chosen & ~(ended[:, None] & (places < after.start[:, None]))


def whole(evidence: Evidence, chosen: np.ndarray, worse: bool) -> Floats:
    """For each group, the evidence in all the chosen days together that it is worse than its floor, or better."""
    ratios = _ratios(evidence, chosen, _SHIFTS if worse else -_SHIFTS) - _AGAINST
    return np.asarray(np.maximum(ratios[:, :, 0].max(axis=0), 0))


def information(evidence: Evidence, chosen: np.ndarray) -> Floats:
    """For each group, the evidence against the floor that a model MARGIN over it is expected to give on these days."""
    odds = evidence.chance * np.expm1(-MARGIN)
    each = -MARGIN * (evidence.chance + odds) / (1 + odds) - np.log1p(odds)
    return np.asarray((np.maximum(evidence.good + evidence.bad, 0) * chosen * each).sum(axis=1))


def bar_for(false_alerts_a_year: float) -> float:
    """The evidence that keeps a model MARGIN over its floor within a budget, whatever its number of cases.

    By Siegmund's approximation, such a model's test runs for 2 exp(r (bar + 1.166 s)) / (r s)^2 days before a false
    alert, where s is the standard deviation of a day's evidence and r is ROOT. That is least where r s = 2 / 1.166.
    """
    return (math.log(365 / false_alerts_a_year * 2 / 1.166**2) - 2) / ROOT
