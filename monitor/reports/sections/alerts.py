"""The verdict's incidents, the alert history and the breaches."""

from functools import cached_property
from typing import Any

from monitor.alerts.alert import Alert
from monitor.alerts.breaches import awaiting_labels, breach_rows
from monitor.alerts.floors import floor_key
from monitor.alerts.listings import model_alerts
from monitor.config import Floor
from monitor.days import FIRST_DAY, LAST_DAY, DayRange, to_day
from monitor.investigate.advice import incident_of
from monitor.reports.incidents import Explanation, Incident, explain, period_incidents
from monitor.reports.measures import MetricSpec
from monitor.reports.sections.totals import Totals
from monitor.status.commands import Command, alert_commands, case_query


class AlertSections(Totals):
    @cached_property
    def incidents(self) -> list[Incident]:
        """Those that touch the period, worst first."""
        if self.summary.review:
            return self.summary.review.incidents
        return period_incidents(self.history, self.now, self.status, self.days) if self.summary.period else []

    @property
    def _leading_incidents(self) -> list[Incident]:
        return self.incidents if self.summary.review else self.summary.incidents

    @cached_property
    def focus(self) -> tuple[Floor, DayRange] | None:
        """The worst missed floor that the report leads with, and its days. Segments and thresholds answer for them."""
        found = [(each.floor, each.days) for each in self._leading_incidents if each.floor and each.figure]
        under = [(each.floor, each.finding.facts.figure) for each in self.status.floors if each.state == "under"]
        found += [(floor, shown.days) for floor, shown in under if shown and not self.summary.review]
        # Of several, the one whose alert advises a threshold.
        return incident_of(found, FIRST_DAY, LAST_DAY) or next(iter(found), None)

    @property
    def focus_measure(self) -> MetricSpec:
        return MetricSpec.of(self.focus[0], self.model) if self.focus else self.leading

    @property
    def other_reasons(self) -> list[str]:
        """For the present verdict, beside what its incidents say."""
        incidents = self.summary.incidents
        said = tuple(line for each in incidents for line in each.alert.details if line)
        return [reason for reason in self.summary.verdict.reasons[len(incidents) :] if not reason.endswith(said)]

    def explain(self, incident: Incident) -> Explanation:
        if (key := (incident.alert.id, incident.past)) not in self._explained:
            self._explained[key] = explain(self.history, self.now, incident)
        return self._explained[key]

    @cached_property
    def _explained(self) -> dict[tuple[str, bool], Explanation]:
        return {}

    def commands(self, alert: Alert) -> list[Command]:
        return alert_commands(self.history.config, alert.to_json())

    def case_query(self, alert: Alert) -> dict[str, object]:
        return case_query(self.model, alert.to_json())

    @cached_property
    def alerts(self) -> list[Alert]:
        """Those open at any time from the period's first day on, newest first."""
        history, first = self.history, self.period.first if self.summary.period else FIRST_DAY
        return model_alerts(history, first)[::-1]

    @cached_property
    def breaches(self) -> list[dict[str, Any]]:
        """Newest first."""
        return breach_rows(self.history, self.now, *self.days)[::-1]

    @cached_property
    def settled_breaches(self) -> list[dict[str, Any]]:
        """Without those that only await labels."""
        recent = {breach["floor"] for breach in self.breaches}
        floors = {key: floor for floor in self.model.floors if (key := floor_key(floor)) in recent}
        awaiting = {key: awaiting_labels(self.history, floor, self.now) for key, floor in floors.items()}
        return [each for each in self.breaches if to_day(each["day"]) not in awaiting.get(each["floor"], ())]

    def breach_days(self, floors: list[Floor]) -> set[int]:
        keys = set(map(floor_key, floors))
        return {to_day(breach["day"]) for breach in self.settled_breaches if breach["floor"] in keys}
