"""The latest hours, from the hourly tallies. Those leave labels out: `metrics --step hour` counts rows for them."""

from datetime import datetime, time
from zoneinfo import ZoneInfo

from monitor.days import to_date, to_day
from monitor.evaluate.counts import Counts
from monitor.evaluate.plan import BY_HOUR
from monitor.evaluate.tallies import TallySource


def hour_of(moment: datetime, zone: str) -> int:
    """Hours are numbered as the zone's clocks show them: 24 * day + hour."""
    local = moment.astimezone(ZoneInfo(zone))
    return to_day(local.date()) * 24 + local.hour


def hour_start(hour: int, zone: str) -> datetime:
    return datetime.combine(to_date(hour // 24), time(hour % 24), ZoneInfo(zone))


def latest_hours(tallied: TallySource, until: datetime, hours: int = 48) -> tuple[list[datetime], Counts]:
    """When each hour began, up to the one that holds `until`, and its `volume`, `flagged` and `unscored`."""
    last = hour_of(until, tallied.plan.zone)
    first = last - hours + 1
    tallies = tallied.exact(BY_HOUR, first // 24, last // 24, None)
    place = tallies.day * 24 + tallies.value - first
    kept = (place >= 0) & (place < hours)
    starts = [hour_start(hour, tallied.plan.zone) for hour in range(first, last + 1)]
    return starts, tallied.count(tallies[kept], place[kept], hours)
