"""Scores that have stuck at one value, seen in the hourly sums of scores and their squares."""

import math
from dataclasses import dataclass

import numpy as np

from monitor.alerts.shares import FEWEST_DAYS, REFERENCE_DAYS
from monitor.evaluate.counts import Floats, N
from monitor.evaluate.plan import BY_BAND, LOWEST, UNSCORED
from monitor.evaluate.tallies import Tallied

FEWEST_SCORES = 30
# One hour of equal scores may be a burst of copies of one message, unless it is as full as this.
FULL_HOUR = 200
BY_CHANCE = 1e-10
# The rounding error of the sums, as a share of the mean square.
ROUNDING = 1e-10


@dataclass(frozen=True)
class Stuck:
    score: float
    count: float
    hours: int


def constant(scores: Floats) -> np.ndarray:
    """Whether each (count, sum, sum of squares), along the first axis, is of equal scores."""
    n, total, squares = scores
    return np.asarray(n * squares - total**2 <= ROUNDING * n * squares)


def trailing_run(scores: Floats) -> Stuck | None:
    """The latest hours in which every score was the same, if they hold enough of them."""
    running = np.cumsum(scores[:, ::-1], axis=1)
    hours = int(np.cumprod(constant(running)).sum())
    if hours == 0 or running[0, hours - 1] < FEWEST_SCORES:
        return None
    count, total, _ = running[:, hours - 1].tolist()
    filled = np.flatnonzero(scores[0, ::-1][:hours])
    return Stuck(total / count, count, int(filled[-1]) + 1) if len(filled) > 1 or count >= FULL_HOUR else None


def is_unusual(tallied: Tallied, stuck: Stuck, scores: Floats, end: int) -> bool:
    """Whether earlier days rule out chance. A model of few distinct scores often repeats one."""
    earlier = scores[:, : -stuck.hours]
    # A nightly batch that always gets one score has shown itself before.
    alike = constant(earlier) & (earlier[0] >= min(stuck.count / 4, FULL_HOUR))
    alike &= np.isclose(earlier[1], stuck.score * earlier[0])
    if len(np.unique(np.flatnonzero(alike) // 24)) >= FEWEST_DAYS:
        return False
    began = (end - stuck.hours) // 24
    bands = tallied.tallies(BY_BAND, began - REFERENCE_DAYS, began - 1)
    bands = bands[bands.band != UNSCORED]
    if bands.sums[:, N].sum() < FEWEST_SCORES:
        return False
    edges = [LOWEST, *tallied.plan.edges]
    band = edges[int(np.searchsorted(edges, float(f"{stuck.score:.9g}"), side="right")) - 1]
    inside = bands.sums[bands.band == band, N].sum()
    return bool(stuck.count * math.log((inside + 1) / (bands.sums[:, N].sum() + 2)) < math.log(BY_CHANCE))
