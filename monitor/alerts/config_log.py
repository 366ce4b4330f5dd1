"""Writes each change of the config to the log, at the first run that uses it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

import sqlalchemy as sa

from monitor import formatting
from monitor.alerts.floors import floor_key, floor_name
from monitor.config import Config, Floor
from monitor.config.changes import SettingChange, Settings, as_yaml, differences, model_settings, top_level_settings
from monitor.days import to_day
from monitor.evaluate.figures import Row
from monitor.evaluate.history import History
from monitor.ingest.in_place.day_ranges import ranges_of
from monitor.store.log import TOP_LEVEL, add_entry, configured, read_settings, save_settings

# A change to these moves no ratio, so a breach that goes in the same run was lifted by new labels.
_MOVE_NO_RATIO = ("floors", "notify", "runbook", "costs", "keep_days", "thresholds")


def log_top_level(connection: sa.Connection, config: Config, now: datetime) -> None:
    """The keys that belong to no model, and the models that have come or gone. A first config is no change."""
    old, new = read_settings(connection, TOP_LEVEL), top_level_settings(config)
    if old is not None:
        new = _with_unknown(new, old, config)
    if old != new:
        save_settings(connection, TOP_LEVEL, new)
    if old is not None and (changes := list(differences(old, new))):
        add_entry(connection, now, None, "config", None, _listed(changes))
    known = configured(connection) - {TOP_LEVEL}
    renamed = {model.renamed_from for model in config.models.values()}
    readable = {name: model for name, model in config.models.items() if name not in config.layout.broken}
    for name in [name for name, model in readable.items() if not known & {name, model.renamed_from}]:
        save_settings(connection, name, settings := model_settings(config, name))
        if old is not None:
            add_entry(connection, now, name, "config", None, f"Added to the config: {as_yaml(settings)}.")
    for name in sorted(() if config.layout.faults else known - config.models.keys() - renamed):
        text = f"Removed from the config: {as_yaml(read_settings(connection, name))}."
        add_entry(connection, now, name, "config", None, text)
        save_settings(connection, name, None)


def _with_unknown(new: Settings, old: Settings, config: Config) -> Settings:
    """What is in a wrong file, or waits for a variable, has not been removed."""
    layout = config.layout
    unknown = {*layout.unset_keys, *["reports"] * bool(layout.faults)}
    channels = {name: each for name, each in old.get("channels", {}).items() if name in layout.unusable}
    channels |= new.get("channels", {})
    known = {key: value for key, value in new.items() if key not in unknown}
    return known | {key: old[key] for key in unknown & old.keys()} | ({"channels": channels} if channels else {})


def log_model(history: History, withdrawn: Sequence[Row], now: datetime) -> None:
    """Call this in the transaction that has withdrawn these breaches."""
    old, new = read_settings(history.connection, history.name), model_settings(history.config, history.name)
    if old is None or not (changes := list(differences(old, new))):
        return
    if all(change.key.startswith(_MOVE_NO_RATIO) for change in changes):
        unchanged = set(map(floor_key, history.model.floors))
        withdrawn = [row for row in withdrawn if row["floor"] not in unchanged]
    text = " ".join([_listed(changes), *_withdrawals(withdrawn)])
    add_entry(history.connection, now, history.name, "config", None, text)
    save_settings(history.connection, history.name, new)


def _listed(changes: Sequence[SettingChange]) -> str:
    return "; ".join(map(str, changes)) + "."


def _withdrawals(breaches: Sequence[Row]) -> Iterator[str]:
    by_floor = defaultdict(list)
    for row in breaches:
        by_floor[row["floor"]].append(to_day(row["day"]))
    for key, days in by_floor.items():
        count, floor = formatting.plural(len(days), "breach", "breaches"), Floor.model_validate_json(key)
        when = ", ".join(formatting.days(*span) for span in ranges_of(days))
        yield f"Withdrew {count} of {floor_name(floor, formatting.bound)}: {when}."
