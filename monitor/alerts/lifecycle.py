"""A run's part in judging: it stores the changes to alerts and, in the same transaction, the notices they call for."""

from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from monitor.alerts.alert import Alert, LatestAlerts
from monitor.alerts.checks import find_problems
from monitor.alerts.checks.problem import Observed, Problem
from monitor.alerts.checks.records import read_records
from monitor.alerts.facts import FloorFacts
from monitor.alerts.floors import floor_key
from monitor.alerts.freshness import Health, read_health
from monitor.alerts.identity import alert_id, digest, onset
from monitor.alerts.judge import Change, Scope, dismiss, judge, judge_config
from monitor.alerts.listings import latest_by_rule
from monitor.alerts.notices import notify_firing, notify_resolved
from monitor.config import Config
from monitor.days import day_of, to_micros
from monitor.errors import unexpected
from monitor.evaluate.history import History
from monitor.formatting import moment
from monitor.result import RunResult
from monitor.store import alerts as store
from monitor.store.alerts import Judgement
from monitor.store.models import stored_models


def judge_and_record(history: History, now: datetime, result: RunResult) -> None:
    """Call this in a write transaction, under the database's lock."""
    if history.stored is None:
        return
    if history.broken:
        _record(history, latest_by_rule(history), [], now, result)
        return
    connection, model_id = history.connection, history.stored.id
    health, latest = read_health(history, now), latest_by_rule(history)
    last, present = store.last_judgement(connection, model_id), _judgement(history, health, now)
    scope = _scope(history, last, present)
    if last and now < last.judged_at and scope == "sources":
        result.note(
            f"{history.name}: already judged as of {moment(last.judged_at, history.plan.zone)}, which is later "
            "than now, so its alerts stand. `monitor backtest` replays the past."
        )
    elif last and now < last.judged_at:
        store.pull_back(connection, model_id, now)
        health, latest = replace(health, first_run_at=min(health.first_run_at, now)), latest_by_rule(history)
    problems = _problems(history, health, now, result) if scope == "everything" else []
    changes = judge(history, health, latest, now, scope, problems)
    if scope == "freshness" and not history.stale and any(change.event == "resolved" for change in changes):
        # The end of an outage may free a floor's alert.
        changes = judge(history, health, latest, now, problems=_problems(history, health, now, result))
    if scope == "everything" or (changes and scope == "freshness"):
        store.save_judgement(connection, present)
    _record(history, latest, changes, now, result)


def _record(history: History, latest: LatestAlerts, changes: list[Change], now: datetime, result: RunResult) -> None:
    connection = history.connection
    changes = judge_config(history.name, history.broken, latest, now) + changes
    firing = {alert.id: alert for alert in latest.values() if not alert.resolved_at}
    opened = set()
    for change in changes:
        if change.event == "opened":
            alert = _open(history, change.alert, now, result)
            firing[alert.id] = alert
            opened.add(alert.id)
        elif change.event == "updated":
            alert = firing[change.alert.id] = _explained(history, change.alert, now, result)
            _save(connection, alert, "summary", "details", "facts")
        else:
            _resolve(connection, history.config, change, now, result)
            del firing[change.alert.id]
    silences = store.active_silences(connection, now) if firing else []
    for alert in firing.values():
        notify_firing(connection, history.config, alert, silences, now)
        state = "opened" if alert.id in opened else "is still firing"
        muted = " (silenced)" if alert.is_silenced(silences) else ""
        muted = " (acknowledged)" if alert.acked_at else muted
        said = f"{history.name}: alert {alert.id} {state}{muted}: {alert.summary.rstrip('.')}."
        if alert.kind == "setup":
            result.problem(" ".join([said, *alert.details]))
        else:
            result.note(said)


def _problems(history: History, health: Health, now: datetime, result: RunResult) -> list[Problem]:
    problems = find_problems(Observed(history, now, read_records(history, health, now)))
    for problem in problems:
        if not problem.proven:
            result.note(f"{history.name}: {problem.suspicion}")
    return problems


def close_removed(connection: sa.Connection, config: Config, now: datetime, result: RunResult) -> None:
    """Close the alerts of models that have left the config, or whose history has been forgotten."""
    rows = store.read_alerts(connection, only_open=True)
    stored = stored_models(connection) if rows else {}
    known = {model.id for model in stored.values()}
    # It may be in a file that cannot be read, or wait for a rename that was refused.
    may_return = config.layout.faults or any(m.renamed_from and n not in stored for n, m in config.models.items())
    for row in rows:
        if row["model"] not in config.models:
            if may_return:
                continue
            why = "its model was removed from the config"
        elif row["model_id"] not in known:
            why = "its model's history was forgotten"
        else:
            continue
        _resolve(connection, config, dismiss(Alert.from_stored(row), why, now), now, result)
        if row["model_id"] in known:
            # Should the model come back, it is judged afresh.
            store.save_judgement(connection, Judgement(row["model_id"], now, "", ""))


def _judgement(history: History, health: Health, now: datetime) -> Judgement:
    assert history.stored is not None
    data = digest(history.stored.revision, history.model.model_dump_json(exclude_defaults=True))
    # Rows dated ahead become present, and so change `newest`, with no change to the tallies.
    # Nor do labels that match nothing change them.
    sources = [(source.error, source.labels) for source in health.sources]
    occasion = digest(day_of(now, history.plan.zone), health.newest, sources)
    return Judgement(history.stored.id, now, data, occasion)


def _scope(history: History, last: Judgement | None, present: Judgement) -> Scope:
    if last and present.judged_at < last.judged_at:
        # This clock is behind, or that one was ahead. Only new data that ends by now speaks for this one.
        start, end = to_micros(present.judged_at), to_micros(last.judged_at)
        if last.data == present.data or any(start < ts <= end for ts in history.newest_by_day.values()):
            return "sources"
    if history.stale or (last and (last.data, last.occasion) == (present.data, present.occasion)):
        return "freshness"
    return "everything"


def _open(history: History, alert: Alert, now: datetime, result: RunResult) -> Alert:
    assert history.stored is not None
    number = store.next_alert_number(history.connection)
    try:
        began = onset(history, alert, now)
    except sa.exc.DBAPIError:
        raise  # No alert can be stored in a transaction that has failed.
    except Exception as error:
        # The alert matters more than an id that outlasts the database.
        result.problem(f"{history.name}: cannot tell when an incident began: {unexpected(error)}")
        began = now
    alert = replace(alert, id=alert_id(history, alert, began))
    alert = _explained(history, alert, now, result)
    store.add_alert(history.connection, number, history.stored.id, alert.to_stored())
    return alert


def _explained(history: History, alert: Alert, now: datetime, result: RunResult) -> Alert:
    """With an explanation of the same days as its figure, in place of any earlier one."""
    facts = alert.facts
    if not isinstance(facts, FloorFacts) or facts.figure is None:
        return alert
    from monitor.investigate.cost import cost_lines
    from monitor.investigate.explain import explain_drop

    floor = next(floor for floor in history.model.floors if floor_key(floor) == alert.key)
    try:
        lines = cost_lines(history, floor, facts.figure.days, now, facts.figure.segment)
        lines += explain_drop(history, floor, *facts.figure.days, now)
    except sa.exc.DBAPIError:
        raise  # No alert can be stored in a transaction that has failed.
    except Exception as error:
        # The alert matters more than the lines that go with it.
        result.problem(f"{history.name}: alert {alert.id} is sent without its explanation: {unexpected(error)}")
        lines = []
    return replace(alert, details=alert.evidence + lines, facts=replace(facts, explanation=lines or None))


def _save(connection: sa.Connection, alert: Alert, *columns: str) -> None:
    """Only these, since on-call may have acknowledged it meanwhile."""
    stored = alert.to_stored()
    store.update_alert(connection, alert.id, **{name: stored[name] for name in columns})


def _resolve(connection: sa.Connection, config: Config, change: Change, now: datetime, result: RunResult) -> None:
    alert = change.alert
    _save(connection, alert, "summary", "resolved_at", "resolution", "dismissed", "facts")
    notify_resolved(connection, config, alert, now)
    result.note(f"{alert.model}: alert {alert.id} resolved: {str(alert.resolution).rstrip('.')}.")
