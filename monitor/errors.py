"""Errors that users read. Each names the place, the cause and the fix, and needs no traceback."""

import importlib
from types import ModuleType


class MonitorError(Exception):
    """Something failed or was rejected."""

    exit_code = 1


class UsageError(MonitorError):
    """The command line, the call or the config is wrong."""

    exit_code = 2


class SourceError(MonitorError):
    """A source, or one of its files, cannot be read. The other sources carry on."""


class StaleCounts(MonitorError):
    """The stored tallies were counted under another config."""


def require(module: str, extra: str) -> ModuleType:
    """Import an optional driver, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise UsageError(
            f"this config needs the {module} package. From the project's folder, run: pip install '.[{extra}]'"
        ) from None
