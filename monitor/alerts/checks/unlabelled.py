"""Checks that the config says what the lack of a label means."""

from collections.abc import Iterator

import numpy as np

from monitor.alerts.checks.blocking import LATEST_DAYS, MANY_DUE
from monitor.alerts.checks.problem import Observed, Problem
from monitor.evaluate.counts import (
    FLAGGED,
    FN,
    FP,
    LABELLED,
    TN,
    TP,
    UNKNOWN_FLAGGED,
    UNKNOWN_PASSED,
    N,
    safe_divide,
)
from monitor.evaluate.coverage import BEYOND_CHANCE, UNEVEN
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.plan import BY_BAND, NONE, UNSCORED
from monitor.formatting import percent, plural, score
from monitor.metrics import METRICS

# Of so many reviews of what a model passed, some would have found that it was right.
MANY_MISSES = 20

_NO_WORD_IS_NEGATIVE = "If a prediction that nobody reports is a negative, set `unlabelled: negative`."
_NO_WORD_IS_RIGHT = "If users report only mistakes, set `unlabelled: as_predicted`."


def reports_taken_for_a_sample(observed: Observed) -> Iterator[Problem]:
    """`unlabelled: unknown` takes the labelled predictions to be typical of the rest, and reported ones are not."""
    model, (first, last) = observed.tallied.model, observed.days
    if model.unlabelled != "unknown" or model.classes:
        return
    # Negatives may be given only once a prediction has matured.
    wait = model.maturity_days or 0
    counts = observed.tallied.daily(first - wait, last - wait).total()
    caught, wrong, missed, passed = (counts.of(outcome, measure=LABELLED) for outcome in (TP, FP, FN, TN))
    if passed or not MANY_MISSES <= missed < counts.of(UNKNOWN_PASSED, measure=N):
        return
    if wrong and not caught:
        said = f"all {plural(wrong + missed, 'label')} show a mistake, so recall would read 0%"
        yield Problem("only mistakes", "unlabelled", said, _NO_WORD_IS_RIGHT)
    elif caught and not wrong and counts.of(UNKNOWN_FLAGGED, measure=N):
        said = f"all {plural(caught + missed, 'label')} are positive, so precision would read 100%"
        yield Problem("only positives", "unlabelled", said, _NO_WORD_IS_NEGATIVE, voids=_resting_on("fp"))
    elif any(floor.metric in _resting_on("tn") for floor in model.floors):
        said = "no label shows a prediction that was rightly passed"
        yield Problem("no true negatives", "unlabelled", said, _NO_WORD_IS_NEGATIVE, voids=_resting_on("tn"))


def labels_favour_riskiest(observed: Observed) -> Iterator[Problem]:
    """Nor are the flags typical that another model flagged too, or that reviewers took from the top of a queue."""
    tallied = observed.tallied
    if tallied.model.unlabelled != "unknown" or tallied.model.classes or not observed.counts.of(UNKNOWN_FLAGGED):
        return
    # The riskiest may merely be labelled first.
    last = min(observed.days[1], first_provisional(tallied, observed.now) - 1)
    first = last - LATEST_DAYS + 1
    counts = tallied.daily(first, last).total()
    # Labels that are all positive have their own check.
    if counts.is_weighted or not counts.of(FP, TN) or counts.of(TP, FP) < MANY_DUE or not counts.of(UNKNOWN_FLAGGED):
        return
    tallies = tallied.exact(BY_BAND, first, last, None)
    may_have_label = (tallies.label >= 0) | ((tallies.label == NONE) & ~tallies.hidden)
    tallies = tallies[np.isin(tallied.outcomes(tallies), FLAGGED) & may_have_label & (tallies.band != UNSCORED)]
    n, day = tallies.sums[:, N], tallies.day - first
    known = n * (tallies.label >= 0)
    # Each flag is due its own day's share, since both the reviews and the scores may change with time.
    due = n * safe_divide(np.bincount(day, known), np.bincount(day, n))[day]
    bands, places = np.unique(tallies.band, return_inverse=True)
    sums = np.cumsum([np.bincount(places, each) for each in (n, known, due)], axis=1)
    # For each score, the flags under it and those from there up.
    (rows, labels, owed), (top_rows, top_labels, top_owed) = sums[:, :-1], sums[:, -1:] - sums[:, :-1]
    is_uneven = top_labels * owed > UNEVEN * labels * top_owed
    # The square root of a count has a standard error of a half.
    gap = 2 * np.hypot(np.sqrt(owed) - np.sqrt(labels), np.sqrt(top_labels) - np.sqrt(top_owed.clip(0))) * is_uneven
    if gap.max(initial=0) > BEYOND_CHANCE:
        at, onward = int(gap.argmax()), "down" if tallied.plan.flags_low else "up"
        yield Problem(
            "labels favour the riskiest",
            "unlabelled",
            f"labels favour the riskiest flags: {percent(top_labels[at] / top_rows[at])} of those from "
            f"{score(tallied.plan.oriented(bands[at + 1]))} {onward} have one, but {percent(labels[at] / rows[at])} of "
            "the others, so precision would read too high",
            "Have a random sample reviewed, as `monitor sample` draws it, or give labels the `weight` of their sample. "
            f"{_NO_WORD_IS_NEGATIVE} If another model decides, also name what production did as `action` under "
            "`columns`.",
        )


def _resting_on(cell: str) -> tuple[str, ...]:
    return tuple(name for name, metric in METRICS.items() if cell in metric.cells)
