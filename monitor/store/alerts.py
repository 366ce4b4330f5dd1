"""Alerts, the silences that hold their notices back, and what each model was last judged on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from monitor.store.schema import Moment, metadata, models

alerts = sa.Table(
    "alerts",
    metadata,
    # Alerts are ordered by number, which no jump of the clock can upset.
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    # An alert outlives its model's history, so it keeps the name as well.
    sa.Column("model_id", sa.Integer, nullable=False, index=True),
    sa.Column("model", sa.Text, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("metric", sa.Text),
    sa.Column("opened_at", Moment, nullable=False),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Column("facts", sa.JSON, nullable=False),
    sa.Column("resolved_at", Moment, index=True),
    sa.Column("resolution", sa.Text),
    sa.Column("dismissed", sa.Boolean, nullable=False),
    sa.Column("acked_at", Moment),
    sa.Column("told", sa.JSON, nullable=False),
    sa.Column("notified_at", Moment),
)

silences = sa.Table(
    "silences",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("model", sa.Text),
    sa.Column("kind", sa.Text),
    sa.Column("alert_id", sa.Text),
    sa.Column("reason", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("ends_at", Moment, nullable=False),
    sa.Column("lifted_at", Moment),
    sqlite_autoincrement=True,
)

judgements = sa.Table(
    "judgements",
    metadata,
    sa.Column("model_id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("judged_at", Moment, nullable=False),
    # Digests of the tallies and config that were judged, and of the circumstances.
    sa.Column("data", sa.Text, nullable=False),
    sa.Column("occasion", sa.Text, nullable=False),
)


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


@dataclass(frozen=True)
class Judgement:
    model_id: int
    judged_at: datetime
    data: str
    occasion: str


Rows = Sequence[Mapping[Any, Any]]

_ALERTS = alerts.select().order_by(alerts.c.number)
_MINE = alerts.c.model_id == sa.bindparam("model_id")
_LATEST = _ALERTS.where(
    alerts.c.number.in_(sa.select(sa.func.max(alerts.c.number)).where(_MINE).group_by("kind", "key"))
)
_SILENCES = silences.select().where(silences.c.lifted_at.is_(None), silences.c.ends_at > sa.bindparam("now"))
_JUDGEMENT = judgements.select().where(judgements.c.model_id == sa.bindparam("model_id"))


def latest_alerts(connection: sa.Connection, model_id: int) -> Rows:
    """The last alert of each of a model's rules, open or not."""
    return connection.execute(_LATEST, {"model_id": model_id}).mappings().all()


def read_alerts(connection: sa.Connection, names: Collection[str] | None = None, only_open: bool = False) -> Rows:
    """Oldest first."""
    chosen = _ALERTS if names is None else _ALERTS.where(alerts.c.model.in_(names))
    return connection.execute(chosen.filter_by(resolved_at=None) if only_open else chosen).mappings().all()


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
    added = connection.execute(silences.insert().values(values).returning(silences))
    return Silence(**added.mappings().one())


def active_silences(connection: sa.Connection, now: datetime) -> list[Silence]:
    return sorted((Silence(*row) for row in connection.execute(_SILENCES, {"now": now})), key=lambda s: s.id)


def lift_silence(connection: sa.Connection, silence_id: int, now: datetime) -> None:
    connection.execute(silences.update().where(silences.c.id == silence_id).values(lifted_at=now))


def last_judgement(connection: sa.Connection, model_id: int) -> Judgement | None:
    row = connection.execute(_JUDGEMENT, {"model_id": model_id}).first()
    return Judgement(*row) if row else None


def save_judgement(connection: sa.Connection, judgement: Judgement) -> None:
    connection.execute(judgements.delete().where(judgements.c.model_id == judgement.model_id))
    connection.execute(judgements.insert(), vars(judgement))
