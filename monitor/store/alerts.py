"""Alerts, breaches, the silences that hold notices back, and what each model was last judged on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from monitor.formatting import moment
from monitor.store.database import insert_row
from monitor.store.schema import alerts, breaches, judgements, models, silences


@dataclass(frozen=True)
class Silence:
    """It covers the alerts that match all of the model, kind and id that it names."""

    id: int
    model: str | None
    kind: str | None
    alert_id: str | None
    reason: str
    created_at: datetime
    ends_at: datetime
    lifted_at: datetime | None
    by: str | None = None

    def describe(self, zone: str) -> str:
        what = self.alert_id or f"{self.kind or 'all'} alerts of {self.model or 'every model'}"
        return f"Silence {self.id} holds back {what} until {moment(self.ends_at, zone)}: {self.reason}"


@dataclass(frozen=True)
class Judgement:
    model_id: int
    judged_at: datetime
    data: str
    occasion: str


_ALERTS = alerts.select().order_by(alerts.c.number)
_MINE = alerts.c.model_id == sa.bindparam("model_id")
_LATEST = _ALERTS.where(
    alerts.c.number.in_(sa.select(sa.func.max(alerts.c.number)).where(_MINE).group_by("kind", "key"))
)
_OPEN_SETUP = _ALERTS.with_only_columns(alerts.c.facts).where(
    _MINE, alerts.c.kind == "setup", alerts.c.resolved_at.is_(None)
)
_SILENCES = silences.select().where(silences.c.lifted_at.is_(None), silences.c.ends_at > sa.bindparam("now"))
_JUDGEMENT = judgements.select().where(judgements.c.model_id == sa.bindparam("model_id"))
_BREACHES = breaches.select().where(
    breaches.c.model_id == sa.bindparam("model_id"), breaches.c.day.between(sa.bindparam("first"), sa.bindparam("last"))
)


def latest_alerts(connection: sa.Connection, model_id: int) -> Sequence[sa.RowMapping]:
    """The last alert of each of a model's rules, open or not."""
    return connection.execute(_LATEST, {"model_id": model_id}).mappings().all()


def open_setup_facts(connection: sa.Connection, model_id: int) -> Sequence[Mapping[str, Any]]:
    return connection.scalars(_OPEN_SETUP, {"model_id": model_id}).all()


def stopped_feeds(connection: sa.Connection, model_id: int, at: datetime | None) -> Sequence[sa.Row[Any, Any]]:
    """The summary and facts of the `no_labels` alerts that are open, or that were at a past time."""
    is_open: sa.ColumnElement[bool] = alerts.c.resolved_at.is_(None)
    if at:
        is_open = (alerts.c.opened_at <= at) & (is_open | (alerts.c.resolved_at > at))
    chosen = _ALERTS.with_only_columns(alerts.c.summary, alerts.c.facts).where(alerts.c.kind == "no_labels", is_open)
    return connection.execute(chosen.where(alerts.c.model_id == model_id)).all()


def read_alerts(
    connection: sa.Connection, names: Collection[str] | None = None, only_open: bool = False
) -> Sequence[sa.RowMapping]:
    """Oldest first."""
    chosen = _ALERTS if names is None else _ALERTS.where(alerts.c.model.in_(names))
    return connection.execute(chosen.filter_by(resolved_at=None) if only_open else chosen).mappings().all()


def has_alert(connection: sa.Connection, alert_id: str) -> bool:
    return connection.scalar(sa.select(alerts.c.number).where(alerts.c.id == alert_id)) is not None


def next_alert_number(connection: sa.Connection) -> int:
    return (connection.scalar(sa.select(sa.func.max(alerts.c.number))) or 0) + 1


def add_alert(connection: sa.Connection, number: int, model_id: int, values: Mapping[str, Any]) -> None:
    connection.execute(alerts.insert().values(number=number, model_id=model_id, **values))


def update_alert(connection: sa.Connection, alert_id: str, **values: Any) -> None:
    connection.execute(alerts.update().where(alerts.c.id == alert_id).values(values))


def pull_back(connection: sa.Connection, model_id: int, now: datetime) -> None:
    """Bring to the present each time that a clock running ahead wrote for a model."""
    for name in ("opened_at", "resolved_at", "notified_at"):
        ahead = alerts.update().where(alerts.c.model_id == model_id, alerts.c[name] > now)
        connection.execute(ahead.values({name: now}))
    first_run = models.update().where(models.c.id == model_id, models.c.first_run_at > now)
    connection.execute(first_run.values(first_run_at=now))


def add_silence(connection: sa.Connection, **values: Any) -> Silence:
    return Silence(**insert_row(connection, silences, **values))


def active_silences(connection: sa.Connection, now: datetime) -> list[Silence]:
    return sorted((Silence(*row) for row in connection.execute(_SILENCES, {"now": now})), key=lambda s: s.id)


def past_silences(connection: sa.Connection, when: datetime) -> list[Silence]:
    """Those that were in force then."""
    ended = sa.func.coalesce(silences.c.lifted_at, silences.c.ends_at)
    found = silences.select().where(silences.c.created_at <= when, ended > when, silences.c.ends_at > when)
    return [Silence(*row) for row in connection.execute(found.order_by(silences.c.id))]


def lift_silence(connection: sa.Connection, silence_id: int, now: datetime) -> None:
    connection.execute(silences.update().where(silences.c.id == silence_id).values(lifted_at=now))


def last_judgement(connection: sa.Connection, model_id: int) -> Judgement | None:
    row = connection.execute(_JUDGEMENT, {"model_id": model_id}).first()
    return Judgement(*row) if row else None


def save_judgement(connection: sa.Connection, judgement: Judgement) -> None:
    connection.execute(judgements.delete().where(judgements.c.model_id == judgement.model_id))
    connection.execute(judgements.insert(), asdict(judgement))


def read_breaches(connection: sa.Connection, model_id: int, first: date, last: date) -> list[dict[str, Any]]:
    found = connection.execute(_BREACHES, {"model_id": model_id, "first": first, "last": last})
    return [dict(row) for row in found.mappings()]


def replace_breaches(connection: sa.Connection, model_id: int, since: date, rows: Sequence[Mapping[str, Any]]) -> None:
    connection.execute(breaches.delete().where(breaches.c.model_id == model_id, breaches.c.day >= since))
    if rows:
        connection.execute(breaches.insert(), [{"model_id": model_id, **row} for row in rows])
