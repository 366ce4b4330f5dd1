"""What is amiss in a model's data or set-up, though it opens no alert. Each warning is a sentence."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from monitor import formatting
from monitor.alerts.checks.decisions import MANY_DECISIONS
from monitor.days import day_of
from monitor.evaluate.counts import DECIDED, Counts
from monitor.evaluate.coverage import recent_days
from monitor.evaluate.history import History
from monitor.evaluate.reviews.design import GAP_DAYS
from monitor.formatting import plural
from monitor.status.commands import command
from monitor.store.sources import StoredSource

# Some labels always wait for predictions that were never logged. Past this share, the ids are suspect.
MOSTLY_UNMATCHED = 0.5
VERDICT_DAYS = 3


def label_warnings(history: History, sources: list[StoredSource], waiting: dict[int, int]) -> Iterator[str]:
    model = history.model
    configured = model.source_names("labels")
    for source in sources:
        if source.role != "labels":
            continue
        if source.labels and source.name not in configured:
            forget = command(history.config, "forget", "--model", history.name, "--labels", source.name)
            yield (
                f"{plural(source.labels, 'label')} from {source.name} still count, though the config no longer "
                f"names it. If they should not, remove them with `{forget}`."
            )
        elif unmatched := mostly_unmatched(source, waiting):
            yield (
                f"{unmatched}. Check that its `id` column holds the predictions' ids."
                + " If they are for the predictions that `where` leaves out, give it a `where` too."
                * any(each.where for each in model.predictions)
            )


def mostly_unmatched(source: StoredSource, waiting: dict[int, int]) -> str | None:
    """Says so if most of a source's labels are lost, which may be just the ones that show misses."""
    unmatched = waiting.get(source.id, 0)
    if unmatched <= MOSTLY_UNMATCHED * source.labels:
        return None
    return f"{unmatched:,} of {plural(source.labels, 'label')} from {source.name} match no prediction"


def sample_warnings(history: History, now: datetime) -> Iterator[str]:
    if history.reviews is None or history.stale:
        return
    first, last = recent_days(history, now, GAP_DAYS)
    design, days = history.reviews.design(np.arange(first, last + 1))
    # The latest days' verdicts may still be on their way.
    if untold := int(design.untold[days[:-VERDICT_DAYS]].sum()):
        yield (
            f"{plural(untold, 'recent day')} without verdicts from a review sample, and so without figures. "
            "Sample every day, and have each part of each draw reviewed."
        )
    if design.doubled[days].any():
        yield (
            "A source gives both the review sample's verdicts and other labels, so those others are left to the "
            "sample. For narrower intervals, return the verdicts through a source of their own."
        )
    if design.unweighed[days].any():
        yield (
            "Labels have come for drawn predictions, but none says that the model rightly passed one, so they count "
            "as reports. Return a verdict on every drawn prediction, positive or not."
        )


def day_warnings(history: History, now: datetime) -> Iterator[str]:
    days, today = history.newest_by_day, day_of(now, history.plan.zone)
    if ahead := sum(day > today for day in days):
        yield (
            f"Predictions on {plural(ahead, 'day')} are dated in the future, and are not judged. "
            "Check the source's `timezone` and `date_format`."
        )
    # A day that later ones have passed, on a weekday that had predictions in each of the two weeks before.
    latest = max((day for day in range(today - 7, today + 1) if day in days), default=0)
    gaps = [day for day in range(today - 7, latest) if day not in days and day - 7 in days and day - 14 in days]
    if gaps:
        yield f"No predictions on {', '.join(map(formatting.day, gaps))}. Check whether an export is missing."


def decision_warnings(history: History, recent: Counts | None) -> Iterator[str]:
    flagged = history.model.flagged
    if flagged and recent is not None and recent.of(measure=DECIDED) >= MANY_DECISIONS and not recent.flagged:
        yield f"No recent decision is one of `flagged` ({', '.join(flagged)}). Check how the source spells them."
