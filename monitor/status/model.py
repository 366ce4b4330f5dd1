"""How each model stands now. `monitor status`, the pages, the mails and /metrics all show this."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import Enum
from typing import Literal

from monitor.alerts.alert import Alert
from monitor.alerts.floors import floor_key, floor_name, misses
from monitor.alerts.freshness import read_health
from monitor.alerts.listings import latest_by_rule, open_alerts
from monitor.alerts.rules.floor.rule import FloorFinding, judge_floor
from monitor.alerts.rules.floor.text import cannot_tell, subject_of
from monitor.config.model import Floor
from monitor.evaluate.counts import LABELLED, Counts
from monitor.evaluate.coverage import (
    recent_counts,
    rests_on_misses,
    unconfirmed_flags,
    unseen_misses,
)
from monitor.evaluate.history import History
from monitor.evaluate.voided import label_outage
from monitor.formatting import bound, plural
from monitor.status.warnings import day_warnings, decision_warnings, label_warnings, mostly_unmatched, sample_warnings
from monitor.store.alerts import Silence, active_silences, past_silences
from monitor.store.sources import StoredSource, bad_rows, doubts, stored_sources, waiting_labels

RECENT_DAYS = 28

FloorState = Literal["alert", "under", "blind", "bounded", "too_few", "unknown", "unmeasurable", "ok"]
ModelState = Literal["broken", "alert", "never_run", "stale", "unknown", "history", "warning", "ok"]
Level = Literal["alert", "warning", "unknown", "ok"]
LEVELS: tuple[Level, ...] = ("alert", "warning", "unknown", "ok")


class Condition(Enum):
    """What matters most about a model: the `state` that this gives it, and the title of its verdict."""

    BROKEN = "broken", "Not watched: its config is broken"
    ALERT = "alert", "An alert is open"
    NEVER_RUN = "never_run", "Not run yet"
    STALE = "stale", "Waiting for a recount"
    NO_PREDICTIONS = "unknown", "No predictions yet"
    HISTORY = "history", "History only"
    OVERDUE = "unknown", "No recent predictions"
    FLOOR_MISSED = "warning", "A floor is missed, but not alerting"
    WARNINGS = "warning", "The data needs a look"
    NO_LABELS = "unknown", "No labels yet"
    MISSES_UNSEEN = "unknown", "Cannot tell how much is missed"
    BOUNDED = "unknown", "Blocking hides whether a floor is met"
    TOO_FEW = "unknown", "Too few cases to judge"
    NO_CASES = "unknown", "No cases to judge"
    NO_FLOORS = "unknown", "No floors set"
    OK = "ok", "Meets its floor"

    def __init__(self, state: ModelState, title: str) -> None:
        self.state, self.title = state, title


@dataclass(frozen=True)
class FloorStatus:
    floor: Floor
    state: FloorState
    """`under` is on the wrong side, with no alert open. `unknown` has no value. For `unmeasurable` see
    ModelStatus.unconfirmed, and for `blind` ModelStatus.blind and ModelStatus.voided."""
    finding: FloorFinding
    alert: Alert | None = None

    @property
    def name(self) -> str:
        return floor_name(self.floor)

    @property
    def title(self) -> str:
        """Its name for people, such as `Recall in each country: at least 80%`."""
        floor = self.floor
        where = f" in each {floor.each}" if floor.each else ""
        subject = subject_of(floor, next(iter((floor.segment or {}).values()), None))
        return f"{subject}{where}: at {'least' if floor.max is None else 'most'} {bound(floor.bound)}"

    @property
    def value(self) -> float | None:
        figure = self.finding.facts.figure
        return figure.value if figure and not figure.bounded and self.state not in ("unmeasurable", "blind") else None

    @property
    def bounds(self) -> tuple[float | None, float | None]:
        """In place of `value`, where blocking only bounds it."""
        figure = self.finding.facts.figure
        return (figure.low, figure.high) if figure and figure.bounded and self.state != "blind" else (None, None)

    @property
    def estimated(self) -> bool:
        return bool((figure := self.finding.facts.figure) and figure.estimated)

    @property
    def too_few(self) -> bool:
        return self.finding.facts.too_few


@dataclass(frozen=True)
class SourceStatus:
    role: str
    name: str
    error: str | None = None
    newest_label: datetime | None = None
    labels: int = 0
    unmatched: int = 0
    """Its labels that match no prediction."""
    is_empty: bool = False
    """Whether no row has ever come from it."""


@dataclass(frozen=True)
class ModelStatus:
    name: str
    never_run: bool = False
    has_classes: bool = False
    broken: str | None = None
    """Why its settings are not known. It then has no floors, sources or figures."""
    stale: str | None = None
    """Why its counts cannot be shown. It then has no floors, recent counts or coverage."""
    floors: list[FloorStatus] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    """The open ones."""
    silences: list[Silence] = field(default_factory=list)
    newest_prediction: datetime | None = None
    fresh: bool = False
    """Whether the newest prediction is within `stale_after`."""
    is_history: bool = False
    """Whether its predictions were all old already at its first run."""
    newest_label: datetime | None = None
    recent: Counts | None = None
    """The counts of its latest RECENT_DAYS, as seen."""
    sources: list[SourceStatus] = field(default_factory=list)
    bad_rows: int = 0
    unconfirmed: str | None = None
    """Set if flagged predictions almost never get a label. Show it in place of precision."""
    blind: str | None = None
    """Why misses may be going unseen, so that a good recall says nothing."""
    voided: dict[str, str] = field(default_factory=dict)
    """The metrics that cannot be told while the data contradicts the config or labels have stopped, with the cause."""
    labelled_until: int | None = None
    """If a feed that has stopped is the only cause of `blind` and `voided`, the last day that has all its labels."""
    warnings: list[str] = field(default_factory=list)
    """What is amiss beside alerts and floors, a sentence each. It includes `unconfirmed`."""

    def for_days_until(self, last: int) -> "ModelStatus":
        """A feed that has stopped casts no doubt on the days that were final by then."""
        is_spared = self.labelled_until is not None and last <= self.labelled_until
        return replace(self, blind=None, voided={}) if is_spared else self

    @property
    def miscounts(self) -> bool:
        """Whether the counts of right and wrong themselves mislead, so that nothing may rest on them."""
        return bool(self.voided.keys() & {"recall", "precision"})

    @property
    def coverage(self) -> float | None:
        """The share of recent predictions that have a label."""
        recent = self.recent
        return float(recent.of(measure=LABELLED) / recent.volume) if recent is not None and recent.volume else None

    @property
    def unmatched(self) -> int:
        return sum(source.unmatched for source in self.sources)

    @property
    def condition(self) -> Condition:
        """The first that holds. This is the only ranking: missing or thin evidence never comes out `ok`."""
        floors = {floor.state for floor in self.floors}
        ranked = {
            Condition.BROKEN: bool(self.broken),
            Condition.ALERT: bool(self.alerts),
            Condition.NEVER_RUN: self.never_run,
            Condition.STALE: bool(self.stale),
            Condition.NO_PREDICTIONS: self.newest_prediction is None,
            Condition.HISTORY: self.is_history,
            Condition.OVERDUE: not self.fresh,
            Condition.FLOOR_MISSED: "under" in floors,
            Condition.WARNINGS: bool(self.warnings),
            Condition.NO_LABELS: self.newest_label is None and self.coverage == 0,
            Condition.MISSES_UNSEEN: "blind" in floors,
            Condition.BOUNDED: "bounded" in floors,
            Condition.TOO_FEW: "too_few" in floors,
            Condition.NO_CASES: bool(floors - {"ok"}),
            Condition.NO_FLOORS: not floors,
        }
        return next((condition for condition, holds in ranked.items() if holds), Condition.OK)

    @property
    def next_step(self) -> str | None:
        """What to do where there is nothing to judge."""
        # A misspelled path ends in an alert about missing data, and is still the cause.
        condition = replace(self, alerts=[]).condition
        role = "predictions" if condition is Condition.NO_PREDICTIONS else "labels"
        empty = " or ".join(source.name for source in self.sources if source.role == role and source.is_empty)
        check = f"Nothing has come from {empty}: check that it is spelled right, and has rows." if empty else ""
        return {
            Condition.NEVER_RUN: "Nothing is stored for this model. Run `monitor run`.",
            Condition.NO_PREDICTIONS: check or "No source has given a prediction to judge.",
            Condition.NO_LABELS: "No prediction has a label, so mistakes cannot be counted. "
            + (check or "Give the predictions a `label` column, or add a source under `labels`."),
            Condition.NO_FLOORS: None if self.alerts else "Add `floors` to the config to be told when it slips.",
        }.get(condition)

    @property
    def state(self) -> ModelState:
        return self.condition.state

    @property
    def level(self) -> Level:
        """The state in four colours, for pages, mail and the gauge."""
        return next((level for level in LEVELS if level == self.state), "alert" if self.alerts else "unknown")


def model_status(history: History, now: datetime) -> ModelStatus:
    connection, stored, limit = history.connection, history.stored, history.model.stale_after
    in_force = (past_silences if history.as_of else active_silences)(connection, now)
    silences = [each for each in in_force if each.model in (None, history.name)]
    if history.broken:
        firing, bad = open_alerts(connection, history.name), bad_rows(connection, stored.id) if stored else 0
        return ModelStatus(
            history.name, broken=history.broken, stale=history.stale, alerts=firing, bad_rows=bad, silences=silences
        )
    if stored is None:
        return ModelStatus(history.name, never_run=True, silences=silences)
    health, latest = read_health(history, now, arrivals_kept=1), latest_by_rule(history)
    newest_labels = {feed.name: feed.newest for feed in health.feeds if feed.newest}
    errors = {(source.role, source.name): None if history.as_of else source.error for source in health.sources}
    waiting, known = waiting_labels(connection, stored.id), stored_sources(connection, stored.id)
    sources = [
        SourceStatus(
            source.role,
            source.name,
            errors.get((source.role, source.name)),
            newest_labels.get(source.name) if source.role == "labels" else None,
            source.labels,
            waiting.get(source.id, 0),
            _is_empty(history, source),
        )
        for source in known
        if (source.role, source.name) in errors or (source.id in waiting and source.role == "labels")
    ]
    unconfirmed = None if history.stale else unconfirmed_flags(history, now)
    previous = {key: alert for (kind, key), alert in latest.items() if kind == "floor" and not alert.dismissed}
    firing = [alert for alert in latest.values() if not alert.resolved_at]
    outage = label_outage(history, now)
    configured = [source for source in known if (source.role, source.name) in errors]
    lost = next(filter(None, (mostly_unmatched(source, waiting) for source in configured)), None)
    blind = None if history.stale else outage.cause if outage else lost or unseen_misses(history, now)
    voided = history.voided
    labelled_until = outage.labelled_until if outage and not (voided or lost) else None
    voided = (dict.fromkeys(outage.voids, outage.cause) if outage else {}) | voided
    bad = bad_rows(connection, stored.id)
    recent = None if history.stale else recent_counts(history, now, RECENT_DAYS)
    warnings = [
        *filter(None, [unconfirmed, f"{plural(bad, 'bad row')} set aside. `monitor rejects` lists them." * bool(bad)]),
        *(
            f"{alert.summary[0].upper()}{alert.summary[1:]}. {fix}"
            for alert in firing
            if alert.kind == "setup"
            for fix in alert.details
        ),
        *doubts(connection, [source.id for source in configured]),
        *label_warnings(history, known, waiting),
        *sample_warnings(history, now),
        *day_warnings(history, now),
        *([] if voided else decision_warnings(history, recent)),
    ]
    return ModelStatus(
        history.name,
        has_classes=bool(history.model.classes),
        stale=history.stale,
        floors=[
            _floor_status(history, floor, now, previous.get(floor_key(floor)), bool(unconfirmed), blind, voided)
            for floor in ([] if history.stale else history.model.floors)
        ],
        alerts=firing,
        silences=silences,
        newest_prediction=health.newest,
        fresh=health.is_fresh(now, limit),
        is_history=health.newest is not None and not health.is_fresh(min(stored.first_run_at, now), limit),
        newest_label=max(newest_labels.values(), default=None),
        recent=recent,
        sources=sources,
        bad_rows=bad,
        unconfirmed=unconfirmed,
        blind=blind,
        voided=voided,
        labelled_until=labelled_until,
        warnings=warnings,
    )


def _is_empty(history: History, source: StoredSource) -> bool:
    if source.role == "labels":
        return not source.labels
    # A source that is counted in place keeps no time of its own.
    is_one_of_several = len(history.model.predictions) > 1 and not history.model.in_place
    return source.newest is None if is_one_of_several else not history.newest_by_day


def _floor_status(
    history: History,
    floor: Floor,
    now: datetime,
    previous: Alert | None,
    unconfirmed: bool,
    blind: str | None,
    voided: dict[str, str],
) -> FloorStatus:
    finding = judge_floor(history, floor, now, previous)
    alert, figure = previous if previous and not previous.resolved_at else None, finding.facts.figure
    if cause := voided.get(floor.metric):
        untold = replace(finding, summary=cannot_tell(floor, cause), facts=replace(finding.facts, figure=None))
        return FloorStatus(floor, "alert" if alert else "blind", untold, alert)
    ranked: dict[FloorState, object] = {
        "alert": alert,
        "unmeasurable": unconfirmed,
        "unknown": figure is None,
        "under": figure and misses(floor, figure.value),
        "blind": blind and rests_on_misses(floor.metric),
        "bounded": figure and figure.bounded == "undecided",
        "too_few": finding.facts.too_few,
    }
    state: FloorState = next((state for state, holds in ranked.items() if holds), "ok")
    if blind and state == "blind":
        finding = replace(finding, summary=cannot_tell(floor, blind))
    return FloorStatus(floor, state, finding, alert)
