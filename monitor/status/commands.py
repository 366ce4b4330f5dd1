"""The commands with which on-call looks into an alert and answers it, ready to paste in the config's folder."""

import shlex
from typing import NamedTuple

from monitor.alerts.facts import Json
from monitor.alerts.floors import floor_key
from monitor.config import Config, Floor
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
    floor = next((floor for floor in model.floors if floor_key(floor) == alert["key"]), None)
    if floor and alert["facts"].get("since"):
        found = [_cases(config, alert, floor)]
    else:
        found = [Command("See the sources and floors", command(config, "status", "--model", alert["model"]))]
    if not alert["acked_at"]:
        found.append(Command("Acknowledge, to stop the daily reminders", command(config, "ack", alert["id"])))
    silence = command(config, "silence", alert["id"], "--for", "4h", "--reason", "Looking into it")
    return [*found, Command("Silence it for a while", silence)]


def _cases(config: Config, alert: Json, floor: Floor) -> Command:
    facts = alert["facts"]
    kind = "missed" if rests_on_misses(floor.metric) else "wrongly_flagged"
    options = {
        "--model": alert["model"],
        "--from": facts["since"],
        "--to": facts["until"],
        "--kind": None if floor.metric in ("accuracy", "f1") else kind,
        "--segment": floor.column and f"{floor.column}={facts['segment']}",
        "--class": floor.class_,
        "--threshold": floor.threshold,
    }
    words = [word for option in options.items() if option[1] is not None for word in option]
    return Command("List the mistakes", command(config, "cases", *words))
