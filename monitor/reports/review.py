"""The verdict on days that have ended: their incidents, or else how their totals stood against the floors."""

from dataclasses import dataclass
from datetime import datetime

from monitor import formatting
from monitor.alerts.floors import misses
from monitor.alerts.rules.floor.test import MIN_CASES
from monitor.alerts.rules.floor.text import cannot_tell
from monitor.days import DayRange
from monitor.evaluate.history import History
from monitor.formatting import plural
from monitor.investigate.totals import floor_totals
from monitor.reports.incidents import Incident, floor_sentence, missed_title, period_incidents, shortfall
from monitor.status.model import FloorStatus, Level, ModelStatus


@dataclass(frozen=True)
class Verdict:
    level: Level
    title: str
    reasons: list[str]
    """A sentence each. Those of alerts come first."""
    shortfall: float = 0
    """How far the worst floor is missed, to rank the models of one level."""
    past: bool = False
    """Whether it is about a period, and not about now."""


@dataclass(frozen=True)
class Review:
    days: DayRange
    verdict: Verdict
    incidents: list[Incident]

    @property
    def label(self) -> str:
        return formatting.days(*self.days)


def alerting_verdict(incidents: list[Incident], more_reasons: list[str], past: bool = False) -> Verdict:
    worst, more = incidents[0], len(incidents) - 1
    title = worst.title + (f", and {plural(more, 'more incident' if past else 'more alert')}" if more else "")
    reasons = [each.text for each in incidents] + more_reasons
    return Verdict("alert", title, reasons, max(each.shortfall for each in incidents), past)


def review(history: History, now: datetime, status: ModelStatus, days: DayRange) -> Review:
    incidents = period_incidents(history, now, status, days)
    verdict = alerting_verdict(incidents, [], past=True) if incidents else _by_totals(history, now, status, days)
    return Review(days, verdict, incidents)


def _by_totals(history: History, now: datetime, status: ModelStatus, days: DayRange) -> Verdict:
    empty = sum(day not in history.newest_by_day for day in range(days[0], days[1] + 1))
    if empty > days[1] - days[0]:
        return Verdict("unknown", "No predictions in this period", [], past=True)
    if not status.floors:
        return Verdict("unknown", "No floors set", [], past=True)
    verdicts = [_floor_verdict(history, now, status, each, days) for each in status.floors]
    gaps = [f"No predictions on {empty:,} of these {days[1] - days[0] + 1:,} days."] * bool(empty)
    if short := [each for each in verdicts if each.level != "ok"]:
        short.sort(key=lambda each: (each.level != "warning", -each.shortfall))
        reasons = [reason for each in short for reason in each.reasons]
        return Verdict(short[0].level, short[0].title, reasons + gaps, short[0].shortfall, past=True)
    return Verdict("ok", "Met its floors" if len(verdicts) > 1 else "Met its floor", gaps, past=True)


def _floor_verdict(history: History, now: datetime, status: ModelStatus, each: FloorStatus, days: DayRange) -> Verdict:
    floor = each.floor

    def untold(cause: str) -> Verdict:
        return Verdict("unknown", "Cannot be judged", [cannot_tell(floor, cause)])

    if each.state == "unmeasurable" or floor.metric in status.voided:
        return untold(status.voided.get(floor.metric, "flagged predictions almost never get a label"))
    totals = floor_totals(history, now, days, floor)
    ample = {segment for segment, final in totals.items() if final.counts.cases(floor.metric) >= MIN_CASES}
    # Among many segments, one with three cases would miss by chance.
    judged = {name: totals[name] for name in (ample if floor.each else totals)}
    values, worst = (
        {name: float(final.supposing(right).ratio(floor.metric).value) for name, final in judged.items()}
        for right in (True, False)
    )
    if missed := [(shortfall(floor, value), name) for name, value in values.items() if misses(floor, value)]:
        gap, segment = max(missed)
        said = floor_sentence(history, floor, segment, totals[segment], days)
        return Verdict("warning", f"{missed_title(floor, past=True)}, with no alert", [str(said)], gap)
    if each.state == "blind" and status.blind:
        return untold(status.blind)
    if any(misses(floor, value) for value in worst.values()):
        return untold("blocked predictions show no outcome, and the floor lies between the bounds")
    if totals and all(final.counts.unlabelled == final.counts.volume for final in totals.values()):
        return untold("no prediction of these days has a label")
    if not ample:
        return untold("these days have too few cases")
    if not all(map(formatting.known, values.values())):
        return untold("too little is known of late labels")
    return Verdict("ok", "", [])
