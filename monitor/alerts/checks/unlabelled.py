"""Checks that the config says what the lack of a label means."""

from collections.abc import Iterator

from monitor.alerts.checks.problem import Observed, Problem
from monitor.evaluate.counts import FN, FP, LABELLED, TN, TP, UNKNOWN_FLAGGED, UNKNOWN_PASSED, N
from monitor.formatting import plural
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


def _resting_on(cell: str) -> tuple[str, ...]:
    return tuple(name for name, metric in METRICS.items() if cell in metric.cells)
