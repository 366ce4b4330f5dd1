"""Scores that have stuck.

One exact value shows within the hour, in the sums of scores and their squares. Scores that are only nearly
all alike show in a day's bands.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from monitor.alerts.rules.flag_rate.baseline import MIN_DAYS, REFERENCE_DAYS, WEEK
from monitor.evaluate.counts import Floats, N
from monitor.evaluate.plan import BY_BAND, LOWEST, UNSCORED, equal_steps
from monitor.evaluate.tallies import Tallies, TallySource

MIN_SCORES = 30
# One hour of equal scores may be a burst of copies of one message, unless it is as full as this.
FULL_HOUR = 200
BY_CHANCE = 1e-10
# The rounding error of the sums, as a share of the mean square.
ROUNDING = 1e-10
# A day is bunched if one band holds this share of its scores, and has never held more than the second.
BUNCHED, SPREAD_OUT = 0.9, 0.65
MIN_IN_DAY = 50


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
    if hours == 0 or running[0, hours - 1] < MIN_SCORES:
        return None
    count, total, _ = running[:, hours - 1].tolist()
    filled = np.flatnonzero(scores[0, ::-1][:hours])
    return Stuck(total / count, count, int(filled[-1]) + 1) if len(filled) > 1 or count >= FULL_HOUR else None


def varies(scores: Floats) -> bool:
    """Whether these hours show that scores are no longer stuck."""
    alike = constant(scores)
    enough = MIN_SCORES if len(alike) < 24 else 2
    return bool(scores[0, ~alike].sum() >= enough and not (alike[-1] and scores[0, -1] >= MIN_SCORES / 3))


def is_unusual(tallied: TallySource, stuck: Stuck, scores: Floats, end: int, whole: Floats | None = None) -> bool:
    """Whether earlier days rule out chance. A model of few distinct scores often repeats one.

    Where the `scores` are a segment's, `whole` has the model's three sums.
    """
    earlier = scores[:, : -stuck.hours]
    # A nightly batch that always gets one score has shown itself before.
    alike = constant(earlier) & (earlier[0] >= min(stuck.count / 4, FULL_HOUR))
    alike &= np.isclose(earlier[1], stuck.score * earlier[0])
    if len(np.unique(np.flatnonzero(alike) // 24)) >= MIN_DAYS:
        return False
    began = (end - stuck.hours) // 24
    bands = _scored(tallied, began - REFERENCE_DAYS, began - 1)
    if bands.sums[:, N].sum() < MIN_SCORES:
        return False
    inside = bands.sums[bands.band == _band_of(tallied, float(f"{stuck.score:.9g}")), N].sum()
    # Bands are the whole model's. A segment whose scores stray less from this one repeats it so much more often.
    strays = (
        1.0
        if whole is None
        else min(_mean_square(earlier.sum(axis=1), stuck.score) / _mean_square(whole, stuck.score), 1)
    )
    return bool(stuck.count * strays * math.log((inside + 1) / (bands.sums[:, N].sum() + 2)) < math.log(BY_CHANCE))


def _mean_square(sums: Floats, score: float) -> float:
    """Of the distances from a score. Never zero."""
    n, total, squares = sums.tolist()
    return float(max((squares - 2 * score * total + n * score**2) / max(n, 1), 1e-300))


def _scored(tallied: TallySource, first: int, last: int) -> Tallies:
    bands = tallied.traffic(BY_BAND, first, last)
    scored = bands[bands.band != UNSCORED]
    return replace(scored, band=_band_of(tallied, scored.band))


def _band_of(tallied: TallySource, scores: Floats | float) -> Floats:
    """Without the finer edges at the ends of the range, which would spread out scores that are nearly alike."""
    edges = np.unique([LOWEST, *equal_steps(tallied.plan.score_range), *tallied.plan.tracked])
    return np.asarray(edges[np.searchsorted(edges, scores, side="right") - 1])


def fullest_band(tallied: TallySource, day: int) -> tuple[float, float] | None:
    """The band that holds most of a day's scores, and its share, if the day has enough of them."""
    tallies = _scored(tallied, day, day)
    bands, places = np.unique(tallies.band, return_inverse=True)
    counts = np.bincount(places, tallies.sums[:, N])
    if counts.sum() < MIN_IN_DAY:
        return None
    return float(bands[counts.argmax()]), float(counts.max() / counts.sum())


def most_held(tallied: TallySource, band: float, before: int, since: int) -> float:
    """The greatest share of an earlier day's scores that a band has held; 1 with under a week to go by."""
    tallies = _scored(tallied, max(before - REFERENCE_DAYS, since), before - 1)
    ago, n = before - tallies.day, tallies.sums[:, N]
    inside, every = np.bincount(ago, n * (tallies.band == band)), np.bincount(ago, n)
    full = every >= MIN_SCORES
    return float((inside[full] / every[full]).max()) if full.sum() >= WEEK else 1.0
