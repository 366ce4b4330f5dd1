"""A JSON object for each notice, for users' own programs."""

import hmac
from datetime import datetime
from typing import Any

from monitor.alerts.alert import fact_columns
from monitor.config.channels import WebhookSettings
from monitor.delivery.channels.base import Channel
from monitor.delivery.message import Message
from monitor.delivery.transport import post, to_body


class Webhook(Channel[WebhookSettings]):
    def send(self, message: Message, now: datetime) -> None:
        body, headers = to_body(_payload(message)), {}
        if secret := self.settings.secret:
            digest = hmac.new(secret.get_secret_value().encode(), body, "sha256").hexdigest()
            headers["X-Monitor-Signature"] = f"sha256={digest}"
        post(self.settings.url, body, now, self.settings.token, headers)


def _payload(message: Message) -> dict[str, Any]:
    notice = message.notice
    return (
        fact_columns(message.alert["facts"])
        | message.alert
        | {
            "event": notice.event,
            "notice_id": notice.id,
            "title": message.wording.subject,
            "text": message.text_with_links,
            "report_url": message.web_link("Report"),
        }
    )
