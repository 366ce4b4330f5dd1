"""How well scores rank positives over negatives, from band tallies. The scores of one band count as tied."""

import numpy as np

from monitor.evaluate.counts import (
    FLAGGED,
    FN,
    FP,
    LABELLED,
    PASSED,
    TN,
    TP,
    WEIGHT,
    WEIGHT2,
    Counts,
    Floats,
    N,
    safe_divide,
)
from monitor.evaluate.coverage import BEYOND_CHANCE, UNEVEN
from monitor.evaluate.plan import UNSCORED
from monitor.evaluate.tallies import Ints, Tallies, TallySource


def ordered_pairs(positives: Floats, negatives: Floats) -> Floats:
    """The pairs in which the positive outscores the negative, and half the ties. The highest band comes first."""
    return np.asarray((negatives * (positives.cumsum(axis=-1) - positives / 2)).sum(axis=-1))


def areas(tallied: TallySource, tallies: Tallies, bins: Ints, size: int) -> dict[str, Floats]:
    """For each bin, the area under the ROC curve, and the average precision. An empty score ranks lowest."""
    bands, places = np.unique(-tallies.band, return_inverse=True)
    outcomes, cell = tallied.outcomes(tallies), bins * len(bands) + places

    def weights(*chosen: int) -> Floats:
        """Shaped (bin, band), with the highest scores first."""
        sums = np.bincount(cell, tallies.sums[:, WEIGHT] * np.isin(outcomes, chosen), size * len(bands))
        return np.maximum(sums, 0.0).reshape(size, len(bands))

    positives, negatives = weights(TP, FN), weights(FP, TN)
    caught, flagged = positives.cumsum(axis=1), (positives + negatives).cumsum(axis=1)
    ordered = ordered_pairs(positives, negatives)
    precise = (positives * np.nan_to_num(safe_divide(caught, flagged))).sum(axis=1)
    pairs = positives.sum(axis=1) * negatives.sum(axis=1) * (np.bincount(bins, tallies.band != UNSCORED, size) > 0)
    return {"roc_auc": safe_divide(ordered, pairs), "pr_auc": safe_divide(precise, positives.sum(axis=1) * (pairs > 0))}


def represents_all(tallied: TallySource, live: Counts) -> np.ndarray:
    """Whether the known outcomes stand for the flagged and the unflagged predictions alike."""

    def sides(measure: int, *outcomes: tuple[int, ...] | list[int]) -> Floats:
        return np.array([live.of(*each, measure=measure) for each in outcomes])

    known, squares = (sides(measure, (TP, FP), (FN, TN)) for measure in (WEIGHT, WEIGHT2))
    rows, logged = (sides(measure, FLAGGED, PASSED) for measure in (N, WEIGHT))
    covered = ((known > 0) | (rows == 0)).all(axis=0)
    if tallied.model.unlabelled != "unknown":
        assumed = live.of(TP, FP, FN, TN, measure=N) > live.of(measure=LABELLED)
        sampled = (live.represented > 0) & ~assumed
        return np.asarray(covered & (sampled | (tallied.model.unlabelled == "negative")))
    # A weight stands either for rows without a label or for rows that were never logged, and either reading will do.
    gaps = [abs(np.log(safe_divide(*safe_divide(np.where(known > 0, known, np.nan), each)))) for each in (rows, logged)]
    chance = BEYOND_CHANCE * np.sqrt(safe_divide(squares, known**2).sum(axis=0))
    return np.asarray(covered & ~(np.minimum(*gaps) > np.maximum(np.log(UNEVEN), chance)))
