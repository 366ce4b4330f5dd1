"""What on-call does about an alert: acknowledge it, silence it for a time, or leave a note. Each goes into the log.

Neither waits for a run to finish. A run never writes what these do, so they cannot undo each other.
"""

import getpass
from contextlib import suppress
from datetime import datetime, timedelta

import sqlalchemy as sa

from monitor.alerts.alert import Alert, AlertKind
from monitor.alerts.listings import open_alerts
from monitor.config import Config
from monitor.config.values import parse_duration, suggest
from monitor.errors import UsageError
from monitor.redaction import redact
from monitor.store import alerts as store
from monitor.store.alerts import Silence
from monitor.store.log import add_entry
from monitor.tables import one_line

MAX_SILENCE = timedelta(days=366)
MAX_NAME, MAX_TEXT = 100, 2000


def author(by: str | None) -> str | None:
    """The name given, or else that of the user who is logged in, where the system has one."""
    if by is None:
        with suppress(KeyError, OSError):
            by = getpass.getuser()
    return _typed(by, "name", MAX_NAME)


def acknowledge(
    connection: sa.Connection, config: Config, target: str, now: datetime, by: str | None, reason: str | None
) -> list[Alert]:
    """Stop the reminders of one alert, or of all that a model has open. Returns the open alerts concerned."""
    by, reason = author(by), _typed(reason, "reason")
    alerts = [alert for alert in open_alerts(connection) if target in (alert.id, alert.model)]
    if not alerts and target not in config.models:
        _find(connection, config, target)
    for alert in alerts:
        # With a reason of their own, someone else may take it over.
        if alert.acked_at is None or (reason and (by, reason) != (alert.acked_by, alert.ack_reason)):
            store.update_alert(connection, alert.id, acked_at=now, acked_by=by, ack_reason=reason)
            text = f"Acknowledged {alert.id} ({alert.summary.rstrip('.')})"
            add_entry(connection, now, alert.model, "ack", by, _because(text, reason))
    return alerts


def silence(
    connection: sa.Connection,
    config: Config,
    target: str | None,
    span: str | timedelta,
    reason: str,
    now: datetime,
    kind: AlertKind | None,
    by: str | None,
) -> Silence:
    """Hold back the notices of one alert, one model or (with no target) every model."""
    try:
        length = parse_duration(span)
    except ValueError as error:
        raise UsageError(str(error)) from None
    if length > MAX_SILENCE:
        raise UsageError("a silence lasts a year at most. To stop a rule for good, change the config.")
    if not (why := _typed(reason, "reason")):
        raise UsageError("give the reason for the silence, for whoever is on call next.")
    alert = None if target is None or target in config.models else _find(connection, config, target)
    if alert and alert.resolved_at:
        raise UsageError(f"alert {alert.id} is resolved already. To hold back later ones, name its model.")
    added = store.add_silence(
        connection,
        model=alert.model if alert else target,
        kind=None if alert else kind,
        alert_id=alert and alert.id,
        reason=why,
        created_at=now,
        ends_at=now + length,
        by=author(by),
    )
    add_entry(connection, now, added.model, "silence", added.by, added.describe(config.timezone))
    return added


def lift(connection: sa.Connection, number: int, now: datetime, by: str | None, reason: str | None) -> None:
    in_force = {each.id: each for each in store.active_silences(connection, now)}
    if number not in in_force:
        raise UsageError(f"no silence {number} is in force. `monitor silence --list` shows those that are.")
    text = _because(f"Lifted silence {number}", _typed(reason, "reason"))
    add_entry(connection, now, in_force[number].model, "lift", author(by), text)
    store.lift_silence(connection, number, now)


def note(
    connection: sa.Connection, config: Config, model: str, text: str, at: datetime, now: datetime, by: str | None
) -> None:
    config.model_names(model)
    if not (written := _typed(text, "note")):
        raise UsageError('the note is empty. Say what happened, such as "deployed v2".')
    add_entry(connection, now, model, "note", author(by), written, at)


def _because(text: str, reason: str | None) -> str:
    return f"{text}: {reason}" if reason else f"{text}."


def _typed(text: str | None, what: str, limit: int = MAX_TEXT) -> str | None:
    """On one line, with no secret, and nothing that a database would refuse."""
    plain = one_line(redact(text or "")).encode(errors="replace").decode().strip()
    if len(plain) > limit:
        raise UsageError(f"the {what} has {len(plain):,} characters, and the limit is {limit:,}. Shorten it.")
    return plain or None


def _find(connection: sa.Connection, config: Config, alert_id: str) -> Alert:
    alerts = {row["id"]: row for row in store.read_alerts(connection)}
    if alert_id not in alerts:
        firing = [key for key, row in alerts.items() if row["resolved_at"] is None]
        raise UsageError(f"'{alert_id}' is no alert and no model. {suggest(alert_id, [*firing, *config.models])}")
    return Alert.from_stored(alerts[alert_id])
