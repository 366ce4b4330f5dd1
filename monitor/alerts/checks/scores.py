"""Checks that the scores suit the threshold, and that those which it flags mean risk."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from monitor.alerts.checks.problem import MIN_ROWS, Observed, Problem
from monitor.evaluate.counts import (
    DECIDED,
    FLAGGED,
    FN,
    FP,
    LABELLED,
    PASSED,
    SCORE,
    SCORE2,
    TN,
    TP,
    Counts,
    N,
)
from monitor.evaluate.coverage import BEYOND_CHANCE
from monitor.evaluate.plan import BY_BAND, UNSCORED, Plan
from monitor.evaluate.ranking import ordered_pairs
from monitor.formatting import percent, score

SCALE_DAYS = 28
# Flagged scores that average more than this are no probabilities.
FAR_OVER_ONE = 5
# With a rare event, so many scores may well all be low.
MANY_SCORES = 1000
# A poor model has an AUC near 0.5, and is left to its floors.
BACKWARDS_AUC = 0.4
MIN_OF_EACH_CLASS = 20


def scores_off_scale(observed: Observed) -> Iterator[Problem]:
    """Each threshold is set against the days on which it was live, since a new one does not mend those."""
    tallied, last = observed.tallied, observed.days[1]
    first = last - SCALE_DAYS + 1
    starts = [first, *(day for day in tallied.plan.live_days if first < day <= last), last + 1]
    for start, following in pairwise(starts):
        if (threshold := tallied.plan.live_on(start)) is None:
            return
        counts = tallied.daily(start, following - 1, threshold).total()
        threshold = tallied.plan.oriented(threshold)
        if _scores_decide(counts) and (seen := _off_scale(counts, tallied.plan, threshold, tallied.model.score_range)):
            yield Problem(
                "score scale",
                "threshold",
                f"threshold {score(threshold)} is not on the scores' scale: {seen}",
                "Set `threshold` and `score_range` in the scores' own units. Give the threshold a date, so that it "
                "holds for earlier days too: threshold: {2020-01-01: NUMBER}.",
            )
            return


def _scores_decide(counts: Counts) -> bool:
    return bool(counts.of(measure=DECIDED) < counts.volume / 2)


def _off_scale(counts: Counts, plan: Plan, threshold: float, score_range: tuple[float, float]) -> str | None:
    """In the user's own units, since the mistake is one of scale, whichever side is flagged."""
    scored, higher = float(counts.volume - counts.unscored), float(counts.flagged)
    over, under = (plan.oriented(float(counts.of(*side, measure=SCORE))) for side in (FLAGGED, PASSED))
    reach, reaches = "reach", "reaches"
    if plan.flags_low:
        higher, over, under, reach, reaches = scored - higher, under, over, "exceed", "exceeds"
    if scored < MIN_ROWS:
        return None
    # Log-odds reach far over 1 as well, but then the other scores are negative.
    if 0 < threshold < 1 and higher > scored / 2 and over > FAR_OVER_ONE * higher and under >= 0:
        return f"{percent(higher / scored)} of them {reach} it, and those average {over / higher:.3g}"
    # A number exceeds its square only between 0 and 1.
    are_shares = 0 < counts.of(measure=SCORE2) <= under
    too_high = threshold > 1 and are_shares and (threshold > score_range[1] or scored >= MANY_SCORES / 10)
    too_low = under / scored < score_range[0] <= threshold and scored >= MANY_SCORES
    if not higher and (too_high or too_low):
        return f"none of them {reaches} it, and they average {under / scored:.3g}"
    return None


def scores_rank_backwards(observed: Observed) -> Iterator[Problem]:
    tallied, counts = observed.tallied, observed.counts
    by_score = tallied.model.names_column("threshold") or (tallied.plan.tracked and _scores_decide(counts))
    # Most models show at their threshold that they beat chance, which spares reading the fine bands.
    if not by_score or counts.tp * counts.tn > counts.fp * counts.fn:
        return
    tallies = tallied.total(BY_BAND, *observed.days)
    tallies = tallies[tallies.band != UNSCORED]
    bands, places = np.unique(tallies.band, return_inverse=True)
    by_band = tallied.count(tallies, places, len(bands))
    rankings = [_ranking(by_band, [((TP, FN), (FP, TN))])]
    if counts.of(measure=LABELLED) < 0.9 * counts.volume:
        # Which predictions get a label often depends on the decision, so it must hold among those decided alike.
        rankings.append(_ranking(by_band, [((TP,), (FP,)), ((FN,), (TN,))]))
    if counts.of(TP, FP, FN, TN, measure=N) >= MIN_ROWS and all(auc < BACKWARDS_AUC for auc, _ in rankings):
        other, ranks = ("high", "scores under") if tallied.plan.flags_low else ("low", "outscores")
        yield Problem(
            "score direction",
            "positive_scores",
            f"the scores rank worse than chance: a positive {ranks} a negative in {percent(rankings[0][0])} of pairs",
            f"If {other} scores are the risky ones, set `positive_scores: {other}`. If the labels are read the wrong "
            "way round, swap `positive` and `negative`.",
            proven=all(auc + BEYOND_CHANCE * error < 0.5 for auc, error in rankings),
        )


def _ranking(by_band: Counts, strata: list[tuple[tuple[int, ...], tuple[int, ...]]]) -> tuple[float, float]:
    """The AUC over the (positive, negative) outcomes of each stratum, and its standard error under chance."""
    won = pairs = variance = fewest = 0.0
    for outcomes in strata:
        positives, negatives = (by_band.of(*each, measure=N) for each in outcomes)
        p, n = positives.sum(), negatives.sum()
        won += float(ordered_pairs(positives[::-1], negatives[::-1]))
        pairs, variance, fewest = pairs + p * n, variance + p * n * (p + n + 1) / 12, fewest + min(p, n)
    if not pairs:
        return 0.5, np.inf
    return won / pairs, np.sqrt(variance) / pairs if fewest >= MIN_OF_EACH_CLASS else np.inf
