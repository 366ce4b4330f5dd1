"""The days that a report covers, and the days, weeks or months that its trends step by."""

from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

import numpy as np

from monitor import formatting
from monitor.days import FIRST_DAY, LAST_DAY, day_of, to_date
from monitor.evaluate.counts import Counts
from monitor.evaluate.history import History
from monitor.evaluate.tallies import Ints

DEFAULT_DAYS = 90
MAX_STEPS = 120
# With fewer cases on a usual day, a daily line only jumps between none and all.
MIN_CASES_A_STEP = 5
MIN_STEPS = 4
LONGEST_GAP_SHOWN = 30

Step = Literal["day", "week", "month"]


@dataclass(frozen=True)
class ReportPeriod:
    first: int
    last: int
    step: Step = "day"

    @property
    def days(self) -> int:
        return self.last - self.first + 1

    @property
    def label(self) -> str:
        return formatting.days(self.first, self.last)

    @property
    def previous(self) -> "ReportPeriod":
        return ReportPeriod(self.first - self.days, self.first - 1)

    @cached_property
    def starts(self) -> Ints:
        """Each step's first day. Weeks start on Monday."""
        days = np.arange(self.first, self.last + 1)
        if self.step == "day":
            return days
        begins = days.astype("M8[D]").astype("M8[M]").astype(np.int64) if self.step == "month" else (days + 3) // 7
        return days[np.diff(begins, prepend=-1) > 0]

    @cached_property
    def ends(self) -> Ints:
        """Each step's last day."""
        return np.append(self.starts[1:] - 1, self.last)

    @cached_property
    def labels(self) -> list[str]:
        if self.step == "day":
            return [f"{to_date(day):%a} {formatting.day(day, year=False)}" for day in self.starts.tolist()]
        return [formatting.days(*step) for step in zip(self.starts.tolist(), self.ends.tolist(), strict=True)]

    def grouped(self, daily: Counts) -> Counts:
        return Counts(np.add.reduceat(daily.sums, self.starts - self.first))


def choose_period(
    history: History, now: datetime, first: int = FIRST_DAY, last: int = LAST_DAY, days: int = DEFAULT_DAYS
) -> ReportPeriod | None:
    """The days asked for, as far as history reaches. None if they have no predictions.

    Without a `first`, it is `days` long and ends on the latest day with predictions. Days after `now` are left out.
    """
    today = day_of(now, history.plan.zone)
    held = [day for day in history.newest_by_day if first <= day <= min(last, today)]
    if history.stale or not held:
        return None
    if first == FIRST_DAY:
        first = held[-1] - days + 1
    # Predictions that stopped lately must leave a gap in the charts.
    end = min(last, today)
    stopped = int(end == today) < end - held[-1] <= LONGEST_GAP_SHOWN
    chosen = max(first, min(history.newest_by_day)), end if stopped else held[-1]
    return stepped(*chosen, history.daily(*chosen))


def stepped(first: int, last: int, daily: Counts) -> ReportPeriod:
    """With the step that suits the period's length and its `daily` counts."""
    period = ReportPeriod(first, last)
    cases = float(np.median((daily.tp + daily.fn)[daily.volume > 0]))
    thin = daily.total().ratio("recall") >= 0 and cases < MIN_CASES_A_STEP
    if period.days > 7 * MAX_STEPS or (thin and 7 * cases < MIN_CASES_A_STEP and period.days > 2 * MAX_STEPS):
        return ReportPeriod(period.first, period.last, "month")
    if period.days > MAX_STEPS or (thin and period.days >= 7 * MIN_STEPS):
        return ReportPeriod(period.first, period.last, "week")
    return period
