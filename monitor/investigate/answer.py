"""What the questions share: the days that one is about when it names none, and the form of its answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from monitor import formatting
from monitor.days import FIRST_DAY, LAST_DAY, DayRange, day_of, to_date
from monitor.errors import MonitorError
from monitor.evaluate.figures import Row
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.tallies import TallySource

# Whole weeks, so that every weekday weighs the same.
USUAL_DAYS = 28


@dataclass(frozen=True)
class Answer:
    rows: list[Row]
    columns: Sequence[str]
    """Those that even an empty answer has."""
    lines: list[str]
    """The days that it rests on, its conclusion, and what it leaves out."""
    passed: bool | None = None
    """Whether every requirement is shown to hold, where any was made."""


def period_cells(first: int, last: int) -> Row:
    return {"from": to_date(first), "to": to_date(last)}


def days_before(first: int, last: int) -> DayRange:
    """What a period is compared with: as many days before it, and no fewer than the usual."""
    return first - max(last - first + 1, USUAL_DAYS), first - 1


def stored_days(tallied: TallySource, now: datetime, first: int = FIRST_DAY, last: int = LAST_DAY) -> DayRange:
    """The part of a period that stored history covers, up to today."""
    span = tallied.span()
    if span is None:
        raise MonitorError(f"{tallied.name}: no predictions are stored yet. Run `monitor run` first.")
    first, last = max(first, span[0]), min(last, span[1], day_of(now, tallied.plan.zone))
    if first > last:
        raise MonitorError(
            f"{tallied.name}: no predictions in this period. Stored history covers {formatting.days(*span)}: "
            "check --from, --to and --now."
        )
    return first, last


def latest_days(
    tallied: TallySource, now: datetime, first: int = FIRST_DAY, last: int = LAST_DAY, length: int = USUAL_DAYS
) -> DayRange:
    """The period asked for; without a first day, its last `length` days."""
    start, end = stored_days(tallied, now, first, last)
    return (max(start, end - length + 1) if first == FIRST_DAY else start), end


def final_days(tallied: TallySource, now: datetime, first: int = FIRST_DAY, last: int = LAST_DAY) -> DayRange | None:
    """The same, of final days only. None if all are provisional."""
    start, end = stored_days(tallied, now, first, last)
    end = min(end, first_provisional(tallied, now) - 1)
    return latest_days(tallied, now, first, end) if start <= end else None
