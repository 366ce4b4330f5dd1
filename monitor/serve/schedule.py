"""Starts runs on time, with APScheduler.

Its own cron trigger numbers weekdays from Monday and fires twice when the clocks go back, so times come from cronsim.
"""

from datetime import UTC, datetime, timedelta

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from monitor.serve.runner import Runner

_DRIFT = timedelta(seconds=1)


class _Trigger(BaseTrigger):  # type: ignore[misc]
    def __init__(self, runner: Runner) -> None:
        self.runner = runner

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        ours = self.runner.clock()
        return _after(self.runner.due_after(ours) - ours)


def _after(wait: timedelta) -> datetime:
    """APScheduler reads the system's clock, which --now sets apart from ours."""
    return datetime.now(UTC) + wait


class Schedule:
    def __init__(self, runner: Runner) -> None:
        self.runner, self.scheduler = runner, BackgroundScheduler(timezone=UTC)
        self.job = self.scheduler.add_job(
            runner.run_if_due, _Trigger(runner), max_instances=1, coalesce=True, misfire_grace_time=None
        )

    def start(self) -> None:
        self.scheduler.start()

    def keep_time(self) -> None:
        """Call this often. The scheduler sleeps until its next time, unaware of a clock that jumps, a new
        schedule, or a run that fell due during downtime or during the run before."""
        if not self.runner.running:
            now = self.runner.clock()
            wait = self.runner.due(now) - now
            planned = self.scheduler.get_job(self.job.id).next_run_time
            if wait <= timedelta() or abs(planned - _after(wait)) > _DRIFT:
                self.job.modify(next_run_time=_after(wait))

    def stop(self, grace: float) -> None:
        self.scheduler.pause()
        self.runner.stop(grace)
        self.scheduler.shutdown()
