"""What is amiss in a model's data or set-up, though it opens no alert. Each warning is a sentence."""

from collections.abc import Iterator
from datetime import datetime

from monitor import formatting
from monitor.alerts.checks.decisions import MANY_DECISIONS
from monitor.config.source import HANDED_SOURCES
from monitor.days import day_of
from monitor.evaluate.counts import DECIDED, Counts
from monitor.evaluate.history import History
from monitor.formatting import plural
from monitor.store.sources import StoredSource

# Some labels always wait for predictions that were never logged. Past this share, the ids are suspect.
MOSTLY_UNMATCHED = 0.5


def label_warnings(history: History, sources: list[StoredSource], waiting: dict[int, int]) -> Iterator[str]:
    model = history.model
    configured = {source.name for source in model.labels} | {*HANDED_SOURCES}
    for source in sources:
        if source.labels and source.name not in configured:
            yield (
                f"{plural(source.labels, 'label')} from {source.name} still count, though the config no longer "
                "names it. If they should not, remove them with `monitor forget --model NAME --labels SOURCE`."
            )
        elif (unmatched := waiting.get(source.id, 0)) > MOSTLY_UNMATCHED * source.labels:
            yield (
                f"{unmatched:,} of {plural(source.labels, 'label')} from {source.name} match no prediction. "
                "Check that its `id` column holds the predictions' ids: until then, missed cases go uncounted."
            )
    if history.has("label_weight") and model.unlabelled != "unknown":
        yield (
            f"Weighted labels already stand for the unlabelled predictions, which `unlabelled: {model.unlabelled}` "
            "counts a second time. For a reviewed sample, set `unlabelled: unknown`."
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
