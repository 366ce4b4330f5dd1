"""Know that a production fraud or spam model still works."""

from typing import TYPE_CHECKING, Any

from monitor.errors import MonitorError

if TYPE_CHECKING:
    from monitor.api import Monitor

__all__ = ["Monitor", "MonitorError"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `monitor --help` starts at once.
    if name == "Monitor":
        from monitor.api import Monitor

        return Monitor
    raise AttributeError(f"module 'monitor' has no attribute '{name}'")
