"""Which tallies answer a question about a threshold or a segment, or why none does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from monitor.config.values import suggest
from monitor.days import to_date
from monitor.errors import MonitorError, UsageError
from monitor.evaluate.history import History
from monitor.evaluate.plan import BY_BAND, BY_DAY, Plan, by_segment
from monitor.evaluate.tallies import TallySource

if TYPE_CHECKING:
    from monitor.evaluate.sql.aggregate import Counting

# No score is larger: reading refuses it.
_LARGEST_THRESHOLD = 1e50


def check_segment(history: History, column: str | None) -> None:
    if column is not None and column not in history.model.segments:
        advice = suggest(column, history.model.segments) if history.model.segments else "Add it there and run again."
        raise UsageError(f"{history.name}: '{column}' is not under its `segments`. {advice}")


def check_scores(history: History, *thresholds: float) -> None:
    """That thresholds apply to this model, and that these are oriented thresholds."""
    if history.model.classes:
        raise UsageError(f"{history.name}: a model with `classes` has no thresholds. See `monitor matrix`.")
    if history.span() and not history.has("score"):
        raise UsageError(
            f"{history.name}: its predictions have decisions but no scores, so no threshold applies. "
            "Log the score, and name its column under `columns`."
        )
    for threshold in thresholds:
        if not abs(threshold) <= _LARGEST_THRESHOLD:
            raise UsageError(
                f"{history.plan.oriented(threshold)} is no threshold. Write a number on the scale of the scores."
            )


def recount(
    history: History,
    first: int,
    last: int,
    question: str,
    thresholds: Sequence[float] = (),
    by: "Counting | None" = None,
    plan: Plan | None = None,
) -> TallySource:
    """These days counted afresh, with more thresholds tracked. A refusal begins with the `question`."""
    from monitor.evaluate.sql.aggregate import DAILY
    from monitor.evaluate.sql.stored_rows import recounted

    counter = history.recounter if history.model.in_place and history.recounter else recounted
    plan = replace(plan or history.plan, tracked=sorted({*history.plan.tracked, *thresholds}))
    counted = counter(history, first, last, question, plan, by or DAILY)
    return replace(counted, groupings={name: history.priced(each) for name, each in counted.groupings.items()})


def answering(
    history: History, first: int, last: int, thresholds: Sequence[float] = (), by: str | None = None
) -> tuple[TallySource, str]:
    """The tallies and grouping that answer exactly, counting stored rows if no stored tally does."""
    grouping = BY_DAY if by is None else by_segment(by)
    if untracked := set(thresholds) - set(history.plan.tracked):
        if by is not None or untracked - set(history.plan.edges):
            question = f"threshold {history.plan.oriented(min(untracked)):g}, which is not tracked,"
            return recount(history, first, last, question, sorted(untracked)), grouping
        grouping = BY_BAND
    asked: Sequence[float | None] = thresholds or ([None] if by else [])
    finest = BY_BAND if by is None else grouping
    if blind := [day for each in asked for day in history.unanswerable_days(finest, each) if first <= day <= last]:
        gone = "the sources no longer have" if history.model.in_place else "`keep_days` has dropped"
        raise MonitorError(
            f"{history.name}: {gone} the rows that could answer this exactly. "
            f"Ask for days from {to_date(max(blind) + 1)} on (--from)."
        )
    return history, grouping
