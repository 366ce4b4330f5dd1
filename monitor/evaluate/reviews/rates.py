"""How likely a prediction is to be positive, by a logistic curve of its score that earlier labels correct."""

import numpy as np

from monitor.evaluate.counts import FLAGGED, FN, SCORE, TP, UNKNOWN_FLAGGED, WEIGHT, Floats, N, safe_divide
from monitor.evaluate.late.chain_ladder import LEARNING_DAYS
from monitor.evaluate.plan import BY_BAND, UNSCORED
from monitor.evaluate.tallies import Tallies, TallySource
from monitor.evaluate.versions import eras

# Without labels, scores are taken for probabilities. These are the standard deviations of that guess, in log-odds.
_LEVEL, _SLOPE, _DECISION = 2.0, 0.5, 0.5
_EXTREME = 1e-4
_STEPS, _SETTLED = 50, 1e-6


def positive_rates(tallied: TallySource, cells: Tallies) -> tuple[Floats, int]:
    """For band tallies, and how many labels that rests on. With `classes`, it is the chance of a right answer."""
    first, last = int(cells.day.min()) - LEARNING_DAYS, int(cells.day.max())
    earlier, era = tallied.exact(BY_BAND, first, last, None), eras(tallied, first, last)
    # What `unlabelled` assumes of a day without any label teaches nothing.
    earlier = earlier[np.isin(earlier.day, earlier.day[earlier.label >= 0]) & (era.of(earlier.day) == era.of(last))]
    earlier = earlier[tallied.outcomes(earlier) < UNKNOWN_FLAGGED]
    positive = np.isin(tallied.outcomes(earlier), (TP,) if tallied.model.classes else (TP, FN))
    # A band tells as much as its rows do, and its rate is that of their weights.
    band = np.unique(earlier.band, return_inverse=True)[1]
    rows, weight = (np.bincount(band, earlier.sums[:, measure])[band] for measure in (N, WEIGHT))
    cases = np.nan_to_num(safe_divide(earlier.sums[:, WEIGHT] * rows, weight))

    known, asked = _features(tallied, earlier), _features(tallied, cells)
    spread = np.array([_LEVEL, _SLOPE, *[_DECISION] * (known.shape[1] - 2)])
    fit = guess = np.eye(len(spread))[1]
    for _ in range(_STEPS):
        rate = _logistic(known @ fit)
        slope = known.T @ (cases * (positive - rate)) - (fit - guess) / spread**2
        curvature = known.T * (cases * rate * (1 - rate)) @ known + np.diag(spread**-2)
        step = np.linalg.solve(curvature, slope)
        # Newton's full step overshoots where the guess is far off.
        moved = float(abs(known @ step).max(initial=0))
        fit = fit + step / max(moved, 1)
        if moved < _SETTLED:
            break
    return _logistic(asked @ fit), int(earlier.sums[earlier.label >= 0, N].sum())


def _features(tallied: TallySource, tallies: Tallies) -> Floats:
    """Shaped (tally, feature): 1, the log-odds of the mean score, and a mark for the decision."""
    low, high = tallied.plan.score_range
    share = np.clip((tallies.sums[:, SCORE] / tallies.sums[:, N] - low) / (high - low), _EXTREME, 1 - _EXTREME)
    if classes := tallied.model.classes:
        decisions = tallies.decided[:, None] == np.arange(len(classes))
    else:
        flagged = np.isin(tallied.outcomes(tallies), FLAGGED)
        decisions = flagged[:, None]
        share = np.where(tallies.band == UNSCORED, np.where(flagged, 0.8, 0.05), share)
    return np.column_stack([np.ones(len(tallies)), np.log(share / (1 - share)), decisions])


def _logistic(odds: Floats) -> Floats:
    return np.asarray(np.clip((1 + np.tanh(odds / 2)) / 2, _EXTREME / 100, 1 - _EXTREME / 100))
