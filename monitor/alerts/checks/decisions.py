"""Checks that the recorded decisions are the model's, and that the labels are not."""

import math
import re
from collections.abc import Iterator, Sequence

from monitor.alerts.checks.problem import MIN_ROWS, Observed, Problem
from monitor.evaluate.counts import DECIDED, FLAGGED, FN, FP, LABELLED, PASSED, SCORE, SCORE2, TN, TP, Counts, N
from monitor.evaluate.coverage import BEYOND_CHANCE
from monitor.evaluate.plan import BY_BAND, BY_DAY, UNSCORED
from monitor.formatting import plural

# With fewer decisions than this, it may be chance that none is a flag.
MANY_DECISIONS = 100
# A model with 99% precision and recall makes a mistake within so many cases of each class, all but 1 time in 400.
FLAWLESS_CASES = 300
# Scores within this share of their range from the threshold are close calls.
CLOSE_CALL = 0.025
ONE_IN_A_MILLION = math.log(1e6)
# Two groups whose mean scores are this many standard deviations apart are told apart by the score.
SEPARATED = 0.5
# A decision whose recall exceeds its false positive rate by less says little about the label.
INFORMATIVE = 0.2
# Predictions that may have been flagged hardly move a ratio, up to this share of the known flags.
NEGLIGIBLE = 0.01


def flagged_never_seen(observed: Observed) -> Iterator[Problem]:
    flagged, counts = observed.tallied.model.flagged or [], observed.counts
    decided = counts.of(measure=DECIDED)
    seen, fix = set(observed.records.decisions), "Spell the values under `flagged` as the source does."
    others = {_stem(word): word for word in sorted(seen - set(flagged))}
    if misspelt := [word for word in flagged if word not in seen and _stem(word) in others]:
        said = f"`flagged` has '{misspelt[0]}' where the data says '{others[_stem(misspelt[0])]}'"
        yield Problem("flagged values", "flagged", said, fix)
    elif flagged and decided >= MIN_ROWS and not counts.flagged and (missed := counts.of(FN, measure=N)):
        said = f"none of {plural(decided, 'decision')} is one of `flagged` ({', '.join(flagged)})"
        yield Problem("flagged values", "flagged", said, fix, bool(decided >= MANY_DECISIONS and missed >= MIN_ROWS))


def undecided_scores(observed: Observed) -> Iterator[Problem]:
    """A row whose own threshold is empty would count as passed, however high its score."""
    tallied = observed.tallied
    if not tallied.model.names_column("threshold") or tallied.plan.live_thresholds:
        return
    tallies = tallied.exact(BY_DAY, *observed.days, None)
    if undecided := float(tallies.sums[(tallies.band != UNSCORED) & (tallies.decided < 0), N].sum()):
        yield Problem(
            "empty thresholds",
            "threshold",
            f"nothing says whether {plural(undecided, 'prediction')} with a score but no threshold or decision "
            f"{'was' if undecided == 1 else 'were'} flagged",
            "Give the model a `threshold` for such rows, or fill in the column that is named as `threshold`.",
            proven=bool(undecided > NEGLIGIBLE * observed.counts.flagged),
        )


def _stem(word: str) -> str:
    """The same for `decline`, `declined` and `declines`, and for `manual_review` and `manual review`."""
    return re.sub(r"(?<=[a-z]{3})(ed|es|e|s|ing)$", "", re.sub(r"(?<=[a-z])[ _-](?=[a-z])", "", word))


def unrelated_decisions(observed: Observed) -> Iterator[Problem]:
    """The scores foretell the labels, while the decisions follow neither."""
    counts = observed.counts
    if observed.tallied.model.classes or counts.unscored > 0.05 * counts.volume or counts.volume < MIN_ROWS:
        return
    if counts.of(measure=DECIDED) < counts.volume / 2 or not counts.ratio("recall") - counts.ratio("fpr") < INFORMATIVE:
        return
    by_decision, decision_error = _separation(counts, FLAGGED, PASSED)
    by_label, label_error = _separation(counts, [TP, FN], [FP, TN])
    if by_decision < SEPARATED < by_label:
        yield Problem(
            "decision column",
            "predictions.columns.predicted",
            "the recorded decisions follow neither the scores nor the labels",
            "Name the model's own decision as `predicted` under `columns`, and its positive values under `flagged`. "
            "If the source has no such column, remove both and set `threshold`.",
            proven=by_decision + BEYOND_CHANCE * decision_error < SEPARATED < by_label - BEYOND_CHANCE * label_error,
        )


def _separation(counts: Counts, high: Sequence[int], low: Sequence[int]) -> tuple[float, float]:
    """By how many standard deviations one group's mean score exceeds the other's, and its standard error."""
    (n, total), (m, other) = ([float(counts.of(*each, measure=by)) for by in (N, SCORE)] for each in (high, low))
    mean, mean_square = (float(counts.of(measure=by) / counts.volume) for by in (SCORE, SCORE2))
    if not n or not m or (variance := mean_square - mean**2) <= 1e-9 * mean_square:
        return math.nan, math.nan
    return (total / n - other / m) / math.sqrt(variance), math.sqrt(1 / n + 1 / m)


def labels_copy_decisions(observed: Observed) -> Iterator[Problem]:
    counts, model = observed.counts, observed.tallied.model
    caught, passed = (float(counts.of(outcome, measure=LABELLED)) for outcome in (TP, TN))
    # With `classes` every right answer is a TP. They stand in for both classes.
    fewest = caught / 4 if model.classes else min(caught, passed)
    if counts.of(FP, FN, measure=LABELLED) or fewest < MIN_ROWS / 2:
        return
    yield Problem(
        "label column",
        "labels" if model.labels else "predictions.columns.label",
        f"all {caught + passed:,.0f} labels equal the model's own decision",
        "The label may be the model's answer and not the truth. Name the column that holds the truth as `label` "
        "under `columns`.",
        proven=fewest >= FLAWLESS_CASES or _splits_close_calls(observed),
    )


def _splits_close_calls(observed: Observed) -> bool:
    """However good a model is, the truth does not change sides at exactly its threshold."""
    tallied = observed.tallied
    if (threshold := tallied.plan.live_on(observed.days[1])) is None:
        return False
    low, high = tallied.plan.score_range
    tallies = tallied.total(BY_BAND, *observed.days)
    close = tallies[abs(tallies.band - threshold) < CLOSE_CALL * min(high - low, 2 * abs(threshold - low))]
    over, under = (close.sums[close.label == label, N].sum() for label in (1, 0))
    # The logarithm of the number of orders in which these labels could have fallen.
    return math.lgamma(over + under + 1) - math.lgamma(over + 1) - math.lgamma(under + 1) > ONE_IN_A_MILLION
