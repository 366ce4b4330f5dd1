"""The call to an outside watcher after each run."""

from monitor.config import Config
from monitor.delivery.transport import Failure, request
from monitor.errors import UsageError
from monitor.result import RunResult


def send_heartbeat(config: Config, result: RunResult) -> None:
    """Tell an outside watcher that a run has completed, so that it can raise the alarm when none does."""
    if config.heartbeat is None:
        return
    if result.broke_off:
        # No alert can be relied on to tell of this, so the watcher must.
        result.note("heartbeat: withheld, since a step of this run broke off.")
        return
    try:
        request("GET", config.heartbeat.get_secret_value())
    except UsageError as error:
        result.problem(error)
    except Failure as failure:
        result.problem(f"heartbeat: {failure}. Check the URL, and that this machine can reach it.")
