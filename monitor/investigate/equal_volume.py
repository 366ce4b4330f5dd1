"""The threshold at which one side of a comparison flags as large a share as the other."""

import numpy as np

from monitor.evaluate.counts import FLAGGED, PASSED, Counts
from monitor.evaluate.plan import BY_DAY, LOWEST, by_segment
from monitor.evaluate.tallies import Tallies
from monitor.investigate.curve import Curve, curve_of, threshold_curve
from monitor.investigate.sides import Side

# Tallies answer if one of their thresholds flags the wanted number to within this part of it.
CLOSE_ENOUGH = 0.01


def at_flag_rate(side: Side, rate: float, from_rows: bool) -> tuple[float, Counts] | None:
    """The nearest threshold and its counts: from tallies if one is close, else from the top stored rows."""
    history, tallies = side.history, side.tallies()
    whole = threshold_curve(history, *side.days)
    coarse = whole
    if side.segment:
        blind = (history.unanswerable_days(by_segment(side.segment[0]), cut) for cut in history.plan.tracked)
        cuts = [cut for cut, days in zip(history.plan.tracked, blind, strict=True) if not side.overlaps(days)]
        coarse = curve_of(history, tallies, np.array(cuts), whole.days)
    wanted = rate * float(coarse.live.volume)
    found = _nearest(coarse, wanted)
    if from_rows and side.has_rows and not (found and abs(found[1].flagged - wanted) <= CLOSE_ENOUGH * wanted):
        return _from_rows(side, tallies, whole, coarse, rate) or found
    return found


def _nearest(curve: Curve, wanted: float) -> tuple[float, Counts] | None:
    if not len(curve.thresholds):
        return None
    gaps = abs(curve.counts.flagged - wanted)
    at = np.flatnonzero(gaps == gaps.min())[-1]
    return float(curve.thresholds[at]), curve.counts[at]


def _from_rows(side: Side, tallies: Tallies, whole: Curve, coarse: Curve, rate: float) -> tuple[float, Counts] | None:
    wanted = rate * float(coarse.live.volume)
    enough = coarse.thresholds[coarse.counts.flagged >= wanted].max(initial=LOWEST)
    # A segment's scores are only guessed from the model's, so the search widens until it has enough.
    for margin in (1.5, 6, 24, np.inf):
        guess = whole.thresholds[whole.counts.flagged >= margin * max(rate * float(whole.live.volume), 1)].max(
            initial=LOWEST
        )
        top = _top_rows(side, float(max(guess, enough)))
        if len(top) >= wanted or guess <= enough:
            break
    scores, each = np.unique(top.band, return_counts=True)
    if not len(scores):
        return None
    threshold = float(scores[np.argmin(abs(each[::-1].cumsum()[::-1] - wanted))])
    flagged = side.history.count(top, np.zeros(len(top), np.int64), 1, threshold).sums[0, FLAGGED]
    sums = side.history.count(tallies, np.zeros(len(tallies), np.int64), 1, np.inf).sums[0]
    sums[FLAGGED], sums[PASSED] = flagged, np.maximum(sums[PASSED] - flagged, 0)
    return threshold, Counts(sums)


def _top_rows(side: Side, least_score: float) -> Tallies:
    from monitor.evaluate.sql.stored_rows import marked_rows, of_segment
    from monitor.store.rows import RowFilter

    sieve = RowFilter(least_score, segment_value=side.segment[1] if side.segment else "")
    parts = [
        tallies[of_segment(side.history, marked, *side.segment)] if side.segment else tallies
        for marked, tallies in marked_rows(side.history, *side.days, sieve)
    ]
    top = Tallies.joined([Tallies.from_rows(BY_DAY, []), *parts])
    return side.history.reviews.weighed(top, BY_DAY) if side.history.reviews else top
