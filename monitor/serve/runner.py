"""Runs the pipeline under the last good config, and remembers how that went."""

import ipaddress
import json
import logging
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

from monitor import formatting
from monitor.clock import next_time
from monitor.config import Config
from monitor.config.load import parse_config, read_config
from monitor.config.values import write_duration
from monitor.delivery.scheduled import next_report_time
from monitor.errors import MonitorError, UsageError, unexpected
from monitor.serve.snapshot import Earlier, Snapshot, after_edit
from monitor.store.config_files import recalled
from monitor.store.database import Database
from monitor.store.runs import last_run, newest_run_id
from monitor.tables import one_line

log = logging.getLogger(__name__)

# A run that is due starts within a minute, so one this late means that scheduling has stopped.
OVERDUE = timedelta(minutes=5)


class Setup(NamedTuple):
    """Replaced as one, so that no request sees one config with another's database."""

    text: bytes
    config: Config
    database: Database


def _set_up(text: bytes, config: Config, database: Database) -> Setup:
    # A database that is down is reported by every run and request.
    with suppress(MonitorError):
        config = recalled(config, database)
    return Setup(text, config, database)


class Runner:
    def __init__(self, path: Path, host: str | None, clock: Callable[[], datetime]) -> None:
        self.path, self.clock = path.absolute(), clock
        text = read_config(path)
        config = parse_config(text, path)
        self.host = host or config.serve.host
        _check_exposure(config, self.host)
        self.setup = _set_up(text, config, Database(config.database.get_secret_value(), config.folder))
        self.started_at: datetime | None = None
        """When the latest run began. None asks for one at once."""
        self.running = False
        self.config_problem: str | None = None
        self.run_problem: str | None = None
        self._child: subprocess.Popen[bytes] | None = None
        self._stopping, self._starting = False, threading.Lock()
        self._earlier: Earlier = {}
        self._newest_run: int | None = None
        self._finished_run = 0
        self._following = threading.RLock()

    @contextmanager
    def reading(self) -> Iterator[Snapshot]:
        """The database as it is now, under the config that its latest run has read, whoever started that run."""
        while True:
            database = self.setup.database
            with database.read() as connection:
                with self._following:
                    self._follow(connection)
                    setup, earlier = self.setup, self._earlier
                if setup.database is database:
                    yield Snapshot(setup.config, connection, earlier)
                    return

    def _follow(self, connection: sa.Connection) -> None:
        if (run := last_run(connection)) and run.id > self._finished_run:
            self._finished_run, self.run_problem = run.id, run.failure
        seen, self._newest_run = self._newest_run, newest_run_id(connection)
        if seen is not None and seen != self._newest_run:
            # Numbers start again in a database that was restored or replaced.
            self._finished_run = min(self._finished_run, self._newest_run)
            self._reload(known=self.config_problem)

    def resume(self) -> None:
        """Carry on from the last stored run, unless it left something to do."""
        try:
            with self.reading() as snapshot:
                run, histories = last_run(snapshot.connection), snapshot.histories()
                if run and not run.problems and all(each.stored and not each.stale for each in histories):
                    self.started_at = run.started_at
        except MonitorError as error:
            log.error("Error: %s", error)

    def due(self, now: datetime) -> datetime:
        """When the next run is due, for the pipeline or a mailed report. However many were missed, that is one."""
        # A run from the future means that the clock went back. Waiting for it could take days.
        return now if self.started_at is None or self.started_at > now else self.due_after(self.started_at)

    def due_after(self, moment: datetime) -> datetime:
        config = self.setup.config
        scheduled = next_time(config.schedule, config.timezone, moment)
        return min(scheduled, next_report_time(config, moment) or scheduled)

    def problems(self, now: datetime) -> dict[str, str]:
        """What is wrong with the service itself, and the detail of each."""
        found = {"the config is broken": self.config_problem, "the last run failed": self.run_problem}
        if not self.running and now - self.due(now) > OVERDUE:
            found["a run is overdue"] = f"It was due at {formatting.moment(self.due(now), self.setup.config.timezone)}."
        return {problem: detail for problem, detail in found.items() if detail}

    def run_if_due(self) -> None:
        now = self.clock()
        if self.due(now) > now:
            return
        self.running, self.started_at = True, now
        try:
            with self._following:
                self._reload()
            problem = self._run(now)
            # What it has stored is taken up first, since it may have failed after that.
            with suppress(MonitorError), self.reading():
                pass
            self.run_problem = problem
        # Whatever went wrong, it is reported and the next run is tried.
        except Exception as error:
            self.run_problem = _failure(f"the run could not be made: {unexpected(error)}")
        finally:
            self.running = False

    def stop(self, grace: float) -> None:
        """Let a run finish for this many seconds. Killing it then is safe, since each model is a transaction."""
        with self._starting:
            self._stopping, child = True, self._child
        if child:
            try:
                child.wait(grace)
            except subprocess.TimeoutExpired:
                child.kill()

    def _reload(self, known: str | None = None) -> None:
        """A problem that is `known` is not logged again."""
        _, before, database = self.setup
        try:
            text = read_config(self.path)
            config = parse_config(text, self.path)
            _check_exposure(config, self.host)
            if config.database != before.database:
                database, old = Database(config.database.get_secret_value(), config.folder), database
                old.close()
                self._newest_run, self._finished_run = None, 0
        except MonitorError as error:
            self.config_problem = str(error)
            if self.config_problem != known:
                log.error("Error: %s\nRunning with the last good config until that is fixed.", error)
        else:
            self.setup, self.config_problem = _set_up(text, config, database), None
            self._earlier = after_edit(self._earlier, before, self.setup.config)

    def _run(self, now: datetime) -> str | None:
        """Returns why it failed, if it did."""
        text, config, _ = self.setup
        command = [sys.executable, "-P", "-m", "monitor.serve.worker", str(self.path), now.isoformat()]
        with self._starting:
            if self._stopping:
                return self.run_problem
            # In its own session, so that Ctrl-C reaches only us and the run gets its grace.
            child = self._child = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
            )
        log.info("Run of %s started.", now.isoformat(timespec="seconds"))
        try:
            output, _ = child.communicate(text, config.serve.run_timeout.total_seconds())
        except subprocess.TimeoutExpired:
            child.kill()
            child.communicate()
            return _failure(
                f"the run took over {write_duration(config.serve.run_timeout)}, and was stopped. "
                "Check that each source answers, or raise `serve.run_timeout`."
            )
        if child.returncode and self._stopping:
            log.info("The run was stopped. The next one carries on where it left off.")
            return None
        if child.returncode:
            return _failure(f"the run's process ended with status {child.returncode}. Check its memory limit.")
        report = json.loads(output)
        for note in report["notes"]:
            log.info("%s", one_line(note))
        for problem in report["problems"]:
            _failure(problem)
        log.info("Run finished. The next is due at %s.", self.due_after(now).isoformat(timespec="seconds"))
        failure: str | None = report["failure"]
        return failure


def _failure(problem: str) -> str:
    log.error("Error: %s", one_line(problem))
    return problem


def is_loopback(host: str) -> bool:
    """By its spelling alone: any other name could be made to point anywhere."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _check_exposure(config: Config, host: str) -> None:
    if why := config.layout.unset_keys.get("serve"):
        raise UsageError(why)
    if config.serve.password is None and not is_loopback(host):
        raise UsageError(
            f"serve: {host} can be reached from other machines, so it needs a password. "
            'Add `serve: {password: "${MONITOR_PASSWORD}"}` to the config, or listen on 127.0.0.1.'
        )
