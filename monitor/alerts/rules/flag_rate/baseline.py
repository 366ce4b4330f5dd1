"""Sets a share in the latest hours against the same hours of earlier days.

Hours are numbered as the config's zone shows them: 24 * day + hour. Counts are taken as negative binomial,
so that a share which swings from day to day earns as much room as it has needed.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from monitor.alerts.rules.flag_rate.deploys import last_deploy
from monitor.evaluate.counts import SCORE, SCORE2, Floats, N
from monitor.evaluate.plan import BY_HOUR, UNSCORED
from monitor.evaluate.tallies import Ints, Tallies, TallySource
from monitor.evaluate.versions import Change

REFERENCE_DAYS = 28
MIN_DAYS = 3
WEEK = 7
# Until a whole week has shown its pattern, days are taken to differ by at least this squared fraction.
PRIOR_DISPERSION = 0.03
MAX_WINDOW = 72
WINDOWS = (1, 2, 3, 6, 12, 24, MAX_WINDOW)
MAX_CLASSES = 10
# A new version may flag more or less on purpose. So many times as much, or as little, is a bad deploy.
DEPLOY_FACTOR = 5
# A change that has lasted so long may count as usual.
NEW_USUAL_DAYS = 14


def deviance_z(seen: float, expected: float, dispersion: float) -> float:
    """Standard deviations, signed, for a count with variance `expected + dispersion * expected**2`."""
    size = 1 / max(dispersion, 1e-9)
    own = seen * math.log(seen / expected) if seen else 0.0
    deviance = 2 * (own - (seen + size) * math.log1p((seen - expected) / (expected + size)))
    return math.copysign(math.sqrt(max(deviance, 0)), seen - expected)


@dataclass(frozen=True)
class HourlyCounts:
    """Hourly counts from the start of a day up to the latest hour."""

    start: int
    volume: Floats
    seen: Floats
    usual: Floats
    """The counts that earlier days are judged by, which differ from `seen` after a change of threshold."""
    usual_until: int
    """The first hour that may be part of an incident, and so is no reference."""
    min_factor: float
    """No smaller move is unusual, however steady the share has been."""

    def compare(self, hours: int) -> "Comparison | None":
        """None if these latest hours are empty, or too few earlier days have predictions in them."""
        end = len(self.volume)
        volume, seen, by_weekday, _ = (self._running[:, end] - self._running[:, max(end - hours, 0)]).tolist()
        nearest = max(math.ceil(hours / 24), math.ceil((self.start + end - self.usual_until) / 24))
        ago = np.arange(nearest, min(nearest + REFERENCE_DAYS, (end - hours) // 24 + 1))
        earlier = self._running[:, end - 24 * ago] - self._running[:, end - 24 * ago - hours]
        kept = earlier[0] > 0
        if not volume or np.count_nonzero(kept) < MIN_DAYS:
            return None
        return Comparison(self, hours, volume, seen, by_weekday, ago[kept], earlier[:, kept])

    @cached_property
    def _running(self) -> Floats:
        """Running sums of volume, count, volume weighed by its weekday's share, and usual count."""
        hours = self.start + np.arange(len(self.volume))
        weekday, known = hours // 24 % WEEK, hours < min(self.usual_until, hours[-1] // 24 * 24)
        counts, volumes = (np.bincount(weekday, each * known, WEEK) for each in (self.usual, self.volume))
        rates = np.where(volumes > 0, (counts + 0.5) / (volumes + 1), (counts.sum() + 0.5) / (volumes.sum() + 1))
        sums = np.cumsum([self.volume, self.seen, self.volume * rates[weekday], self.usual], axis=1)
        return np.concatenate([np.zeros((4, 1)), sums], axis=1)


@dataclass(frozen=True)
class Comparison:
    """One window of hours, and the same window on earlier days."""

    series: HourlyCounts
    hours: int
    volume: float
    seen: float
    by_weekday: float
    ago: np.ndarray
    earlier: Floats
    """The series' four sums, on the days so long `ago`."""

    @property
    def days(self) -> int:
        return len(self.ago)

    @property
    def overlap(self) -> int:
        """Windows of several days overlap, and so hold less history than their number suggests."""
        return math.ceil(self.hours / 24)

    @property
    def same_weekday(self) -> float:
        """The count that this weekday alone leads one to expect; failing that, all days."""
        alike = self.ago % WEEK == 0
        volume, _, _, count = (self.earlier[:, alike] if alike.any() else self.earlier).sum(axis=1).tolist()
        return float(self.volume * (count + 0.5) / volume)

    @property
    def usual_count(self) -> float:
        """The mean count of these hours, whatever their volume."""
        return float(self.earlier[3].sum() + 0.5) / self.days

    @property
    def expected(self) -> float:
        return self.fit[1]

    @cached_property
    def dispersion(self) -> float:
        # A few hours may have been calm by luck on a model whose whole days are not.
        whole_day = self.series.compare(24)
        dispersion = max(self.fit[0], whole_day.fit[0] if whole_day and self.hours < 24 else 0)
        return dispersion * self.overlap + PRIOR_DISPERSION * (self.days < WEEK)

    @property
    def factor(self) -> float:
        return (self.seen + 0.5) / (self.expected + 0.5)

    @property
    def z(self) -> float:
        return deviance_z(self.seen, self.expected, self.dispersion)

    @cached_property
    def fit(self) -> tuple[float, float]:
        """The dispersion and the expected count, with a share for each weekday if that explains more."""
        volumes, _, by_weekday, counts = self.earlier
        if self.seen * volumes.sum() < self.volume * counts.sum():
            volumes, _, by_weekday, counts = self.earlier[:, ~_surges(counts, volumes)]
        fits = [_fit(counts, volumes, self.volume, 1)]
        if len(counts) >= 2 * WEEK:
            fits.append(_fit(counts, by_weekday, self.by_weekday, WEEK))
        return min(fits)


def _surges(counts: Floats, volumes: Floats) -> np.ndarray:
    """A day or two of attack must not widen the range so far that a dead model fits in it."""
    top = np.zeros(len(counts), bool)
    top[np.argsort(-counts / volumes)[: len(counts) // 12]] = True
    expected = volumes * counts[~top].sum() / volumes[~top].sum()
    return np.asarray(top & (counts > 2 * expected + 5 * np.sqrt(expected) + 5))


def _fit(counts: Floats, exposures: Floats, exposure: float, learned: int) -> tuple[float, float]:
    """The dispersion and the expected count at `exposure`, from earlier days and `learned` fitted rates."""
    days, total = len(counts), counts.sum() + 0.5
    means, expected = exposures * total / exposures.sum(), exposure * total / exposures.sum()
    excess = ((counts - means) ** 2).sum() * days / (days - learned) - total
    dispersion = max(excess, 0) / (means**2).sum()
    # What looks like a swinging share may be bursts, which weigh more in a thinner window.
    dispersion *= max(1, total / days / expected)
    # The mean and the dispersion are themselves estimates.
    return float(dispersion * (1 + learned / days + 4 / (days - learned)) + 1 / total), float(expected)


def score_sums(tallies: Tallies) -> Floats:
    """The count, sum and sum of squares of the scores, shaped (3, tally)."""
    return np.array([tallies.sums[:, N] * (tallies.band != UNSCORED), tallies.sums[:, SCORE], tallies.sums[:, SCORE2]])


@dataclass(frozen=True)
class Reference:
    """The past that the latest hours are set against."""

    first_day: int
    usual_until: int | None
    """The first hour of an incident that is open."""
    left_out: tuple[tuple[int, int], ...]
    """The hours, from and until, of those that have ended."""
    deploy: Change | None

    @classmethod
    def of(
        cls, tallied: TallySource, latest: int, usual_until: int | None, left_out: tuple[tuple[int, int], ...]
    ) -> Self:
        first = (usual_until or latest) // 24 - REFERENCE_DAYS - MAX_WINDOW // 24
        return cls(first, usual_until, left_out, last_deploy(tallied, first, latest // 24))


@dataclass(frozen=True)
class RecentHours:
    end: int
    """The hour after the latest with predictions."""
    scores: Floats
    """The count, sum and sum of squares of the scores, shaped (3, hour)."""
    shares: dict[str, list[HourlyCounts]]
    """Each share watched, with each reading of the past that it must be unlike to be unusual."""
    changed_at: int
    """When the live threshold last changed. No window reaches back past it."""
    deployed_on: int
    deploy: Change | None
    """One so recent that the days before it must stand in as its past."""
    windows: tuple[int, ...] = WINDOWS
    whole_scores: Floats | None = None
    """For a segment, the three sums of the model's earlier scores."""

    @property
    def step(self) -> int:
        return self.windows[0]

    @classmethod
    def read(cls, tallied: TallySource, latest: int, reference: Reference) -> Self | None:
        """The whole model's, up to hour `latest`."""
        tallies = tallied.exact(BY_HOUR, reference.first_day, latest // 24, None)
        return cls.of(tallied, tallies, tallies.day * 24 + tallies.value, latest, reference)

    @classmethod
    def of(
        cls,
        tallied: TallySource,
        tallies: Tallies,
        hour: Ints,
        latest: int,
        reference: Reference,
        min_factor: float = 1,
    ) -> Self | None:
        """From tallies, and the `hour` of each."""
        today, first, kept = latest // 24, reference.first_day, hour <= latest
        for since, until in reference.left_out:
            kept &= (hour < since) | (hour >= until)
        if not kept.any():
            return None
        start, end = first * 24, int(hour[kept].max()) + 1
        tallies, bins, size = tallies[kept], hour[kept] - start, end - start
        counts = tallied.count(tallies, bins, size)
        volume, n, usual_until = counts.volume, tallies.sums[:, N], reference.usual_until or end
        deploy, deployed_on, own_since = reference.deploy, first, start
        if deploy:
            deployed_on = deploy.day
            if usual_until // 24 - deploy.day > WEEK and deploy.day * 24 < end:
                deploy, own_since = None, deployed_on * 24
        factor = max(min_factor, DEPLOY_FACTOR) if deploy else min_factor

        def series(seen: Floats, usual: Floats | None = None, since: int = own_since) -> HourlyCounts:
            cut = since - start
            usual = seen if usual is None else usual
            return HourlyCounts(since, volume[cut:], seen[cut:], usual[cut:], usual_until, factor)

        shares = {"unscored": [HourlyCounts(start, volume, counts.unscored, counts.unscored, usual_until, min_factor)]}
        changed = max((day for day in tallied.plan.live_days if first < day < end / 24), default=first)
        if classes := tallied.model.classes:
            totals = np.bincount(tallies.decision + 1, n, len(classes) + 1)[1 : len(classes) + 1]
            for code in np.argsort(-totals, kind="stable")[:MAX_CLASSES].tolist():
                given = np.bincount(bins, n * (tallies.decision == code), size).astype(np.float64)
                shares[f"classed as {classes[code]}"] = [series(given)]
        else:
            flagged, since, readings = counts.flagged, own_since, [counts.flagged]
            if deploy and abs(changed - deploy.day) <= WEEK:
                # The old scores say nothing at the new threshold, so only the share that was flagged can stand in.
                since = start
            elif today - changed > WEEK or (tallies.band == UNSCORED).all():
                # With decisions alone, nothing says what share a new threshold should give.
                since = max(changed * 24, own_since)
            else:
                # A new threshold may come alone and move the share, or with a new model to keep it in place.
                restated = tallied.count(tallies, bins, size, tallied.plan.live_on(today)).flagged
                readings.append(np.where(np.arange(start, end) < changed * 24, restated, flagged))
            shares["flagged"] = [series(flagged, usual, since) for usual in readings]
            shares["passed"] = [series(volume - flagged, volume - usual, since) for usual in readings]
        scores = np.array([np.bincount(bins, each, size) for each in score_sums(tallies)], np.float64)
        return cls(end, scores, shares, changed * 24, deployed_on, deploy)
