"""Predictions sorted by what a late label can still do to a ratio.

A label's delay follows what production did, since that is what sends a case to review, while its outcome
follows the threshold asked about. So a cell is (production's pool, flagged at the threshold, truth), and
a pool here holds the predictions that share the first two.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from monitor.evaluate.counts import FLAGGED, FN, FP, RATIOS, TN, TP, Floats, N
from monitor.evaluate.late.delay import Delay
from monitor.evaluate.late.pools import ACTED_ON, APPROVED, CLOSED, pools_of
from monitor.evaluate.plan import NONE, REPRESENTED, Route
from monitor.evaluate.tallies import Ints, Tallies, TallySource

# Truths.
NEGATIVE, POSITIVE, UNLABELLED = range(3)
LABELS = slice(UNLABELLED)
_OUTCOME = np.array([[TN, FN], [FP, TP]])


@dataclass(frozen=True)
class Cells:
    days: Ints
    n: Floats
    """Shaped (group, day, pool, truth), like the two sums that follow. A group is a segment's value, say."""
    weight: Floats
    """Weight or amount, whichever the ratio is of."""
    weight2: Floats
    hits: Floats
    """Shaped (pool, truth): what a unit of weight adds to the ratio's hits, with `unlabelled` applied."""
    rest: Floats
    streams: Ints
    """Shaped (pool, label): the outcome whose delay such a label has."""
    overturning: np.ndarray
    """Shaped (pool, label): whether such a label replaces a negative one."""
    production: Ints
    """Shaped (pool), like `flagged`: its place among the `pools` of what production did."""
    flagged: Ints
    verdict_units: list[Floats]
    """For hits and rest, shaped (group, day): what a case that a review sample finds adds to it, or else NaN."""

    @classmethod
    def of(
        cls,
        tallied: TallySource,
        delay: Delay,
        tallies: Tallies,
        days: Ints,
        metric: str,
        threshold: float | None,
        class_: int | None,
        groups: Ints | int = 0,
        size: int = 1,
        right: bool = True,
    ) -> Self:
        """From the tallies of consecutive `days`, each in one of `size` groups.

        `right` is whether the model is supposed to be right about the hidden predictions.
        """
        model, ratio = tallied.model, RATIOS[metric]
        blocks = np.isin(tallies.route, (Route.HIDDEN, Route.BLOCKED, Route.LET_THROUGH)).any()
        production, sides = np.divmod(np.arange(2 * (1 + (CLOSED if blocks else APPROVED))), 2)
        streams = 2 * production[:, None] + np.array([1, 0])
        if model.classes:
            # Without a class, every answer counts as flagged and a right one as positive.
            wanted = tallies.decision if class_ is None else class_
            flagged, positive = tallies.decision == wanted, tallies.label == wanted
            pools = np.where(flagged, ACTED_ON, APPROVED)
            streams = np.where(np.isin(streams, (TP, TN)), TP, FN)
        else:
            flagged, positive = np.isin(tallied.outcomes(tallies, threshold), FLAGGED), tallies.label == 1
            pools = pools_of(tallied, tallies)
        truth = np.select([tallies.hidden, tallies.label == NONE], [flagged == right, UNLABELLED], positive)
        cell = ((groups * len(days) + tallies.day - days[0]) * len(sides) + 2 * pools + flagged) * 3 + truth
        seen, shape = tallies.label >= NONE, (size, len(days), len(sides), 3)
        n, weight, weight2 = (
            np.bincount(cell[seen], tallies.sums[seen, measure], np.prod(shape)).astype(np.float64).reshape(shape)
            for measure in (N, ratio.measure, ratio.measure + 1)
        )
        # Refunds can outweigh a cell's other amounts. It then says nothing about a share.
        weight, weight2 = np.where((weight > 0) & (weight2 > 0), [weight, weight2], 0.0)
        assumed = {"unknown": np.full(len(sides), NONE), "negative": _OUTCOME[sides, 0]}
        as_acted = _OUTCOME[sides, (production == ACTED_ON).astype(np.int64)]
        outcomes = np.column_stack([_OUTCOME[sides], assumed.get(model.unlabelled, as_acted)])
        hits, rest = (sum(outcomes == outcome for outcome in side) * np.ones(1) for side in ratio[:2])
        overturning = np.isin(streams, list(delay.overturning))
        units = []
        if (tallies.label == REPRESENTED).any():
            daily = tallied.count(
                tallies, groups * len(days) + tallies.day - days[0], size * len(days), threshold, class_
            )
            each = daily.verdict_units(ratio.measure).reshape(size, len(days), -1)
            units = [np.fmax.reduce(each[..., side], axis=-1) for side in (ratio.hits, ratio.rest)]
            units[0] *= ratio.hit_worth
        hits *= ratio.hit_worth
        return cls(days, n, weight, weight2, hits, rest, streams, overturning, production, sides, units)

    def sum(self, measure: Floats, worth: Floats) -> Floats:
        """A measure summed over pools and truths, each at its worth."""
        return np.asarray(measure.reshape(*measure.shape[:-2], -1) @ worth.ravel())

    def moves(self, side: Floats) -> Floats:
        """Shaped (pool, label): what a side gains when a unit of weight gets that label."""
        return side[:, LABELS] - np.where(self.overturning, side[:, NEGATIVE, None], side[:, UNLABELLED:])

    @cached_property
    def used(self) -> np.ndarray:
        """Shaped (pool): whether it holds any prediction."""
        return np.asarray(self.n.any(axis=(0, 1, 3)))

    @cached_property
    def telling(self) -> np.ndarray:
        """Shaped (pool, label): whether such a label can come, and would change the ratio."""
        awaited = self.used & (self.production != CLOSED)
        return np.asarray(awaited[:, None] & ((self.moves(self.hits) != 0) | (self.moves(self.rest) != 0)))

    @cached_property
    def room(self) -> Floats:
        """Shaped (group, day, pool, label): the weight that may still get such a label."""
        return np.asarray(self.weight[..., UNLABELLED:] + self.weight[..., NEGATIVE, None] * self.overturning)

    @property
    def _filled(self) -> np.ndarray:
        return np.asarray(self.n.any(axis=(0, 3)))[..., None]

    @cached_property
    def open(self) -> np.ndarray:
        """Shaped (day, pool, label): whether such a label can still come and would matter."""
        takers = self.n[..., UNLABELLED:] + self.n[..., NEGATIVE, None] * self.overturning
        # A pool may be empty on one day by chance, while its labels are as late as any.
        return np.asarray(self.telling & (takers.any(axis=0) | ~self._filled))

    def known(self, delay: Delay, slip: int = 0) -> Floats:
        """Shaped (day, pool, label): the share of such labels that is in, or 1 where that does not matter."""
        shares = np.stack([delay.known(outcome, self.days, slip) for outcome in range(self.streams.max() + 1)], axis=-1)
        return np.where(self.open, shares[:, self.streams], 1.0)

    def overdue(self, delay: Delay) -> Floats:
        """Shaped alike: the share that counts as known, and may only be late."""
        return np.asarray(delay.overdue(TP, self.days)[:, None, None] * (self.streams == TP) * self.open)

    def doubted(self, delay: Delay) -> np.ndarray:
        """Shaped (day, pool, label): whether such labels may be missing, in a number that is not known."""
        unlearned = np.isin(self.streams, list(delay.unlearned)) & self.open & self._filled
        return np.asarray(unlearned & (self.days >= delay.doubt_from)[:, None, None])

    def completed(self, coming: Floats) -> Floats:
        """The weights with these labels, shaped like `room`. Positives overturn negatives once no gap is left."""
        negatives, positives, unlabelled = coming[..., NEGATIVE], coming[..., POSITIVE], self.weight[..., UNLABELLED]
        overturned = np.maximum(positives - np.maximum(unlabelled - negatives, 0), 0) * self.overturning[:, POSITIVE]
        return self.weight + np.stack([negatives - overturned, positives, overturned - negatives - positives], axis=-1)
