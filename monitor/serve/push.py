"""The endpoints that take predictions and labels. They check rows and keep them in the inbox, for the next run."""

import hmac
import logging
import threading
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import cast

from flask import Blueprint, Response, jsonify, request

from monitor.config.source import Role
from monitor.errors import MonitorError, SourceError, UsageError, unexpected
from monitor.ingest.limits import MAX_BACKLOG_BYTES, MAX_BODY_BYTES
from monitor.redaction import redact
from monitor.serve.runner import Runner
from monitor.store.inbox import Inbox

log = logging.getLogger(__name__)

BLUEPRINT = "push"
RETRY_SECONDS = 60
# Measuring a backlog reads all of its entries, so a full one is measured no more often than this.
MEASURE_EVERY = timedelta(seconds=10)


class Refusal(Exception):
    def __init__(self, status: int, message: str, **headers: str) -> None:
        self.status, self.message, self.headers = status, message, headers


@dataclass
class _Backlog:
    """The bytes in an inbox when it was last measured, and those added since."""

    size: int
    measured_at: datetime


class Backlogs:
    def __init__(self) -> None:
        self._known: dict[tuple[str, str], _Backlog] = {}
        self._lock = threading.Lock()

    def make_room(self, inbox: Inbox, size: int, now: datetime) -> bool:
        key = inbox.model, inbox.role
        with self._lock:
            known = self._known.get(key)
            if not known or (known.size + size > MAX_BACKLOG_BYTES and abs(now - known.measured_at) >= MEASURE_EVERY):
                known = self._known[key] = _Backlog(inbox.size(), now)
            if fits := known.size + size <= MAX_BACKLOG_BYTES:
                known.size += size
            return fits


def push_endpoints(runner: Runner) -> Blueprint:
    endpoints, backlogs = Blueprint(BLUEPRINT, __name__), Backlogs()

    @endpoints.post("/v1/models/<path:name>/<any(predictions, labels):role>")
    def push(name: str, role: str) -> tuple[Response, int]:
        setup = runner.setup
        config, token = setup.config, setup.config.serve.token
        _authorise(token.get_secret_value() if token else None)
        # A scoring service goes on posting to the name that it knows.
        name = next((new for new, each in config.models.items() if each.renamed_from == name), name)
        try:
            (model,) = (config.models[each] for each in config.model_names(name))
        except UsageError as error:
            raise Refusal(404, str(error)) from None
        config.require_settings(name)
        if model.in_place:
            raise Refusal(409, f"{name} is counted in place, so only its tallies are kept. Write to its source.")
        from monitor.ingest.request_body import check_body

        try:
            count, rows = check_body(_body(), request.headers.get("Idempotency-Key"), config, model, cast(Role, role))
        except SourceError as error:
            raise Refusal(400, f"{error} Nothing was kept.") from None
        if count:
            inbox = Inbox(setup.database, name, role)
            if not backlogs.make_room(inbox, len(rows), runner.clock()):
                raise Refusal(
                    429,
                    f"{name} has {MAX_BACKLOG_BYTES:,} bytes of {role} waiting, the limit. Nothing was kept. "
                    "Send them again after the next run, and make `schedule` more frequent.",
                    **{"Retry-After": str(RETRY_SECONDS)},
                )
            inbox.add(rows)
        return jsonify(accepted=count), 202

    @endpoints.errorhandler(Refusal)
    def refuse(refusal: Refusal) -> tuple[Response, int, dict[str, str]]:
        return jsonify(error=redact(refusal.message)), refusal.status, refusal.headers

    def fail(error: Exception) -> tuple[Response, int, dict[str, str]]:
        message = redact(error if isinstance(error, MonitorError) else unexpected(error))
        log.error("Error: a push was not kept: %s", message)
        return refuse(Refusal(503, f"{message} Send the rows again.", **{"Retry-After": str(RETRY_SECONDS)}))

    # MonitorError is named too, or the application's handler for it would answer with HTML.
    for kind in (MonitorError, Exception):
        endpoints.register_error_handler(kind, fail)
    return endpoints


def _authorise(token: str | None) -> None:
    if token is None:
        raise Refusal(404, "this server takes no rows. Set `serve.token` in its config.")
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    # WSGI hands a header's bytes over as Latin-1.
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode("latin-1"), token.encode()):
        challenge = {"WWW-Authenticate": 'Bearer realm="monitor"'}
        raise Refusal(401, "send `Authorization: Bearer TOKEN`, with the value of `serve.token`.", **challenge)


def _body() -> bytes:
    if request.headers.get("Content-Encoding", "identity").lower() != "identity":
        raise Refusal(415, "the body is compressed. Send it without a Content-Encoding.")
    if (request.content_length or 0) > MAX_BODY_BYTES:
        raise Refusal(413, f"the body is over {MAX_BODY_BYTES:,} bytes, the limit. Send smaller batches.")
    return request.get_data()
