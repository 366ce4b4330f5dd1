"""What a question gives back: rows for programs, and sentences for people."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.days import to_date
from monitor.evaluate.figures import Row


@dataclass(frozen=True)
class Answer:
    rows: list[Row]
    columns: Sequence[str]
    """Those that even an empty answer has."""
    lines: list[str]
    """The days that it rests on, its conclusion, and what it leaves out."""


def period_cells(first: int, last: int) -> Row:
    return {"from": to_date(first), "to": to_date(last)}
