"""What the rules on segments share. Segments are tallied by day, and a part of a day is unlike a whole one."""

from datetime import datetime

from monitor.days import day_of
from monitor.evaluate.counts import N
from monitor.evaluate.hours import hour_of
from monitor.evaluate.plan import BY_HOUR
from monitor.evaluate.tallies import TallySource

# A value is watched if it has this share of the predictions.
SIZEABLE = 0.05
# A day is whole if the hours after its newest prediction usually hold at most this share.
_REST_OF_DAY = 0.05


def last_whole_day(tallied: TallySource, newest: datetime, now: datetime) -> int:
    day, hour = divmod(hour_of(newest, tallied.plan.zone), 24)
    if day >= day_of(now, tallied.plan.zone):
        return day - 1
    week = tallied.tallies(BY_HOUR, day - 7, day - 1)
    return day - int(week.sums[week.value > hour, N].sum() > _REST_OF_DAY * week.sums[:, N].sum())
