"""PagerDuty's Events API, version 2."""

from datetime import datetime
from typing import Any

from monitor.config.channels import PagerDutySettings
from monitor.delivery.channels.base import Channel
from monitor.delivery.message import Message
from monitor.delivery.transport import post, to_body
from monitor.formatting import shorten

MAX_SUMMARY = 1024
# An event may be 512 KB, and JSON spells a character in up to 12 bytes.
MAX_DETAILS = 20_000


class PagerDuty(Channel[PagerDutySettings]):
    needs_resolve = True

    def send(self, message: Message, now: datetime) -> None:
        post(self.settings.url, to_body(_event(message, self.settings.routing_key.get_secret_value())), now)


def _event(message: Message, routing_key: str) -> dict[str, Any]:
    """A reminder is a further trigger, which PagerDuty adds to the open alert without paging again."""
    identity = {"routing_key": routing_key, "dedup_key": message.alert["id"]}
    if message.resolved:
        return identity | {"event_action": "resolve"}
    alert = message.alert
    return identity | {
        "event_action": "trigger",
        "client": "monitor",
        "links": [{"href": link.target, "text": link.title} for link in message.links if link.on_web],
        "payload": {
            # In bytes, to be within the limit however the service counts.
            "summary": message.wording.subject.encode()[:MAX_SUMMARY].decode(errors="ignore"),
            "source": shorten(alert["model"], 255),
            "severity": "info" if alert["kind"] == "test" else "critical",
            "timestamp": alert["opened_at"],
            "class": alert["kind"],
            "custom_details": {"details": shorten(message.text_with_links, MAX_DETAILS)},
        },
    }
