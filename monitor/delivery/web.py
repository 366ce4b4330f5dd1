"""HTTP requests, and what each kind of answer means for a message."""

import json
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from monitor.delivery.calls import Failure, call
from monitor.redaction import keep_secret

SECONDS = 15.0
# The message itself is at fault, so sending it again cannot help.
_FINAL = (400, 413, 422)
_BUSY = (408, 425, 429)


def to_body(value: object) -> bytes:
    return json.dumps(value).encode()


def post(url: str, body: bytes, now: datetime, headers: Mapping[str, str] | None = None) -> None:
    request("POST", url, now, body, {"Content-Type": "application/json", **(headers or {})})


def request(
    method: str,
    url: str,
    now: datetime | None = None,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
) -> None:
    """Only 2xx is acceptance. A redirect is not followed: it would drop the body or pass on a key."""

    def work() -> None:
        with (
            httpx.Client(timeout=SECONDS + 1, headers={"User-Agent": "recall-monitor"}) as client,
            client.stream(method, url, content=body, headers=headers) as response,
        ):
            if not response.is_success:
                raise _failure(response, now)

    call(work, SECONDS, url)


def _failure(response: httpx.Response, now: datetime | None) -> Failure:
    status = response.status_code
    # A password in the URL travels encoded, and may be echoed so.
    keep_secret(response.request.headers.get("Authorization", "").partition(" ")[2])
    said = "put the final address in the config" if 300 <= status < 400 else next(response.iter_text(16384), "")
    return Failure(
        f"HTTP {status} {response.reason_phrase}" + (f": {said}" if said.strip() else ""),
        answered=True,
        refused=400 <= status < 500 and status not in _BUSY,
        final=status in _FINAL,
        wait=_seconds(response.headers.get("Retry-After", ""), now) if now else None,
    )


def _seconds(retry_after: str, now: datetime) -> float | None:
    """The header holds a number of seconds or a date."""
    if retry_after.isdecimal():
        return float(retry_after)
    try:
        until = parsedate_to_datetime(retry_after)
    except ValueError:
        return None
    return max((until.replace(tzinfo=until.tzinfo or UTC) - now).total_seconds(), 0)
