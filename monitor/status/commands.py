"""The commands with which on-call looks into an alert and answers it, ready to paste in the config's folder."""

import shlex
from typing import NamedTuple

from monitor.alerts.facts import Json
from monitor.alerts.floors import floor_with_key
from monitor.config import Config, Model
from monitor.evaluate.coverage import rests_on_misses


class Command(NamedTuple):
    purpose: str
    line: str


def command(config: Config, name: str, *words: object) -> str:
    named = [] if (file := config.layout.main_name) == "monitor.yaml" else ["-c", file]
    return shlex.join(["monitor", name, *map(str, words), *named])


def alert_commands(config: Config, alert: Json) -> list[Command]:
    """`alert` is an open one, as a notice holds it."""
    model = config.models.get(alert["model"])
    if model is None or alert["kind"] == "test":
        return []
    if query := case_query(model, alert):
        found = [_cases(config, alert["model"], query)]
    else:
        found = [Command("See the sources and floors", command(config, "status", "--model", alert["model"]))]
    if not alert["acked_at"]:
        found.append(Command("Acknowledge, to stop the daily reminders", command(config, "ack", alert["id"])))
    silence = command(config, "silence", alert["id"], "--for", "4h", "--reason", "Looking into it")
    return [*found, Command("Silence it for a while", silence)]


def case_query(model: Model, alert: Json) -> dict[str, object]:
    """What picks out the mistakes behind a floor's alert. Empty for any other."""
    floor, facts = floor_with_key(model, alert["key"]), alert["facts"]
    if floor is None or not facts.get("since"):
        return {}
    kind = "missed" if rests_on_misses(floor.metric) else "wrongly_flagged"
    query = {
        "from": facts["since"],
        "to": facts["until"],
        "kind": None if floor.metric in ("accuracy", "f1") else kind,
        "column": floor.column,
        "value": floor.column and facts["segment"],
        "class": floor.class_,
        "threshold": floor.threshold,
    }
    return {name: value for name, value in query.items() if value is not None}


def _cases(config: Config, model: str, query: dict[str, object]) -> Command:
    words: list[object] = []
    for name, value in query.items():
        if name != "value":
            words += ["--segment", f"{value}={query.get('value')}"] if name == "column" else [f"--{name}", value]
    return Command("List the mistakes", command(config, "cases", "--model", model, *words))
