"""The difference of two sides in one metric, with a 95% interval that allows for pairs, clumps and late labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from math import hypot
from typing import NamedTuple, Self

import numpy as np

from monitor.evaluate.counts import AMOUNT, FN, FP, OUTCOMES, RATIOS, TN, TP, WEIGHT, Z_95, Counts, Floats, wilson
from monitor.evaluate.late.delay import learn_delay
from monitor.evaluate.late.estimates import FinalCounts, final_counts, final_segments
from monitor.evaluate.late.maturity import awaits_labels
from monitor.evaluate.tallies import Ints
from monitor.investigate.sides import Side

MEASURES = (WEIGHT, AMOUNT)
# A clump may last so many days. That is looked for in periods of at least three times as long.
_CLUMP_DAYS = 3
# What Student's t adds to Z_95, in powers of one over the degrees of freedom.
_T_TERMS = (2.372, 2.823, 2.556, 1.59, 1.405)
_POSITIVE, _NEGATIVE = (np.isin(np.arange(OUTCOMES), each) for each in ((TP, FN), (FP, TN)))
_SAME_TRUTH = np.outer(_POSITIVE, _POSITIVE) | np.outer(_NEGATIVE, _NEGATIVE)


@dataclass(frozen=True)
class Measured:
    """A side at one threshold, or on one class."""

    side: Side
    threshold: float | None
    class_: int | None
    counts: Counts
    daily: Counts
    """As it ran, whatever the threshold. Shaped (day)."""
    awaits_labels: bool
    final: FinalCounts | None
    """Shaped (1). Only where it awaits labels."""
    clump: float
    """How many of the labels that it awaits come as one."""

    @classmethod
    def of(cls, side: Side, now: datetime, class_: int | None = None, at: tuple[float, Counts] | None = None) -> Self:
        daily, waits = side.daily(class_), awaits_labels(side.history, now, side.days[1])
        threshold, counts = at or (None, daily.total())
        final = _final(side, now, threshold, class_) if waits else None
        clumps = [stream.clump for stream in learn_delay(side.history, now).learned.values()] if waits else []
        return cls(side, threshold, class_, counts, daily, waits, final, max(clumps, default=1.0))

    @property
    def expected(self) -> Counts:
        return self.final.counts[0] if self.final else self.counts

    def figure(self, metric: str) -> tuple[float, float, float] | None:
        """Its value, and how far down and up the labels still to come may move it. None if it cannot be told."""
        value = low = high = np.nan if self.awaits_labels else float(self.counts.ratio(metric))
        if self.final:
            value, low, high = (float(each[0]) for each in self.final.ratio(metric))
        return None if np.isnan(value) or not self.counts.cases(metric) else (value, value - low, high - value)


def _final(side: Side, now: datetime, threshold: float | None, class_: int | None) -> FinalCounts | None:
    if side.segment is None:
        return final_counts(side.history, now, *side.days, threshold, class_, total=True)
    column, value = side.segment
    split = final_segments(side.history, now, *side.days, column, threshold, class_)
    return split[1][[split[0].index(value)]] if split and value in split[0] else None


def joint_squares(outcomes: tuple[Ints, Ints], sums: tuple[Floats, Floats]) -> Floats:
    """From each pair's outcomes and tally sums: the sums of the first's squares, the products, the second's squares.

    Shaped (measure, 3, first's outcome, second's outcome).
    """
    cell, (one, other) = outcomes[0] * OUTCOMES + outcomes[1], (each[:, MEASURES].T for each in sums)
    products = [each for a, b in zip(one, other, strict=True) for each in (a * a, a * b, b * b)]
    found = [np.bincount(cell, each, OUTCOMES**2) for each in products]
    return np.array(found, np.float64).reshape(len(MEASURES), 3, OUTCOMES, OUTCOMES)


class Difference(NamedTuple):
    value: float
    low: float
    high: float
    shows_clumps: bool
    """Otherwise a side's cases lie on one day, and the interval takes them as independent."""


def difference(one: Measured, other: Measured, metric: str, joint: Floats | None = None) -> Difference | None:
    """The second less the first. `joint` has their `joint_squares`, if they scored the same predictions."""
    if not (first := one.figure(metric)) or not (second := other.figure(metric)):
        return None
    days = round(min(_days_with_cases(each.daily, metric) for each in (one, other)))
    value = centre = second[0] - first[0]
    fewer, more = hypot(second[1], first[2]), hypot(second[2], first[1])
    if joint is None:
        clump = _design_effect((one, other), metric, _own_variance(one, metric) + _own_variance(other, metric), days)
        down, up = _newcombe(one, other, metric, clump)
    else:
        down, up = _paired(one, other, metric, joint[MEASURES.index(RATIOS[metric].measure)], days)
        # Where catches are confirmed late too, as in a holdout, each side's own estimate is the surer one.
        if fewer + more > 0 and sum((shared := _paired_estimate(one, other, metric))[1:]) < fewer + more:
            centre, fewer, more = shared
    low, high = min(centre - hypot(down, fewer), value), max(centre + hypot(up, more), value)
    return Difference(value, max(low, -1.0), min(high, 1.0), days > 1)


def _paired_estimate(one: Measured, other: Measured, metric: str) -> tuple[float, float, float]:
    """The difference once all labels are in, and how far down and up those still to come may move it.

    The same predictions have the same positives. So one estimate of their number serves both, and its error cancels.
    """
    measure = RATIOS[metric].measure
    ours, theirs = (each.counts.of(TP, FN, measure=measure) for each in (one, other))

    def between(first: Counts, second: Counts) -> float:
        positives, sums = first.of(TP, FN, measure=measure) * (theirs / ours if ours else 1), second.sums.copy()
        sums[[FN, TN], measure] += np.array([1, -1]) * (positives - second.of(TP, FN, measure=measure))
        return float(Counts(np.maximum(sums, 0)).ratio(metric) - first.ratio(metric))

    centre = between(one.expected, other.expected)
    moved = [[between(end[0], other.expected) for end in ends] for ends in (one.final.errors if one.final else ())]
    moved += [[between(one.expected, end[0]) for end in ends] for ends in (other.final.errors if other.final else ())]
    shifts = np.nan_to_num(np.reshape(moved, (-1, 2)) - centre)
    return centre, hypot(*shifts.min(axis=1, initial=0)), hypot(*shifts.max(axis=1, initial=0))


def _newcombe(one: Measured, other: Measured, metric: str, clump: float) -> tuple[float, float]:
    """How far down and up chance reaches for independent sides, from their Wilson intervals."""
    a, b = (each.expected.ratio(metric) for each in (one, other))
    a_low, a_high = wilson(a, one.counts.cases(metric) / clump)
    b_low, b_high = wilson(b, other.counts.cases(metric) / clump)
    return hypot(b - b_low, a_high - a), hypot(b_high - b, a - a_low)


def _paired(one: Measured, other: Measured, metric: str, joint: Floats, days: int) -> tuple[float, float]:
    """The same for pairs. Each pair of outcomes has a score interval, which has a width even if none was seen."""
    measure, sides = RATIOS[metric].measure, (one, other)

    def variances(of_one: Counts, of_other: Counts) -> Floats:
        a, b = _influence(of_one, metric)[:, None], _influence(of_other, metric)[None]
        return np.asarray(np.maximum(a**2 * joint[0] - 2 * a * b * joint[1] + b**2 * joint[2], 0))

    clump = _design_effect(sides, metric, float(variances(one.counts, other.counts).sum()), days)
    growth = [np.maximum(each.expected.sums[:, measure] / _nonzero(each.counts.sums[:, measure]), 1) for each in sides]
    variance = variances(one.expected, other.expected) * np.maximum.outer(*growth) * clump
    # Where the two hardly differ, only their own figures show how large a clump is.
    clump = max(clump, *(_design_effect([each], metric, _own_variance(each, metric), days) for each in sides))
    units = [np.pad(np.nan_to_num(each.counts.typical_weights(measure)), (0, OUTCOMES - 4)) for each in sides]
    pull = _influence(other.expected, metric)[None] - _influence(one.expected, metric)[:, None]
    skew = Z_95**2 / 2 * pull * np.minimum.outer(*units) * clump * _SAME_TRUTH
    reach = np.sqrt(Z_95**2 * variance + skew**2)
    return float(np.linalg.norm(reach - skew)), float(np.linalg.norm(reach + skew))


def _nonzero(sums: Floats) -> Floats:
    return np.where(sums > 0, sums, np.inf)


def _influence(counts: Counts, metric: str) -> Floats:
    """How far one more unit of each outcome would move the ratio."""
    ratio, (hits, rest, _, _), influence = RATIOS[metric], counts.parts(metric), np.zeros(OUTCOMES)
    influence[[*ratio.hits]], influence[[*ratio.rest]] = ratio.hit_worth * rest, -hits
    return np.asarray(influence / _nonzero(hits + rest) ** 2)


def _own_variance(measured: Measured, metric: str) -> float:
    """Of its ratio as it ran, were its cases independent."""
    total = measured.daily.total()
    return float(_influence(total, metric) ** 2 @ total.sums[:, RATIOS[metric].measure + 1])


def _days_with_cases(daily: Counts, metric: str) -> float:
    """Their effective number, in which a day with few counts for little."""
    cases = daily.of(*RATIOS[metric].hits, *RATIOS[metric].rest)
    return float(cases.sum() ** 2 / _nonzero((cases**2).sum()))


def _design_effect(sides: Sequence[Measured], metric: str, independent: float, days: int) -> float:
    """How many cases count as one: the variance that whole days show over that of independent cases, and at least 1.

    It includes the step from the normal to Student's t, since few days show a variance only roughly.
    """
    least = max(each.clump for each in sides)
    if days < 2 or independent <= 0:
        return least
    start, end = min(each.side.days[0] for each in sides), max(each.side.days[1] for each in sides)
    moves = np.zeros(end - start + 1)
    for sign, each in zip((-1, 1), sides, strict=False):
        own = each.daily.sums[..., RATIOS[metric].measure] @ _influence(each.daily.total(), metric)
        moves[each.side.days[0] - start :][: len(own)] += sign * own
    if any(each.awaits_labels for each in sides):
        # Figures as seen drift with a day's age, which the changes from day to day leave out.
        variance = float((np.diff(moves) ** 2).sum()) / 2 * days / (days - 1)
    else:
        spans = (1, _CLUMP_DAYS) if days >= 3 * _CLUMP_DAYS else (1,)
        variance = max(float((np.convolve(moves, np.ones(n)) ** 2).sum()) / n * days / (days - n) for n in spans)
    t = Z_95 + sum(term / (days - 1) ** power for power, term in enumerate(_T_TERMS, 1))
    return max((t / Z_95) ** 2 * variance / independent, least)
