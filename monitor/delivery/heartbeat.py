"""Tells an outside watcher that a run has completed, so that it can raise the alarm when none does."""

from monitor.config import Config
from monitor.delivery.calls import Failure
from monitor.outcome import Outcome


def beat(config: Config, outcome: Outcome) -> None:
    if config.heartbeat is None:
        return
    if outcome.broke_off:
        # No alert can be relied on to tell of this, so the watcher must.
        outcome.note("heartbeat: withheld, since a step of this run broke off.")
        return
    from monitor.delivery.web import request

    try:
        request("GET", config.heartbeat.get_secret_value())
    except Failure as failure:
        outcome.problem(f"heartbeat: {failure}. Check the URL, and that this machine can reach it.")
