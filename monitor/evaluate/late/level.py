"""How many labels each day will end with, against those that its predictions lead one to expect.

That level is a hidden Markov chain on a grid of its logarithm. It drifts, and now and then it jumps, to anywhere or
back to its usual value. Given the level, a day's labels are negative binomial.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from monitor.evaluate.counts import Z_95, Floats, safe_divide
from monitor.evaluate.late.overdispersion import overdispersion

JUMP_CHANCE = 1 / 60
# The chance that it jumps on a day when the predictions have.
_FOLLOWS = 0.6
# The standard deviations of a day's drift. The labels so far say how much each counts.
DRIFTS = (0.01, 0.04)
MIN_DAY_TO_DAY = 0.05
# A step up in so many latest days is allowed for, until their labels rule it out.
STEP_DAYS = 10
_STEP = 0.08
_LOG_LEVELS = np.arange(-45, 61) * _STEP
_LEVELS = np.exp(_LOG_LEVELS)
_GROUPS_AT_ONCE = 100


class Level(NamedTuple):
    """Shaped (group, day)."""

    mean: Floats
    low: Floats
    high: Floats
    """These 95% bounds are for the error that neighbouring days share."""
    variance: Floats
    """That of each day by itself."""

    @property
    def errors(self) -> Floats:
        """Shaped (3, group, day): how far down and up it may lie, and its variance, relative to the mean."""
        return np.array([1 - self.low / self.mean, self.high / self.mean - 1, self.variance / self.mean**2])


def fit_level(seen: Floats, expected: Floats, known: Floats, unit: float, jumps: Floats | None = None) -> Level:
    """`seen` and `expected` are shaped (group, day), the others (day). `unit` is a count's variance over its mean."""
    jumps = np.full(len(known), JUMP_CHANCE) if jumps is None else jumps
    counts, due = np.maximum(seen, 0) / unit, expected * known / unit
    parts = [
        _fit(counts[start : start + _GROUPS_AT_ONCE], due[start : start + _GROUPS_AT_ONCE], known, jumps)
        for start in range(0, len(seen), _GROUPS_AT_ONCE)
    ]
    return Level(*map(np.concatenate, zip(*parts, strict=True)))


def allowing_for_step(level: Level, seen: Floats, due: Floats, unit: float) -> Level:
    """With an upper bound that takes in any step of the latest days which their own labels do not rule out.

    The chain takes a jump to be rare, so while labels are few its bound is too low just when one has come.
    """
    high, latest = level.high.copy(), np.s_[:, -STEP_DAYS:]
    count, fitted = (each[latest].sum(axis=1, keepdims=True) / unit + 1 for each in (seen, due * level.mean))
    # The square root of a count has a standard error of a half.
    high[latest] = np.maximum(high[latest], level.mean[latest] * (np.sqrt(count) + Z_95 / 2) ** 2 / fitted)
    return level._replace(high=high)


def _fit(counts: Floats, due: Floats, known: Floats, jumps: Floats) -> Level:
    usual = _usual_level(counts, due)
    due = due * usual
    tells = (known > 0.5) & (due > 0)
    excess = overdispersion(np.where(tells, safe_divide(counts - due, np.sqrt(due)), np.nan)) - 1
    typical = (due * tells).sum(axis=1) / np.maximum(tells.sum(axis=1), 1)
    shape = 1 / np.maximum(excess / np.maximum(typical, 1e-9), MIN_DAY_TO_DAY**2)[:, None]

    # Shaped (day, group, level).
    y, mean, k = counts.T[..., None], due.T[..., None] * _LEVELS, shape[None]
    log_likelihood = (y * _LOG_LEVELS - (y + k) * np.log1p(mean / k)) * (due.T[..., None] > 0)
    posterior = _smooth(np.exp(log_likelihood - log_likelihood.max(axis=-1, keepdims=True)), jumps)

    def own(level: Floats) -> Floats:
        """A day's own labels move it from the level, by the gamma-Poisson rule."""
        return np.asarray((k + y * (due.T[..., None] > 0)) / (k / level + due.T[..., None]))

    value = (posterior * own(_LEVELS)).sum(axis=-1).T * usual
    low, high = (own(_quantile(posterior, chance))[..., 0].T * usual for chance in (0.025, 0.975))
    return Level(value, np.minimum(low, value), np.maximum(high, value), value**2 / (shape + counts))


def _usual_level(counts: Floats, due: Floats) -> Floats:
    """Days far over it are cut down, so that an incident does not become the usual."""
    most: Floats | float = np.inf
    for _ in range(3):
        usual = (np.minimum(counts, most).sum(axis=1, keepdims=True) + 1) / (due.sum(axis=1, keepdims=True) + 1)
        most = 1.5 * usual * due + 3 * np.sqrt(usual * due) + 1
    return np.asarray(usual)


def _normal(deviation: float) -> Floats:
    density = np.exp(-((_LOG_LEVELS / deviation) ** 2) / 2)
    return np.asarray(density / density.sum())


# Where a jump ends.
_LANDING = 0.45 * _normal(0.15) + 0.5 * _normal(0.9) + 0.05 * _normal(2.5)


def _drift(groups: int) -> Callable[[Floats], Floats]:
    """A day's drift of chances shaped (drift, group, level). It reaches only the next level, so it needs no matrix."""
    up = np.zeros((len(DRIFTS), groups, len(_LEVELS)))
    up[..., :-1] = np.square(DRIFTS)[:, None, None] / (2 * _STEP**2)
    moves = up.ravel()[:-1]
    stays = 1 - (np.append(moves, 0) + np.append(0, moves))

    def drifted(chances: Floats) -> Floats:
        before = chances.ravel()
        after: Floats = before * stays
        after[1:] += before[:-1] * moves
        after[:-1] += before[1:] * moves
        return after.reshape(up.shape)

    return drifted


def _smooth(likelihood: Floats, jumps: Floats) -> Floats:
    """The forward-backward algorithm, averaged over the drifts by their marginal likelihood."""
    drifted = _drift(likelihood.shape[1])
    forward = np.empty((len(likelihood), len(DRIFTS), *likelihood.shape[1:]))
    scales = np.empty((*forward.shape[:-1], 1))
    stays, lands = (1 - jumps).tolist(), jumps[:, None] * _LANDING
    belief = np.broadcast_to(_LANDING, forward.shape[1:])
    for day in range(len(jumps)):
        belief = np.multiply(stays[day] * drifted(belief) + lands[day], likelihood[day], out=forward[day])
        belief /= np.add.reduce(belief, axis=-1, keepdims=True, out=scales[day])
    later = np.ones(forward.shape[1:])
    for day in range(len(jumps) - 1, 0, -1):
        later = later * likelihood[day] / scales[day]
        later = stays[day] * drifted(later) + (later @ lands[day])[..., None]
        forward[day - 1] *= later
    fit = np.log(scales).sum(axis=0)
    weights = np.exp(fit - fit.max(axis=0))
    return np.asarray((forward * weights).sum(axis=1) / weights.sum(axis=0))


def _quantile(posterior: Floats, chance: float) -> Floats:
    reached = posterior.cumsum(axis=-1)
    place = (reached >= chance).argmax(axis=-1, keepdims=True)
    over, within = (np.take_along_axis(each, place, axis=-1) for each in (reached - chance, posterior))
    return np.asarray(np.exp(_LOG_LEVELS[place] + _STEP * (0.5 - over / within)))


def jump_chances(flagged: Floats, volume: Floats, retrained: np.ndarray) -> Floats:
    """The level is likely to jump where the predictions change, which is seen long before their labels come."""
    share = np.log((flagged + 0.5) / (volume + 1))
    sudden = _sudden(share) | _sudden(np.log(volume + 1)) | retrained
    return np.asarray(np.maximum(JUMP_CHANCE, _FOLLOWS * np.maximum(sudden, _step_chances(share, volume > 0))))


def _sudden(series: Floats) -> np.ndarray:
    """Whether each day is far from the one before, unless it is so every week."""
    steps = np.diff(series, prepend=series[:1])
    sizes = np.minimum(np.abs(steps), np.abs(steps - np.concatenate([np.zeros(7), steps])[: len(steps)]))
    return np.asarray(sizes > max(8 * float(np.median(sizes)), 0.4))


def _step_chances(series: Floats, ran: np.ndarray) -> Floats:
    """The chance that a lasting step starts on each day, from the two weeks after it against the four before."""
    sums, days = (np.concatenate([[0], np.cumsum(each)]) for each in (series * ran, ran))
    day = np.arange(len(series))
    start, end = np.maximum(day - 28, 0), np.minimum(day + 14, len(series))
    before, after = days[day] - days[start], days[end] - days[day]
    step = safe_divide(sums[end] - sums[day], after) - safe_divide(sums[day] - sums[start], before)
    sizes = np.abs(step * np.sqrt(safe_divide(before * after, before + after)))
    if ran.sum() < 14 or np.isnan(sizes).all():
        return np.zeros(len(series))
    # Its standard error is that of single days, or of such steps if the series wanders.
    error = max(np.median(np.abs(np.diff(series[ran]))) / np.sqrt(2), np.nanmedian(sizes), 1e-3) / 0.6745
    odds = JUMP_CHANCE * np.exp(np.minimum(np.nan_to_num(sizes / error) ** 2 * 0.45, 300)) / 3
    return np.asarray(odds / (1 + np.convolve(odds, np.ones(21))[10:-10]))
