"""Alertmanager's API, version 2."""

from datetime import datetime, timedelta
from typing import Any

from pydantic import SecretStr

from monitor.clock import moment, next_time
from monitor.config import Config
from monitor.config.channels import AlertmanagerSettings
from monitor.delivery.channels.base import Channel
from monitor.delivery.message import Message
from monitor.delivery.transport import post, to_body

PATH = "/api/v2/alerts"
# Alertmanager announces a recovery when an alert runs out. We say so ourselves when there is one, so an alert
# is made to outlast missed runs, and a cron job that is slower than `schedule`.
OUTLAST = timedelta(days=8)
# Long enough to pass the usual `group_wait`.
TEST_LASTS = timedelta(minutes=5)


class Alertmanager(Channel[AlertmanagerSettings]):
    # A restart makes it forget.
    repeats_open = True

    def send(self, message: Message, now: datetime) -> None:
        self.repeat([message], now)

    def repeat(self, messages: list[Message], now: datetime) -> None:
        # The URL may be the server's or the endpoint's.
        base, mark, query = self.settings.url.get_secret_value().partition("?")
        endpoint = SecretStr(base.rstrip("/").removesuffix(PATH) + PATH + mark + query)
        post(endpoint, to_body([_alert(self.config, each, now) for each in messages]), now, self.settings.token)


def _alert(config: Config, message: Message, now: datetime) -> dict[str, Any]:
    # Alertmanager holds these times against its own clock, whatever --now says.
    present, alert = moment(None, "UTC"), message.alert
    if message.resolved:
        ends = min(datetime.fromisoformat(alert["resolved_at"]), present)
    elif alert["kind"] == "test":
        ends = present + TEST_LASTS
    else:
        ends = next_time(config.schedule, config.timezone, max(now, present)) + OUTLAST
    # Labels are the alert's identity, so none of them may change in its life.
    labels = {
        "alertname": "Monitor" + alert["kind"].title().replace("_", ""),
        "severity": "critical",
        "alert_id": alert["id"],
        "model": alert.get("opened_as") or alert["model"],
        **{name: alert.get(name) for name in ("kind", "metric")},
    }
    annotations = {
        "summary": message.wording.subject,
        "description": message.text_with_links,
        "runbook_url": message.web_link("Runbook"),
    }
    return _filled(
        {
            "labels": _filled(labels),
            "annotations": _filled(annotations),
            "startsAt": min(datetime.fromisoformat(alert["opened_at"]), present, ends).isoformat(),
            "endsAt": ends.isoformat(),
            "generatorURL": message.web_link("Report"),
        }
    )


def _filled(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value}
