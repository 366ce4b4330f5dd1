"""Chart geometry. The `chart` macro in templates/charts.svg draws it.

Shapes lie in a box that stretches to any width, while text is placed by percentages and keeps its size.
That is what keeps one SVG legible on a phone and on a desk, with no script.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from monitor import formatting
from monitor.days import to_date, to_day
from monitor.evaluate.counts import Floats
from monitor.reports.period import ReportPeriod

WIDTH, HEIGHT = 1000, 300
# As many dates as fit under a chart on a phone.
MAX_TICKS = 5


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    ticks: Sequence[tuple[float, str]] = ()

    def place(self, values: Any) -> Floats:
        """From 0 at the low end to 1 at the high one."""
        return np.asarray(np.clip((np.asarray(values, float) - self.low) / (self.high - self.low), 0, 1))


def round_axis(low: float, high: float, word: Callable[[float], str] = formatting.compact, steps: int = 4) -> Axis:
    """An axis of round numbers that covers both ends."""
    rough = (high - low or 1) / steps
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(size * unit for size in (1, 2, 2.5, 5, 10) if size * unit >= rough * (1 - 1e-9))
    first = math.floor(low / step + 1e-9)
    ticks = [n * step for n in range(first, max(math.ceil(high / step - 1e-9), first + 1) + 1)]
    return Axis(ticks[0], ticks[-1], [(tick, word(tick)) for tick in ticks])


def ratio_axis(*values: Any) -> Axis:
    """Wide enough for these ratios, and never so narrow that chance looks like a cliff."""
    every = np.concatenate([np.ravel(np.asarray(each, float)) for each in values])
    every = every[~np.isnan(every)]
    low, high = (float(every.min()), float(every.max())) if len(every) else (0.0, 1.0)
    margin = min(0.03, max(min(high, 1 - low) / 4, 0.001))
    return round_axis(max(low - margin, 0), min(high + margin, 1), formatting.bound, 5)


def day_axis(period: ReportPeriod) -> Axis:
    """A day runs from its number to the next, so its value is drawn at the number plus a half."""
    first, last = period.first, period.last
    if period.days <= 70:
        step = next(step for step in (1, 2, 7, 14) if period.days <= step * MAX_TICKS)
        ticks = [(day + 0.5, formatting.day(day, False)) for day in range(first, last + 1) if (day + 3) % step == 0]
        return Axis(first, last + 1, ticks)
    step = next((step for step in (1, 2, 3, 6, 12, 24, 60) if period.days <= step * 30 * MAX_TICKS), 600)
    months = (to_date(day) for day in range(first, last + 1))
    starts = [when for when in months if when.day == 1 and (when.year * 12 + when.month - 1) % step == 0]
    words = [formatting.day(when, False) if step == 1 else f"{when:%b %Y}" for when in starts]
    return Axis(first, last + 1, [(to_day(when) + 0.5, word) for when, word in zip(starts, words, strict=True)])


@dataclass
class Chart:
    """Each `kind` is a CSS class. A kind that is given a `key` appears in the legend."""

    title: str
    description: str
    x: Axis
    y: Axis
    shapes: list[tuple[str, str]] = field(default_factory=list)
    notes: list[tuple[float, str]] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)
    hovers: list[tuple[int, str]] = field(default_factory=list)
    """From left to right, each column's relative width and the text shown over it."""

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        return [(round(100 * float(self.x.place(at)), 1), text) for at, text in self.x.ticks]

    @property
    def y_ticks(self) -> list[tuple[float, str]]:
        return [(round(100 - 100 * float(self.y.place(at)), 1), text) for at, text in self.y.ticks]

    @cached_property
    def middle_hover(self) -> int:
        """The first whose text opens to the left."""
        ends = np.cumsum([width for width, _ in self.hovers])
        return int(np.searchsorted(ends, ends[-1] / 2, side="right"))

    @property
    def legend(self) -> dict[str, str]:
        """What is drawn on top comes first, and the ticks along the foot last."""
        top_first = reversed(self.keys.items())
        return dict(sorted(top_first, key=lambda key: "breach" in key[0]))

    def line(self, kind: str, x: Any, y: Floats, key: str | None = None) -> None:
        """Broken where a value is undefined. A value between two gaps is a dot."""
        points, unbroken = self._points(x, y), runs(~np.isnan(y))
        self._add(kind, "".join(f"M{' '.join(points[run])}" for run in unbroken if len(points[run]) > 1), key)
        lone = "".join(f"M{points[run][0]}h0" for run in unbroken if len(points[run]) == 1)
        self._add(f"{kind} dot", lone, None if kind in self.keys else key)

    def dots(self, kind: str, x: Any, y: Floats, key: str | None = None) -> None:
        points = itertools.compress(self._points(x, y), ~np.isnan(y))
        self._add(f"{kind} dot", "".join(f"M{point}h0" for point in points), key)

    def band(self, kind: str, x: Any, low: Floats, high: Floats, key: str | None = None) -> None:
        lows, highs, outline = self._points(x, low), self._points(x, high), ""
        for run in runs(~np.isnan(low + high)):
            if len(lows[run]) > 1:
                outline += f"M{' '.join(highs[run] + lows[run][::-1])}z"
            else:
                across, top, _, bottom = f"{highs[run][0]} {lows[run][0]}".split()
                outline += f"M{int(across) - 4} {top}h8V{bottom}h-8z"
        self._add(kind, outline, key)

    def bars(self, kind: str, left: Any, right: Any, heights: Floats, key: str | None = None) -> None:
        """From zero, up or down. However small, anything but nothing stays visible."""
        zero, gap = self._down([0])[0], min(WIDTH // (6 * len(heights)), 20)
        tips = np.array(self._down(heights))
        tips = np.where(heights > 0, np.minimum(tips, zero - 2), np.maximum(tips, zero + 2)).tolist()
        drawn = itertools.compress(zip(self._across(left), self._across(right), tips, strict=True), heights)
        self._add(kind, "".join(f"M{a + gap} {zero}V{tip}H{b - gap}V{zero}" for a, b, tip in drawn), key)

    def spans(self, kind: str, spans: Sequence[tuple[float, float]], key: str | None = None, top: int = 0) -> None:
        """Stretches of the x axis, shaded from `top` down."""
        ends = (self._across(span) for span in spans)
        self._add(kind, "".join(f"M{a} {top}H{max(b, a + 3)}V{HEIGHT}H{a}" for a, b in ends), key)

    def level(self, kind: str, y: float, key: str | None = None) -> None:
        self._add(kind, f"M0 {self._down([y])[0]}H{WIDTH}", key)

    def marks(self, kind: str, x: Sequence[float], key: str | None = None) -> None:
        """Upright lines."""
        self._add(kind, "".join(f"M{across} 0V{HEIGHT}" for across in dict.fromkeys(self._across(x))), key)

    def note(self, x: float, text: str) -> None:
        """Text above the chart, unless it would run into another's on a phone."""
        at = round(100 * float(self.x.place(x)), 1)
        if all(abs(at - other) > 35 for other, _ in self.notes):
            self.notes.append((at, text))

    def _add(self, kind: str, outline: str, key: str | None) -> None:
        if outline:
            self.shapes.append((kind, outline))
            if key:
                self.keys[kind] = key

    def _across(self, x: Any) -> list[int]:
        return _whole(self.x.place(x) * WIDTH)

    def _down(self, y: Any) -> list[int]:
        return _whole((1 - self.y.place(y)) * HEIGHT)

    def _points(self, x: Any, y: Floats) -> list[str]:
        return [f"{across} {down}" for across, down in zip(self._across(x), self._down(y), strict=True)]


def stretches(chosen: Any, first: int) -> list[tuple[float, float]]:
    """Each unbroken run of chosen days, as a span of the day axis."""
    return [(first + run.start, first + run.stop) for run in runs(chosen)]


def runs(chosen: Any) -> list[slice]:
    """Each unbroken run of true values."""
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def _whole(values: Floats) -> list[int]:
    whole: list[int] = np.where(values == values, values + 0.5, 0).astype(int).tolist()
    return whole
