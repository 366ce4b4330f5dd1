"""A day's bounds, and the two spellings of time that storage uses.

A day is a whole number of days since 1970-01-01, in the config's zone unless it is called a UTC day.
An instant in a row is a whole number of microseconds since that midnight in UTC, which every engine
compares alike. Everywhere else it is an aware datetime.
"""

from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from zoneinfo import ZoneInfo

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
MICROSECOND = timedelta(microseconds=1)
SECOND = 1_000_000
HOUR = 3600 * SECOND
DAY = 24 * HOUR
# Rows are dated from 1970 to 2199; anything else is a bad row.
FIRST_DAY = 0
LAST_DAY = 84_005

# A first and a last day, both included.
DayRange = tuple[int, int]
# A feed may deliver monthly. A label older than that when first read is history being loaded.
LONGEST_DELIVERY_DAYS = 35


def to_micros(moment: datetime) -> int:
    return (moment - EPOCH) // MICROSECOND


def to_moment(micros: int) -> datetime:
    return EPOCH + int(micros) * MICROSECOND


def to_day(when: date) -> int:
    return when.toordinal() - EPOCH.toordinal()


def to_date(day: int) -> date:
    return date.fromordinal(int(day) + EPOCH.toordinal())


def day_of(moment: datetime, zone: str) -> int:
    return to_day(moment.astimezone(ZoneInfo(zone)).date())


def day_start(day: int, zone: str) -> datetime:
    """The first instant of a day. The day ends where the next one starts."""
    return datetime.combine(to_date(day), time(), ZoneInfo(zone)).astimezone(UTC)


def bounds(first: int, last: int, zone: str) -> tuple[int, int]:
    """The microseconds at which a run of days starts (included) and ends (excluded)."""
    return to_micros(day_start(first, zone)), to_micros(day_start(last + 1, zone))


def offsets(zone: str, start: int, end: int) -> list[tuple[int, int]]:
    """The zone's offsets from UTC between two instants, as (from when, offset) in microseconds.

    SQL takes these as data, so no count depends on an engine's own zone tables.
    """
    years = range(to_moment(start).year, to_moment(end).year + 1)
    first = to_micros(datetime(years[0], 1, 1, tzinfo=UTC))
    return [(first, _offset(zone, first)), *(change for year in years for change in _changes(zone, year))]


def _offset(zone: str, micros: int) -> int:
    return (to_moment(micros).astimezone(ZoneInfo(zone)).utcoffset() or timedelta()) // MICROSECOND


@cache
def _changes(zone: str, year: int) -> list[tuple[int, int]]:
    if zone == "UTC":
        return []
    start, end = (to_micros(datetime(y, 1, 1, tzinfo=UTC)) for y in (year, year + 1))
    changes = []
    # No zone has changed its offset and back within three days.
    for low in range(start, end, 3 * DAY):
        high = min(low + 3 * DAY, end)
        before = _offset(zone, low)
        if _offset(zone, high) != before:
            while high - low > 1:
                middle = (low + high) // 2
                low, high = (middle, high) if _offset(zone, middle) == before else (low, middle)
            changes.append((high, _offset(zone, high)))
    return changes
