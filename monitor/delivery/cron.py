"""When a cron schedule is next due."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from cronsim import CronSim


def next_time(line: str, zone: str, after: datetime) -> datetime:
    """In UTC. A time that a clock change repeats is due once, and one that it skips is due at the change."""
    times = (due.astimezone(UTC) for due in CronSim(line, after.astimezone(ZoneInfo(zone))))
    # From inside a repeated hour, cronsim first offers a time in its first passing, which is over.
    return next(due for due in times if due > after)
