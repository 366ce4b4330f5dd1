"""Which channels are owed a notice of an alert, and when."""

from collections.abc import Iterable
from datetime import datetime, timedelta

import sqlalchemy as sa

from monitor.alerts.alert import Alert
from monitor.alerts.facts import SetupFacts
from monitor.alerts.floors import floor_key
from monitor.config import Config, Floor
from monitor.store import alerts as store
from monitor.store.alerts import Silence
from monitor.store.notices import Event, add_notice

# A little under a day, so that a daily run which starts a minute early does not skip one.
REMIND_AFTER = timedelta(hours=23, minutes=30)


def _channels_of(config: Config, alert: Alert) -> list[str]:
    name, floors = alert.model, config.models[alert.model].floors
    concerned: list[Floor | None] = [None]
    if name in config.layout.broken:
        if alert.kind != "config":
            return alert.told
        # Where the fault has taken all of its own channels with it, someone must still hear.
        own = config.channels_of(name)
        return own if not own or config.channels.keys() & own else [*own, *config.default_channels(name)]
    if alert.kind == "floor":
        concerned = [floor for floor in floors if floor_key(floor) == alert.key]
    elif isinstance(alert.facts, SetupFacts):
        # Whoever relies on a floor must hear that it is no longer judged.
        concerned += [floor for floor in floors if floor.metric in alert.facts.voids]
    return [channel for floor in concerned for channel in config.channels_of(name, floor)]


def as_notice(config: Config, alert: Alert) -> dict[str, object]:
    model = config.models.get(alert.model)
    return alert.to_json(model.runbook if model else None)


def notify_firing(
    connection: sa.Connection, config: Config, alert: Alert, silences: Iterable[Silence], now: datetime
) -> None:
    """Tell the channels that have not heard of it, and remind the others once a day."""
    if alert.acked_at or alert.is_silenced(silences):
        return
    is_due = alert.notified_at is None or now - alert.notified_at >= REMIND_AFTER
    owed = [channel for channel in dict.fromkeys(_channels_of(config, alert)) if is_due or channel not in alert.told]
    for channel in owed:
        event: Event = "reminder" if channel in alert.told else "opened"
        add_notice(connection, channel, event, as_notice(config, alert), now)
    if owed:
        told = list(dict.fromkeys([*alert.told, *owed]))
        store.update_alert(connection, alert.id, told=told, notified_at=now if is_due else alert.notified_at)


def notify_resolved(connection: sa.Connection, config: Config, alert: Alert, now: datetime) -> None:
    """Whoever heard of its opening hears of its end, silenced or not. Nobody else does."""
    for channel in alert.told:
        add_notice(connection, channel, "resolved", as_notice(config, alert), now)
