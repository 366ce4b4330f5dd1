"""What a model's page shows. Each part is worked out when a template first asks for it."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from monitor import formatting
from monitor.alerts.alert import Alert
from monitor.alerts.breaches import awaiting_labels, breach_rows
from monitor.alerts.floors import floor_key
from monitor.alerts.listings import model_alerts
from monitor.config import Floor
from monitor.config.model import Costs, Metric
from monitor.days import FIRST_DAY, LAST_DAY, DayRange, to_date, to_day
from monitor.evaluate.counts import AMOUNT, FN, FP, LABELLED, TP, Counts, Floats
from monitor.evaluate.coverage import rests_on_misses
from monitor.evaluate.history import History
from monitor.evaluate.late.delay import DelayCurves, delay_curves
from monitor.evaluate.late.estimates import FinalCounts
from monitor.evaluate.late.hindsight import PastEstimate, past_estimates
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.listing import COLUMNS, class_averages, daily_rows
from monitor.evaluate.plan import BY_DAY
from monitor.evaluate.tallies import Tallies
from monitor.investigate.advice import Advice, advise, incident_of
from monitor.investigate.curve import completed_bands
from monitor.investigate.drop import Drop
from monitor.investigate.explain import drop_lines, floor_drop
from monitor.investigate.matrix import matrix
from monitor.investigate.totals import final_total, segment_totals
from monitor.investigate.verdict import verdict
from monitor.reports.charts.geometry import Chart
from monitor.reports.charts.hours import hour_charts
from monitor.reports.charts.scores import delay_chart, distribution_chart, threshold_chart
from monitor.reports.charts.trends import Trends
from monitor.reports.environment import render
from monitor.reports.incidents import Explanation, Incident, explain, period_incidents
from monitor.reports.measures import MetricSpec, leading_measures, measurable
from monitor.reports.names import download_name, page_name
from monitor.reports.period import DEFAULT_DAYS, choose_period
from monitor.reports.segments import SegmentTable, segment_tables
from monitor.reports.summary import positive_noun, summarise
from monitor.status.commands import Command, alert_commands, case_query, command
from monitor.status.model import FloorStatus
from monitor.store.alerts import Silence
from monitor.tables import columns_of, to_csv

MAX_BYTES = 150_000
MAX_TRENDS = 4
_TOOLTIPS = re.compile(r'<div class="hovers".*?</div>', re.DOTALL)
_AMOUNTS = {"caught": TP, "missed": FN, "wrongly_flagged": FP}
_UNTOLD = "cannot tell"
_TABULATED: tuple[Metric, ...] = ("recall", "precision")


class ModelPage:
    def __init__(
        self, history: History, now: datetime, first: int = FIRST_DAY, last: int = LAST_DAY, days: int = DEFAULT_DAYS
    ) -> None:
        self.history, self.now, self.model, self.first_asked = history, now, history.model, first
        self.summary = summarise(history, now, choose_period(history, now, first, last, days), (first, last))
        self.status, self.noun = self.summary.status, positive_noun(history)
        self.leading = leading_measures(self.model)[0]
        self._explained: dict[tuple[str, bool], Explanation] = {}
        if self.summary.period:
            self.period = self.summary.period
            self.days = self.period.first, self.period.last

    @cached_property
    def best_case(self) -> bool:
        return self.history.is_best_case(*self.days) if self.summary.period else self.history.is_best_case()

    def html(self, overview: str, download: str, live: Any = None) -> str:
        config, links = self.history.config, {"overview": overview, "download": download}
        return _fitted(render(config, "model.html", page=self, now=self.now, zone=config.timezone, live=live, **links))

    def csv(self) -> str:
        rows = daily_rows(self.history, self.now, *self.days) if self.summary.period else []
        return to_csv(rows, columns_of(rows, COLUMNS))

    @property
    def download_name(self) -> str:
        stem = page_name(self.history.name).removesuffix(".html")
        return download_name(stem, self.days if self.summary.period else None)

    def ratio(self, counts: Counts, metric: Metric, estimated: bool = False) -> str:
        """As text, marked where it is only a bound, and withheld where labels cannot measure it."""
        if not self.measurable(metric):
            return formatting.UNDEFINED
        if counts.is_bounded(metric):
            low, high = map(float, counts.interval(metric))
            return formatting.bounds(low, high, estimated, self.model.bounds(metric))
        return self.worded(float(counts.ratio(metric)), metric, estimated)

    def final_ratio(self, final: FinalCounts, metric: Metric) -> str:
        """The same once all labels are in."""
        if final.doubts and np.isnan(final.ratio(metric).low) and final.counts.cases(metric):
            return _UNTOLD
        if final.errors and final.counts.is_bounded(metric) and self.measurable(metric):
            _, low, high = map(float, final.ratio(metric))
            return formatting.bounds(low, high, True, self.model.bounds(metric))
        return self.ratio(final.counts, metric, bool(final.errors))

    def worded(self, value: float | None, metric: str, estimated: bool = False) -> str:
        return formatting.ratio(value, metric, self.best_case, estimated, self.model.bounds(metric))

    def measurable(self, metric: Metric) -> bool:
        is_blind = rests_on_misses(metric) and any(figure.blind for figure in self.summary.figures[:1])
        return measurable(metric, self.status) and not is_blind

    def threshold_on(self, first: int, last: int) -> float | None:
        """The threshold that was live on all these days, if one was."""
        live = {self.history.plan.live_on(each) for each in range(first, last + 1)}
        return self.history.plan.oriented(live.pop()) if len(live) == 1 and not self.history.has("predicted") else None

    def silences(self, alert: Alert) -> list[Silence]:
        return [silence for silence in self.status.silences if alert.is_silenced([silence])]

    def command(self, name: str, *words: object) -> str:
        """For this model and period."""
        days = ("--from", to_date(self.days[0]), "--to", to_date(self.days[1])) if self.summary.period else ()
        return command(self.history.config, name, "--model", self.history.name, *days, *words)

    def commands(self, alert: Alert) -> list[Command]:
        return alert_commands(self.history.config, alert.to_json())

    def case_query(self, alert: Alert) -> dict[str, object]:
        return case_query(self.model, alert.to_json())

    def explain(self, incident: Incident) -> Explanation:
        if (key := (incident.alert.id, incident.past)) not in self._explained:
            self._explained[key] = explain(self.history, self.now, incident)
        return self._explained[key]

    @property
    def other_reasons(self) -> list[str]:
        """For the present verdict, beside what its incidents say."""
        incidents = self.summary.incidents
        said = tuple(line for each in incidents for line in each.alert.details if line)
        return [reason for reason in self.summary.verdict.reasons[len(incidents) :] if not reason.endswith(said)]

    @property
    def extra_cost(self) -> list[str]:
        """What the incident in `focus` has cost, as the lead says it."""
        found = [each for each in self._leading_incidents if (each.floor, each.days) == self.focus]
        return [line for each in found for line in self.explain(each).cost]

    @property
    def _leading_incidents(self) -> list[Incident]:
        return self.incidents if self.summary.review else self.summary.incidents

    @cached_property
    def incidents(self) -> list[Incident]:
        """Those that touch the period, worst first."""
        if self.summary.review:
            return self.summary.review.incidents
        return period_incidents(self.history, self.now, self.status, self.days) if self.summary.period else []

    @cached_property
    def focus(self) -> tuple[Floor, DayRange] | None:
        """The worst missed floor that the report leads with, and its days. Segments and thresholds answer for them."""
        found = [(each.floor, each.days) for each in self._leading_incidents if each.floor and each.figure]
        under = [(each.floor, each.finding.facts.figure) for each in self.status.floors if each.state == "under"]
        found += [(floor, shown.days) for floor, shown in under if shown and not self.summary.review]
        # Of several, the one whose alert advises a threshold.
        return incident_of(found, FIRST_DAY, LAST_DAY) or next(iter(found), None)

    @property
    def earlier_history(self) -> int | None:
        """The first day with predictions, if the period leaves it out unasked."""
        first = min(self.history.newest_by_day)
        return first if first < self.period.first and self.first_asked == FIRST_DAY else None

    @cached_property
    def hour_charts(self) -> list[Chart]:
        """They end with the newest prediction, unless it is overdue."""
        newest = self.status.newest_prediction
        if self.summary.review or newest is None:
            return []
        return hour_charts(self.history, newest if self.status.fresh else self.now)

    @cached_property
    def total(self) -> Counts:
        return self.history.daily(*self.days).total()

    @cached_property
    def final(self) -> FinalCounts:
        """`total`, with the labels that are still expected."""
        return final_total(self.history, self.now, self.days)

    @property
    def is_estimated(self) -> bool:
        return bool(self.final.errors) and not self.final.doubts

    @property
    def basis(self) -> str:
        """What the period's money and segments rest on, to end a sentence with."""
        if self.final.doubts:
            return ". There is too little history yet to learn how late labels come, so some figures cannot be told"
        if self.final.errors:
            return ", with an estimate (≈) of the labels still to come"
        return ", as seen so far" if self.provisional_from else ""

    @cached_property
    def labelled(self) -> float:
        """How many of the period's predictions have a label of their own."""
        return float(self.total.of(measure=LABELLED))

    @cached_property
    def provisional_from(self) -> int | None:
        first = first_provisional(self.history, self.now)
        return max(first, self.period.first) if first <= self.period.last else None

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

    @cached_property
    def trends(self) -> Trends:
        return Trends(self.history, self.now, self.period, self.alerts)

    @cached_property
    def trend_charts(self) -> list[tuple[MetricSpec, Chart]]:
        charts = []
        missed = [MetricSpec.of(each.floor, self.model) for each in self._missed]
        floored = [MetricSpec.of(floor, self.model) for floor in self.model.floors]
        for measure in list(dict.fromkeys(leading_measures(self.model) + missed + floored))[:MAX_TRENDS]:
            counts, floors = measure.daily(self.history, *self.days).total(), measure.floors(self.model)
            if self.measurable(measure.metric) and counts.cases(measure.metric):
                whole = self.breach_days([floor for floor in floors if not floor.column])
                charts.append((measure, self.trends.measure(measure, whole, self.breach_days(floors))))
        return charts

    @cached_property
    def _missed(self) -> list[FloorStatus]:
        """The floors that are alerting, then those that are merely missed."""
        return [each for state in ("alert", "under") for each in self.status.floors if each.state == state]

    def breach_days(self, floors: list[Floor]) -> set[int]:
        keys = set(map(floor_key, floors))
        return {to_day(breach["day"]) for breach in self.settled_breaches if breach["floor"] in keys}

    @cached_property
    def drop(self) -> Drop | None:
        """Which segments account for the worst missed floor, over the days of its evidence."""
        drop = self.focus and floor_drop(self.history, self.focus[0], *self.focus[1], self.now)
        return drop if drop and drop_lines(drop) else None

    @cached_property
    def segments(self) -> list[SegmentTable]:
        return segment_tables(self.history, self.now, self.period)

    @property
    def focus_measure(self) -> MetricSpec:
        return MetricSpec.of(self.focus[0], self.model) if self.focus else self.leading

    def focus_by(self, column: str) -> dict[str, FinalCounts]:
        """A column's values on the days of `focus`, at its floor's operating point. Empty if those are the period's."""
        if self.focus is None or self.focus[1] == self.days:
            return {}
        measure = self.focus_measure
        point = self.history.plan.oriented(measure.threshold), measure.class_
        return segment_totals(self.history, self.now, self.focus[1], column, *point)

    @cached_property
    def matrix(self) -> dict[str, dict[str, float]]:
        """Counts by actual class, then by predicted class."""
        if self.is_estimated and not self.model.classes:
            counts, sides = self.final.counts, ("positive", "negative")
            rows = (counts.tp, counts.fn), (counts.fp, counts.tn)
            return {side: dict(zip(sides, map(float, row), strict=True)) for side, row in zip(sides, rows, strict=True)}
        cells: dict[str, dict[str, float]] = defaultdict(dict)
        for row in matrix(self.history, self.now, *self.days).rows:
            cells[row["actual"]][row["predicted"]] = row["count"]
        return cells

    @cached_property
    def delay(self) -> DelayCurves | None:
        return delay_curves(self.history, self.now)

    @cached_property
    def delay_chart(self) -> Chart | None:
        return self.delay and delay_chart(self.delay, self.model)

    @cached_property
    def past_estimates(self) -> list[PastEstimate]:
        return past_estimates(self.history, self.now, self.leading.metric)

    @cached_property
    def by_class(self) -> Counts:
        tallies = self.history.tallies(BY_DAY, *self.days)
        return self.history.each_class(tallies, np.zeros_like(tallies.day), 1)[:, 0]

    @cached_property
    def class_averages(self) -> dict[str, float]:
        return {name: float(value) for name, value in class_averages(self.by_class).items()}

    @cached_property
    def completed(self) -> Tallies | None:
        """The period's band tallies, if they hold expected labels."""
        return completed_bands(self.history, self.now, *self.days) if self.final.errors else None

    @cached_property
    def by_threshold(self) -> list[tuple[float, Counts]]:
        return self.tracked(self.days, self.completed)

    def tracked(self, days: DayRange, completed: Tallies | None) -> list[tuple[float, Counts]]:
        """Each tracked threshold that all these days can answer for, oriented. `completed` adds expected labels."""
        history, volume = self.history, self.history.daily(*days).total().volume
        tracked = history.plan.tracked if history.has("score") else []
        totals = ((threshold, history.daily(*days, threshold).total()) for threshold in tracked)
        whole = [(threshold, counts) for threshold, counts in totals if counts.volume == volume]
        if completed is None:
            return whole
        return [(each, history.count(completed, np.zeros_like(completed.day), 1, each)[0]) for each, _ in whole]

    @cached_property
    def advice(self) -> Advice | None:
        if self.model.classes or not self.history.has("score") or self.status.miscounts:
            return None
        return advise(self.history, self.now, *self.days, incident=self.focus)

    @property
    def advice_text(self) -> str | None:
        return verdict(self.advice) if self.advice else None

    @cached_property
    def threshold_chart(self) -> Chart | None:
        return threshold_chart(self.advice) if self.advice and not self.advice.withheld else None

    @cached_property
    def distribution_chart(self) -> Chart | None:
        return distribution_chart(self.advice) if self.advice else None

    @cached_property
    def costs(self) -> Costs | None:
        costs = self.model.costs
        return costs if costs and self.total.can_price(costs) else None

    @cached_property
    def money(self) -> dict[str, float]:
        """The amounts caught, missed and wrongly flagged, if there are any."""
        sums = {name: float(self.final.counts.of(outcome, measure=AMOUNT)) for name, outcome in _AMOUNTS.items()}
        return sums if any(sums.values()) and not self.model.classes else {}

    def final_money(self, name: str) -> tuple[str, str]:
        """One of `money`, or the cost, as text. Then a sentence on how sure it is, if labels are still to come."""
        of = self._sum_of(name)
        estimate = self.final.figure(of)
        value, low, high, seen = map(formatting.money, (*map(float, estimate), float(of(self.total))))
        if np.isnan(estimate.value) and not np.isnan(estimate.low):
            return f"{low} to {high}", "Blocked predictions show no outcome."
        if np.isnan(estimate.value):
            return _UNTOLD, f"{seen} so far." * (seen != formatting.UNDEFINED)
        return (
            (value, "")
            if low == high
            else (f"≈ {value}", f"Likely {low} to {high}{f'; {seen} so far' * bool(self.final.errors)}.")
        )

    def _sum_of(self, name: str) -> Callable[[Counts], Floats]:
        if name == "cost" and (costs := self.costs):
            return lambda counts: counts.cost(costs)
        return lambda counts: counts.amount(_AMOUNTS[name])

    @cached_property
    def money_chart(self) -> Chart | None:
        """Of the first sum that is known and not zero."""
        sums = {"Cost of mistakes": "cost"} if self.costs else {}
        sums |= {"Amount missed": "missed"} if self.money else {}
        title = next((title for title, name in sums.items() if self._sum_of(name)(self.final.counts) > 0), None)
        return self.trends.money(title, self._sum_of(sums[title])) if title else None

    def step_bounds(self, metric: Metric) -> dict[str, str]:
        """As text, by the label of each step that has only bounds."""
        counts = self.trends.counts
        return {self.period.labels[n]: self.ratio(counts[n], metric) for n in np.flatnonzero(counts.is_bounded(metric))}

    @cached_property
    def steps(self) -> list[tuple[Any, ...]]:
        """The trends as a table, newest first."""
        counts, final = self.trends.counts, self.trends.estimates(self.leading)
        blank = np.full(len(self.period.starts), np.nan)
        columns = [self.trends.provisional, counts.volume, counts.tp, counts.fp, counts.fn]
        columns += [counts.ratio(name) if self.measurable(name) else blank for name in _TABULATED]
        columns.append(blank if final is None else final[0])
        rows = zip(self.period.labels, *(column.tolist() for column in columns), strict=True)
        return [row for row in rows if row[2]][::-1]


def _fitted(html: str) -> str:
    """Tooltips are a third of a large page. The last charts give theirs up until it fits."""
    excess = len(html.encode()) - MAX_BYTES
    for found in reversed(list(_TOOLTIPS.finditer(html))):
        if excess > 0:
            html, excess = html[: found.start()] + html[found.end() :], excess - len(found[0].encode())
    return html
