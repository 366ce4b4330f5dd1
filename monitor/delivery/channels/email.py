"""Email, with the notices of one alert in one thread."""

from dataclasses import replace
from datetime import datetime

from monitor.config.channels import EmailSettings
from monitor.delivery.channels.base import Channel
from monitor.delivery.message import Message


class Email(Channel[EmailSettings]):
    shows_pictures = True

    def send(self, message: Message, now: datetime) -> None:
        from monitor.delivery.smtp import Mail, send_mail

        assert self.config.smtp, "the config is refused without it"
        images = {picture.cid: picture.png for picture in message.pictures}
        mail = Mail(replace(message.wording, text=message.text_with_links), message.alert["id"], images)
        send_mail(self.config.smtp, self.settings.to, mail, message.notice.reached)
