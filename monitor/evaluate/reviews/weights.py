"""Turns tallies as they were counted into tallies in which every prediction is stood for once."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from types import MethodType
from weakref import proxy

import numpy as np

from monitor.evaluate.counts import AMOUNT, AMOUNT2, WEIGHT, WEIGHT2, Floats, N, safe_divide
from monitor.evaluate.plan import BY_DELAY, BY_HOUR, NONE, REPRESENTED, UNTOLD
from monitor.evaluate.reviews.codes import Codes
from monitor.evaluate.reviews.design import LEAD_DAYS, SIDES, Design, sides
from monitor.evaluate.tallies import Ints, Tallies, TallySource

Reader = Callable[[str, int, int], Tallies]


class Reviews:
    """`counted` reads the tallies as they were counted. `equal_weights` says that no prediction has a weight."""

    def __init__(self, tallied: TallySource, counted: Reader, equal_weights: bool) -> None:
        # `tallied` holds this, and a reference cycle would keep a model's tallies long after its report is written.
        self.tallied: TallySource = proxy(tallied)
        if isinstance(counted, MethodType) and counted.__self__ is tallied:
            counted = partial(counted.__func__, self.tallied)
        self.counted, self.equal_weights = counted, equal_weights
        self._delays = partial(counted, BY_DELAY)
        self._held: Design | None = None

    def of(self, counted: Reader) -> "Reviews":
        """The same sample, for some of the days counted afresh."""
        alike = copy(self)
        alike.counted = counted
        return alike

    def design(self, days: Ints) -> tuple[Design, Ints]:
        """One that holds for these days, and their places in it."""
        first, last, held = int(days.min()) - LEAD_DAYS, int(days.max()), self._held
        if held is None or first < held.first or last > held.last:
            first, last = (min(first, held.first), max(last, held.last)) if held else (first, last)
            delays = self._delays(first, last)
            held = self._held = Design(self.tallied, delays, first, last, self.equal_weights)
        return held, days - held.first

    def sampled(self, days: Ints) -> np.ndarray:
        """Shaped (day, side): whether the sample decides the figures there, or the lack of one leaves none."""
        design, day = self.design(days)
        found = design.sampled[day] | design.untold[day, None]
        return np.repeat(found.any(axis=1, keepdims=True), SIDES, 1) if self.tallied.model.classes else found

    def speaks_for(self, tallies: Tallies) -> np.ndarray:
        """The same for each of some tallies."""
        if not len(tallies):
            return np.zeros(0, bool)
        return np.asarray(self.sampled(tallies.day)[np.arange(len(tallies)), sides(self.tallied, tallies)])

    def weighed(self, tallies: Tallies, grouping: str) -> Tallies:
        """Numbers of rows stay as they are."""
        if not len(tallies) or grouping == BY_HOUR:
            return tallies
        (design, day), side, codes = self.design(tallies.day), sides(self.tallied, tallies), Codes.of(tallies.label)
        verdicts, covered = design.are_verdicts(codes, day, side), design.covered[day, side]
        factors = _unsampled(tallies, codes, design.unit[day, side])
        strata = day[verdicts], side[verdicts], codes.stratum[verdicts]
        kinds = design.kinds(tallies, codes)[verdicts]
        factors[verdicts] = design.verdict_factors[strata] * design.kind_factors[*strata, kinds]
        reports = (codes.label >= 0) & ~codes.answered
        last_class = design.report_factors.shape[-1] - 1
        factors[reports] = design.report_factors[day, side, np.clip(codes.label, 0, last_class)][reports]
        sums = _scaled(tallies.sums, factors)
        rest = covered & (codes.label == NONE)
        sums[rest, WEIGHT2] = (sums[:, N] * design.one_in[day, side])[rest]
        label = np.where(design.untold[day] & (codes.label >= NONE), UNTOLD, np.where(rest, REPRESENTED, codes.label))
        return replace(tallies, label=label, sums=sums)

    def reports(self, tallies: Tallies) -> Tallies:
        """The same tallies without the verdicts that `weighed` sets beside other labels."""
        if not len(tallies):
            return tallies
        (design, day), side, codes = self.design(tallies.day), sides(self.tallied, tallies), Codes.of(tallies.label)
        verdicts, sampled = design.are_verdicts(codes, day, side), design.sampled[day, side]
        factors = np.where(verdicts & ~sampled, 1.0, _unsampled(tallies, codes, design.unit[day, side]))
        label = np.where(verdicts & sampled, NONE, codes.label)
        return replace(tallies, label=label, sums=_scaled(tallies.sums, factors))


def _unsampled(tallies: Tallies, codes: Codes, unit: Floats) -> Floats:
    """The factors that take a sample's weight off its predictions again."""
    own = np.nan_to_num(safe_divide(unit * tallies.sums[:, N], tallies.sums[:, WEIGHT]))
    return np.where(codes.answered | codes.pending, own, 1.0)


def _scaled(sums: Floats, factors: Floats) -> Floats:
    scaled = sums.copy()
    scaled[:, [WEIGHT, AMOUNT]] *= factors[:, None]
    scaled[:, [WEIGHT2, AMOUNT2]] *= factors[:, None] ** 2
    return scaled
