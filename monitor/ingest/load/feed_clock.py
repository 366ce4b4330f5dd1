"""When a label that is read now became known.

A dated label is timed by its feed's own clock, which is the newest date that the feed has given. So neither a pause in
our runs nor a feed's steady lag counts as delay, and a label that comes out of order does.
"""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from monitor import days

LONGEST_DELIVERY = days.LONGEST_DELIVERY_DAYS * days.DAY


@dataclass(frozen=True)
class FeedClock:
    """Times are microseconds. The methods take and give SQL."""

    now: int
    in_order_from: int
    """The start of the day that the feed had reached before this load."""
    newest: int
    """What it has reached with this load."""

    @classmethod
    def of(cls, before: int | None, after: int | None, now: datetime, zone: str) -> Self:
        instant = days.to_micros(now)
        reached = days.day_of(days.to_moment(min(before or 0, instant)), zone)
        return cls(instant, days.to_micros(days.day_start(reached, zone)), min(after or 0, instant))

    def known_at(self, labelled_at: str) -> str:
        """The end of the label's delay."""
        by_its_date = f"{labelled_at} >= {self.in_order_from} OR {self._is_backfill(labelled_at)}"
        return (
            f"CASE WHEN {labelled_at} IS NULL THEN {self.now} "
            f"WHEN {by_its_date} THEN {labelled_at} ELSE {self.newest} END"
        )

    def arrived_at(self, labelled_at: str) -> str:
        """When it reached us, which shows whether the feed is alive."""
        by_its_date = f"{labelled_at} > {self.now} OR {self._is_backfill(labelled_at)}"
        return f"CASE WHEN {by_its_date} THEN {labelled_at} ELSE {self.now} END"

    def _is_backfill(self, labelled_at: str) -> str:
        return f"{labelled_at} < {self.now - LONGEST_DELIVERY}"
