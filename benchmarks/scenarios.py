"""Simulated fraud, with the clumps and the disruptions that real labels have."""

from collections.abc import Iterator
from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.simulation import FIRST, HEALTHY, LONGEST_DELAY, Late, Prompt, late_model, log_normal, model
from monitor.evaluate.tallies import MemoryTallies

HISTORY = 150
_RING_SIZES = np.arange(1, 61)
_RING_CHANCES = _RING_SIZES**-2.2 / (_RING_SIZES**-2.2).sum()
# The mean size of a clump, and a draw of sizes. A clump is caught or missed as one, and shares its delay.
CLUMPS = {
    "none": (1, lambda rng, size: np.ones(size)),
    "cards": (3, lambda rng, size: rng.geometric(1 / 3, size)),
    "rings": (_RING_SIZES @ _RING_CHANCES, lambda rng, size: rng.choice(_RING_SIZES, size, p=_RING_CHANCES)),
}
# A disruption starts this long after the history, and then every half year.
_DISRUPTED_FROM, _DISRUPTED_EVERY = HISTORY + 40, 182


def _into_disruption(day):
    return np.where(day >= _DISRUPTED_FROM, (day - _DISRUPTED_FROM) % _DISRUPTED_EVERY, _DISRUPTED_EVERY)


@dataclass(frozen=True)
class Scenario:
    """Caught frauds are confirmed in about a day, and missed ones charge back after about 20."""

    positives: int
    clumps: str = "none"
    late: bool = True
    metric: str = "recall"
    monthly_feed: bool = False
    """Half of the misses come in a second feed, every 30 days."""
    weekly: bool = False
    drift_to: float = 20
    """Where the median delay of chargebacks gets to in the year after the history."""
    holiday: bool = False
    """No label comes for 10 days, and then all that were due."""
    backlog: bool = False
    """Reviews fall behind by a day each day for a week, stay so for two weeks, and catch up in a third."""
    slow_half: bool = False
    """For two weeks, half of the reviews take 2 to 6 days longer."""
    peak: bool = False
    """All traffic is four times the usual for a week."""
    hourly: bool = False

    def draw(self, rng, recall) -> Prompt | Late:
        """With `metric` precision, the daily figures are of that. It falls as flags that were frauds turn innocent."""
        days = np.arange(len(recall))
        volume = self.positives * np.where(self.peak & (_into_disruption(days) < 7), 4, 1)
        mean_size, sizes = CLUMPS[self.clumps]
        day = days.repeat(rng.poisson(volume / mean_size))
        size, chance, innocent = sizes(rng, len(day)), rng.random(len(day)), 0
        missed = chance > recall[day]
        if self.metric == "precision":
            fraud = ~missed | (chance > HEALTHY)
            innocent = np.bincount(day, size * ~fraud, len(days))
            day, size, missed = day[fraud], size[fraud], missed[fraud]
        tp, fn = (np.bincount(day, size * chosen, len(days)) for chosen in (~missed, missed))
        counts = np.stack([tp, innocent + rng.poisson(volume * (1 - HEALTHY)), fn, rng.poisson(100 * volume)], axis=-1)
        floor = {"metric": self.metric, "min": 0.8}
        if not self.late:
            return Prompt(model(floor), counts)
        second = missed & self.monthly_feed & (rng.random(len(day)) < 0.5)
        feeds = np.zeros((2, len(days), 2, LONGEST_DELAY + 31))
        np.add.at(feeds, (second * 1, day, missed * 1, self._came(rng, day, missed, second) - day), size)
        return Late(late_model(floor), counts, *feeds)

    def _came(self, rng, day, missed, second):
        median = np.where(missed, np.interp(day, [HISTORY, HISTORY + 365], [20, self.drift_to]).round(1), 1)
        came = day.copy()
        for each in np.unique(median):
            came[median == each] += rng.choice(LONGEST_DELAY + 1, (median == each).sum(), p=log_normal(each, 0.8))
        if self.backlog:
            came += ~missed * np.interp(_into_disruption(day), [0, 7, 21, 28], [0, 7, 7, 0]).astype(int)
        if self.slow_half:
            waits = ~missed & (_into_disruption(day) < 14) & (rng.random(len(day)) < 0.5)
            came += waits * rng.integers(2, 7, len(day))
        if self.holiday:
            came += np.maximum(10 - _into_disruption(came), 0)
        every = np.where(second, 30, 7 if self.weekly else 1)
        return came + (rng.integers(30) - came) % every

    def runs(self, rng, world: Prompt | Late, day: int) -> Iterator[tuple[float, MemoryTallies]]:
        """The runs during a day and the one just after it: the part of the day that has gone, and what is known.

        Of hourly runs only those just after a miss has come are made, since no other has more evidence of a drop.
        """
        if self.hourly:
            yield from (_late_hours if isinstance(world, Late) else _prompt_hours)(rng, world, day)
        yield 1, world.on(day + 1)


def _prompt_hours(rng, world: Prompt, day: int) -> Iterator[tuple[float, MemoryTallies]]:
    hours = rng.multinomial(world.counts[day].astype(int), np.full(24, 1 / 24))
    for hour in np.flatnonzero(hours[2, :-1]):
        yield (hour + 1) / 24, world.on(day, hours[:, : hour + 1].sum(axis=1))


def _late_hours(rng, world: Late, day: int) -> Iterator[tuple[float, MemoryTallies]]:
    labelled = world.labelled
    today = np.flatnonzero(labelled.day + labelled.delay == FIRST + day)
    hours = rng.multinomial(labelled.sums[today, 0].astype(int), np.full(24, 1 / 24))
    for hour in np.flatnonzero(hours[labelled.band[today] < 0, :-1].any(axis=0)):
        partly, sums = copy(world), labelled.sums.copy()
        sums[today, :3] = hours[:, : hour + 1].sum(axis=1, keepdims=True)
        partly.labelled, partly.counts = replace(labelled, sums=sums)[sums[:, 0] > 0], world.counts.copy()
        partly.counts[day] = np.ceil(world.counts[day] * (hour + 1) / 24)
        yield (hour + 1) / 24, partly.on(day + 1)
