"""Where alerts and reports go."""

from typing import Literal

from pydantic import Field

from monitor.config.values import Cron, OneOrMore, Secret, Section, Text


class Smtp(Section):
    host: Text
    port: int | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"
    sender: Text = Field(alias="from")


class Channel(Section):
    type: Literal["email", "pagerduty", "slack", "alertmanager", "webhook", "apprise"]
    to: OneOrMore[Text] = []
    url: Secret | None = None
    routing_key: Secret | None = None


class ScheduledReport(Section):
    schedule: Cron
    to: OneOrMore[Text]
    days: int = Field(30, ge=1, le=3660)


def check_delivery(smtp: Smtp | None, channels: dict[str, Channel], reports: list[ScheduledReport]) -> None:
    """Check what these sections ask of each other."""
