"""The address that the server listens on, and who may reach it."""

import ipaddress
import socket
from urllib.parse import urlsplit

from monitor.config import Config
from monitor.errors import MonitorError, UsageError


def is_loopback(host: str) -> bool:
    """By its spelling alone: any other name could be made to point anywhere."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(config: Config, host: str) -> None:
    if config.serve.password is None and not is_loopback(host):
        raise UsageError(
            f"serve: {host} can be reached from other machines, so it needs a password. "
            'Add `serve: {password: "${MONITOR_PASSWORD}"}` to the config, or listen on 127.0.0.1.'
        )


def is_expected(config: Config, host_header: str) -> bool:
    """Without a password, this keeps a web site from reading the pages by pointing its own name at loopback."""
    try:
        name = urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return False
    return is_loopback(name) or name == urlsplit(config.report_url or "").hostname


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise MonitorError(
            f"serve: cannot listen on {host}, port {port}: {cause}. Choose another with --port or --host."
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"
