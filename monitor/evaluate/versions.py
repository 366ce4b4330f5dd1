"""Since when a model's scores have meant the same, so that nothing learned from them crosses a retrain.

An era is the days that share a mix of versions and a score scale. A small canary starts none, each step of a
roll-out starts one, and a rollback resumes an earlier one.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from monitor import formatting
from monitor.evaluate.counts import DECIDED, Floats, safe_divide
from monitor.evaluate.grouping import rows_by_day
from monitor.evaluate.plan import BY_BAND, UNSCORED, by_segment
from monitor.evaluate.tallies import Ints, TallySource

# Up to this share of the traffic may go to other versions.
CANARY = 0.1
# On a new scale, this share of the scores has left one side of some score and turned up on the other.
MIN_SHIFT = 0.25
# A day is set against so many earlier ones of its era.
REFERENCE_DAYS = 28
# A new threshold may be dated so many days from the model that it came with.
_DEPLOY_DAYS = 2
# A share flagged has held if it changed by less than this factor.
_STEADY = 1.5


class Change(NamedTuple):
    day: int
    """The first day of the new scores. After a switch in mid-day, the next day is a change too."""
    version: str | None
    """The version that gained the most traffic, or None where only the scores show the change."""
    share: float = 1.0
    """Of that day's traffic, which went to this version."""
    deliberate: bool = True
    """Otherwise neither the version nor the threshold changed, so it may be the traffic that did."""

    @property
    def text(self) -> str:
        if self.version is None:
            return f"the scores changed scale on {formatting.day(self.day)}"
        took = "went live" if self.share >= 1 - CANARY else f"took {formatting.percent(self.share)} of the traffic"
        return f"version {formatting.segment_value(self.version)} {took} on {formatting.day(self.day)}"


@dataclass(frozen=True)
class Eras:
    first: int
    numbers: Ints
    """The era of each day from `first`. A day without predictions has that of the day before."""
    changes: list[Change]
    """In order. They may begin before the days asked for."""

    def of(self, days: Ints | int) -> Ints:
        """Days with the same number have scores that mean the same, even if others lie between them."""
        return np.asarray(self.numbers[np.clip(np.subtract(days, self.first), 0, len(self.numbers) - 1)])

    def by_deliberate_changes(self) -> "Eras":
        """With the eras on both sides of any other change as one."""
        numbers = self.numbers
        for change in self.changes:
            numbers = numbers if change.deliberate else _merged(numbers, change.day - self.first)
        return Eras(self.first, numbers, [change for change in self.changes if change.deliberate])

    def latest(self, day: int) -> Change | None:
        """The change since which the scores have meant what they do on this day."""
        return next((change for change in reversed(self.changes) if change.day <= day), None)


def eras(tallied: TallySource, first: int, last: int, lead: int = REFERENCE_DAYS) -> Eras:
    """Read from `lead` days earlier, so that a change on the first day shows.

    A broken model changes scale too, so a watch for breakage should heed only the changes that name a version.
    """
    start, end = tallied.span() or (last, last)
    first = max(first - lead, start)
    days = _Days(tallied, first, max(min(last, end), first))
    numbers = _without_weekly_pattern(days.numbered())
    return Eras(first, numbers, [days.change(at, numbers) for at in (np.flatnonzero(np.diff(numbers)) + 1).tolist()])


def version_shares(tallied: TallySource, first: int, last: int) -> dict[str, float]:
    """Each version's share of these days' predictions, the largest first."""
    names, counts = _version_counts(tallied, first, last)
    totals = counts.sum(axis=0)
    return {names[at]: float(totals[at] / totals.sum()) for at in np.argsort(-totals, kind="stable")}


def _version_counts(tallied: TallySource, first: int, last: int) -> tuple[list[str], Floats]:
    if (column := tallied.model.version_column) is None:
        return [], np.zeros((last - first + 1, 0))
    tallies = tallied.traffic(by_segment(column), first, last)
    names, places = tallies.distinct()
    return names, rows_by_day(tallies, places, first, (last - first + 1, len(names)))


class _Days:
    """Each day's predictions by version and by score, in one row that ends in 1 if it has any."""

    def __init__(self, tallied: TallySource, first: int, last: int) -> None:
        self.tallied, self.first, plan = tallied, first, tallied.plan
        self.names, versions = _version_counts(tallied, first, last)
        bands = tallied.traffic(BY_BAND, first, last)
        # With `classes` a score is a confidence, which no threshold rests on.
        bands = bands[(bands.band != UNSCORED) & (not tallied.model.classes)]
        places = np.searchsorted(plan.edges, bands.band, side="right")
        scores = rows_by_day(bands, places, first, (len(versions), len(plan.edges) + 1))
        self.ran = versions.any(axis=1) | scores.any(axis=1)
        self.rows = np.column_stack([versions, scores.cumsum(axis=1), self.ran])
        # Shaped (day, edge): the old and the new threshold, on the days around a change from one to the other.
        self.moved = np.zeros(scores.shape, bool)
        for at, day in enumerate(plan.live_days[1:]):
            near = abs(np.arange(first, last + 1) - day) <= _DEPLOY_DAYS
            self.moved[np.ix_(near, np.searchsorted(plan.edges, plan.live_thresholds[at : at + 2]))] = True

    def numbered(self) -> Ints:
        ran = np.flatnonzero(self.ran)
        rows, numbers, at = self.rows[ran], np.zeros(len(ran), np.int64), 0
        while at + 1 < len(ran):
            # Every later day is taken to be of this era, up to the first that is not.
            numbers[at:] = numbers[at]
            running = np.cumsum([0 * rows[0], *rows[numbers == numbers[at]]], axis=0)
            ends = np.arange(len(running) - len(ran) + at, len(running) - 1)
            references = running[ends] - running[np.maximum(ends - REFERENCE_DAYS, 0)]
            if not (unlike := self._unlike(references, ran[at + 1 :])).any():
                break
            at += 1 + int(unlike.argmax())
            known = range(numbers[:at].max() + 1)
            earlier = np.array([rows[:at][numbers[:at] == era][-REFERENCE_DAYS:].sum(axis=0) for era in known])
            # A day that is half one scale and half another is near both, so only a close likeness resumes an era.
            alike = np.flatnonzero(~self._unlike(earlier, np.full(len(known), ran[at]), MIN_SHIFT / 2))
            numbers[at] = alike[-1] if len(alike) else len(known)
        return np.concatenate([[0], numbers])[np.cumsum(self.ran)]

    def _unlike(self, references: Floats, days: Ints, shift: float = MIN_SHIFT) -> np.ndarray:
        rows, size = self.rows[days], len(self.names)
        before, after = references[:, size:-1], rows[:, size:-1]
        return np.asarray(
            _other_mix(references[:, :size], rows[:, :size])
            | _other_scale(before, references[:, -1:], after, shift)
            | _other_tail(before, after, self.moved[days])
        )

    def change(self, at: int, numbers: Ints) -> Change:
        versions = self.rows[:, : len(self.names)]
        before, after = versions[:at][numbers[:at] == numbers[at - 1]][-REFERENCE_DAYS:].sum(axis=0), versions[at]
        if not _other_mix(before[None], after[None])[0]:
            # Where production decides, a new threshold shows as a share flagged that has held while the scores moved.
            counts = self.tallied.daily(self.first + max(at - 7, 0), self.first + at)
            was, now = (safe_divide(each.flagged, each.volume) for each in (counts[:-1].total(), counts[-1]))
            held = counts[-1].of(measure=DECIDED) > 0 and max(was, now) < _STEADY * min(was, now)
            return Change(self.first + at, None, deliberate=bool(held or self.moved[at].any()))
        gainer = int(np.argmax(after / after.sum() - before / before.sum()))
        return Change(self.first + at, self.names[gainer], float(after[gainer] / after.sum()))


def _other_mix(before: Floats, after: Floats) -> np.ndarray:
    """Whether more than a canary's share has moved between versions, beyond chance. Shaped (day, version)."""
    m, n = before.sum(axis=1, keepdims=True), after.sum(axis=1, keepdims=True)
    pooled = safe_divide(before + after, m + n)
    errors = np.sqrt(pooled * (1 - pooled) * safe_divide(m + n, m * n))
    moved = abs(safe_divide(before, m) - safe_divide(after, n)) / 2
    return np.asarray((moved - 1.5 * errors).sum(axis=1) > CANARY + safe_divide(1, n[:, 0]))


def _other_scale(before: Floats, days: Floats, after: Floats, shift: float) -> np.ndarray:
    """A Kolmogorov-Smirnov distance, from the counts under each edge.

    It takes a loss on one side and a gain on the other, so that a wave of added traffic or a quiet day is no change.
    """
    usual = before / days
    m, n = usual[:, -1:], after[:, -1:]
    under, over = after - usual, (n - after) - (m - usual)
    up, down = (np.minimum(safe_divide(-lost, m), safe_divide(won, n)) for lost, won in ((under, over), (over, under)))
    error = np.sqrt(safe_divide(1, before[:, -1]) + safe_divide(1, n[:, 0]))
    return np.asarray(np.maximum(up, down).max(axis=1) > shift + 1.5 * error)


def _other_tail(before: Floats, after: Floats, moved: np.ndarray) -> np.ndarray:
    """Whether the share over the old or the new threshold changed with it. Only the few high scores may have moved."""
    seen = after[:, -1:] - after
    expected = after[:, -1:] * (1 - safe_divide(before, before[:, -1:]))
    low, high = np.minimum(seen, expected), np.maximum(seen, expected)
    # The square root of a count has a standard error of a half.
    far = (high > 3 * low) & (np.sqrt(high) - np.sqrt(np.maximum(low, 0)) > 2)
    return np.asarray((far & moved).any(axis=1))


def _without_weekly_pattern(numbers: Ints) -> Ints:
    """Eras that take turns on the same weekday three weeks running are one, with other traffic at weekends."""
    turns = {(at, *numbers[at : at + 2].tolist()) for at in np.flatnonzero(np.diff(numbers)).tolist()}
    for at, one, other in turns:
        if (at - 7, one, other) in turns and (at - 14, one, other) in turns:
            numbers = _merged(numbers, at + 1)
    return numbers


def _merged(numbers: Ints, at: int) -> Ints:
    """With the era of one day joined to that of the day before."""
    return np.where(numbers == numbers[at], numbers[at - 1], numbers)
