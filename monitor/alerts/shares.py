"""Sets a share in the latest hours against the same hours of earlier days.

Hours are numbered as the config's zone shows them: 24 * day + hour. Counts are taken as negative binomial,
so that a share which swings from day to day earns as much room as it has needed.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from monitor.evaluate.counts import Floats, share

REFERENCE_DAYS = 28
FEWEST_DAYS = 3
WEEK = 7
# Until a whole week has shown its pattern, days are taken to differ by at least this squared fraction.
UNTRIED_SPREAD = 0.03


def surprise(seen: float, expected: float, spread: float) -> float:
    """Standard deviations, signed, for a count with variance `expected + spread * expected**2`."""
    size = 1 / max(spread, 1e-9)
    own = seen * math.log(seen / expected) if seen else 0.0
    deviance = 2 * (own - (seen + size) * math.log1p((seen - expected) / (expected + size)))
    return math.copysign(math.sqrt(max(deviance, 0)), seen - expected)


@dataclass(frozen=True)
class Comparison:
    """One window of hours. `same_weekday` is what that weekday alone would lead one to expect."""

    hours: int
    volume: float
    seen: float
    expected: float
    spread: float
    days: int
    same_weekday: float | None

    @property
    def factor(self) -> float:
        return (self.seen + 0.5) / (self.expected + 0.5)

    @property
    def sigmas(self) -> float:
        return surprise(self.seen, self.expected, self.spread)


@dataclass(frozen=True)
class Series:
    """Hourly counts from the start of a day up to the latest hour."""

    start: int
    volume: Floats
    seen: Floats
    usual: Floats
    """The counts that earlier days are judged by, which differ from `seen` after a change of threshold."""
    usual_until: int
    """The first hour that may be part of an incident, and so is no reference."""

    def compare(self, hours: int) -> Comparison | None:
        """None if these latest hours are empty, or too few earlier days have predictions in them."""
        end = len(self.volume)
        volume, seen = float(self.volume[-hours:].sum()), float(self.seen[-hours:].sum())
        nearest = max(math.ceil(hours / 24), math.ceil((self.start + end - self.usual_until) / 24))
        ago = np.arange(nearest, nearest + REFERENCE_DAYS)
        ago = ago[end - 24 * ago >= hours]
        ends = end - 24 * ago
        volumes, counts, by_weekday = self._running[:, ends] - self._running[:, ends - hours]
        kept = volumes > 0
        if not volume or kept.sum() < FEWEST_DAYS:
            return None
        if seen * volumes.sum() < volume * counts.sum():
            kept &= ~_surges(counts, volumes)
        ago, volumes, counts, by_weekday = ago[kept], volumes[kept], counts[kept], by_weekday[kept]
        fits = [_fit(counts, volumes, volume, 1)]
        if len(ago) >= 2 * WEEK:
            now = self._running[2, end] - self._running[2, max(end - hours, 0)]
            fits.append(_fit(counts, by_weekday, float(now), WEEK))
        spread, expected = min(fits)
        alike = ago % WEEK == 0
        return Comparison(
            hours,
            volume,
            seen,
            expected,
            # Windows longer than a day overlap, and so say less about their spread than it seems.
            spread * (1 + hours // 48) + UNTRIED_SPREAD * (len(ago) < WEEK),
            len(ago),
            float(volume * (counts[alike].sum() + 0.5) / volumes[alike].sum()) if alike.any() else None,
        )

    @cached_property
    def _running(self) -> Floats:
        """Running sums of the volume, the usual counts, and the volume weighed by its weekday's share."""
        hours = self.start + np.arange(len(self.volume))
        weekday, known = hours // 24 % WEEK, hours < min(self.usual_until, hours[-1] // 24 * 24)
        counts, volumes = (np.bincount(weekday, each * known, WEEK) for each in (self.usual, self.volume))
        overall = (counts.sum() + 0.5) / (volumes.sum() + 1)
        rates = np.nan_to_num(share(counts + 0.5, volumes), nan=overall)
        sums = np.cumsum([self.volume, self.usual, self.volume * rates[weekday]], axis=1)
        return np.concatenate([np.zeros((3, 1)), sums], axis=1)


def _surges(counts: Floats, volumes: Floats) -> np.ndarray:
    """A day or two of attack must not widen the range so far that a dead model fits in it."""
    top = np.zeros(len(counts), bool)
    top[np.argsort(-np.nan_to_num(share(counts, volumes)))[: len(counts) // 12]] = True
    expected = volumes * counts[~top].sum() / max(volumes[~top].sum(), 1)
    return np.asarray(top & (counts > 4 * expected + 5 * np.sqrt(expected) + 5))


def _fit(counts: Floats, exposures: Floats, exposure: float, learned: int) -> tuple[float, float]:
    """The spread and the expected count at `exposure`, from earlier days and `learned` fitted rates."""
    days, total = len(counts), counts.sum() + 0.5
    means, expected = exposures * total / exposures.sum(), exposure * total / exposures.sum()
    excess = ((counts - means) ** 2).sum() * days / (days - learned) - total
    spread = max(excess, 0) / (means**2).sum()
    # What looks like a swinging share may be bursts, which weigh more in a thinner window.
    spread *= max(1, total / days / expected)
    # The mean and the spread are themselves estimates.
    return float(spread * (1 + learned / days + 4 / (days - learned)) + 1 / total), float(expected)
