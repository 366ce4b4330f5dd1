"""How many labels of one kind a prediction leads one to expect, by its score."""

from typing import NamedTuple, Self

import numpy as np

from monitor.evaluate.counts import Floats
from monitor.evaluate.late.chain_ladder import MIN_LABELS
from monitor.evaluate.plan import LOWEST
from monitor.evaluate.tallies import Ints

# Scores are cut at so many quantiles of the predictions, and as many of the labels, which crowd at one end.
QUANTILES = 10


class Calibration(NamedTuple):
    edges: Floats
    rates: Floats
    """Labels seen over predictions whose labels are due: under the first edge, and from each edge on."""

    @classmethod
    def fit(cls, keys: Floats, seen: Floats, due: Floats, unit: float) -> Self:
        """From tallies: each one's band (or class), its labels and its predictions that are due."""
        ranked = np.unique(keys, return_inverse=True)
        edges = np.unique([LOWEST, *_cuts(*ranked, seen, QUANTILES), *_cuts(*ranked, due, QUANTILES)])
        places = np.searchsorted(edges, keys, side="right")
        labels, predictions = (np.bincount(places, each, len(edges) + 1) for each in (seen, due))
        # Each range starts with half a label at the overall rate. Where labels are rare that stands for many
        # predictions, which must not swamp the few that score high.
        overall = (labels.sum() + unit / 2) / max(predictions.sum(), 1)
        prior = np.minimum(unit / 2 / overall, predictions / 10 + unit)
        return cls(edges, (labels + prior * overall) / (predictions + prior))

    def __call__(self, keys: Floats) -> Floats:
        return self.rates[np.searchsorted(self.edges, keys, side="right")]


def ranks_by_era(bands: Floats, eras: Ints, n: Floats) -> Floats:
    """Each tally's score as the share of its era's predictions that score lower, which means the same in every era."""
    ranks = bands.copy()
    for era in np.unique(eras):
        own = (eras == era) & (bands >= LOWEST)
        places = np.unique(bands[own], return_inverse=True)[1]
        each = np.bincount(places, n[own])
        ranks[own] = ((each.cumsum() - each / 2) / max(each.sum(), 1))[places]
    return ranks


def rates_by_era(keys: Floats, eras: Ints, n: Floats, seen: Floats, due: Floats, unit: float) -> Floats:
    """Each tally's rate. An era spreads its labels over scores in its own way, once it has enough of them.

    How many it has in all is left to its level, which knows how sure that is.
    """
    rates = Calibration.fit(keys, seen, due, unit)(keys)
    for era in np.unique(eras):
        if not (own := eras == era).all() and seen[own].sum() >= MIN_LABELS * unit:
            fitted = Calibration.fit(keys[own], seen[own], due[own], unit)(keys[own])
            rates[own] = fitted * (rates[own] @ n[own]) / (fitted @ n[own])
    return rates


def quantile_edges(keys: Floats, weights: Floats, parts: int) -> Floats:
    """The keys at which to cut, so that each part holds about as much weight."""
    return np.unique(_cuts(*np.unique(keys, return_inverse=True), weights, parts))


def _cuts(distinct: Floats, places: Ints, weights: Floats, parts: int) -> Floats:
    reached = np.bincount(places, np.maximum(weights, 0), len(distinct)).cumsum()
    last: Ints = np.searchsorted(reached, reached[-1:].sum() * np.arange(1, parts) / parts)
    return distinct[last[last + 1 < len(distinct)] + 1]
