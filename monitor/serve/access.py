"""Who may read the reports, who may also act or see single cases, and which forms are our own."""

import hmac
import secrets
from collections.abc import Collection
from typing import get_args
from urllib.parse import urlsplit

from flask import request
from werkzeug.exceptions import Forbidden

from monitor.config import Config
from monitor.config.root import Permission
from monitor.serve.runner import is_loopback

_WHAT = {"act": "acknowledge or silence alerts", "cases": "see single cases, with their ids"}
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP", "Via")
# Another site can post a form to us, but cannot read this from one of ours.
FORM_TOKEN = secrets.token_urlsafe(24)


def admitted(config: Config) -> bool:
    if config.serve.password is None:
        # This keeps a web site from reading the pages by pointing its own name at loopback.
        name = _host_name()
        return is_loopback(name) or name == urlsplit(config.report_url or "").hostname
    given = (request.authorization and request.authorization.password) or ""
    return hmac.compare_digest(given.encode(), config.serve.password.get_secret_value().encode())


def permissions(config: Config) -> Collection[Permission]:
    """Unless the config says otherwise, they are for whoever has given the password, or is on this machine."""
    if config.serve.allow is not None:
        return config.serve.allow
    names = _host_name(), urlsplit(config.report_url or "//localhost").hostname or ""
    is_private = all(map(is_loopback, names)) and not any(name in request.headers for name in _PROXY_HEADERS)
    return get_args(Permission) if is_private or config.serve.password else ()


def require(config: Config, permission: Permission) -> None:
    if permission not in permissions(config):
        raise Forbidden(
            f"This server does not let its readers {_WHAT[permission]}. Use the command line, or add "
            f"`{permission}` to `serve.allow` in the config."
        )


def require_own_form() -> None:
    """Browsers say where a request comes from, except over plain HTTP. Their word also holds across a restart."""
    if site := request.headers.get("Sec-Fetch-Site"):
        is_ours = site == "same-origin"
    else:
        is_ours = hmac.compare_digest(request.form.get("token", "").encode(), FORM_TOKEN.encode())
    if not is_ours:
        raise Forbidden(
            "This form came from another site, or from before the server restarted, so nothing was changed. "
            "Open the report again, and send it from there."
        )


def _host_name() -> str:
    try:
        return urlsplit(f"//{request.headers.get('Host', '')}").hostname or ""
    except ValueError:
        return ""
