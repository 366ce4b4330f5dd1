"""How one feed's late labels arrive: a chain ladder, fitted as a Poisson model of day and age.

The development periods are the feed's deliveries, not the days of the calendar. So a monthly batch, a holiday and a
stalled feed need no rule each: labels are known up to the last delivery and no further.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor.evaluate.counts import Floats, safe_divide
from monitor.evaluate.tallies import Ints

# The fit reaches back this far, which follows a drifting delay, and further only for more labels or deliveries.
LEARNING_DAYS, QUICK_LEARNING_DAYS = 56, 14
WANTED_LABELS, WANTED_DELIVERIES = 3000, 5
MIN_LABELS, MIN_DELIVERIES = 20, 3
QUICK_DAYS = 7
# A delivery this many times the usual size is a load of old labels.
BULK = 5
# Each day's own level starts with this many labels at the level of so many days on either side.
_PRIOR_LABELS, _NEAR_DAYS = 10, 7
# Beyond the oldest age on record, each further third of that age brings at most this share of the third before.
_SLOWEST_DECAY = 0.6


class Labels(NamedTuple):
    """Tallies of labels, by their prediction's day and the day on which they came."""

    day: Ints
    came: Ints
    feed: Ints
    n: Floats
    weight: Floats
    weight2: Floats

    def where(self, chosen: np.ndarray) -> "Labels":
        places = np.flatnonzero(chosen)
        return Labels._make(column[places] for column in self)

    @property
    def delay(self) -> Ints:
        return self.came - self.day

    def delay_quantile(self, share: float) -> int:
        reached = np.bincount(self.delay, self.n).cumsum()
        return int(np.searchsorted(reached, reached[-1] * share))

    @property
    def are_quick(self) -> bool:
        """As those of a review queue are."""
        return self.delay_quantile(0.75) <= QUICK_DAYS


@dataclass(frozen=True)
class DelayCurve:
    rates: Floats
    """The weight of labels known by each age in days, for each prediction."""
    tail: float
    """What is extrapolated to come at greater ages."""
    deliveries: Ints
    latest_share: float
    """How much of the last delivery is in."""
    labels: float
    """How many labels taught the curve."""
    days: int
    """Over how many days they came."""
    scatter: Floats
    """How far each day's labels strayed from the curve, and how far chance would take labels that weigh 1."""

    @property
    def gap(self) -> int:
        """The longest recent wait between deliveries, leaving out one outage."""
        return int(np.sort(np.diff(self.deliveries[-12:]))[-2:][0])

    def known(self, days: Ints, silent_until: int = 0) -> Floats:
        """The rate that each day has reached. Silence up to `silent_until` means that no label was due."""
        before, last = (at_age(self.rates, max(day, silent_until) - days) for day in self.deliveries[-2:].tolist())
        return np.asarray(before + (last - before) * self.latest_share)


def at_age(rates: Floats, ages: Ints) -> Floats:
    return np.asarray(rates.take(ages, mode="clip"))


def fit_delay_curve(labels: Labels, exposure: Floats, first: int, today: int) -> DelayCurve | None:
    """From one feed's labels that took a day or more. `exposure` holds the predictions of each day from `first`."""
    arrived = np.bincount(labels.came - first, labels.n)
    deliveries = np.flatnonzero(arrived) + first
    if (deliveries < today).sum() < MIN_DELIVERIES:
        return None
    sizes = arrived[deliveries - first]
    # A load of old labels says when someone got round to it, not how long labels take.
    daily = sizes / np.diff(deliveries, prepend=deliveries[0] - 1)
    bulk = (daily > BULK * np.sort(sizes)[-3]) & (sizes >= MIN_LABELS)
    ends = _period_ends(deliveries, sizes * ~bulk, today, labels.are_quick)
    used = ~np.isin(np.arange(1, len(ends)), np.searchsorted(ends, deliveries[bulk]))
    period = np.searchsorted(ends, labels.came) - 1
    inside = (period >= 0) & (period < len(used))
    inside[inside] = used[period[inside]]
    taught, size = labels.where(inside), len(exposure)
    if not taught.weight.sum() > 0:
        return None
    cells = np.bincount((taught.day - first) * len(used) + period[inside], taught.weight, size * len(used))
    triangle = cells.reshape(size, -1).astype(np.float64)
    ages = np.maximum(ends - first - np.arange(size)[:, None], 0)
    observed = np.concatenate([np.zeros(ends[0] - first + 1), np.repeat(used, np.diff(ends))])
    rates, levels = _fit(triangle, ages, exposure, observed, taught.weight2.sum() / taught.weight.sum())
    last = labels.where(labels.came == deliveries[-1])
    due = levels @ np.diff(at_age(rates, deliveries[-2:] - first - np.arange(size)[:, None]))[:, 0]
    # A run at 01:00 must not take the day for whole, nor must one on an export that was cut at that hour.
    most = last.weight.sum() + np.sqrt(last.weight2.sum()) * (1 if deliveries[-1] >= today else 4)
    return DelayCurve(
        rates,
        _tail(rates, int(ages[0, -1])),
        deliveries,
        float(min(most / max(due, 1e-9), 1)),
        float(taught.n.sum()),
        int(observed.sum()),
        _scatter(triangle, np.diff(at_age(rates, ages)) * used),
    )


def _period_ends(deliveries: Ints, sizes: Floats, today: int, quick: bool) -> Ints:
    """The ended days of delivery to learn from."""
    since = deliveries[-1] - deliveries
    later = sizes[::-1].cumsum()[::-1] - sizes
    needed = (since < (QUICK_LEARNING_DAYS if quick else LEARNING_DAYS)) | (later < WANTED_LABELS)
    needed[-WANTED_DELIVERIES:] = True
    chosen = (deliveries < today) & np.append(needed[1:], True)
    # Where a weekly batch comes on top of a daily trickle, only the same day of the week compares.
    recent = (deliveries < today) & (since <= LEARNING_DAYS)
    weekdays = np.bincount(since[recent] % 7, sizes[recent], 7)
    alike = (deliveries < today) & (since % 7 == 0) & (chosen | recent)
    if weekdays.max() > 2.5 * weekdays.mean() + MIN_LABELS and alike.sum() >= WANTED_DELIVERIES:
        return np.asarray(deliveries[alike])
    return np.asarray(deliveries[chosen])


def _fit(triangle: Floats, ages: Ints, exposure: Floats, observed: Floats, unit: float) -> tuple[Floats, Floats]:
    """The rate known by each age, and each day's exposure times its own level, by expectation-maximisation.

    Levels of their own keep a drop from bending the curve. Their prior lets a few deliveries teach every age, and
    follows the days around, or the young days of a steep drop would make labels seem to come sooner.
    """
    day, period = np.nonzero(triangle)
    weights, young, old = triangle[day, period], ages[day, period], ages[day, period + 1]
    size, totals, prior = int(old.max()) + 1, triangle.sum(axis=1), _PRIOR_LABELS * unit
    observed = np.pad(observed, (0, len(exposure) + size))[: len(exposure) + size - 1]
    # Few days are old enough to show the oldest ages, where one clump must not count as every day's.
    reached = np.correlate(observed, exposure)
    padding = 2 * exposure.mean() * (1 - reached / max(reached.max(), 1e-9)) + 1e-9
    steps, levels, near = np.ones(size), exposure, prior + _nearby(totals)
    # Each round sharpens the ages within a period. Stopping early leaves them smooth where labels are few.
    wait = np.average(old - young, weights=weights) - 1
    for _ in range(4 + int(min(wait * (2 + np.sqrt(totals.sum() / unit) / 30), 300))):
        known = steps.cumsum()
        shares = weights / np.maximum(known[old] - known[young], 1e-300)
        spread = (np.bincount(young + 1, shares, size + 1) - np.bincount(old + 1, shares, size + 1)).cumsum()[:-1]
        steps = steps * np.maximum(spread, 0) / (np.correlate(observed, levels) + padding)
        due = exposure * np.correlate(observed, steps)
        levels = exposure * (prior + totals) / (prior * (prior + _nearby(due)) / near + due)
    return steps.cumsum(), levels


def _nearby(daily: Floats) -> Floats:
    return np.convolve(daily, np.ones(2 * _NEAR_DAYS + 1))[_NEAR_DAYS:-_NEAR_DAYS]


def _tail(rates: Floats, reach: int) -> float:
    """A geometric decay from the last two thirds of the ages on record, unless labels have stopped by their end."""
    first, second, sixth, last = at_age(rates, reach * np.array([2, 4, 5, 6]) // 6).tolist()
    decay = min((last - second) / max(second - first, 1e-300), _SLOWEST_DECAY)
    return float(min(last - second, 4 * (last - sixth)) * decay / (1 - decay))


def _scatter(triangle: Floats, expected: Floats) -> Floats:
    """Given its total, a day's running sum is a binomial bridge. Clumps and an unsteady delay both widen it."""
    seen, due = triangle.cumsum(axis=1), expected.cumsum(axis=1)
    part = np.nan_to_num(safe_divide(due, due[:, -1:]))
    usual = seen[:, -1:] * part
    strayed = seen - usual
    return np.array([np.vdot(strayed, strayed), np.vdot(usual, 1 - part)])
