"""Every figure, day and time that people read. CSV, JSON and other output for programs do not come through here."""

import re
from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, SupportsFloat
from zoneinfo import ZoneInfo

from monitor.days import to_date
from monitor.metrics import METRICS, TIE

UNDEFINED = "n/a"
# Messages put a key or a command in backquotes.
CODE = re.compile(r"`([^`\n]+)`")
Bounds = float | Iterable[float] | None


def known(value: Any) -> bool:
    return value is not None and bool(value == value)


def percent(value: Any, floor: Bounds = None) -> str:
    """0.7 is 70.0%. Near either end there are more digits, so that only all or none reads as such.

    Given the floors (or ceilings) that it is read against, there are as many digits as keep it on its own side
    of each: 0.7996 beside 0.8 is 79.96%.
    """
    if not known(value):
        return UNDEFINED
    floors = [] if floor is None else list(floor) if isinstance(floor, Iterable) else [floor]
    tied = next((each for each in floors if each - TIE <= value <= each + TIE), value)
    exact, *limits = (Decimal(f"{each * 100:.10f}") + 0 for each in (tied, *floors))
    nearest = abs(min(exact, 100 - exact))
    digits = min(max(1 - nearest.adjusted(), 1), 6) if nearest else 0
    while any(round(exact, digits).compare(limit) != exact.compare(limit) for limit in limits):
        digits += 1
    return f"{exact:.{digits}f}%"


def ratio(value: Any, metric: str, best_case: bool = False, estimated: bool = False, floor: Bounds = None) -> str:
    """Marked if it is an estimate, or the best that it can be because unreported mistakes count as right."""
    sign = ("≥ " if METRICS[metric].lower_is_better else "≤ ") if best_case else "≈ " * estimated
    return sign + percent(value, floor) if known(value) else UNDEFINED


def bounds(low: Any, high: Any, estimated: bool = False, floor: Bounds = None) -> str:
    """In place of a ratio of which only the least and the most are known."""
    return f"{'≈ ' * estimated}{percent(low, floor)} to {percent(high, floor)}" if known(low + high) else UNDEFINED


def metric_name(metric: str) -> str:
    return METRICS[metric].title


def bound(value: float) -> str:
    """A floor as it was written: 0.8 is 80%."""
    return f"{value * 100:.12g}%"


def points(change: float) -> str:
    return f"{abs(change) * 100:.1f} points"


def signed_points(change: float) -> str:
    """A difference between two ratios, without its unit: 0.05 is +5.0."""
    return f"{change * 100:+.1f}"


def count(value: Any) -> str:
    """A whole number. Weighted counts are rounded."""
    return f"{float(value):,.0f}" if known(value) else UNDEFINED


def quantity(number: SupportsFloat) -> str:
    """Whole, unless it is so small that the fraction matters."""
    value = float(number)
    return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"


def plural(number: SupportsFloat, noun: str, nouns: str | None = None) -> str:
    """Such as `1 day` or `1,200 misses`. Weighted counts are rounded."""
    whole = f"{float(number):,.0f}"
    return f"{whole} {noun if whole == '1' else nouns or noun + 's'}"


def money(value: Any) -> str:
    if not known(value):
        return UNDEFINED
    return f"{float(value):,.{2 if 0 < abs(value) < 100 else 0}f}"


def compact(value: float) -> str:
    """For an axis: 12,500 is 12.5k."""
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:.3g}{letter}"
    return f"{value:.3g}"


def score(value: Any) -> str:
    return f"{value:.10g}" if known(value) else UNDEFINED


def day(when: int | date | str, year: bool = True) -> str:
    """Such as `13 Dec 2026`, from a day number, a date or its ISO text."""
    if not isinstance(when, date):
        when = date.fromisoformat(when) if isinstance(when, str) else to_date(when)
    return f"{when.day} {when:%b %Y}" if year else f"{when.day} {when:%b}"


def days(first: int, last: int, year: bool = True) -> str:
    if first == last:
        return day(last, year)
    return f"{day(first, year and to_date(first).year != to_date(last).year)} – {day(last, year)}"


def moment(when: datetime | None, zone: str, seconds: bool = False) -> str:
    """Absolute, so that a page stays true however long it is kept."""
    if when is None:
        return "never"
    local = when.astimezone(ZoneInfo(zone))
    return f"{day(local)}, {local:%H:%M{':%S' * seconds} %Z}"


def hour(start: datetime, zone: str) -> str:
    """For what is known only to the hour, from its first minute to its last."""
    local = start.astimezone(ZoneInfo(zone))
    return f"{day(local)}, {local:%H:%M}–{local + timedelta(minutes=59):%H:%M} {local:%Z}"


def duration(span: timedelta) -> str:
    hours = span / timedelta(hours=1)
    if hours < 2:
        return plural(hours * 60, "minute")
    return plural(hours, "hour") if hours < 72 else plural(hours / 24, "day")


def segment_value(value: str) -> str:
    return value or "(empty)"


def plain(text: str) -> str:
    """A message for a place that would show its backquotes raw."""
    return CODE.sub(r'"\1"', text)


def segment_names(segments: Sequence[tuple[str, str]]) -> str:
    """Of (column, value) pairs, such as `country BR and currency BRL`."""
    *others, last = (f"{column} {segment_value(value)}" for column, value in segments)
    return f"{', '.join(others)} and {last}" if others else last


def sentence(text: str) -> str:
    """Closed with a full stop, and capitalised where it starts with a plain word and not a name."""
    first = text.partition(" ")[0]
    text = text[0].upper() + text[1:] if first.isalpha() else text
    return text.rstrip(".") + "."


def shorten(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1].rstrip() + "…"
