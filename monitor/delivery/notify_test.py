"""Proves a channel with a made-up alert, through the templates and code that a real one would take."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime
from uuid import uuid4

from monitor.alerts.alert import Alert
from monitor.config import Config
from monitor.config.values import suggest
from monitor.delivery.channels import open_channel
from monitor.delivery.message import compose
from monitor.delivery.outbox import MAX_THREADS
from monitor.delivery.transport import Failure
from monitor.errors import UsageError
from monitor.result import RunResult
from monitor.store.notices import Notice


def try_channels(config: Config, name: str | None, now: datetime, leave_open: bool = False) -> RunResult:
    """One channel, or all. Nothing is stored."""
    unusable = config.layout.unusable
    if name in unusable:
        raise UsageError(unusable[name])
    if not (config.channels or unusable):
        raise UsageError("the config has no `channels`. Add one, such as {team: {type: slack, url: URL}}.")
    if name is not None and name not in config.channels:
        raise UsageError(f"the config has no channel '{name}'. {suggest(name, config.channels)}")
    result, names = RunResult(), list(config.channels) if name is None else [name]
    for each, why in unusable.items() if name is None else ():
        result.problem(f"channel {each}: {why}")
    opened = Notice(0, "", "opened", _alert(now), now)
    over = {"state": "resolved", "resolved_at": now.isoformat(), "resolution": "The test is over."}
    trigger, resolve = (
        compose(config, notice, now, result)
        for notice in (opened, replace(opened, event="resolved", alert=opened.alert | over))
    )

    def attempt(name: str) -> Failure | None:
        channel = open_channel(config, name)
        try:
            channel.send(trigger, now)
            if channel.needs_resolve and not leave_open:
                channel.send(resolve, now)
        except Failure as failure:
            return failure
        return None

    with ThreadPoolExecutor(MAX_THREADS) as pool:
        for each, failure in zip(names, pool.map(attempt, names), strict=True):
            if failure:
                result.problem(f"channel {each}: {failure}.")
            else:
                result.note(f"channel {each}: the test was accepted. Check that it arrived.")
    return result


def _alert(now: datetime) -> dict[str, object]:
    summary = "This is a test of the channel. Nothing is wrong."
    details = ["Someone ran `monitor notify-test`. Real alerts arrive the same way."]
    alert = Alert(f"test-{uuid4().hex[:10]}", "notify-test", "floor", "test", now, summary, details)
    return alert.to_json() | {"kind": "test"}
