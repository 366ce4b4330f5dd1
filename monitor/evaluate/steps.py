"""The rows of `monitor metrics --step`: by hour, week or month."""

from collections.abc import Iterator
from datetime import datetime
from itertools import groupby

from monitor.config.values import suggest
from monitor.days import FIRST_DAY, DayRange, to_date
from monitor.errors import UsageError
from monitor.evaluate.answering import answering, recount
from monitor.evaluate.figures import Row
from monitor.evaluate.history import History
from monitor.evaluate.listing import COLUMNS, Table, checked
from monitor.evaluate.plan import BY_DAY, at_hour, by_segment

STEPS = ("hour", "day", "week", "month")
# Hours are counted from rows, which on a long history would be a long wait for a list that nobody reads.
DEFAULT_HOURLY_DAYS = 7


def check_step(step: str, total: bool) -> None:
    if step not in STEPS:
        raise UsageError(f"'{step}' is not a step. {suggest(step, STEPS)}")
    if total and step != "day":
        raise UsageError("give --total or --step, not both.")


def step_columns(step: str) -> tuple[str, ...]:
    after = COLUMNS.index("day") + 1
    return (*COLUMNS[:after], "hour" if step == "hour" else "to", *COLUMNS[after:])


def step_rows(
    history: History, now: datetime, first: int, last: int, threshold: float | None, by: str | None, step: str
) -> list[Row]:
    thresholds, period = checked(history, first, last, threshold, by)
    if period is None:
        return []
    if step == "hour":
        start = max(period[0], period[1] - DEFAULT_HOURLY_DAYS + 1) if first == FIRST_DAY else period[0]
        return _hour_rows(history, now, start, period[1], thresholds, by)
    tallied, grouping = answering(history, *period, thresholds, by)
    return [
        row | {"day": to_date(start), "to": to_date(end)}
        for start, end in _periods(step, *period)
        for row in Table(history, tallied, grouping, start, end, now, total=True).every_row(thresholds)
    ]


def _periods(step: str, first: int, last: int) -> Iterator[DayRange]:
    """Weeks begin on Monday. The first and the last period may be short."""
    name = "%G-%V" if step == "week" else "%Y-%m"
    for _, alike in groupby(range(first, last + 1), lambda day: to_date(day).strftime(name)):
        days = list(alike)
        yield days[0], days[-1]


def _hour_rows(
    history: History, now: datetime, first: int, last: int, thresholds: list[float], by: str | None
) -> list[Row]:
    from monitor.evaluate.sql.hourly import HourlyCounting

    tallied = recount(history, first, last, "a count by hour", thresholds, HourlyCounting(by))
    groupings = [at_hour(by_segment(by) if by else BY_DAY, hour) for hour in range(24)]
    rows = [
        row | {"hour": hour} | ({} if by else {"segment": None})
        for hour, grouping in enumerate(groupings)
        for row in Table(history, tallied, grouping, first, last, now, total=False, as_seen=True).every_row(thresholds)
    ]
    return sorted(rows, key=lambda row: row["day"])
