"""Sends what is owed, to every channel at once. Each gets its notices in order, and each fate is recorded at once."""

import time
from collections import Counter
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from hashlib import sha256
from typing import TYPE_CHECKING

import sqlalchemy as sa

from monitor.alerts.listings import open_alerts
from monitor.alerts.notices import as_notice
from monitor.config import Config
from monitor.delivery.channels import open_channel
from monitor.delivery.message import Message, compose
from monitor.delivery.transport import Failure
from monitor.errors import MonitorError, unexpected
from monitor.evaluate.history import open_history
from monitor.formatting import moment, plural
from monitor.result import RunResult
from monitor.store.database import Database
from monitor.store.notices import Notice, last_sent, mark_dropped, mark_failed, mark_sent, unsent

if TYPE_CHECKING:
    from monitor.reports.charts.pictures import Picture

MAX_THREADS = 32
# No new call starts after this many seconds, so that a slow channel cannot stall the run.
SECONDS = 120.0
# A Retry-After up to this many seconds is waited out. A longer one is left to a later run.
SHORT_WAIT = 3.0
LONGEST_WAIT = timedelta(days=1)
# A receiver that always crashes on one message seems to be down. After this long, others may pass it.
STEP_ASIDE = timedelta(days=1)
GIVE_UP = timedelta(days=7)


def deliver(
    config: Config, database: Database, now: datetime, result: RunResult, models: Collection[str] | None = None
) -> None:
    """Call this under `Database.lock()`. Notices then need no claim, which a killed run would leave held."""
    with database.read() as connection:
        owed, standing = (
            [notice for notice in notices if models is None or notice.alert["model"] in models]
            for notices in (unsent(connection), _standing(config, connection, now))
        )
    unusable = config.layout.unusable
    # Said before anything is owed, so that a missing key is not first found in an incident.
    needed = {name for model in models or config.models for name in config.all_channels_of(model)} if unusable else ()
    for name in filter({*needed, *(notice.channel for notice in owed)}.__contains__, unusable):
        result.problem(f"channel {name}: its notices wait, since it cannot be used: {unusable[name]}")
    # While a file is wrong, any channel may be in it.
    if not config.layout.faults:
        gone = [each for each in owed if each.channel not in config.channels and each.channel not in unusable]
        _drop_unaddressed(database, gone, now, result)
    busy = {notice.channel for notice in (*owed, *standing)}
    if not (names := [name for name in config.channels if name in busy]):
        return

    workers = [ChannelWorker(config, database, name, now) for name in names]
    try:
        with ThreadPoolExecutor(MAX_THREADS) as pool:
            list(pool.map(lambda each: each.run(owed, standing), workers))
    finally:
        for each in workers:
            result.extend(each.result)


def _standing(config: Config, connection: sa.Connection, now: datetime) -> list[Notice]:
    """The open alerts that each channel which may forget them was told of, brought up to date."""
    names = [name for name in config.channels if open_channel(config, name).repeats_open]
    alerts = {alert.id: as_notice(config, alert) for alert in open_alerts(connection)} if names else {}
    return [
        replace(told, event="opened", alert=alerts[told.alert["id"]], created_at=now)
        for name in names
        for told in last_sent(connection, name, list(alerts))
    ]


def _drop_unaddressed(database: Database, notices: list[Notice], now: datetime, result: RunResult) -> None:
    if not notices:
        return
    with database.write() as connection:
        for notice in notices:
            mark_dropped(connection, notice, "the channel left the config", now)
    for name, count in Counter(notice.channel for notice in notices).items():
        result.problem(
            f"channel {name}: it has left the config, so its {plural(count, 'unsent notice')} cannot go. "
            "If it still shows an alert, close that by hand."
        )


class ChannelWorker:
    def __init__(self, config: Config, database: Database, name: str, now: datetime) -> None:
        self.config, self.database, self.name, self.now = config, database, name, now
        self.channel, self.result = open_channel(config, name), RunResult()
        # Enough to tell that they changed, and too short to give a secret away.
        self.settings = sha256(repr(config.channels[name].destination).encode()).hexdigest()[:8]
        self.sent: list[Notice] = []
        self.left: list[Notice] = []
        self.stopped: str | None = None
        """Why nothing more is tried in this run."""
        self._passable: set[int] = set()
        """The notices that may never be accepted, which later ones of their alerts may replace."""
        self._last_call = -float("inf")

    def run(self, owed: list[Notice], standing: list[Notice]) -> None:
        deadline = time.monotonic() + SECONDS
        for notice in (each for each in owed if each.channel == self.name):
            if not self.stopped and time.monotonic() > deadline:
                self.stopped = f"{SECONDS:g} seconds were not enough for all"
            self._take(notice)
        fresh = {notice.alert["id"] for notice in self.sent}
        self._repeat([each for each in standing if each.channel == self.name and each.alert["id"] not in fresh])
        self._say()

    def _take(self, notice: Notice) -> None:
        if notice.settings != self.settings:
            notice = replace(notice, final=False, retry_at=None, refused_at=None)
        # A time further off than we would ever wait comes from a wrong clock.
        if notice.retry_at and self.now < notice.retry_at <= self.now + LONGEST_WAIT:
            until = moment(notice.retry_at, self.config.timezone)
            self.stopped = self.stopped or f"it asked not to be called before {until} ({notice.error})"
        # A resolve that overtook its trigger would leave the alert open for good. But one full mailbox
        # must keep nothing from those who have the earlier mail.
        behind = any(not (e.final or e.reached or e.id in self._passable) for e in self._left_about(notice))
        if not (self.stopped or behind or notice.final):
            notice = replace(notice, attempts=notice.attempts + 1, settings=self.settings)
            try:
                self._send(compose(self.config, notice, self.now, self.result, self._pictures(notice)))
            except Failure as failure:
                notice = self._failed(notice, failure)
            else:
                self._accepted(notice)
                return
        if notice.refused_at and self.now - notice.refused_at >= GIVE_UP:
            with self.database.write() as connection:
                mark_dropped(connection, notice, str(notice.error), self.now)
            self.result.problem(
                f"channel {self.name}: gave up on {_name(notice)} after {GIVE_UP.days} days "
                f"of refusal: {notice.error}. See `monitor alerts` for what it was about."
            )
        else:
            self.left.append(notice)

    def _pictures(self, notice: Notice) -> list["Picture"]:
        model = notice.alert["model"]
        if not self.channel.shows_pictures or notice.event == "resolved" or model not in self.config.models:
            return []
        from monitor.reports.charts.pictures import alert_pictures

        try:
            with self.database.read() as connection:
                return alert_pictures(open_history(connection, self.config, model), self.now, notice.alert)
        # The alert matters more than its chart.
        except Exception as error:
            why = error if isinstance(error, MonitorError) else unexpected(error)
            self.result.problem(f"{model}: alert {notice.alert['id']} is mailed without its chart: {why}")
            return []

    def _send(self, message: Message) -> None:
        time.sleep(max(self._last_call + self.channel.pause - time.monotonic(), 0))
        try:
            self.channel.send(message, self.now)
        except Failure as failure:
            if failure.wait is None or failure.wait > SHORT_WAIT or failure.final:
                raise
            time.sleep(failure.wait)
            self.channel.send(message, self.now)
        finally:
            self._last_call = time.monotonic()

    def _accepted(self, notice: Notice) -> None:
        overtaken = self._left_about(notice)
        with self.database.write() as connection:
            told = last_sent(connection, self.name, [notice.alert["id"]])
            mark_sent(connection, notice, self.now)
            # Were these sent once the channel is mended, they would undo what it has just been told.
            for earlier in overtaken:
                mark_dropped(connection, earlier, f"overtaken by a later notice: {earlier.error}", self.now)
        self.sent.append(notice)
        for earlier in overtaken:
            self.left.remove(earlier)
            self.result.note(f"channel {self.name}: a later notice has replaced {_name(earlier)}, which it refused.")
        if self.channel.needs_resolve and told and told[0].settings != self.settings:
            self.result.problem(
                f"channel {self.name}: its key or URL changed while alert {notice.alert['id']} was open. "
                "If it now leads to another service, resolve the incident in the old one by hand."
            )

    def _failed(self, notice: Notice, failure: Failure) -> Notice:
        wait = failure.wait and timedelta(seconds=min(failure.wait, LONGEST_WAIT.total_seconds()))
        notice = replace(
            notice,
            error=failure.reason,
            retry_at=self.now + wait if wait else None,
            refused_at=(notice.refused_at or self.now) if failure.refused else None,
            final=failure.final,
            reached=failure.reached or notice.reached,
        )
        with self.database.write() as connection:
            mark_failed(connection, notice)
        stuck = failure.answered and notice.attempts > 1 and self.now - notice.created_at >= STEP_ASIDE
        if failure.suspect and notice.attempts > 1:
            self._passable.add(notice.id)
        if wait or not (failure.refused or failure.suspect or stuck):
            self.stopped = failure.reason
        return notice

    def _left_about(self, notice: Notice) -> list[Notice]:
        return [earlier for earlier in self.left if earlier.alert["id"] == notice.alert["id"]]

    def _repeat(self, standing: list[Notice]) -> None:
        if self.stopped or not standing:
            return
        messages = [compose(self.config, notice, self.now, self.result) for notice in standing]
        try:
            self.channel.repeat(messages, self.now)
        except Failure as failure:
            self.result.problem(
                f"channel {self.name}: open alerts were not posted again: {failure}. The next run retries."
            )

    def _say(self) -> None:
        if self.sent:
            self.result.note(f"channel {self.name}: sent {plural(len(self.sent), 'notice')}.")
        if self.left:
            why = self.stopped or next(notice.error for notice in self.left if notice.error)
            then = (
                "It will be offered again when the channel's settings change."
                if all(notice.final for notice in self.left)
                else "A later run tries again."
            )
            self.result.problem(
                f"channel {self.name}: {plural(len(self.left), 'notice')} unsent: {why}. {then} "
                f"Try the channel with `monitor notify-test {self.name}`."
            )


def _name(notice: Notice) -> str:
    return f"the '{notice.event}' notice of alert {notice.alert['id']} ({notice.alert['model']})"
