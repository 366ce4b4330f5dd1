"""Confusion counts, and every ratio and interval drawn from them.

All values are arrays, shaped like the leading axes of the counts (days, say). Undefined is NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.config.model import Costs
from monitor.metrics import METRICS

Floats = NDArray[np.float64]

# Outcomes.
TP, FP, FN, TN, UNKNOWN_FLAGGED, UNKNOWN_PASSED = range(6)
OUTCOMES = 6
FLAGGED, PASSED = [TP, FP, UNKNOWN_FLAGGED], [FN, TN, UNKNOWN_PASSED]
# For each of the four outcomes, the unknown one with the same decision.
_UNKNOWN_SIDE = [UNKNOWN_FLAGGED, UNKNOWN_FLAGGED, UNKNOWN_PASSED, UNKNOWN_PASSED]
# Measures. N is never weighted, AMOUNT always is. LABELLED counts real labels, not those that
# `unlabelled` assumes. DECIDED counts recorded decisions.
N, WEIGHT, WEIGHT2, AMOUNT, AMOUNT2, SCORE, SCORE2, LABELLED, UNSCORED, DECIDED = range(10)
# Of blocked predictions: those that nothing stands for, and then the weight of those that a holdout stands for.
# HELD2 over HELD is what one weighs that is let through.
HIDDEN, HIDDEN_WEIGHT, HIDDEN_AMOUNT, HELD, HELD2 = range(10, 15)
# The predictions that a review sample's verdicts stand for. ONE_IN over that is what a verdict weighs.
REPRESENTED, ONE_IN = range(15, 17)
MEASURES = 17

Z_95 = 1.959963984540054
UNSEEN = 2


class Ratio(NamedTuple):
    """hits / (hits + rest), where each is a sum of outcomes."""

    hits: tuple[int, ...]
    rest: tuple[int, ...]
    measure: int
    hit_worth: int


_CELLS = {"tp": TP, "fp": FP, "fn": FN, "tn": TN}
# The registry's metrics, by their places in an array of counts.
RATIOS = {
    name: Ratio(
        tuple(_CELLS[cell] for cell in metric.hits),
        tuple(_CELLS[cell] for cell in metric.rest),
        AMOUNT if metric.of_amounts else WEIGHT,
        metric.hit_worth,
    )
    for name, metric in METRICS.items()
}


def safe_divide(part: Any, whole: Any) -> Floats:
    """part / whole, undefined where there is no whole."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.asarray(whole) > 0, np.divide(part, whole), np.nan)


def wilson(ratio: Floats, cases: Floats) -> tuple[Floats, Floats]:
    """The 95% Wilson score interval."""
    pull = safe_divide(Z_95**2, cases)
    centre = (ratio + pull / 2) / (1 + pull)
    reach = np.sqrt(np.maximum(pull * ratio * (1 - ratio) + pull**2 / 4, 0)) / (1 + pull)
    return np.where(ratio <= 0, 0.0, centre - reach), np.where(ratio >= 1, 1.0, centre + reach)


@dataclass(frozen=True)
class Counts:
    sums: Floats
    """Shaped (..., outcome, measure)."""

    def __getitem__(self, index: Any) -> "Counts":
        return Counts(self.sums[index])

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.sums + other.sums)

    def total(self, axis: int = 0) -> "Counts":
        """A period's ratios come from these summed counts, never from a mean of ratios."""
        return Counts(self.sums.sum(axis=axis))

    def of(self, *outcomes: int, measure: int = WEIGHT) -> Floats:
        """One measure summed over some outcomes, or over all."""
        chosen = self.sums[..., measure]
        return np.asarray(chosen[..., outcomes].sum(axis=-1) if outcomes else chosen.sum(axis=-1))

    @property
    def tp(self) -> Floats:
        return self.of(TP)

    @property
    def fp(self) -> Floats:
        return self.of(FP)

    @property
    def fn(self) -> Floats:
        return self.of(FN)

    @property
    def tn(self) -> Floats:
        return self.of(TN)

    @property
    def volume(self) -> Floats:
        return self.of(measure=N)

    @property
    def flagged(self) -> Floats:
        return self.of(TP, FP, UNKNOWN_FLAGGED, measure=N)

    @property
    def unlabelled(self) -> Floats:
        """The predictions outside the four counts."""
        return self.of(UNKNOWN_FLAGGED, UNKNOWN_PASSED, measure=N)

    @property
    def represented(self) -> Floats:
        """Those of them that a review sample's verdicts stand for."""
        return self.of(measure=REPRESENTED)

    @property
    def left_out(self) -> Floats:
        return self.unlabelled - self.represented

    @property
    def unscored(self) -> Floats:
        return self.of(measure=UNSCORED)

    @property
    def is_weighted(self) -> NDArray[np.bool_]:
        """Whether some prediction stands for more or less than itself."""
        return np.asarray(~np.isclose(self.of(measure=WEIGHT2), self.volume))

    def parts(self, metric: str) -> tuple[Floats, Floats, Floats, Floats]:
        """A ratio's hits and rest, then the sum of squared weights of each."""
        hits, rest, measure, worth = RATIOS[metric]
        return (
            self.of(*hits, measure=measure) * worth,
            self.of(*rest, measure=measure),
            self.of(*hits, measure=measure + 1) * worth**2,
            self.of(*rest, measure=measure + 1),
        )

    @property
    def hidden(self) -> Floats:
        """The blocked predictions whose outcome can never be seen, with no holdout to stand for them."""
        return self.of(measure=HIDDEN)

    def hides(self, *outcomes: int) -> NDArray[np.bool_]:
        """Whether some hidden prediction may have one of these outcomes."""
        return self.of(*{_UNKNOWN_SIDE[outcome] for outcome in outcomes}, measure=HIDDEN) > 0

    def is_bounded(self, metric: str) -> NDArray[np.bool_]:
        """Whether hidden predictions leave only bounds for a ratio."""
        return self.hides(*RATIOS[metric].hits, *RATIOS[metric].rest)

    def supposing(self, right: bool) -> "Counts":
        """Were the model right about every hidden prediction, or wrong. Each figure is then at its best, or worst."""
        sums = self.sums.copy()
        for unknown, outcome in zip((UNKNOWN_FLAGGED, UNKNOWN_PASSED), (TP, TN) if right else (FP, FN), strict=True):
            n, weight, amount = (self.sums[..., unknown, each] for each in (HIDDEN, HIDDEN_WEIGHT, HIDDEN_AMOUNT))
            moved = np.stack([n, weight, weight**2 / np.maximum(n, 1), amount, amount**2 / np.maximum(n, 1)], axis=-1)
            sums[..., outcome, :SCORE] += moved
            sums[..., unknown, :SCORE] -= moved
        sums[..., HIDDEN:HELD] = 0
        return Counts(sums)

    def bounds(self, of: Callable[["Counts"], Floats]) -> tuple[Floats, Floats]:
        """The least and the most that a figure can be, whatever the hidden predictions are."""
        best, worst = of(self.supposing(right=True)), of(self.supposing(right=False))
        return np.fmin(best, worst), np.fmax(best, worst)

    def amount(self, outcome: int) -> Floats:
        """Undefined where hidden predictions may add to it."""
        return np.where(self.hides(outcome) | self.lacks_verdicts(outcome), np.nan, self.of(outcome, measure=AMOUNT))

    def ratio(self, metric: str) -> Floats:
        """Undefined where it is only bounded, lacks verdicts, or an earlier release took refunds off a sum."""
        hits, rest, _, _ = self.parts(metric)
        is_negative = METRICS[metric].of_amounts & (np.minimum(hits, rest) < -1e-6 * abs(hits + rest))
        untold = self.is_bounded(metric) | self.lacks_verdicts(*RATIOS[metric].hits, *RATIOS[metric].rest)
        return np.where(untold | is_negative, np.nan, safe_divide(hits, hits + rest))

    def lacks_verdicts(self, *outcomes: int) -> NDArray[np.bool_]:
        """Whether the verdicts that stand for most of such an outcome's side all lie elsewhere, in other segments."""
        lacking = np.zeros(self.sums.shape[:-2], bool)
        for *known, unknown in (FLAGGED, PASSED):
            if {*known} & {*outcomes} and (represented := self.of(unknown, measure=REPRESENTED)).any():
                rows = self.of(*known, measure=N)
                lacking |= (represented > rows) & np.isclose(self.of(*known), rows)
        return lacking

    def cases(self, metric: str) -> Floats:
        """The effective sample size: how many unweighted cases would pin the ratio down as well."""
        hits, rest, hits2, rest2 = self.parts(metric)
        ratio, (hit_outcomes, rest_outcomes, measure, worth) = safe_divide(hits, hits + rest), RATIOS[metric]
        typical = self.typical_weights(measure)
        if measure == WEIGHT and {*hit_outcomes, *rest_outcomes} in ({TP, FN}, {FP, TN}):
            hits2, rest2 = (self._squares(outcome) for outcome in (*hit_outcomes, *rest_outcomes))
        # Each outcome is given a few cases more, since a heavy one may by chance have few or none.
        hit_weight, rest_weight = (
            safe_divide(squares + UNSEEN * (each**2).sum(axis=-1), total + UNSEEN * each.sum(axis=-1))
            for total, squares, each in (
                (hits, hits2, typical[..., hit_outcomes] * worth),
                (rest, rest2, typical[..., rest_outcomes]),
            )
        )
        return np.nan_to_num(safe_divide(hits + rest, (1 - ratio) * hit_weight + ratio * rest_weight))

    def _squares(self, outcome: int) -> Floats:
        """An outcome's squared weights, less what a review sample cannot add to its variance.

        Where verdicts are scaled to the number of predictions on their side, only their split is left to chance.
        """
        side, squares = FLAGGED if outcome in FLAGGED else PASSED, self.of(outcome, measure=WEIGHT2)
        if not (represented := self.of(side[2], measure=REPRESENTED)).any():
            return squares
        (other,), own, known = {*side[:2]} - {outcome}, self.of(outcome), self.of(*side[:2])
        share = safe_divide(own, known)
        split = (1 - share) ** 2 * (squares - own) + share**2 * (self.of(other, measure=WEIGHT2) - self.of(other))
        is_scaled = (represented > 0) & np.isclose(known, self.of(*side[:2], measure=N) + represented, rtol=1e-9)
        return np.where(is_scaled, own + split, squares)

    def typical_weights(self, measure: int) -> Floats:
        """What a case of each of the four outcomes weighs, seen or not.

        Samples and holdouts are drawn by decision, so an unseen one weighs like the others on its side of
        the threshold. Failing those, or for an amount, it may weigh like the heaviest.
        """
        seen = safe_divide(self.sums[..., :4, measure + 1], self.sums[..., :4, measure])
        alike = seen if measure == AMOUNT else np.where(np.isnan(seen), seen[..., [FP, TP, TN, FN]], seen)
        typical = np.where(np.isnan(alike), np.fmax.reduce(seen, axis=-1, keepdims=True), alike)
        # Beside reviewed cases, a holdout's or a sample's heavy ones may be missing altogether.
        return np.asarray(np.fmax(typical, self.unseen_units(measure)))

    def unseen_units(self, measure: int) -> Floats:
        return np.fmax(self.let_through_units(measure), self.verdict_units(measure))

    def verdict_units(self, measure: int) -> Floats:
        """For each of the four outcomes: the weight or amount of a case that a review sample finds, if one can."""
        known, unknown = self.sums[..., :4, :], self.sums[..., _UNKNOWN_SIDE, :]
        represented = unknown[..., REPRESENTED]
        weight = np.minimum(safe_divide(unknown[..., ONE_IN], represented), unknown[..., WEIGHT] + 1)
        if measure != AMOUNT:
            return np.asarray(weight)
        own, usual = (safe_divide(each[..., AMOUNT], each[..., WEIGHT]) for each in (known, unknown))
        return np.asarray(weight * np.fmax(own, usual))

    def let_through_units(self, measure: int) -> Floats:
        """For each of the four outcomes: the weight or amount of one case that is let through, if any can be."""
        unknown = self.sums[..., _UNKNOWN_SIDE, :]
        size = safe_divide(unknown[..., AMOUNT], unknown[..., WEIGHT]) if measure == AMOUNT else 1
        return safe_divide(unknown[..., HELD2], unknown[..., HELD]) * size

    def interval(self, metric: str) -> tuple[Floats, Floats]:
        """Of 95%, or else the bounds. Those take in the intervals of both ends where the labels are a sample."""
        ends = wilson(self.ratio(metric), self.cases(metric))
        if not (bounded := self.is_bounded(metric)).any():
            return ends
        sampled = (self.unlabelled > self.hidden) | ~np.isclose(self.of(measure=WEIGHT2), self.of())

        def end(side: int) -> Floats:
            each = self.bounds(lambda known: np.where(sampled, known.interval(metric)[side], known.ratio(metric)))
            return np.where(bounded, each[side], ends[side])

        return end(0), end(1)

    @property
    def baseline_accuracy(self) -> Floats:
        """What always guessing the commoner of two classes would score."""
        positives, negatives = self.of(TP, FN), self.of(FP, TN)
        return safe_divide(np.maximum(positives, negatives), (positives + negatives) * (self.hidden == 0))

    @property
    def positive_rate(self) -> Floats:
        return safe_divide(self.of(TP, FN), self.of(TP, FP, FN, TN) * (self.hidden == 0))

    def can_price(self, costs: Costs) -> bool:
        """Not if a mistake costs its amount, and these counts have no amounts."""
        return "amount" not in (costs.fp, costs.fn) or bool(self.of(TP, FP, FN, measure=AMOUNT).any())

    def cost(self, costs: Costs) -> Floats:
        fp, fn = (
            self.amount(outcome)
            if price == "amount"
            else np.where(self.hides(outcome) & (price > 0), np.nan, self.of(outcome) * price)
            for outcome, price in ((FP, costs.fp), (FN, costs.fn))
        )
        return fp + fn
