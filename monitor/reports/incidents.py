"""An alert as a report tells it: its days, its figure, and where it lies, what it costs and what would end it."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from monitor import formatting
from monitor.alerts.alert import Alert
from monitor.alerts.facts import FloorFacts, FloorFigure, NoDataFacts, SetupFacts
from monitor.alerts.floors import floor_with_key, misses
from monitor.alerts.listings import model_alerts
from monitor.alerts.rules.floor.text import limit_of, subject_of
from monitor.config import Floor
from monitor.days import DayRange, day_of, to_day
from monitor.evaluate.history import History
from monitor.evaluate.late.estimates import FinalCounts
from monitor.investigate.totals import floor_totals
from monitor.status.model import ModelStatus

# In the present tense and in the past.
_TITLES = {
    "floor": ("A floor is missed", "A floor was missed"),
    "no_data": ("Predictions have stopped", "Predictions stopped"),
    "no_labels": ("Labels have stopped", "Labels stopped"),
    "ingest": ("A source cannot be read", "A source could not be read"),
    "flag_rate": ("Scores or flags look wrong", "Scores or flags looked wrong"),
    "config": ("Its config is broken", "Its config was broken"),
    "setup": ("The data contradicts the config", "The data contradicted the config"),
}
# An alert without a figure ranks with a floor that is missed by half.
_UNMEASURED_SHORTFALL = 0.5


@dataclass(frozen=True)
class Incident:
    alert: Alert
    floor: Floor | None
    figure: FloorFigure | None
    """The alert's own, if it is about a floor that is still in the config."""
    days: DayRange
    """Those of the drop, or else those on which the alert was open."""
    text: str
    past: bool = False
    """Whether it is told as over, from the labels known by now, and not in the alert's words."""

    @property
    def title(self) -> str:
        if isinstance(facts := self.alert.facts, NoDataFacts) and not (facts.newest or facts.segments):
            return "No predictions came" if self.past else "No predictions have come"
        return missed_title(self.floor, self.past) if self.floor else _TITLES[self.alert.kind][self.past]

    @property
    def shortfall(self) -> float:
        if self.floor and self.figure:
            return shortfall(self.floor, self.figure.value)
        spares_floors = isinstance(facts := self.alert.facts, SetupFacts) and "recall" not in facts.voids
        return 0 if spares_floors else _UNMEASURED_SHORTFALL

    @property
    def rank(self) -> tuple[bool, bool, float]:
        """Among one model's incidents. A missed floor says how bad it is, so it leads the symptom in the scores."""
        return not self.shortfall, self.alert.kind == "flag_rate", -self.shortfall


class Explanation(NamedTuple):
    """Sentences, all about an incident's `days`."""

    where: list[str]
    cost: list[str]
    advice: list[str]
    evidence: list[str]


def missed_title(floor: Floor, past: bool = False) -> str:
    name = formatting.metric_name(floor.metric) + (f" of {floor.class_}" if floor.class_ else "")
    side = "under its floor" if floor.max is None else "over its limit"
    return f"{name} {'was' if past else 'is'} {side}" + (f" by {floor.column}" if floor.column else "")


def shortfall(floor: Floor, value: float) -> float:
    """From 0 at the floor to 1 at the worst that a ratio can be."""
    gap, room = (floor.bound - value, floor.bound) if floor.max is None else (value - floor.bound, 1 - floor.bound)
    return max(gap, 0) / room if room else 0


def open_incidents(history: History, now: datetime, status: ModelStatus) -> list[Incident]:
    """Worst first."""
    return sorted((_incident(history, now, alert) for alert in status.alerts), key=lambda each: each.rank)


def period_incidents(history: History, now: datetime, status: ModelStatus, days: DayRange) -> list[Incident]:
    """Those that touch these days, worst first. One that a change of the config closed is no incident."""
    alerts = model_alerts(history, days[0])
    found = [_incident(history, now, alert) for alert in alerts if not alert.dismissed]
    found = [each for each in found if each.days[0] <= days[1]]
    is_over = days[1] < day_of(now, history.plan.zone) - 1
    told = [
        _as_past(history, now, status, each, days[1]) if is_over or each.alert.resolved_at else each for each in found
    ]
    return sorted(told, key=lambda each: (bool(each.alert.resolved_at), each.rank))


def _incident(history: History, now: datetime, alert: Alert) -> Incident:
    floor = floor_with_key(history.model, alert.key)
    figure = alert.facts.figure if floor and isinstance(alert.facts, FloorFacts) else None
    first, last = (day_of(each, history.plan.zone) for each in (alert.opened_at, alert.resolved_at or now))
    return Incident(alert, floor, figure, figure.days if figure else (first, last), formatting.sentence(alert.summary))


def _as_past(history: History, now: datetime, status: ModelStatus, incident: Incident, last: int) -> Incident:
    floor, figure = incident.floor, incident.figure
    if floor is None or figure is None or history.stale or floor.metric in status.voided:
        return replace(incident, past=True)
    # The alert's last figure may take in days of the recovery.
    days = to_day(figure.began or figure.since), min((figure.evidence or figure).days[1], last)
    final = floor_totals(history, now, days, floor).get(figure.segment)
    text = final and floor_sentence(history, floor, figure.segment, final, days)
    return replace(incident, days=days, text=text, past=True) if text else replace(incident, past=True)


def floor_sentence(
    history: History, floor: Floor, segment: str | None, final: FinalCounts, days: DayRange
) -> str | None:
    """How these days stood against a floor. None if that cannot be told."""
    value, low, high = (formatting.percent(float(each), floor.bound) for each in final.ratio(floor.metric))
    best = float(final.supposing(right=True).ratio(floor.metric).value)
    if not formatting.known(best):
        return None
    if final.counts.is_bounded(floor.metric):
        said = f"{'estimated to be ' * bool(final.errors)}between {low} and {high}"
    else:
        said = f"an estimated {value} ({low} to {high})" if final.errors and low != high else value
    when = f"on {formatting.day(days[0])}" if days[0] == days[1] else f"over {formatting.days(*days)}"
    side = ("under" if floor.max is None else "over") if misses(floor, best) else "against"
    reported = ", counting only reported mistakes" * history.is_best_case(*days)
    return f"{subject_of(floor, segment)} was {said} {when}, {side} {limit_of(floor)}{reported}."


def explain(history: History, now: datetime, incident: Incident) -> Explanation:
    """By the same functions as the alert's own lines, so that the two agree."""
    from monitor.investigate.cost import cost_lines
    from monitor.investigate.explain import threshold_lines, where_lines

    alert, floor, figure = incident.alert, incident.floor, incident.figure
    # A clock that has jumped back leaves the alert's days in the future.
    if floor is None or figure is None or history.stale or incident.days[0] > day_of(now, history.plan.zone):
        return Explanation([], [], [], [] if incident.past else alert.details)
    asked = history, floor, *incident.days, now
    where, cost = where_lines(*asked), cost_lines(history, floor, incident.days, now, figure.segment)
    if incident.past:
        return Explanation(where, cost, [], [])
    return Explanation(where, cost, threshold_lines(*asked), alert.evidence)
