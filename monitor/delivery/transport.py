"""One call to an outside service, by HTTP or otherwise: its time limit, how it can fail, and what it may let slip."""

import json
import logging
import re
import threading
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from urllib.parse import unquote

from pydantic import SecretStr

from monitor.formatting import shorten
from monitor.redaction import MASK, keep_secret, redact
from monitor.tables import one_line

if TYPE_CHECKING:
    import httpx

HTTP_SECONDS = 15.0
# These blame the message. Gateways and half-deployed receivers answer them to good ones too.
_BAD_MESSAGE = (400, 413, 422)
_BUSY = (408, 425, 429)
# These write URLs, and so their tokens, to the log.
_TALKATIVE = (
    *("httpx", "httpcore.connection", "httpcore.http11", "httpcore.proxy"),
    *("apprise", "urllib3.connectionpool", "urllib3.connection"),
)
_SHORTEST_TOKEN = 6


@dataclass(eq=False)
class Failure(Exception):
    """A service did not take a message, or not for every recipient."""

    reason: str
    answered: bool = False
    """It was reached."""
    refused: bool = False
    """It works, and turned this message down."""
    suspect: bool = False
    """The message itself may be at fault, so it must not hold back others."""
    final: bool = False
    """Its rules forbid sending the same again."""
    wait: float | None = None
    """The seconds for which it asked to be left alone."""
    reached: Collection[str] = ()

    def __str__(self) -> str:
        return self.reason


class _Call(threading.Thread):
    def __init__(self, work: Callable[[], object]) -> None:
        # A daemon, so that a call that never ends cannot keep the process alive.
        super().__init__(daemon=True)
        self.work = work
        self.error: Exception | None = None
        self.warnings: list[str] = []

    def run(self) -> None:
        try:
            self.work()
        except Exception as error:
            self.error = error


def call(work: Callable[[], object], seconds: float, url: str = "") -> None:
    """Do the work within a total time, or raise a Failure that holds no secret.

    A socket's timeout would not do: it covers neither a name lookup nor an answer that trickles.
    """
    for name in _TALKATIVE:
        logging.getLogger(name).addFilter(_keep_out_of_log)
    thread = _Call(work)
    thread.start()
    thread.join(seconds)
    if thread.is_alive():
        raise Failure(f"no answer within {seconds:g} seconds")
    if error := thread.error:
        failure = error if isinstance(error, Failure) else Failure(str(error) or type(error).__name__)
        failure.reason = _presentable(": ".join([failure.reason, *thread.warnings[:1]]), url)
        raise failure from None


def _keep_out_of_log(record: logging.LogRecord) -> bool:
    """Only our own calls are hushed: a program that embeds us keeps its log."""
    thread = threading.current_thread()
    if isinstance(thread, _Call) and record.levelno >= logging.WARNING:
        thread.warnings.append(record.getMessage())
    return not isinstance(thread, _Call)


def _presentable(reason: str, url: str) -> str:
    # An error may echo any part of the URL. They are masked only here, as most are ordinary words elsewhere.
    after_host = re.sub(r"^https?://([^/?#]*@)?[^/?#]*", r"\1", url)
    parts = {part for spelling in (after_host, unquote(after_host)) for part in re.split(r"[/?&=:@#]", spelling)}
    reason = redact(reason)
    for part in sorted(parts, key=len, reverse=True):
        if len(part) >= _SHORTEST_TOKEN:
            reason = reason.replace(part, MASK)
    # Cut last, or half a secret would be left unrecognised.
    return shorten(" ".join(one_line(reason).split()), 400).rstrip(".")


def to_body(value: object) -> bytes:
    return json.dumps(value).encode()


def post(
    url: SecretStr, body: bytes, now: datetime, token: SecretStr | None = None, headers: Mapping[str, str] | None = None
) -> None:
    bearer = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}
    request(
        "POST", url.get_secret_value(), now, body, {"Content-Type": "application/json", **bearer, **(headers or {})}
    )


def request(
    method: str,
    url: str,
    now: datetime | None = None,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
) -> None:
    """Only 2xx is acceptance. A redirect is not followed: it would drop the body or pass on a key."""
    import ssl

    import httpx

    def work() -> None:
        # Loading certificates takes longer than the call. Plain HTTP needs none, so its context trusts nobody.
        trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http://") else True
        with (
            httpx.Client(verify=trust, timeout=HTTP_SECONDS + 1, headers={"User-Agent": "recall-monitor"}) as client,
            client.stream(method, url, content=body, headers=headers) as response,
        ):
            if not response.is_success:
                raise _failure(response, now)

    call(work, HTTP_SECONDS, url)


def _failure(response: "httpx.Response", now: datetime | None) -> Failure:
    status = response.status_code
    # A password in the URL travels encoded, and may be echoed so.
    keep_secret(response.request.headers.get("Authorization", "").partition(" ")[2])
    said = "put the final address in the config" if 300 <= status < 400 else next(response.iter_text(16384), "")
    return Failure(
        f"HTTP {status} {response.reason_phrase}" + (f": {said}" if said.strip() else ""),
        answered=True,
        refused=400 <= status < 500 and status not in _BUSY,
        suspect=status in _BAD_MESSAGE,
        wait=_seconds(response.headers.get("Retry-After", ""), now) if now else None,
    )


def _seconds(retry_after: str, now: datetime) -> float | None:
    """The header holds a number of seconds or a date."""
    from email.utils import parsedate_to_datetime

    if retry_after.isdecimal():
        return float(retry_after)
    try:
        until = parsedate_to_datetime(retry_after)
    except ValueError:
        return None
    return max((until.replace(tzinfo=until.tzinfo or UTC) - now).total_seconds(), 0)
