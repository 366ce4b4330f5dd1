"""What recall and precision will be once all labels are in."""

from datetime import datetime
from typing import NamedTuple

from monitor.evaluate.counts import Floats
from monitor.evaluate.tallies import Tallied


class Estimate(NamedTuple):
    value: Floats
    low: Floats
    high: Floats


def estimate(
    tallied: Tallied,
    now: datetime,
    first: int,
    last: int,
    metric: str,
    threshold: float | None = None,
    class_: int | None = None,
    total: bool = False,
) -> Estimate | None:
    """Shaped (day), or (1) with `total`. None where labels do not come late; NaN where too little is known."""
    return None
