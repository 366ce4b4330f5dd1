"""`monitor serve`: the schedule and the web server, from start to signal.

Like cron, APScheduler asks at the start of each minute whether a run is due. That one rule covers downtime, a new
schedule and a clock that jumps. Its own cron trigger would not do: it numbers weekdays from Monday, and fires twice
when the clocks go back.
"""

import logging
import signal
import socket
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.memory import MemoryJobStore
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger
from waitress.server import create_server

from monitor.clock import moment
from monitor.config import load_config
from monitor.errors import MonitorError
from monitor.ingest.limits import MAX_BODY_BYTES
from monitor.serve.app import create_app
from monitor.serve.runner import Runner

MINUTE = timedelta(minutes=1)
log = logging.getLogger(__name__)

# Under the 10 seconds that `docker stop` allows.
GRACE_SECONDS = 8


class _EachMinute(BaseTrigger):  # type: ignore[misc]
    """By our clock, which --now sets apart from the system's."""

    def __init__(self, clock: Callable[[], datetime]) -> None:
        self.clock = clock

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        wait = MINUTE - timedelta(seconds=self.clock().timestamp()) % MINUTE
        return moment(None, "UTC") + wait


class _Jobs(MemoryJobStore):  # type: ignore[misc]
    def get_due_jobs(self, now: datetime) -> Any:
        for job in self.get_all_jobs():
            # The system's clock went back. APScheduler would sleep until it had caught up.
            if job.next_run_time - now > 2 * MINUTE:
                job.modify(next_run_time=now)
        return super().get_due_jobs(now)


class Schedule:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.scheduler = BackgroundScheduler(
            timezone=UTC, jobstores={"default": _Jobs()}, executors={"default": ThreadPoolExecutor(1)}
        )
        # One thread and two instances: during a run one more check waits its turn, however long, and the rest are
        # skipped. That is nothing to log.
        logging.getLogger("apscheduler.scheduler").setLevel(logging.ERROR)
        self.job = self.scheduler.add_job(
            runner.run_if_due,
            _EachMinute(runner.clock),
            next_run_time=moment(None, "UTC"),
            max_instances=2,
            misfire_grace_time=None,
        )

    def start(self) -> None:
        self.scheduler.start()

    def run_now(self) -> None:
        """Or straight after the run that is going."""
        self.runner.started_at = None
        self.job.modify(next_run_time=moment(None, "UTC"))

    def stop(self, grace: float) -> None:
        self.scheduler.pause()
        self.runner.stop(grace)
        self.scheduler.shutdown()


def serve(path: Path, host: str | None, port: int | None, now: str | None, ready: Callable[[str], None]) -> None:
    """Returns after SIGTERM or SIGINT. SIGHUP starts a run. `now` sets the clock, which then keeps going."""
    offset = timedelta() if now is None else moment(now, load_config(path).timezone) - moment(None, "UTC")
    runner = Runner(path, host, lambda: moment(None, "UTC") + offset)
    listener = listen(runner.host, runner.setup.config.serve.port if port is None else port)
    # Requests that queue for a moment are nothing to report.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    # Over the limit of a push, so that one which is a little too large hears from us what to do.
    largest = 2 * MAX_BODY_BYTES
    server = create_server(
        create_app(runner),
        sockets=[listener],
        ident="monitor",
        max_request_body_size=largest,
        # They are not believed, but show that others may be reading.
        clear_untrusted_proxy_headers=False,
    )
    runner.resume()
    # Python writes each signal's number to this socket, whichever thread the system hands it to.
    signals, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.fileno())
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, lambda *_: None)
        # It has been blocked since the process started.
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGHUP})
    schedule = Schedule(runner)
    schedule.start()
    threading.Thread(target=server.run, daemon=True).start()
    address, port = listener.getsockname()[:2]
    ready(f"http://[{address}]:{port}/" if ":" in address else f"http://{address}:{port}/")
    try:
        while signals.recv(1)[0] not in (signal.SIGTERM, signal.SIGINT):
            schedule.run_now()
    finally:
        log.info("Stopping.")
        schedule.stop(GRACE_SECONDS)
        runner.setup.database.close()
        signal.set_wakeup_fd(-1)


def listen(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0]
        raise MonitorError(
            f"serve: cannot listen on {host}, port {port}: {cause}. Choose another with --port or --host."
        ) from None
