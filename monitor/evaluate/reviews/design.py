"""What each day's review sample stands for, worked out from the delay tallies.

Labels outside the sample, which are called reports here, are a census of the predictions that they name. The
sample's verdicts stand for all the others of their day and side: those that production passed, say.
"""

from functools import cached_property

import numpy as np

from monitor.evaluate.counts import WEIGHT, WEIGHT2, Floats, N, safe_divide
from monitor.evaluate.late.pools import APPROVED, CLOSED, pools_of
from monitor.evaluate.plan import NONE
from monitor.evaluate.reviews.codes import STRATA, Codes
from monitor.evaluate.tallies import Ints, Tallies, TallySource

# For so long after a sampled day, one without a sample cannot be told. Then `unlabelled` applies again.
GAP_DAYS = 14
LEAD_DAYS = 3 * GAP_DAYS
# A side that has labels for all but this share of its predictions needs no sample.
_NEARLY_WHOLE = 0.05
SIDES = CLOSED + 1
# The share of mistakes that is reported, and their number, are each worked out from the other so many times.
_ROUNDS = 12


def sides(tallied: TallySource, tallies: Tallies) -> Ints:
    """Their `pools`, by what production did. A model with `classes` has only one side."""
    return np.full(len(tallies), APPROVED) if tallied.model.classes else pools_of(tallied, tallies)


def _sum_lately(daily: Floats) -> Floats:
    """Over each day and the GAP_DAYS before."""
    running = np.cumsum(daily, axis=0)
    running[GAP_DAYS + 1 :] -= running[: -GAP_DAYS - 1].copy()
    return running


def _lately(daily: np.ndarray) -> np.ndarray:
    """Whether there was any on those days."""
    return _sum_lately((daily > 0).astype(np.float64)) > 0


class Design:
    """Arrays are shaped (day, side), unless they say otherwise. The first LEAD_DAYS days only inform the rest."""

    def __init__(self, tallied: TallySource, delays: Tallies, first: int, last: int, equal_weights: bool) -> None:
        self.first, self.last, self._model, self._equal_weights = first, last, tallied.model, equal_weights
        self._tallies, self._day, self._side = delays, delays.day - first, sides(tallied, delays)
        self._codes = codes = Codes.of(delays.label)
        self._plain = (codes.label >= 0) & ~codes.answered
        self._sources = np.unique([0, *codes.source.tolist(), *delays.feed.tolist()])
        self._classes = max(int(codes.label.max(initial=0)), 1) + 1

        unlabelled = delays.label == NONE
        self._rest = self._sum(WEIGHT, unlabelled)
        # Where a draw took every prediction, each stands only for itself.
        undrawn, drawn = (
            safe_divide(self._sum(WEIGHT, each), self._sum(N, each)) for each in (unlabelled | self._plain, codes.drawn)
        )
        self.unit: Floats = np.nan_to_num(np.where(np.isnan(undrawn), drawn, undrawn), nan=1.0)
        """What a prediction weighs of itself."""
        seen = self._sum(N, codes.label >= NONE)
        self._whole = self._sum(N, codes.label == NONE) <= _NEARLY_WHOLE * seen
        # The labels that a source of verdicts gave to predictions which were not drawn.
        self._stray = self._plain & self._reviewing[self._day, np.searchsorted(self._sources, delays.feed)]
        self._overtaken = self._whole & (self._sum(N, self._stray) > 0)
        verdicts = self._are_verdicts = self.are_verdicts(codes, self._day, self._side)
        self._returned, self._awaited = (
            self._sum(WEIGHT, each, codes.stratum, STRATA) for each in (verdicts, codes.pending & codes.drawn)
        )
        self.verdicts, self.awaited = self._sum(N, verdicts), self._sum(N, codes.pending)

        # Weighted labels alone already stand for the rest under `unknown`, and are left as they are.
        reports = self._sum(N, (codes.label >= 0) & ~verdicts)
        mixed = _lately(reports + self._sum(N, codes.drawn)) | (self._model.unlabelled != "unknown")
        begun = self._any_lately(verdicts & codes.drawn) | self._is_own_sample()
        self.unweighed = ~begun[:, 0] & (self._sum(N, codes.answered & codes.drawn).sum(axis=1) > 0)
        """Shaped (day): whether drawn predictions have labels, of which none can be told to be a verdict."""
        self.sampled = begun & mixed & _lately(self.verdicts + self.awaited)
        """Whether the sample speaks for the predictions without a label, and not `unlabelled`."""
        answers = self._returned.sum(axis=-1) > 0
        silent = ((self._awaited > 0) & (self._returned == 0)).any(axis=-1) | ~answers
        # Reports that share the reviewers' source pass for verdicts, even on a day that they have not got to.
        begun_on = self._sum(N, verdicts & self._rightly_passed).any(axis=1, keepdims=True)
        silent |= ~begun_on & (self._sum(N, self._stray) > 0) & (self._awaited.sum(axis=-1) > 0)
        self.untold = (self.sampled & silent & ~self._whole).any(axis=1)
        """Shaped (day): whether some of its predictions have nothing to stand for them."""
        self.covered = self.sampled & ~silent & ~self.untold[:, None]

    def _sum(self, measure: int, chosen: np.ndarray, keys: Ints | None = None, size: int = 1) -> Floats:
        """With `keys`, shaped (day, side, key)."""
        cell, days = (self._day * SIDES + self._side) * size + (0 if keys is None else keys), self.last - self.first + 1
        sums = np.bincount(cell, self._tallies.sums[:, measure] * chosen, days * SIDES * size).astype(np.float64)
        return sums.reshape(days, SIDES) if keys is None else sums.reshape(days, SIDES, size)

    def _any_lately(self, chosen: np.ndarray) -> np.ndarray:
        """Shaped (day, 1)."""
        return _lately(self._sum(N, chosen).sum(axis=1, keepdims=True))

    @cached_property
    def _rightly_passed(self) -> np.ndarray:
        """Whether each tally's label says so, which chargebacks and users' reports never do."""
        label = self._codes.label
        if self._model.classes:
            return np.asarray(label == self._tallies.decision)
        return np.asarray((label == 0) & (self._side == APPROVED))

    def kinds(self, tallies: Tallies, codes: Codes) -> Ints:
        """Users report one kind of label on each side: the positives or the negatives, or else the wrong answers."""
        return np.asarray(codes.label != (tallies.decision if self._model.classes else 0), np.int64)

    def _is_own_sample(self) -> np.ndarray:
        """Shaped (day, 1): whether the labels that bring a weight are a sample of predictions, and not of reports."""
        own, lately = self._codes.answered & ~self._codes.drawn, self._any_lately
        confirms = lately(own & self._rightly_passed)
        if self._model.classes:
            return confirms
        return np.asarray(confirms | (~lately(own & (self._side == APPROVED)) & lately(own & (self._codes.label == 1))))

    @cached_property
    def _reviewing(self) -> np.ndarray:
        """Shaped (day, source): whether what it says of a drawn prediction is a verdict, and not a report.

        Nobody reports a prediction for having been rightly passed, so a source that says so is a reviewer's.
        """
        codes, tallies = self._codes, self._tallies

        def gave(chosen: np.ndarray, source: Ints = codes.source) -> np.ndarray:
            return _lately(self._sum(N, chosen, np.searchsorted(self._sources, source), len(self._sources)).sum(axis=1))

        answered = codes.answered & codes.drawn & (codes.source > 0)
        confirms = gave(answered & self._rightly_passed)
        if self._model.classes:
            return confirms
        negatives, positives = (gave(answered & (codes.label == label)) for label in (0, 1))
        # Where that source is a list of negatives, the positive verdicts are in another.
        listed = confirms.any(axis=1, keepdims=True) & ~(confirms & positives).any(axis=1, keepdims=True)
        return np.asarray(confirms | (listed & positives) | (negatives & positives & ~gave(self._plain, tallies.feed)))

    def are_verdicts(self, codes: Codes, day: Ints, side: Ints) -> np.ndarray:
        """For tallies of any grouping. `day` counts from `first`."""
        source = np.minimum(np.searchsorted(self._sources, codes.source), len(self._sources) - 1)
        reviewed = self._reviewing[day, source] & ~self._overtaken[day, side]
        return np.asarray(codes.answered & (~codes.drawn | reviewed))

    @cached_property
    def doubled(self) -> Floats:
        """The reports that came after a draw, among its verdicts.

        Such a report of a drawn prediction passes for a verdict, so the sample stands for the others too.
        """
        drawn = self._codes.drawn
        since = (self._sum(WEIGHT, drawn) - self._rest) / np.maximum(self.unit, 1e-300) - self._sum(N, drawn)
        return np.asarray(np.clip(since.round(6), 0, self._sum(N, self._stray)) * self.covered)

    @cached_property
    def report_factors(self) -> Floats:
        """Shaped (day, side, class): the share of the reports that is not `doubled`."""
        label = np.maximum(self._codes.label, 0)
        stray, every = (self._sum(N, each, label, self._classes) for each in (self._stray, self._plain))
        share = safe_divide(self.doubled, stray.sum(axis=-1))[..., None] * safe_divide(stray, every)
        return 1 - np.nan_to_num(share)

    @cached_property
    def _stands_for(self) -> Floats:
        return self._rest + self.unit * (self.verdicts + self.awaited + self.doubled)

    @cached_property
    def verdict_factors(self) -> Floats:
        """Shaped (day, side, stratum). Verdicts take over the weight of those in their stratum that have not come.

        Then they are scaled to the predictions that they stand for, which allows for any that came after the draw.
        """
        drawn = self._returned + self._awaited
        scale = np.nan_to_num(safe_divide(self._stands_for, drawn.sum(axis=-1)))
        # Tallies do not tell what drawn predictions weigh of themselves, and a draw's weights add up as they are.
        exact = (drawn[..., 0] == 0) & (not self._equal_weights)
        # Without a prediction that lacks a label, the weights stand for some that were never logged.
        scale = np.where(exact | ((drawn[..., 0] > 0) & (self._rest == 0)), 1, scale)
        factors = np.nan_to_num(safe_divide(drawn, self._returned)) * scale[..., None]
        return np.where(self.covered[..., None], factors, 1.0)

    @cached_property
    def kind_factors(self) -> Floats:
        """Shaped (day, side, stratum, kind): how the weight of the verdicts that have not come is shifted.

        A drawn prediction that is reported has its label whether or not it was reviewed. So those without one are less
        often of that kind, by as much as the `doubled` reports of the others show.
        """
        shape = (*self._returned.shape, 2)
        if not (self.doubled.any() and self._awaited.any()):
            return np.ones(shape)
        kinds = self.kinds(self._tallies, self._codes)
        keys, stray = 2 * self._codes.stratum + kinds, self._sum(N, self._stray, kinds, 2)
        weight, n = (self._sum(each, self._are_verdicts, keys, 2 * STRATA).reshape(shape) for each in (WEIGHT, N))
        reports = _sum_lately(stray * np.nan_to_num(safe_divide(self.doubled, stray.sum(axis=-1)))[..., None])
        drawn = self._returned + self._awaited
        usual = np.nan_to_num(safe_divide(self._returned, drawn))[..., None]
        # The predictions that were not drawn, for each that has a label, were all verdicts to come.
        undrawn = weight * self.verdict_factors[..., None] * usual / self.unit[..., None, None] - n
        undrawn *= self.covered[..., None, None]
        labelled = np.broadcast_to(usual, shape)
        for _ in range(_ROUNDS):
            others = _sum_lately(np.nan_to_num(safe_divide(undrawn, labelled)).sum(axis=2))
            unreported = 1 - np.clip(np.nan_to_num(safe_divide(reports, others)), 0, 0.99)[:, :, None]
            labelled = 1 - _unreviewed(weight, drawn, unreported)[..., None] * unreported
        return np.where(self.covered[..., None, None] & (weight > 0), safe_divide(usual, labelled), 1.0)

    @cached_property
    def one_in(self) -> Floats:
        """What a mistake that the sample finds is likely to weigh: the harmonic mean of its verdicts' weights.

        That holds for an even draw, and for one whose chances follow the square root of the rate of mistakes.
        """
        n, squares = (self._sum(each, self._are_verdicts, self._codes.stratum, STRATA) for each in (N, WEIGHT2))
        # Tallies hold no sum of the weights' inverses. This is what it is for weights that are log-normal.
        chances = np.nan_to_num(safe_divide(n**3 * squares, self._returned**3 * self.verdict_factors))
        return np.fmax(safe_divide(self.verdicts, chances.sum(axis=-1)), self.unit)


def _unreviewed(labelled: Floats, drawn: Floats, unreported: Floats) -> Floats:
    """The share u at which the two kinds, each `labelled` / (1 - u * `unreported`), add up to what was `drawn`."""
    awaited = np.maximum(drawn - labelled.sum(axis=-1), 0)
    linear = drawn * unreported.sum(axis=-1) - (labelled * unreported[..., ::-1]).sum(axis=-1)
    root = np.sqrt(np.maximum(linear**2 - 4 * drawn * unreported.prod(axis=-1) * awaited, 0))
    return np.nan_to_num(safe_divide(2 * awaited, linear + root))
