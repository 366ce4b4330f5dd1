"""Any service that the Apprise library reaches."""

import os
from datetime import datetime
from typing import Any

from monitor.config.channels import AppriseSettings
from monitor.delivery.channels.base import Channel
from monitor.delivery.message import Message
from monitor.delivery.transport import Failure, call
from monitor.errors import require

SECONDS = 30.0


class Apprise(Channel[AppriseSettings]):
    def check(self) -> None:
        url = self.settings.url.get_secret_value()
        call(lambda: _services(url), SECONDS, url)

    def send(self, message: Message, now: datetime) -> None:
        url = self.settings.url.get_secret_value()
        call(lambda: _notify(url, message), SECONDS, url)


def _services(url: str) -> Any:
    apprise = require("apprise", "apprise")
    # These keep it in this thread, which has our time limit and a quiet log.
    services = apprise.Apprise(asset=apprise.AppriseAsset(async_mode=False, service_timeout=0))
    # With several, one that fails would have the others told again and again.
    if not services.add(url) or len(services) != 1:
        raise Failure("Apprise does not take this `url`. Give one service's URL to each channel")
    return services


def _notify(url: str, message: Message) -> None:
    apprise, services = require("apprise", "apprise"), _services(url)
    (service,) = services
    # By default Apprise passes on a text that is over the service's limit, which the service then refuses.
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM and "overflow=" not in url:
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    # It hands this to Requests as `verify`, and Requests does not read the variable that the other channels follow.
    service.verify_certificate = service.verify_certificate and (os.environ.get("SSL_CERT_FILE") or True)
    # It reports failure by its result, which does not tell an outage from a refusal.
    if not services.notify(
        title=message.wording.subject,
        body=message.text_with_links,
        body_format="text",
        notify_type="success" if message.resolved else "failure",
    ):
        raise Failure("Apprise could not send", suspect=True)
