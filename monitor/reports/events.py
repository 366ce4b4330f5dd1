"""What was done to a model in a period, to mark on its trends: new versions, new thresholds and notes."""

from typing import Literal, NamedTuple

from monitor import formatting
from monitor.days import day_of, day_start
from monitor.evaluate.history import History
from monitor.evaluate.versions import eras
from monitor.formatting import shorten
from monitor.reports.period import ReportPeriod
from monitor.store.log import read_log

Kind = Literal["change", "version", "remark"]
# Each kind is a CSS class, with this name in a legend.
KEYS: dict[Kind, str] = {"change": "Threshold changed", "version": "New version", "remark": "Note"}
_LONGEST_LABEL = 24


class Event(NamedTuple):
    day: int
    kind: Kind
    label: str
    """Short enough to stand over a chart."""
    text: str


def period_events(history: History, period: ReportPeriod) -> list[Event]:
    """Oldest first."""
    events = _thresholds(history) + _versions(history, period) + _notes(history, period)
    return sorted((event for event in events if period.first <= event.day <= period.last), key=lambda each: each.day)


def _thresholds(history: History) -> list[Event]:
    plan = history.plan
    scores = [formatting.score(plan.oriented(each)) for each in plan.live_thresholds]
    return [
        Event(day, "change", f"Threshold {new}", f"The threshold went from {old} to {new}.")
        for day, old, new in zip(plan.live_days[1:], scores, scores[1:], strict=False)
    ]


def _versions(history: History, period: ReportPeriod) -> list[Event]:
    """Only those that a column names. Scores change scale when a model breaks, too."""
    changes = eras(history, period.first, period.last).changes if history.model.version_column else []
    return [
        Event(
            each.day,
            "version",
            shorten(f"Version {name}", _LONGEST_LABEL),
            f"Version {name} had {formatting.percent(each.share)} of the traffic.",
        )
        for each in changes
        if each.version is not None and (name := formatting.segment_value(each.version))
    ]


def _notes(history: History, period: ReportPeriod) -> list[Event]:
    zone = history.plan.zone
    between = day_start(period.first, zone), day_start(period.last + 1, zone)
    return [
        Event(
            day_of(note.at, zone),
            "remark",
            shorten(note.text, _LONGEST_LABEL),
            note.text + (f" ({note.by})" if note.by else ""),
        )
        for note in read_log(history.connection, history.name, between, ["note"])
        if history.as_of is None or note.recorded_at <= history.as_of
    ]
