"""The same signals for each sizeable segment, over whole days."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from monitor.alerts.alert import Finding
from monitor.alerts.facts import FlagRateFacts
from monitor.alerts.rules.flag_rate import signals, stuck
from monitor.alerts.rules.flag_rate.baseline import DEPLOY_FACTOR, RecentHours, Reference, score_sums
from monitor.alerts.rules.whole_days import SIZEABLE
from monitor.evaluate.counts import N
from monitor.evaluate.plan import OTHER, by_segment
from monitor.evaluate.tallies import Tallies, TallySource
from monitor.evaluate.versions import CANARY

# A day's tallies stand in its last hour, so windows are whole days. The week is for a segment with few flags.
WINDOWS = (24, 48, 72, 168)
# Many are watched, and a holiday moves a country further than it moves the whole.
MIN_FACTOR = 3


@dataclass(frozen=True)
class Failure:
    column: str
    value: str
    finding: Finding
    volume: float
    """Its predictions on the last day."""

    @property
    def facts(self) -> FlagRateFacts:
        return signals.facts_of(self.finding)


class Segments:
    """Up to the end of day `last`."""

    def __init__(self, tallied: TallySource, reference: Reference, last: int) -> None:
        self.tallied, self.last = tallied, last
        whole_days = tuple((start // 24 * 24, math.ceil(end / 24) * 24) for start, end in reference.left_out)
        self.reference = replace(reference, left_out=whole_days)

    def failures(self) -> list[Failure]:
        """Those that the rest of their column does not share, the largest first."""
        found = []
        for column in self.tallied.model.segments:
            failing = list(self._failing(column))
            found += [each for each in failing if self._is_alone(each, [other.value for other in failing])]
        return sorted(found, key=lambda each: -each.volume)

    def fails_now(self, failure: Failure) -> bool:
        """Whether it has yet to recover on the last day."""
        hours = self.hours(failure.column, failure.value)
        return not (hours and signals.is_back(hours, failure.facts, 24))

    def has_rows(self, column: str, value: str, days: int) -> bool:
        """In so many of the last days."""
        return value in self.tallied.traffic(by_segment(column), self.last - days + 1, self.last).value

    def hours(self, column: str, value: str) -> RecentHours | None:
        every = self._tallies(column)
        own, min_factor = every[every.value == value], MIN_FACTOR
        reference = self.reference
        if column == self.tallied.model.version_column and len(own):
            # A new version has no past, so it is held to its share of the model's, as any deploy is.
            reference, began = replace(reference, deploy=None), int(own.day.min())
            if len(earlier := every[every.day < began]):
                share = own.sums[own.day == own.day.max(), N].sum() / every.sums[every.day == own.day.max(), N].sum()
                own, min_factor = Tallies.joined([replace(earlier, sums=earlier.sums * share), own]), DEPLOY_FACTOR
        return self._hours(own, reference, min_factor)

    def _tallies(self, column: str) -> Tallies:
        tallies = self.tallied.traffic(by_segment(column), self.reference.first_day, self.last)
        return self.tallied.answerable(tallies, by_segment(column), None)

    def _hours(self, tallies: Tallies, reference: Reference, min_factor: float = MIN_FACTOR) -> RecentHours | None:
        end = (self.last + 1) * 24
        hours = RecentHours.of(self.tallied, tallies, tallies.day * 24 + 23, end - 1, reference, min_factor)
        return replace(hours, windows=WINDOWS) if hours and hours.end == end else None

    def _failing(self, column: str) -> Iterator[Failure]:
        tallies = self._tallies(column)
        values, places = tallies.distinct()
        ever, lately = (
            np.bincount(places, tallies.sums[:, N] * on, len(values)) for on in (1, tallies.day == self.last)
        )
        for place in np.flatnonzero((ever >= SIZEABLE * ever.sum()) | (lately >= SIZEABLE * lately.sum())).tolist():
            hours = self.hours(column, values[place]) if values[place] != OTHER and lately[place] else None
            if finding := hours and signals.failure(self.tallied, self._beside_whole(hours, tallies)):
                yield Failure(column, values[place], finding, lately[place])

    def _beside_whole(self, hours: RecentHours, every: Tallies) -> RecentHours:
        return replace(hours, whole_scores=score_sums(every[every.day < self.last]).sum(axis=1))

    def _is_alone(self, failure: Failure, failing: list[str]) -> bool:
        every, facts = self._tallies(failure.column), failure.facts
        rest = self._hours(every[~np.isin(every.value, failing)], self.reference)
        day = every.sums[every.day == self.last, N].sum()
        # A segment that is nearly everything is the model, which has its own watch.
        if rest is None or rest.shares["unscored"][0].volume[-1] < CANARY * day:
            return False
        if facts.factor is None:
            return not stuck.constant(rest.scores[:, -1])
        windows = [series.compare(rest.end - facts.first_hour) for series in rest.shares.get(facts.signal, ())]
        return all(math.log(window.factor) / math.log(facts.factor) < 0.5 for window in windows if window)
