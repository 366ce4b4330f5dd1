"""A model's tallies as they were known at the end of a past day."""

from dataclasses import replace

import numpy as np

from monitor.days import FIRST_DAY, LAST_DAY
from monitor.evaluate.counts import N, safe_divide
from monitor.evaluate.grouping import distinct_rows
from monitor.evaluate.plan import BY_DAY, BY_DELAY, BY_HOUR, LOWEST, UNKNOWN_DELAY
from monitor.evaluate.reviews.codes import before_labelling
from monitor.evaluate.reviews.weights import Reviews
from monitor.evaluate.tallies import Tallies, TallySource


def as_known_on(tallied: TallySource, day: int) -> TallySource:
    """Without the predictions made and the labels known after `day`. Undated labels were always known.

    Day and delay tallies are exact. Segment and band tallies have no delay, so each loses the share of its
    labels that the whole model still lacked for that day, tier, decision and label.
    """
    return _Replay(tallied, day)


class _Replay(TallySource):
    def __init__(self, whole: TallySource, day: int) -> None:
        self.name, self.model, self.plan = whole.name, whole.model, whole.plan
        self.whole, self.day = whole, day
        self._held: dict[tuple[str, int, int], Tallies] = {}
        self._read = whole.reviews.counted if whole.reviews else whole.tallies
        self.reviews = whole.reviews and Reviews(self, self._counted, whole.reviews.equal_weights)

    @property
    def watched_from(self) -> int | None:
        return self.whole.watched_from

    def span(self) -> tuple[int, int] | None:
        span = self.whole.span()
        if span is None or span[0] > self.day:
            return None
        for first in (self.day - 7, span[0]):
            if len(days := self.whole.tallies(BY_DAY, first, self.day).day):
                return span[0], int(days.max())
        return None

    def unanswerable_days(self, grouping: str, threshold: float | None) -> list[int]:
        return self.whole.unanswerable_days(grouping, threshold)

    def tallies(self, grouping: str, first: int = FIRST_DAY, last: int = LAST_DAY) -> Tallies:
        counted = self._counted(grouping, first, last)
        return self.reviews.weighed(counted, grouping) if self.reviews else counted

    def traffic(self, grouping: str, first: int, last: int) -> Tallies:
        return self.whole.traffic(grouping, first, min(last, self.day))

    def _counted(self, grouping: str, first: int, last: int) -> Tallies:
        if (asked := (grouping, first, min(last, self.day))) not in self._held:
            self._held[asked] = self._known(*asked)
        return self._held[asked]

    def _known(self, grouping: str, first: int, last: int) -> Tallies:
        if grouping == BY_HOUR:
            return self._read(grouping, first, last)
        delays = self._read(BY_DELAY, first, last)
        unseen = (delays.day + delays.delay > self.day) & (delays.label >= 0)
        if not unseen.any():
            return delays if grouping == BY_DELAY else self._read(grouping, first, last)
        if grouping in (BY_DAY, BY_DELAY):
            label = np.where(unseen, before_labelling(delays.label), delays.label)
            known = replace(delays, value=np.where(unseen, UNKNOWN_DELAY, delays.value), label=label)
            return known if grouping == BY_DELAY else known.of_no_value()
        tallies = self._read(grouping, first, last)
        # Only a day's labelled tallies can lack labels, and only from the first day that has unseen ones.
        since = delays.day[unseen].min()
        dated, labelled = (np.flatnonzero((each.label >= 0) & (each.day >= since)) for each in (delays, tallies))
        cells, n = self._cells(delays[dated], tallies[labelled]), delays.sums[dated, N]
        ours, theirs = cells[: len(dated)], cells[len(dated) :]
        lacking = safe_divide(*(np.bincount(ours, rows, cells.max() + 1) for rows in (n * unseen[dated], n)))[theirs]
        some, lacking = labelled[lacking > 0], lacking[lacking > 0, None]
        lost = tallies[some]
        known = Tallies.joined([tallies, replace(lost, label=before_labelling(lost.label), sums=lost.sums * lacking)])
        known.sums[some] *= 1 - lacking
        return known

    def _cells(self, *parts: Tallies) -> np.ndarray:
        """The same number for tallies that share a day, tier, decision and label."""
        columns = zip(*((part.day, part.band, part.decision, part.label) for part in parts), strict=True)
        day, band, decision, label = map(np.concatenate, columns)
        tier = np.searchsorted([LOWEST, *self.plan.tracked], band, side="right")
        return distinct_rows(day, tier, decision, label)[1]
