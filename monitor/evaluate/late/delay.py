"""How late a model's labels come, learned once for each day that it is asked about."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from monitor.days import day_of
from monitor.evaluate.counts import FLAGGED, FN, FP, TN, TP, WEIGHT, WEIGHT2, Z_95, Floats, N
from monitor.evaluate.late.chain_ladder import LEARNING_DAYS, MIN_DELIVERIES, MIN_LABELS, Labels
from monitor.evaluate.late.overdue import awaiting_overdue
from monitor.evaluate.late.pools import LET_THROUGH_NEGATIVE, LET_THROUGH_POSITIVE, in_pool, is_positive, streams_of
from monitor.evaluate.late.replay import as_known_on
from monitor.evaluate.late.streams import Stream, fit_stream
from monitor.evaluate.late.taper import find_taper, is_unshown
from monitor.evaluate.plan import BY_DAY, BY_DELAY, NONE, Route
from monitor.evaluate.tallies import Ints, Tallies, TallySource

# The days read, and the most when labels are still coming at the end of those.
LOOK_BACK_DAYS, LONGEST_LOOK_BACK = 180, 720
# A few corrections do not make labels late.
LATE_SHARE = 0.02
# With more labels than this share undated, nothing is known of the time before their last day.
UNDATED = 0.05
# While the delay is unknown, at least so many days may still lack labels.
DOUBT_DAYS = 7
# A kind of label that has hardly come in so many days is rare, not late.
RARE_AFTER_DAYS = 120

# The streams whose labels change a count. The others confirm what `unlabelled` already assumes.
_TELLING = {
    "unknown": (TP, FP, FN, TN, LET_THROUGH_POSITIVE, LET_THROUGH_NEGATIVE),
    "negative": (TP, FN, LET_THROUGH_POSITIVE),
    "as_predicted": (FP, FN, LET_THROUGH_POSITIVE),
}
_APPROVED_TWIN = {LET_THROUGH_POSITIVE: FN, LET_THROUGH_NEGATIVE: TN}
# Two kinds of label come alike while their shares of early ones are within this, and chance.
_UNLIKE = 0.2


@dataclass(frozen=True)
class Delay:
    """Labels are told apart by the outcome that they show of what production did: see `pools`."""

    today: int
    last: int | None
    """The latest day with predictions, up to today."""
    ahead: bool
    """Whether some stored labels are dated after today."""
    late: bool
    learned: dict[int, Stream]
    unlearned: frozenset[int]
    """Outcomes whose labels may come late, by how much nobody can say yet. All others come at once."""
    maturity_days: int
    doubt_from: int
    """The first day that may lack labels of an unlearned outcome."""
    overturning: frozenset[int] = frozenset()
    """Outcomes whose labels replace negative ones, as when a chargeback turns a 0 into a 1."""
    confirming: frozenset[int] = frozenset()
    """Outcomes whose labels come late, or may, and can show one of the model's own flags to be right."""
    tapers: bool = False
    """Whether only a lack of positives on the latest days shows that labels come late."""
    sampled: dict[int, Ints] = field(default_factory=dict)
    """For each pool, the days on which a review sample stands for the labels that have not come."""

    def known(self, outcome: int, days: Ints, slip: int = 0) -> Floats:
        """The share of each day's labels with this outcome that is known. 1 unless that has been learned."""
        stream = self.learned.get(outcome)
        if stream is None:
            return np.ones(len(days))
        known = stream.known(days, slip)
        return np.where(np.isin(days, self.sampled[outcome // 2]), 1.0, known) if self.sampled else known

    def overdue(self, outcome: int, days: Ints) -> Floats:
        """The share that counts as known, and may only be late."""
        stream = self.learned.get(outcome)
        if not (stream and stream.overdue) or stream.overdue.expected:
            return np.zeros(len(days))
        return stream.on(stream.overdue.share, days)

    @property
    def lacks_reviews(self) -> bool:
        """Whether the latest days have too few confirmations, with nothing to show yet if they are late."""
        return bool(self.overdue(TP, np.arange(self.today - self.maturity_days, self.today + 1)).any())

    @property
    def note(self) -> str | None:
        if not self.unlearned & {TP, FN, LET_THROUGH_POSITIVE} and (self.learned or not self.unlearned):
            return None
        if self.tapers:
            return "The latest days have far fewer positives than earlier ones, so their labels may still be coming."
        if self.late:
            return "Labels come late, and there is too little history yet to learn how late."
        return "There is too little history of when labels come to learn whether they come late."


class DelayCurves(NamedTuple):
    ages: Ints
    flagged: Floats | None
    """The share of positives' labels known by each age, or None if that is not learned."""
    unflagged: Floats | None
    maturity_days: int
    note: str | None


# Each lasts exactly as long as its tallies do.
_learned: WeakKeyDictionary[TallySource, dict[int, Delay]] = WeakKeyDictionary()


def learn_delay(tallied: TallySource, now: datetime) -> Delay:
    tallied, today = tallied.part_of or tallied, day_of(now, tallied.plan.zone)
    learned = _learned.setdefault(tallied, {})
    if today not in learned:
        learned[today] = _beside_sample(tallied, _learn(tallied, today))
    return learned[today]


def known_now(tallied: TallySource, delay: Delay) -> TallySource:
    """Without the labels that are dated after today."""
    return as_known_on(tallied, delay.today) if delay.ahead else tallied


def delay_curves(tallied: TallySource, now: datetime) -> DelayCurves | None:
    """None where labels come at once."""
    delay = learn_delay(tallied, now)
    if not delay.late and delay.note is None:
        return None
    ages = np.arange(max(delay.maturity_days, 1) + 1)

    def curve(outcome: int) -> Floats | None:
        if stream := delay.learned.get(outcome):
            return stream.curve[np.minimum(ages, len(stream.curve) - 1)]
        return None if outcome in delay.unlearned else np.ones(len(ages))

    # Where users report only mistakes, those of flagged predictions are the wrong flags.
    flagged = FP if tallied.model.unlabelled == "as_predicted" and not tallied.model.classes else TP
    if flagged not in {*delay.learned, *delay.unlearned} and LET_THROUGH_POSITIVE in delay.confirming:
        flagged = LET_THROUGH_POSITIVE
    return DelayCurves(ages, curve(flagged), curve(FN), delay.maturity_days, delay.note)


def _last_day(tallied: TallySource, today: int) -> int | None:
    span = tallied.span()
    if span is None or span[1] <= today:
        return span and span[1]
    for first in (today - LOOK_BACK_DAYS, span[0]):
        if len(days := tallied.tallies(BY_DAY, first, today).day):
            return int(days.max())
    return None


def _telling(tallied: TallySource, tallies: Tallies) -> list[int]:
    """Production may let nothing through, or block all that it flags. No label is then awaited from that pool."""
    streams = _TELLING[tallied.model.unlabelled]
    if tallied.model.classes:
        return [each for each in streams if each in (TP, FN)]
    always = (FN, TN) if np.isin(tallies.route, (Route.HIDDEN, Route.BLOCKED)).any() else (TP, FP, FN, TN)
    return [each for each in streams if each in always or in_pool(tallied, tallies, each).any()]


def _twins(each: dict[int, Labels]) -> dict[int, int]:
    """What is let through has few labels. Unless they show otherwise, they come as late as an approval's."""
    return {own: twin for own, twin in _APPROVED_TWIN.items() if own in each and _may_be_among(each[own], each[twin])}


def _may_be_among(few: Labels, many: Labels) -> bool:
    """Whether they are fewer, come by the same feeds, and are early about as often."""
    if not (n := few.n.sum()):
        return True
    if n > many.n.sum() or not np.isin(few.feed, many.feed).all():
        return False
    median = many.delay.min() + many._replace(came=many.came - many.delay.min()).delay_quantile(0.5)
    usual, own = (np.average(each.delay <= median, weights=each.n) for each in (many, few))
    return bool(abs(own - usual) <= _UNLIKE + Z_95 * np.sqrt(usual * (1 - usual) / n))


def _learn(tallied: TallySource, today: int) -> Delay:
    model, last = tallied.model, _last_day(tallied, today)
    stated = model.maturity_days
    if last is None:
        return Delay(today, None, False, False, {}, frozenset(), stated or 0, today)
    tallies = _read(tallied, last)
    first, real, delay = int(tallies.day.min(initial=last)), tallies.label >= 0, tallies.delay
    ahead = real & (tallies.day + delay > today)
    # A label source's first day cannot have shown a label that takes longer.
    untried = bool(model.labels) and first >= today - 1
    taper = find_taper(tallied, tallies, today, last)
    if stated == 0 or not (stated or untried or taper or delay[real].any() or not real.any()):
        return Delay(today, last, bool(ahead.any()), False, {}, frozenset(), 0, today)

    sums, outcomes = tallies.sums, np.where(ahead, NONE, streams_of(tallied, tallies))
    labels = Labels(tallies.day, tallies.day + delay, tallies.feed, sums[:, N], sums[:, WEIGHT], sums[:, WEIGHT2])
    each = {o: labels.where(outcomes == o) for o in _telling(tallied, tallies)}
    twins = _twins(each)
    each = {o: own for o, own in each.items() if o not in twins}
    prompt = {o for o, own in each.items() if _comes_at_once(own.day, own.delay, own.n)}
    empty = {o for o, own in each.items() if not len(own.day)}
    slow = sorted(each.keys() - prompt - empty)
    heard = max((int(each[o].came[each[o].delay > 0].max(initial=first)) for o in slow), default=first)

    def daily(chosen: np.ndarray, measure: int) -> Floats:
        return np.bincount(tallies.day - first, sums[:, measure] * chosen, last - first + 1).astype(np.float64)

    late, overturning = {}, set()
    for outcome in slow:
        pool = in_pool(tallied, tallies, outcome)
        exposure, seen = daily(pool, N), daily(outcomes == outcome, WEIGHT)
        if stream := fit_stream(each[outcome], exposure, first, today, heard, stated):
            late[outcome] = stream.allowing_for_backlog(seen, exposure) if outcome in (TP, FP) else stream
        if is_positive(outcome) and not model.classes:
            negatives, waiting = labels.where(outcomes == outcome + 1), daily(pool & (outcomes == NONE), WEIGHT)
            due = exposure * (1 - stream.shares) * seen.sum() / max(exposure @ stream.shares, 1) if stream else None
            overturning |= {outcome} if _overturns(each[outcome], negatives, waiting, due) else set()
    if late and (TP in late or (TP in prompt and each[TP].weight.sum() > 0)):
        flags = in_pool(tallied, tallies, TP)
        room = flags & ((outcomes == NONE) | ((outcomes == FP) & (TP in overturning)))
        by_day = daily(flags, N), daily(room, WEIGHT), daily(tallies.label >= NONE, N)
        stream = awaiting_overdue(late.get(TP) or Stream.at_once(each[TP], first, last), each[TP], today, *by_day)
        late |= {TP: stream} if TP in late or stream.overdue else {}

    if not late and (stated or untried):
        # There may be late labels that the history has not shown yet.
        prompt = set()
    elif prompt and not slow:
        prompt |= empty
    elif late and last - first >= (stated or RARE_AFTER_DAYS):
        prompt |= {o for o, own in each.items() if own.n.sum() < MIN_LABELS}
    learned = {o: stream for o, stream in late.items() if _is_learned(o, stream, stated)}
    maturity = stated or max((_maturity(stream, last, today) for stream in late.values()), default=0)
    if taper and (tapering := taper.outcomes & each.keys()):
        learned = {o: stream for o, stream in learned.items() if o not in tapering}
        prompt, maturity = prompt - tapering, stated or max(maturity, today - last + max(taper.days, DOUBT_DAYS))
        overturning |= {outcome for outcome in tapering if (outcomes == outcome + 1).any()}
    if stated and not model.classes and FN not in late and (start := tallied.watched_from) is not None:
        # The config says that labels come late, so a first load's 0 may be one that has yet to become a 1.
        overturning |= {FN} if is_unshown(tallies[outcomes == TN], start, today) else set()
    newest = int(tallies.day[outcomes != NONE].max(initial=first - 1))
    doubt_from = min(today - max(maturity, 0 if stated else DOUBT_DAYS), newest + 1)
    unlearned = each.keys() - prompt - learned.keys()
    for own, twin in twins.items():
        if stream := learned.get(twin):
            learned[own] = replace(stream, unit=stream.unit / (tallied.plan.holdout_rate or 1))
        for kind in (unlearned, overturning):
            kind.update([own] if twin in kind else [])
    overruled = (in_pool(tallied, tallies, FN) & np.isin(tallied.outcomes(tallies), FLAGGED)).any()
    confirming = {TP, LET_THROUGH_POSITIVE, *([FN] if overruled and not model.classes else [])} & {*learned, *unlearned}
    kinds = frozenset(overturning), frozenset(confirming), bool(taper and taper.outcomes & unlearned)
    return Delay(
        today, last, bool(ahead.any()), bool(late), learned, frozenset(unlearned), maturity, doubt_from, *kinds
    )


def _beside_sample(tallied: TallySource, delay: Delay) -> Delay:
    """A verdict already stands for the labels that would come later, so none is awaited where there is a sample."""
    if not tallied.reviews or delay.last is None:
        return delay
    open_from = min(delay.today - delay.maturity_days, delay.last)
    days = np.arange(open_from - LOOK_BACK_DAYS, delay.last + 1)
    if not (sampled := tallied.reviews.sampled(days)).any():
        return delay
    ran = np.isin(days, tallied.tallies(BY_DAY, int(days[0]), delay.last).day)
    waits = np.sum(~sampled[ran & (days >= open_from)], axis=0) > 0
    learned = {outcome: stream for outcome, stream in delay.learned.items() if waits[outcome // 2]}
    unlearned = frozenset(outcome for outcome in delay.unlearned if not sampled[-1, outcome // 2])
    return replace(
        delay,
        learned=learned,
        unlearned=unlearned,
        confirming=delay.confirming & {*learned, *unlearned},
        sampled={pool: days[each] for pool, each in enumerate(sampled.T)},
    )


def _read(tallied: TallySource, last: int) -> Tallies:
    """The delay tallies of enough days to show the longest delays, without a review sample's verdicts."""
    days = max(LOOK_BACK_DAYS, (tallied.model.maturity_days or 0) + LEARNING_DAYS)
    while True:
        if reviews := tallied.reviews:
            tallies = reviews.reports(reviews.counted(BY_DELAY, last - days, last))
            tallies = tallies[~np.isin(tallies.day, tallied.unanswerable_days(BY_DELAY, None))]
        else:
            tallies = tallied.exact(BY_DELAY, last - days, last, None)
        # Only what came by the last day tells, or any later load of old labels would.
        waited = (tallies.delay > 2 * days // 3) & (tallies.day + tallies.delay <= last + 1)
        dated = (tallies.delay > 0) & (tallies.day < last - 2 * days // 3)
        if days >= LONGEST_LOOK_BACK or tallies.sums[waited, N].sum() <= 0.005 * tallies.sums[dated, N].sum():
            return tallies
        days *= 2


def _overturns(positives: Labels, negatives: Labels, waiting: Floats, due: Floats | None) -> bool:
    """Whether negatives are settled well before positives, and leave too few unlabelled for those still `due`."""
    late = positives.where(positives.delay > 0)
    if not len(negatives.day) or not len(late.day):
        return False
    settled = 2 * np.average(np.maximum(negatives.delay, 0), weights=negatives.n)
    older = slice(len(waiting) - int(2 * settled))
    wanted = late.weight.sum() if due is None else due[older].sum()
    return bool(np.average(late.delay, weights=late.n) > settled and waiting[older].sum() < wanted / 2)


def _comes_at_once(day: Ints, delay: Ints, n: Floats) -> bool:
    """Judged since the last load of undated labels, or else since the first label that came late.

    Labels that are filled into the predictions' own rows all look prompt in a first load.
    """
    undated, came = delay < 0, day + delay
    start = day[undated].max() + 1 if n[undated].sum() > UNDATED * n.sum() else 0
    late = (delay > 0) & (came >= start)
    if late.any():
        start = came[late].min()
    at_once, later = n[(delay == 0) & (day >= start)].sum(), n[late].sum()
    if np.unique(came[late]).size < MIN_DELIVERIES and late.any():
        # One or two loads of corrections are past once prompt labels have followed for a week.
        return (
            np.unique(day[(delay == 0) & (day > came[late].max())]).size >= DOUBT_DAYS or later <= LATE_SHARE * at_once
        )
    return bool(at_once > 0 and later <= LATE_SHARE * at_once)


def _is_learned(outcome: int, stream: Stream, stated: int | None) -> bool:
    """A few early reports of misses do not show that the chargebacks promised by `maturity_days` are in."""
    if stream.labels < MIN_LABELS or (stated and outcome == FN and stream.reach < 2 * stated // 3):
        return False
    return stream.reach >= min(stated or LEARNING_DAYS, LEARNING_DAYS) or stream.levelled_off


def _maturity(stream: Stream, last: int, today: int) -> int:
    """Days that a stalled feed or a slow queue has left without their labels are not final either."""
    overdue = today - stream.first - np.flatnonzero(stream.overdue.to_come if stream.overdue else [])
    stalled = last - stream.first - stream.reach - stream.gap
    age = stream.maturity + (today - stream.first - stream.reach if stalled > 0 and stream.shares[-1] == 0 else 0)
    return max(age, int(overdue.max(initial=0)))
