"""Which values of a segment column account for a drop in a ratio.

A value's part is how far its cases now pull the ratio under the reference, less how far they did before.
The parts add up to the drop, whether a value got worse or a weak one grew.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from monitor.days import DayRange
from monitor.evaluate.counts import MEASURES, OUTCOMES, Counts, Floats, safe_divide
from monitor.evaluate.figures import plain_number
from monitor.evaluate.late.estimates import FinalCounts, final_counts, final_segments
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.plan import by_segment
from monitor.evaluate.tallies import Tallies, TallySource
from monitor.formatting import percent
from monitor.investigate.answer import days_before
from monitor.metrics import ERROR_RATES

# The chance of naming any value of any column when the drop is the same everywhere.
_FALSE_LEADS = 0.05
# To be named, a value must hold this much of the drop, and drop this many times as far as the rest.
_MIN_SHARE, _MIN_CONCENTRATION = 0.05, 2
# A value with more of the predictions is the model itself, unless it has only now grown so large.
_NEARLY_ALL = 0.9
# An earlier period with fewer cases is no reference.
_MIN_CASES_BEFORE = 20
_NO_DAYS = (0, -1)

# The least and the most that a ratio can be, where blocking leaves no more. The ratio itself is then None.
Ends = tuple[float, float] | None


@dataclass(frozen=True)
class SegmentPart:
    column: str
    value: str
    ratio: float | None
    before: float | None
    cases: float
    """The effective number of cases behind `ratio`."""
    case_share: float
    case_share_before: float | None
    part: float
    """In points of the ratio. Negative for a value that made things better."""
    share: float | None
    """`part` over the whole drop. None where the ratio did not drop."""
    cause: Literal["rate", "mix", "new"]
    """What most of `part` comes from: the value's own ratio, its share of the cases, or its being new."""
    stands_out: bool
    """Whether it fell further than the rest, beyond what chance would do to one of this many values."""
    ends: Ends = None
    ends_before: Ends = None


@dataclass(frozen=True)
class Drop:
    metric: str
    period: DayRange
    ratio: float | None
    reference: float | None
    before: DayRange | None
    """The days that `reference` comes from. None where it is the floor."""
    estimated: bool
    """Whether the ratios allow for labels still to come."""
    parts: list[SegmentPart]
    """Every value of every column: those that stand out, then the rest, each by falling `part`."""
    bounds: Sequence[float] = ()
    """Those of the model's floors on the metric."""
    ends: Ends = None
    ends_before: Ends = None

    def worded(self, ratio: float | None, ends: Ends) -> str:
        return " to ".join(percent(each, self.bounds) for each in ends or [ratio])

    @property
    def leading(self) -> list[SegmentPart]:
        return [part for part in self.parts if part.stands_out]


def find_drop(
    tallied: TallySource,
    now: datetime,
    first: int,
    last: int,
    metric: str = "recall",
    bound: float | None = None,
    threshold: float | None = None,
    class_: int | None = None,
    columns: Sequence[str] | None = None,
) -> Drop:
    """A period against the one before; against the floor's `bound` if that one was under it too, or empty.

    Where blocking only bounds the ratio, the drop is that of its best case, as for an alert.
    """
    sign = -1 if metric in ERROR_RATES else 1
    earlier_days = days_before(first, last)
    ratio, ends, estimated = _whole(tallied, now, first, last, metric, threshold, class_)
    reference, ends_before, _ = _whole(tallied, now, earlier_days[0], earlier_days[1], metric, threshold, class_)
    earlier = tallied.daily(*earlier_days, threshold, class_).total().supposing(right=True)
    before: DayRange | None = earlier_days
    if earlier.cases(metric) < _MIN_CASES_BEFORE or (bound is not None and sign * (reference - bound) < 0):
        before, ends_before, reference = None, None, np.nan if bound is None else bound
    columns = tallied.model.segments if columns is None else columns
    parts = []
    for column in columns:
        periods = [(first, last), before or _NO_DAYS]
        values, counts = _by_value(tallied, column, periods, threshold, class_)
        finals = [final_segments(tallied, now, *days, column, threshold, class_) for days in periods]
        sides = _Side(counts[0], metric, values, finals[0]), _Side(counts[1], metric, values, finals[1])
        parts += _parts(column, values, *sides, reference, sign, _FALSE_LEADS / len(columns))
    parts.sort(key=lambda part: (not part.stands_out, not part.cases, -part.part))
    bounds = tallied.model.bounds(metric)
    shown = _unless(ends, ratio), _unless(ends_before, reference)
    return Drop(metric, (first, last), *shown, before, estimated, parts, bounds, ends, ends_before)


def _unless(ends: Ends, ratio: float) -> float | None:
    return None if ends else plain_number(ratio)


def _ends(counts: Counts, metric: str) -> list[Ends]:
    lows, highs = counts.bounds(lambda each: each.ratio(metric))
    each = zip(lows.tolist(), highs.tolist(), counts.is_bounded(metric), strict=True)
    return [(low, high) if bounded else None for low, high, bounded in each]


def _whole(
    tallied: TallySource, now: datetime, first: int, last: int, metric: str, threshold: float | None, class_: int | None
) -> tuple[float, Ends, bool]:
    """The whole model's ratio at its best, its bounds, and whether these are estimates."""
    if last >= first_provisional(tallied, now):
        final = final_counts(tallied, now, first, last, threshold, class_, total=True)
        if final and not np.isnan(best := final.supposing(right=True).ratio(metric).value[0]):
            return float(best), _ends(final.counts, metric)[0], True
    seen = tallied.daily(first, last, threshold, class_).total()
    return float(seen.supposing(right=True).ratio(metric)), _ends(seen[None], metric)[0], False


def _by_value(
    tallied: TallySource, column: str, periods: Sequence[DayRange], threshold: float | None, class_: int | None
) -> tuple[list[str], Counts]:
    """A column's values, and their counts shaped (period, value)."""
    each = [tallied.total(by_segment(column), *days, threshold) for days in periods]
    tallies = Tallies.joined(each)
    values, places = tallies.distinct()
    bins = np.repeat(np.arange(len(each)), list(map(len, each))) * len(values) + places
    flat = tallied.count(tallies, bins, len(each) * len(values), threshold, class_)
    return values, Counts(flat.sums.reshape(len(each), len(values), OUTCOMES, MEASURES))


class _Side:
    """One period's figures for each value of a column."""

    def __init__(
        self, counts: Counts, metric: str, values: list[str], final: tuple[list[str], FinalCounts] | None
    ) -> None:
        best, self.ends = counts.supposing(right=True), _ends(counts, metric)
        hits, rest, hits2, rest2 = best.parts(metric)
        self.volume, self.cases = counts.volume, best.cases(metric)
        if final and _can_tell(final_best := final[1].supposing(right=True), metric):
            places = np.searchsorted(np.array(values, object), np.array(final[0], object))
            for place, ends in zip(places, _ends(final[1].counts, metric), strict=True):
                self.ends[place] = ends
            sides = np.zeros((2, len(values)))
            sides[:, places] = final_best.counts.parts(metric)[:2]
            (hits, hits2), (rest, rest2) = _grown(hits, hits2, sides[0]), _grown(rest, rest2, sides[1])
        total = (hits + rest).sum()
        self.known, self.ratios = bool(total > 0), safe_divide(hits, hits + rest)
        self.ratio = float(np.nan_to_num(safe_divide(hits.sum(), total)))
        self.mix = mix = np.nan_to_num(safe_divide(hits + rest, total))
        self.pull = self.pull_under(self.ratio)
        spread = np.nan_to_num(safe_divide(hits2 * (1 - self.ratio) ** 2 + rest2 * self.ratio**2, total**2))
        seen = (1 - mix) ** 2 * spread + mix**2 * (spread.sum() - spread)
        expected = mix * (1 - mix) * spread.sum()
        # As in Bernstein's bound: a few rare mistakes in a small value tell less than a normal curve says.
        self.variance = np.maximum(expected, (2 * expected + seen) / 3)

    def pull_under(self, reference: float) -> Floats:
        return np.asarray(np.nan_to_num(self.mix * (reference - self.ratios)))


def _can_tell(final: FinalCounts, metric: str) -> bool:
    """Whether the delay is learned of every kind of label that could move this ratio."""
    return not np.isnan(final.figure(lambda counts: np.array(counts.parts(metric)[:2])).value).any()


def _grown(seen: Floats, squares: Floats, final: Floats) -> tuple[Floats, Floats]:
    """One side of a ratio at its final size. The cases seen stand for the rest, and so weigh more."""
    one = float(np.nan_to_num(safe_divide(squares.sum(), seen.sum()), nan=1))
    return final, squares + np.maximum(final**2 - seen**2, 0) * one / (np.maximum(seen, 0) + one)


def _parts(
    column: str, values: list[str], now: _Side, then: _Side, reference: float, sign: int, false_leads: float
) -> list[SegmentPart]:
    if not values:
        return []
    # With nothing to compare with, values are set against the period's own ratio, and there is no drop.
    compared = not np.isnan(reference)
    part = sign * (now.pull_under(reference if compared else now.ratio) - then.pull)
    shares = safe_divide(part, part.sum() if round(part.sum(), 12) > 0 else 0)
    own = sign * np.nan_to_num(now.mix * (then.ratios - now.ratios))
    new, by_mix = then.known & (then.volume == 0), (then.mix > 0) & (abs(part - own) > abs(own))
    stands_out = _stands_out(part, now, then, sign, false_leads) & ((shares > 0) | (compared & ~by_mix))
    stands_out &= ~np.logical_and.reduce([side.volume >= _NEARLY_ALL * side.volume.sum() for side in (now, then)])
    # A new version that takes over leaves no rest to stand out from.
    variance = sum(np.nan_to_num(safe_divide(s.ratio * (1 - s.ratio), s.cases.sum())) for s in (now, then))
    stands_out |= new & (now.mix > _NEARLY_ALL) & (shares > 0) & (part > 2 * np.sqrt(variance))
    return [
        SegmentPart(
            column,
            value,
            _unless(now.ends[at], now.ratios[at]),
            _unless(then.ends[at], then.ratios[at]),
            float(now.cases[at]),
            float(now.mix[at]),
            float(then.mix[at]) if then.known else None,
            float(part[at]),
            plain_number(shares[at]),
            "new" if new[at] else "mix" if by_mix[at] else "rate",
            bool(stands_out[at]),
            now.ends[at],
            then.ends[at],
        )
        for at, value in enumerate(values)
    ]


def _stands_out(part: Floats, now: _Side, then: _Side, sign: int, false_leads: float) -> NDArray[np.bool_]:
    error, drop = np.sqrt(now.variance + then.variance) + 1e-12, part.sum()
    bar = NormalDist().inv_cdf(1 - false_leads / len(part))
    beyond_chance = (sign * (now.pull - then.pull) > bar * error) & (part > 2 * error)
    concentrated = part * (1 - now.mix) >= _MIN_CONCENTRATION * (drop - part) * now.mix
    # With millions of cases any change is beyond chance, so it must also be large enough to matter.
    least = _MIN_SHARE * np.maximum(drop, now.mix * min(now.ratio, 1 - now.ratio))
    return np.asarray(beyond_chance & concentrated & (part >= least))
