"""The `flag_rate` rule, which needs no labels."""

from datetime import datetime

from monitor.alerts.alert import Finding, Latest
from monitor.alerts.health import Health
from monitor.evaluate.tallies import Tallied


def judge_flag_rate(tallied: Tallied, health: Health, latest: Latest, now: datetime) -> list[Finding]:
    return []
