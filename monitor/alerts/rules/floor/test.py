"""How a floor stands on the latest days: for the whole model, or for each segment that it looks at."""

from datetime import datetime, time
from functools import cached_property
from operator import index
from typing import Literal, NamedTuple, SupportsIndex
from zoneinfo import ZoneInfo

import numpy as np

from monitor.alerts.breaches import find_breaches
from monitor.alerts.floors import misses
from monitor.alerts.rules.floor import likelihood
from monitor.alerts.rules.floor.evidence import weigh
from monitor.config.model import Floor
from monitor.config.values import term
from monitor.evaluate.counts import FN, RATIOS, Counts, Floats, N, safe_divide
from monitor.evaluate.late.delay import Delay, known_now
from monitor.evaluate.late.strata import Cells
from monitor.evaluate.plan import BY_DAY, BY_HOUR, by_segment
from monitor.evaluate.tallies import Ints, TallySource

LATEST_DAYS = 28
# The budget of false alerts a year, from which the bar for evidence follows. Counts are more skewed than the normal
# curve that the bar assumes, so a model has up to twice as many.
FALSE_ALERTS = 0.5
# Clumps are more skewed still: the bar rises by this times the squared logarithm of their size.
CLUMP_BAR = 0.1
# Each run of the monitor looks at the unfinished day again, and it has little of its labels.
OPEN_TODAY = 4.0
RESOLVE = 2.5
# On so much evidence of a drop, which is short of the bar, a floor no longer reads as met.
SUSPECT = 1.7
# A floor reads as met on evidence that one model in 20 at the floor would give.
MET = 1.35
# Where such a model's figure lies three standard errors from the floor, the figure itself decides.
DECISIVE = 4.5
# A run starts at most this long before the latest day that has this share of its labels.
LONGEST_RUN, SOME_LABELS = 56, 0.05
# Days that lack labels resolve nothing until a model at its floor would have shown so many mistakes on them.
MISTAKES_DUE = 15
MIN_CASES = 30
HISTORY_DAYS = 180
# Under `each`, a value that has had no prediction for so long is retired, like a model version.
RETIRED_DAYS = 7

Reason = Literal["run", "long", "breach", "withdrawn", "latest"]


class Stretch(NamedTuple):
    """The days that a verdict on one group rests on."""

    group: int
    first: int
    last: int
    reason: Reason
    strength: float = 0.0


class FloorTest:
    """Blocked predictions that nothing stands for are supposed to be `right`, the best case, or else all wrong."""

    def __init__(
        self, tallied: TallySource, floor: Floor, now: datetime, delay: Delay, last: int, right: bool = True
    ) -> None:
        self.right = right
        self.source, self.tallied = tallied, known_now(tallied, delay)
        self.floor, self.now, self.delay = floor, now, delay
        self.threshold = tallied.plan.oriented(floor.threshold)
        self.class_ = tallied.model.class_code(floor.class_)
        self.last, self.last_final = last, min(last, delay.today - delay.maturity_days - 1)
        self.began = (tallied.span() or (last, last))[0]
        self.days = np.arange(min(last - HISTORY_DAYS, self.last_final - LATEST_DAYS) + 1, last + 1)
        self.ended = self.days < delay.today
        self._read()
        self._leave_out_unsampled()
        self.cells = Cells.of(
            *(self.tallied, delay, self.tallies, self.days, floor.metric, self.threshold, self.class_),
            *(self.groups, len(self.segments), right),
        )
        self.hits, self.rest = (self.cells.sum(self.cells.weight, s) for s in (self.cells.hits, self.cells.rest))
        self.evidence, self.readings = weigh(self.cells, floor, delay, tallied.plan.holdout_rate, self._dated_later())
        self.has_cases = np.any([reading.cases > 0 for reading in self.readings], axis=0)
        self.front = int(self.days[self.cells.known(delay).min(axis=(1, 2)) >= SOME_LABELS].max(initial=self.days[0]))
        """The latest day that its labels have begun to reach."""
        self.long = (self.days > self.last_final - LATEST_DAYS) & (self.days <= self.last_final)
        self.sound_from = np.full(len(self.segments), self.days[0])
        """For each group, the first day after every drop that `failing` found to have ended."""
        self.suspect: list[Stretch] = []
        """The runs that `failing` found under the floor, on too little evidence for an alert."""

    @property
    def opposite(self) -> "FloorTest":
        """The other case, which is the same where nothing is hidden. To cache `self` would make a reference cycle."""
        return self._opposite if self.tallies.hidden.any() else self

    @cached_property
    def _opposite(self) -> "FloorTest":
        return FloorTest(self.source, self.floor, self.now, self.delay, self.last, not self.right)

    def _read(self) -> None:
        floor = self.floor
        grouping = by_segment(floor.column) if floor.column else BY_DAY
        self.tallies = self.tallied.exact(grouping, int(self.days[0]), self.last, self.threshold)
        self.segments: list[str | None] = [None]
        self.groups: Ints = np.zeros(len(self.tallies), np.int64)
        if floor.each and len(self.tallies):
            self.segments, self.groups = self.tallies.distinct()
        elif floor.segment:
            (wanted,), (values, places) = floor.segment.values(), self.tallies.distinct()
            chosen = np.array([term(value) == term(wanted) for value in values], bool)[places]
            self.segments, self.tallies, self.groups = [wanted], self.tallies[chosen], self.groups[chosen]

    def _leave_out_unsampled(self) -> None:
        """Beside a review sample, reports alone say nothing: of a segment that it passes over, or of earlier days."""
        tallied, tallies, ratio = self.tallied, self.tallies, RATIOS[self.floor.metric]
        if not tallied.reviews or not (sampled := np.asarray(tallied.reviews.sampled(self.days).any(axis=1))).any():
            return
        kept, size = sampled[tallies.day - self.days[0]], len(self.segments)
        counts = tallied.count(tallies[kept], self.groups[kept], size, self.threshold, self.class_)
        passed_over = kept & counts.lacks_verdicts(*ratio.hits, *ratio.rest)[self.groups]
        kept = ~passed_over & (kept | ~(sampled[-1] & (tallied.model.unlabelled == "as_predicted")))
        self.tallies, self.groups = tallies[kept], self.groups[kept]

    def _dated_later(self) -> float:
        """Today's predictions in hours that have not begun. Any of them may be one of its mistakes."""
        today = self.delay.today
        if self.last < today:
            return 0.0
        hours = self.tallied.tallies(BY_HOUR, today, today)
        clock = self.now.astimezone(ZoneInfo(self.tallied.plan.zone)).time()
        begun = clock.hour + (clock > time(clock.hour))
        return float(hours.sums[hours.value >= begun, N].sum())

    def seen(self, chosen: np.ndarray) -> Floats:
        """For each group, the floor's metric on the chosen days as the labels stand."""
        hits, rest = (self.hits * chosen).sum(axis=1), (self.rest * chosen).sum(axis=1)
        return safe_divide(hits, hits + rest)

    def likely(self, chosen: np.ndarray) -> Floats:
        """The same once all labels are in, with each day counted for what it tells."""
        good: Floats = np.fmin.reduce([each.pooled(chosen)[0] for each in (self.evidence, *self.readings[1:])])
        return good if self.floor.max is None else 1 - good

    def value(self, chosen: np.ndarray) -> tuple[Floats, np.ndarray]:
        """The figure to show, and whether it is an estimate."""
        estimated = (chosen & (self.evidence.estimated | self.evidence.hopeful) & self.has_cases).any(axis=1)
        estimated &= ~(chosen & self.evidence.doubted).any(axis=-1)
        return np.where(estimated, np.clip(self.likely(chosen), 0, 1), self.seen(chosen)), estimated

    def within(self, stretches: list[Stretch]) -> np.ndarray:
        chosen = np.zeros(self.hits.shape, bool)
        for each in stretches:
            chosen[each.group] = (self.days >= each.first) & (self.days <= each.last)
        return chosen

    def counts(self, chosen: np.ndarray) -> Counts:
        inside = chosen[self.groups, self.tallies.day - self.days[0]]
        return self.tallied.count(
            self.tallies[inside], self.groups[inside], len(self.segments), self.threshold, self.class_
        )

    def active(self, days: int) -> np.ndarray:
        return np.asarray(self.cells.n[:, -days:].any(axis=(1, 2, 3)))

    def _stretch(self, group: SupportsIndex, chosen: np.ndarray, reason: Reason, strength: float = 0.0) -> Stretch:
        """Trimmed to the days that have cases."""
        days = self.days[chosen & self.has_cases[group]]
        return Stretch(index(group), int(days[0]), int(days[-1]), reason, float(strength))

    def since(self, group: int, first: int, at_least_until: int) -> Stretch | None:
        """A group's days from `first` to its latest ended one, with those that no label has reached yet."""
        ran = self.cells.n[group].any(axis=(1, 2)) & (
            (self.ended & ~self.evidence.doubted) | (self.days <= at_least_until)
        )
        days = self.days[ran & (self.days >= first)]
        return Stretch(group, int(days[0]), int(days[-1]), "run") if len(days) else None

    def failing(self, fresh_from: int) -> list[Stretch]:
        """The groups that the days from `fresh_from` on show to be under the floor, worst first."""
        latest = slice(max(self.front - LONGEST_RUN + 1 - int(self.days[0]), 0), None)
        days, ended = self.days[latest], self.ended[latest]
        watched = self.active(RETIRED_DAYS) | (not self.floor.each)
        # Each further value is a further chance of a false alert, so they share the budget.
        many = max((watched & (self.evidence.cases[:, latest].sum(axis=1) >= likelihood.MIN_MISTAKES)).sum(), 1)
        bar = likelihood.bar_for(FALSE_ALERTS / many) + CLUMP_BAR * np.log(self.evidence.clump[:, -1]) ** 2
        looks = [(ended, bar)]
        if self.delay.late and FN in self.delay.unlearned:
            # The youngest days look perfect for want of their misses, and would hide what older ones prove.
            young = self.evidence.doubted[latest] & (days >= self.delay.today - self.delay.maturity_days // 2)
            looks.append((ended & ~young, bar))
        if not ended.all():
            extra = 0 if self.floor.page == "every_breach" else OPEN_TODAY - likelihood.bar_for(FALSE_ALERTS)
            looks.append((np.ones(len(days), bool), bar + extra))
        found: list[Stretch] = []
        for reading in self.readings:
            for looked_at, bars in looks:
                run, sound = likelihood.under(reading[latest], looked_at & (days >= fresh_from))
                if reading is self.readings[0] and looked_at is ended:
                    self.sound_from = np.where(sound.any(axis=1), days[sound.argmax(axis=1)], fresh_from)
                if not (strong := watched & (run.strength > SUSPECT + np.log(many) / likelihood.ROOT)).any():
                    continue
                chosen = np.isin(self.days, days[looked_at]) & (self.days >= days[run.start, None])
                strong &= (chosen & self.has_cases).any(axis=1) & misses(self.floor, self.value(chosen)[0])
                for group in np.flatnonzero(strong):
                    stretch = self._stretch(group, chosen[group], "run", run.strength[group])
                    (found if run.strength[group] > bars[group] else self.suspect).append(stretch)
        found += self._long_under(watched, np.log(many))
        strongest = {each.group: each for each in sorted(found, key=lambda each: each.strength)}
        return sorted(strongest.values(), key=lambda each: -each.strength)

    def _is_decisive(self, chosen: np.ndarray) -> np.ndarray:
        return np.asarray(likelihood.information(self.evidence, chosen) >= DECISIVE)

    def _long_under(self, watched: np.ndarray, bar: float) -> list[Stretch]:
        """A floor missed over the latest final days together, unless they are old news or later days say otherwise."""
        first, since = self.last_final - LATEST_DAYS + 1, self.days > self.last_final - LATEST_DAYS
        under = watched & misses(self.floor, self.seen(self.long)) & (np.maximum(self.sound_from, self.began) <= first)
        if not under.any() or first <= self.front - LONGEST_RUN:
            return []
        strength = likelihood.whole(self.evidence, self.long, worse=True)
        under &= self._is_decisive(self.long) & (strength >= bar)
        under &= misses(self.floor, self.likely(self.long)) & misses(self.floor, self.likely(since & self.ended))
        return [self._stretch(group, self.long, "long", -1 / (1 + strength[group])) for group in np.flatnonzero(under)]

    def breached(self, fresh_from: int, all_fresh: bool) -> list[Stretch]:
        """For `page: every_breach`: the groups with a breach on their latest day with all its labels, or
        since; with `all_fresh`, on any day from `fresh_from`. One that labels to come may lift is none.
        """
        judged = self.ended & (self.evidence.cases > 0) & ~self.evidence.hopeful
        whole = judged & ~self.evidence.estimated & ~self.evidence.doubted
        newest = np.where(whole, self.days, self.days[0]).max(axis=1)
        first, places = (
            max(fresh_from, self.last_final - LATEST_DAYS + 1),
            {s: g for g, s in enumerate(self.segments)},
        )
        likely = self.evidence.value if self.floor.max is None else 1 - self.evidence.value
        found = {}
        for breach in find_breaches(self.tallied, self.floor, first, min(self.last, self.delay.today - 1), self.now):
            group, day = places[breach.segment], breach.day
            stands = (judged & misses(self.floor, likely))[group, day - self.days[0]]
            if stands and (all_fresh or day >= newest[group]):
                found[group] = Stretch(group, day, day, "breach", abs(breach.value - self.floor.bound))
        return sorted(found.values(), key=lambda each: -each.strength)

    def recovered(self, since: int) -> dict[int, Stretch]:
        """The groups that the ended days from `since` on show to be over the floor."""
        usable = self.ended & (self.days >= since) & ~self.evidence.doubted
        cases = usable & (self.evidence.cases > 0)
        if self.floor.page == "every_breach":
            cases &= ~self.evidence.estimated
            newest = cases & (self.days == np.where(cases, self.days, 0).max(axis=1, keepdims=True))
            met = cases.any(axis=1) & ~misses(self.floor, self.value(newest)[0])
            return {int(g): self._stretch(g, newest[g], "breach") for g in np.flatnonzero(met)}
        run, found = likelihood.over(self.evidence, cases, MISTAKES_DUE), {}
        # A model just over its floor never gives strong evidence, and must not stay in alert for ever.
        if usable[self.long].all():
            met = ~misses(self.floor, self.seen(self.long)) & ~misses(self.floor, self.likely(self.long))
            met &= ~misses(self.floor, self.likely(usable & (self.days >= self.days[self.long][0])))
            for group in np.flatnonzero(met & (self.evidence.pooled(self.long)[1] >= MIN_CASES)):
                found[int(group)] = self._stretch(group, self.long, "long")
        for group in np.flatnonzero(run.strength > RESOLVE):
            found[int(group)] = self._stretch(group, usable & (self.days >= self.days[run.start[group]]), "run")
        return found

    def withdrawn(self, was: Stretch, cases: float) -> bool:
        """Whether the very days that an alert rests on, still with enough cases, now meet the floor."""
        chosen = self.within([was])
        unsettled = ~self.ended | self.evidence.estimated | self.evidence.doubted
        if was.first < self.days[0] or (chosen & unsettled).any():
            return False
        has = self.evidence.pooled(chosen)[1][was.group]
        since = self.likely(self.ended & (self.days >= was.first))[was.group]
        return bool(
            has >= min(cases / 2, MIN_CASES)
            and has > 0
            and not misses(self.floor, np.array([self.seen(chosen)[was.group], since])).any()
        )

    def latest(self, recovered_from: int, longest: int) -> tuple[list[Stretch], np.ndarray]:
        """Each group's days to show while no alert is open, and whether they are evidence that it meets its floor.

        They are the latest LATEST_DAYS since any recovery, or as many times that as it takes, up to `longest`.
        """
        has_cases, end = self.evidence.cases > 0, min(self.last, self.delay.today - 1)
        ended = has_cases & self.ended & (self.days >= recovered_from)
        usable = np.where(ended.any(axis=1, keepdims=True), ended, has_cases)
        chosen = np.zeros(usable.shape, bool)
        met, decided = np.zeros((2, len(chosen)), bool)
        for length in range(LATEST_DAYS, longest + 1, LATEST_DAYS):
            window = usable & (self.days > end - length)
            counted = window & ~self.evidence.doubted
            meets = counted.any(axis=1) & ~misses(self.floor, self.likely(counted))
            strong = meets & (
                (likelihood.whole(self.evidence, counted, worse=False) >= MET) | self._is_decisive(counted)
            )
            taken = ~decided & (strong | ~chosen.any(axis=1))
            chosen[taken], met[taken] = window[taken], strong[taken]
            decided |= strong | (counted.any(axis=1) & ~meets)

        # The days after a drop that has ended are picked for being good, so they need the evidence of a recovery.
        after = usable & (self.days >= self.sound_from[:, None]) & (self.days > end - LATEST_DAYS)
        recovered = ~met & (likelihood.whole(self.evidence, after & ~self.evidence.doubted, worse=False) > RESOLVE)
        chosen[recovered], met = after[recovered], met | recovered
        stretches = {
            int(group): self._stretch(group, chosen[group], "latest") for group in np.flatnonzero(chosen.any(axis=1))
        }
        for each in self.suspect:
            stretches[each.group], met[each.group] = each._replace(reason="latest"), False
        return list(stretches.values()), met
