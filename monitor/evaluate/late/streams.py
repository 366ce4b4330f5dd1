"""A stream is the labels that show one outcome of the live decision, such as the misses, from all feeds together."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from monitor.evaluate.counts import Floats
from monitor.evaluate.late.chain_ladder import (
    LEARNING_DAYS,
    MIN_DELIVERIES,
    MIN_LABELS,
    QUICK_DAYS,
    QUICK_LEARNING_DAYS,
    Labels,
    at_age,
    fit_delay_curve,
)
from monitor.evaluate.tallies import Ints

MATURE = 0.99
# With under LEARNING_DAYS of history, all but this share of the labels must come in a third of it.
OPEN_TAIL = 0.1
# So many labels that come one by one are assumed, so that a handful cannot set the clump size.
_PRIOR_LABELS = 10


class Overdue(NamedTuple):
    """Labels that usually would have come by now. Arrays have a place for each day of their stream."""

    share: Floats
    """Of the labels that the day usually gets."""
    to_come: Floats
    """The most that the day may still get if they are only late, by weight and for each prediction."""
    expected: bool
    """Whether their queue is seen to be behind, so that they are taken to come."""


@dataclass(frozen=True)
class Stream:
    first: int
    shares: Floats
    """The share of the labels that is known, for each day from `first`."""
    curve: Floats
    """The share known by each age in days, on a day of delivery."""
    tail: float
    """The share that is extrapolated to come at greater ages than any on record."""
    reach: int
    """The greatest age on record."""
    gap: int
    """The usual wait between deliveries, of the slowest feed."""
    backlog: int
    """How many days later than usual the latest labels came."""
    labels: float
    """How many late labels taught the curve."""
    days: int
    """Over how many days they came."""
    clump: float
    """How many labels come as one: their variance over what independent ones would have."""
    unit: float
    """What a label that is still to come weighs."""
    overdue: Overdue | None = None

    @classmethod
    def at_once(cls, labels: Labels, first: int, last: int) -> Self:
        """Of labels that have so far come on their prediction's day."""
        days, unit = last - first + 1, float(labels.weight2.sum() / labels.weight.sum())
        return cls(first, np.ones(days), np.ones(1), 0.0, days, 1, 0, float(labels.n.sum()), days, 1.0, unit)

    def on(self, daily: Floats, days: Ints, before: float = 0.0) -> Floats:
        """What an array with a place for each day from `first` has for these days."""
        return np.concatenate([[before], daily, [0.0]])[np.clip(days - self.first + 1, 0, len(daily) + 1)]

    def known(self, days: Ints, slip: int = 0) -> Floats:
        """The share known on each of these days; with `slip`, had labels taken that many days longer."""
        return self.on(self.shares, days + slip, 1.0)

    @property
    def levelled_off(self) -> bool:
        """An upper bound is used, since few days are old enough to show the oldest ages."""
        rest = 1 - float(at_age(self.curve, np.array(self.reach // 3)))
        bound = rest + 3 * np.sqrt(self.clump * (rest + 1 / self.labels) / self.labels)
        return bool(self.reach >= QUICK_LEARNING_DAYS and bound < OPEN_TAIL)

    @property
    def maturity(self) -> int:
        """While labels still come at the greatest age on record, no day is final."""
        ended = self.tail < 1 - MATURE and (self.reach >= LEARNING_DAYS or self.levelled_off)
        return (int(np.argmax(self.curve >= MATURE)) - 1 + 2 * max(self.backlog, 0) if ended else self.reach) + self.gap

    def allowing_for_backlog(self, seen: Floats, exposure: Floats) -> Self:
        """While a queue is behind or catching up, a day's labels tell how far it has got, and not its rate."""
        days = self.first + np.arange(len(seen))
        usual = exposure * seen.sum() / max(float(exposure @ self.shares), 1e-9)
        moved = self.known(np.minimum(days, days[-1] + max(self.backlog, 0)), 2 * self.backlog)
        least, most = np.minimum(moved, self.shares), np.maximum(moved, self.shares)
        return replace(self, shares=np.clip(seen / np.maximum(usual, 1e-9), least, most))


def fit_stream(
    labels: Labels, exposure: Floats, first: int, today: int, heard: int, settled_at: int | None
) -> Stream | None:
    """None if no feed has made enough late deliveries. `heard` is the last day on which any late label came."""
    late = labels.where(labels.came > labels.day)
    if not len(late.day):
        return None
    feeds = _joined_feeds(late)
    fitted = (fit_delay_curve(late.where(feeds == feed), exposure, first, today) for feed in np.unique(feeds))
    if not (curves := [curve for curve in fitted if curve]):
        return None
    # Silence is a stalled feed, unless it outlasts every delay while other labels keep coming.
    silent_until = [heard - max(len(curve.rates), 2 * curve.gap, QUICK_DAYS) for curve in curves]
    alive = [curve.deliveries[-1] >= until for curve, until in zip(curves, silent_until, strict=True)]
    kept = [
        each
        for each, lives in zip(zip(curves, silent_until, strict=True), alive, strict=True)
        if lives or not any(alive)
    ]
    curves = [curve for curve, _ in kept]

    days, reach = first + np.arange(len(exposure)), max(int(curve.deliveries[-1]) for curve in curves) - first
    start = max(min(int(curve.deliveries[-1]) - curve.days for curve in curves), int(late.came.min()))
    at_once, until = _prompt_rate(labels, exposure, first, start, today)
    until = max(until, *(int(curve.deliveries[-1]) for curve in curves))
    ages = np.arange(max(len(curve.rates) for curve in curves))
    rates: Floats = at_once + np.sum([at_age(curve.rates, ages) for curve in curves], axis=0)
    tail = 0.0 if settled_at is not None and settled_at <= reach else sum(curve.tail for curve in curves)
    whole = float(rates[-1]) + tail
    shares = (at_once * (days <= until) + np.sum([curve.known(days, since) for curve, since in kept], axis=0)) / whole
    if settled_at is not None:
        shares = np.where(heard - days > settled_at, 1.0, shares)
    strayed, by_chance = np.sum([curve.scatter for curve in curves], axis=0).tolist()
    unit = float(late.weight2 @ late.delay) / max(float(late.weight @ late.delay), 1e-300)
    return Stream(
        first,
        np.minimum(shares, 1),
        np.asarray(rates / whole),
        tail / whole,
        reach,
        max(curve.gap for curve in curves),
        _backlog(labels.where((labels.came >= labels.day) & (labels.came > start))),
        sum(curve.labels for curve in curves),
        min(curve.days for curve in curves),
        max((strayed / unit + _PRIOR_LABELS * unit) / (by_chance + _PRIOR_LABELS * unit), 1),
        unit,
    )


def _joined_feeds(late: Labels) -> Ints:
    """A feed that starts when another has ended carries it on, as after a move or a load of history."""
    feeds = late.feed.copy()
    spans = sorted((came.min(), came.max(), feed) for feed in np.unique(feeds) for came in [late.came[feeds == feed]])
    for place, (start, _, feed) in enumerate(spans):
        for _, end, earlier in spans[:place]:
            if end <= start + MIN_DELIVERIES:
                feeds[feeds == earlier] = feed
    return feeds


def _prompt_rate(labels: Labels, exposure: Floats, first: int, start: int, today: int) -> tuple[float, int]:
    """The rate of labels that come on their prediction's day, and the last such day.

    Only days after `start` tell, since labels in the predictions' own rows all look prompt in a first load.
    """
    prompt = labels.where((labels.came == labels.day) & (labels.day > start))
    last = int(prompt.day.max(initial=start))
    until = min(max(last, int(labels.came.max())), today - 1)
    predictions = exposure[max(start + 1 - first, 0) : until + 1 - first].sum()
    return float(prompt.weight[prompt.day <= until].sum() / predictions) if predictions else 0.0, last


def _backlog(labels: Labels) -> int:
    """How much later the middling label of the last two deliveries came than earlier ones, for a review queue."""
    latest = labels.came >= np.unique(labels.came)[-2:].min(initial=np.iinfo(np.int64).max)
    if min(labels.n[latest].sum(), labels.n[~latest].sum()) < MIN_LABELS:
        return 0
    usual = labels.where(~latest)
    if not usual.are_quick:
        return 0
    # A median that lies between two days is on either by chance.
    (low, high), (was_low, was_high) = (
        [each.delay_quantile(q) for q in (0.35, 0.65)] for each in (labels.where(latest), usual)
    )
    return max(low - was_high, 0) + min(high - was_low, 0)
