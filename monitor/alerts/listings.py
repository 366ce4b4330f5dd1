"""Stored alerts, silences and the log, as objects and as plain rows."""

from dataclasses import asdict, replace
from datetime import datetime

import sqlalchemy as sa

from monitor.alerts.alert import Alert, AlertKind
from monitor.alerts.floors import floor_key
from monitor.alerts.rules.floor.rule import judge_floor
from monitor.config import Config, Floor
from monitor.days import FIRST_DAY, LAST_DAY, day_of, day_start
from monitor.evaluate.figures import Row
from monitor.evaluate.history import History
from monitor.store.alerts import active_silences, latest_alerts, read_alerts
from monitor.store.log import is_logged, read_log

SILENCE_COLUMNS = ("id", "model", "kind", "alert_id", "created_at", "ends_at", "reason", "by")


def latest_by_rule(history: History) -> dict[tuple[AlertKind, str], Alert]:
    if history.as_of:
        return {(alert.kind, alert.key): alert for alert in model_alerts(history)}
    rows = latest_alerts(history.connection, history.stored.id) if history.stored else []
    return {(alert.kind, alert.key): alert for alert in map(Alert.from_stored, rows)}


def model_alerts(history: History, first: int = FIRST_DAY) -> list[Alert]:
    """Those that were open at any time from this day on, oldest first, as they stood at the history's `as_of`."""
    alerts = list_alerts(history.connection, history.config, history.name, first)
    if (when := history.as_of) is None:
        return alerts
    return [_as_it_stood(history, alert, when) for alert in alerts if alert.opened_at <= when]


def _as_it_stood(history: History, alert: Alert, when: datetime) -> Alert:
    """Only an alert's latest words are stored, so those of a floor are worked out again."""
    if alert.acked_at and alert.acked_at > when:
        alert = replace(alert, acked_at=None, acked_by=None, ack_reason=None)
    if alert.resolved_at and alert.resolved_at <= when:
        return alert
    alert = replace(
        alert, resolved_at=None, resolution=None, dismissed=False, facts=replace(alert.facts, recovery=None)
    )
    floor = Floor.model_validate_json(alert.key) if alert.kind == "floor" else None
    if floor is None or not _can_judge(history, floor):
        return replace(
            alert, details=[*alert.details, "This is the alert's latest text, which may be from a later time."]
        )
    then = judge_floor(history, floor, when, alert)
    return replace(alert, summary=then.summary, details=then.details, facts=then.facts)


def _can_judge(history: History, floor: Floor) -> bool:
    """Whether today's tallies answer for a floor that may have left the config."""
    return (
        floor.column in (None, *history.model.segments)
        and history.plan.oriented(floor.threshold) in (None, *history.plan.tracked)
        and floor.class_ in (None, *(history.model.classes or ()))
    )


def alerting_floors(history: History, now: datetime) -> list[tuple[Floor, tuple[int, int]]]:
    """The floors with an open alert, the whole model's first, and the days that each now speaks of."""
    latest, found = latest_by_rule(history), []
    for floor in sorted(history.model.floors, key=lambda floor: floor.column is not None):
        alert = latest.get(("floor", floor_key(floor)))
        if alert and not alert.resolved_at and alert.opened_at <= now:
            figure = judge_floor(history, floor, now, alert).drop(alert)
            found += [(floor, figure.days)] if figure else []
    return found


def open_fault(history: History) -> str | None:
    """Names an open alert that puts the model's figures in doubt, the set-up's first."""
    alerts = open_alerts(history.connection, history.name)
    faults = (alert for kind in ("setup", "ingest", "no_labels") for alert in alerts if alert.kind == kind)
    return next((f"{each.summary.removesuffix('.')} (open alert {each.id})" for each in faults), None)


def open_alerts(connection: sa.Connection, model: str | None = None) -> list[Alert]:
    """Of one model or all, oldest first."""
    rows = read_alerts(connection, None if model is None else [model], only_open=True)
    return list(map(Alert.from_stored, rows))


def list_alerts(
    connection: sa.Connection, config: Config, model: str | None = None, first: int = FIRST_DAY, last: int = LAST_DAY
) -> list[Alert]:
    """Those that were open at any time in these days, oldest first. A removed model's are listed too."""
    rows = read_alerts(connection, None if model is None else [model])
    if not rows:
        config.model_names(model)
    return [a for a in map(Alert.from_stored, rows) if was_open(a, first, last, config.timezone)]


def was_open(alert: Alert, first: int, last: int, zone: str) -> bool:
    ended = day_of(alert.resolved_at, zone) if alert.resolved_at else LAST_DAY
    return day_of(alert.opened_at, zone) <= last and ended >= first


def silence_rows(connection: sa.Connection, now: datetime) -> list[Row]:
    return [{name: getattr(s, name) for name in SILENCE_COLUMNS} for s in active_silences(connection, now)]


def log_rows(connection: sa.Connection, config: Config, model: str | None, first: int, last: int) -> list[Row]:
    """A removed model's entries are listed too."""
    if model is not None and not is_logged(connection, model):
        config.model_names(model)
    between = day_start(first, config.timezone), day_start(last + 1, config.timezone)
    return list(map(asdict, read_log(connection, model, between)))
