"""What the outbox asks of every type of channel."""

from abc import ABC, abstractmethod
from datetime import datetime
from typing import Generic, TypeVar

from monitor.config import Config
from monitor.config.channels import ChannelSettings
from monitor.delivery.message import Message

Settings = TypeVar("Settings", bound=ChannelSettings)


class Channel(ABC, Generic[Settings]):
    """Every run loads each type's module, so a heavy library is imported only inside `send`."""

    pause = 0.0
    """The seconds to leave between two messages."""
    repeats_open = False
    """The service may forget open alerts, so each run tells it of them again."""
    needs_resolve = False
    """An alert stays open there, for a person to close, until its end is sent to the same place."""
    shows_pictures = False
    """Its messages come with a chart of what is failing."""

    def __init__(self, config: Config, settings: Settings) -> None:
        self.config, self.settings = config, settings

    def check(self) -> None:
        """Raise a `transport.Failure` for settings that could never work. Nothing is sent."""

    @abstractmethod
    def send(self, message: Message, now: datetime) -> None:
        """Return once the service has accepted it, or raise a `transport.Failure`."""

    def repeat(self, messages: list[Message], now: datetime) -> None:
        for message in messages:
            self.send(message, now)
