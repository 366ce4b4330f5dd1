"""Where alerts and reports go."""

import re
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, SecretStr, model_validator

from monitor.config.values import Cron, KeyProblem, LocalPath, OneOrMore, Secret, Section, Text, suggest

MAX_RECIPIENTS = 100
SMTP_PORTS = {"starttls": 587, "tls": 465, "none": 25}

_ATOM = r"[A-Za-z0-9!#$%&'*+/=?^_`{|}~-]+"
_BARE_ADDRESS = rf"{_ATOM}(?:\.{_ATOM})*@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)*"
_MAILBOX = re.compile(rf"([^<>@\x00-\x1f]*)<({_BARE_ADDRESS})>|({_BARE_ADDRESS})")


def split_mailbox(text: str) -> tuple[str, str]:
    """The name, which may be empty, and the address."""
    if len(text) > 320 or not (match := _MAILBOX.fullmatch(text.strip())):
        raise ValueError(
            f"'{text[:80]}' is not one email address. Write risk@example.com or Risk <risk@example.com>, "
            "and several as a list."
        )
    return (match[1] or "").strip(' "'), match[2] or match[3]


def _mailbox(text: str) -> str:
    split_mailbox(text)
    return text


def _filled(value: SecretStr) -> SecretStr:
    if not value.get_secret_value().strip():
        raise ValueError("this is empty. If it reads an environment variable, give that a value.")
    return value


def _token(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[!-~]+", value.get_secret_value()):
        raise ValueError("this holds a space or a character outside ASCII. Copy it again.")
    return value


def is_web_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        has_place = bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
    return has_place and parts.scheme in ("http", "https") and not re.search(r"[\x00-\x20\x7f]", text)


def _web_address(value: SecretStr) -> SecretStr:
    if not is_web_address(value.get_secret_value()):
        raise ValueError("this is not a web address. Write it in full, from https:// or http:// on.")
    return value


def _apprise_url(value: SecretStr) -> SecretStr:
    if not re.match(r"\w+://", value.get_secret_value()):
        raise ValueError("this is not an Apprise URL. Write one such as ntfys://HOST/TOPIC.")
    return value


def _trimmed(value: object) -> object:
    # A value that comes from a mounted file often ends in a line break.
    return value.strip() if isinstance(value, str) else value


Mailbox = Annotated[Text, AfterValidator(_mailbox)]
Password = Annotated[Secret, AfterValidator(_filled)]
Trimmed = Annotated[Password, BeforeValidator(_trimmed)]
Token = Annotated[Trimmed, AfterValidator(_token)]
SecretUrl = Annotated[Trimmed, AfterValidator(_web_address)]


class Smtp(Section):
    host: Text
    port: int | None = Field(None, ge=1, le=65535)
    """Default: 587 for starttls, 465 for tls, 25 for none."""
    security: Literal["starttls", "tls", "none"] = "starttls"
    sender: Mailbox = Field(alias="from")
    username: Text | None = None
    password: Password | None = None
    ca_file: LocalPath | None = None
    """A PEM file of the authorities to trust, in place of the system's."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if re.search(r"[\s/@]", self.host) or self.host.count(":") == 1:
            raise KeyProblem("write the server's name alone, and its port under `port`.", "host")
        if (self.username is None) != (self.password is None):
            raise ValueError("give both `username` and `password`, or neither.")
        if self.password and not f"{self.username}{self.password.get_secret_value()}".isascii():
            raise ValueError("`username` and `password` must be ASCII. Use an app password.")
        if self.ca_file and self.security == "none":
            raise KeyProblem("this has no effect with `security: none`. Remove one of them.", "ca_file")
        return self


class ChannelSettings(Section):
    """Each type of channel has a subclass, whose first key after `type` is the one that it needs."""

    type: str

    @property
    def destination(self) -> tuple[object, ...]:
        """Where messages end up. It holds secrets. Notices store its digest, so its shape must not change."""
        url, key = (getattr(self, name, None) for name in ("url", "routing_key"))
        return self.type, url.get_secret_value() if url else "", getattr(self, "to", []), key and key.get_secret_value()


class EmailSettings(ChannelSettings):
    type: Literal["email"]
    to: OneOrMore[Mailbox] = Field(max_length=MAX_RECIPIENTS)
    """The recipients."""


class PagerDutySettings(ChannelSettings):
    type: Literal["pagerduty"]
    routing_key: Token
    """The key of an Events API v2 integration."""
    url: SecretUrl = SecretStr("https://events.pagerduty.com/v2/enqueue")
    """Needed only in the EU: https://events.eu.pagerduty.com/v2/enqueue."""


class SlackSettings(ChannelSettings):
    type: Literal["slack"]
    url: SecretUrl
    """An incoming webhook."""


class AlertmanagerSettings(ChannelSettings):
    type: Literal["alertmanager"]
    url: SecretUrl
    token: Token | None = None
    """Sent as a bearer token."""


class WebhookSettings(ChannelSettings):
    type: Literal["webhook"]
    url: SecretUrl
    secret: Password | None = None
    """Signs each body."""
    token: Token | None = None
    """Sent as a bearer token."""


class AppriseSettings(ChannelSettings):
    type: Literal["apprise"]
    url: Annotated[Trimmed, AfterValidator(_apprise_url)]


_TYPES = {get_args(each.model_fields["type"].annotation)[0]: each for each in ChannelSettings.__subclasses__()}
_KEYS = {name: list(each.model_fields)[1:] for name, each in _TYPES.items()}


def _fits_its_type(given: object) -> object:
    if not isinstance(given, dict):
        return given
    known = {key for keys in _KEYS.values() for key in keys}
    kind = given.get("type")
    if kind is None:
        # Raises: for a mistyped key if there is one, and else for the missing one.
        ChannelSettings.model_validate({key: value for key, value in given.items() if key not in known})
    if not (keys := _KEYS.get(str(kind))):
        raise KeyProblem(f"'{kind}' is not a choice here. {suggest(kind, _KEYS)}", "type")
    given = {key: value for key, value in given.items() if value is not None or key not in known}
    for key in sorted(given.keys() & known - set(keys)):
        raise KeyProblem(f"a channel of type {kind} takes only: {', '.join(keys)}. Remove it.", key)
    if given.get(keys[0], []) == [] and given.keys() <= {"type", *keys}:
        raise ValueError(f"a channel of type {kind} needs `{keys[0]}`. Add it.")
    return given


if TYPE_CHECKING:
    AnyChannel = ChannelSettings
else:
    AnyChannel = Annotated[reduce(or_, _TYPES.values()), Field(discriminator="type"), BeforeValidator(_fits_its_type)]


class ScheduledReport(Section):
    schedule: Cron
    to: OneOrMore[Text] = Field(min_length=1)
    """Channels of type email."""
    days: int = Field(30, ge=1, le=3660)
    """How many ended days the report covers."""

    _file: str = PrivateAttr("")

    @property
    def file(self) -> str:
        """The included file whose models it covers. Without one it covers all."""
        return self._file

    def of_file(self, file: str) -> Self:
        report = self.model_copy()
        report._file = file
        return report
