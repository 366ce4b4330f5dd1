"""Gives a stored model or source another name, wherever the name is kept."""

from collections.abc import Callable
from dataclasses import replace

import sqlalchemy as sa

from monitor.store import schema
from monitor.store.models import StoredModel, update_model
from monitor.store.schema import alerts, configs, in_place, inbox, notices
from monitor.store.sources import StoredSource, save_files, stored_files, update_source


def rename_model(connection: sa.Connection, model: StoredModel, name: str) -> None:
    firing = alerts.update().filter_by(model_id=model.id, resolved_at=None, opened_as=None)
    connection.execute(firing.values(opened_as=model.name))
    for number, alert in connection.execute(sa.select(notices.c.id, notices.c.alert).filter_by(state="unsent")).all():
        if alert["model"] == model.name:
            renamed = alert | {"model": name, "opened_as": alert.get("opened_as") or model.name}
            connection.execute(notices.update().filter_by(id=number).values(alert=renamed))
    # The settings of an earlier model that had this name.
    connection.execute(configs.delete().filter_by(model=name))
    for table in schema.metadata.tables.values():
        if "model" in table.c and table is not inbox:
            connection.execute(table.update().filter_by(model=model.name).values(model=name))
    update_model(connection, model.id, name=name)


def rename_inbox(connection: sa.Connection, old: str, new: str) -> None:
    connection.execute(inbox.update().filter_by(model=old).values(model=new))


def rename_source(
    connection: sa.Connection, model: StoredModel, source: StoredSource, name: str, moved: Callable[[str], str]
) -> None:
    """`moved` gives the new path of each of its files."""
    old, new = (f"{source.role}: {each}" for each in (source.name, name))
    update_source(connection, source.id, name=name)
    update_model(connection, model.id, readings={new if key == old else key: d for key, d in model.readings.items()})
    files = stored_files(connection, model.id, source.role)
    save_files(connection, [replace(each, path=moved(each.path)) for each in files if each.source_id == source.id])
    own = sa.select(alerts.c.id, alerts.c.key, alerts.c.facts).filter_by(model_id=model.id)
    for alert, key, facts in connection.execute(own.where(alerts.c.key.endswith(old, autoescape=True))).all():
        facts |= {"source": name} if "source" in facts else {}
        connection.execute(alerts.update().filter_by(id=alert).values(key=key.removesuffix(old) + new, facts=facts))
    checkpoint = connection.scalar(sa.select(in_place.c.ledger).filter_by(model_id=model.id)) or {}
    records = checkpoint.get("records", {})
    # After the name comes a digest of how its rows are chosen.
    for key in [key for key in records if key.rpartition(" ")[0] == old]:
        state = records[new + key.removeprefix(old)] = records.pop(key)
        state["parts"] = {moved(path): part for path, part in state.get("parts", {}).items()}
        connection.execute(in_place.update().filter_by(model_id=model.id).values(ledger=checkpoint))
