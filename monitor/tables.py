"""Rows of plain values as a table, CSV or JSON."""

import csv
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime
from typing import Any

from monitor import formatting
from monitor.metrics import METRICS

Rows = Sequence[Mapping[str, Any]]
Bounds = Mapping[str, Iterable[float]]

TIER_BOUNDS = ("score_from", "score_under", "score_over", "score_up_to")
_METRIC_COLUMN = re.compile(rf"(?:overall_|baseline_|macro_)*({'|'.join(METRICS)})(?:_estimate|_expected)?")
_OTHER_RATIO = re.compile(r"value|before|f_beta|\w+_(share|rate)")
_PLAIN = frozenset({int, float, type(None)})
_NUMBER = re.compile(r"[+-]?\d[\d.]*")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]+")


def columns_of(rows: Rows, always: Iterable[str] = ()) -> list[str]:
    """The columns that are always there, then any others that the rows have."""
    shapes = dict.fromkeys(tuple(row) for row in rows)
    return list(dict.fromkeys([*always, *(name for shape in shapes for name in shape)]))


def to_json(rows: Rows, columns: Sequence[str]) -> str:
    objects = (json.dumps({name: row.get(name) for name in columns}, default=_iso) for row in rows)
    return "[\n" + ",\n".join(objects) + "\n]\n" if rows else "[]\n"


def to_csv(rows: Rows, columns: Sequence[str]) -> str:
    """CSV that is safe to open in a spreadsheet."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    for row in rows:
        writer.writerow([cell if type(cell) in _PLAIN else _csv_cell(cell) for cell in map(row.get, columns)])
    return text.getvalue()


def to_table(rows: Rows, columns: Sequence[str], bounds: Bounds | None = None) -> str:
    """For people: worded, aligned, and without the columns that are empty throughout.

    `bounds` holds the floors on each metric, which no ratio is rounded across.
    """
    shown, named = [], set(columns_of(rows))
    for name in columns:
        values = [row.get(name) for row in rows]
        bounded = any(_ends(name, row) for row in rows) if f"{name}_low" in named else False
        if bounded or any(value is not None for value in values):
            cells = [one_line(name), *(_table_cell(name, row, bounds or {}) for row in rows)]
            numeric = bounded or any(type(value) in (int, float, date) for value in values)
            width = max(map(len, cells))
            shown.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
    return "".join("  ".join(line).rstrip() + "\n" for line in zip(*shown, strict=True))


def in_zone(rows: Rows, zone: str) -> Rows:
    """For a table: times as the clock showed them there."""

    def local(cell: Any) -> Any:
        return formatting.moment(cell, zone, seconds=True) if isinstance(cell, datetime) else cell

    return [{name: local(cell) for name, cell in row.items()} for row in rows]


def one_line(text: str) -> str:
    """Users' text with nothing in it that a terminal would act on."""
    return _CONTROL.sub(" ", text)


def _csv_cell(value: Any) -> Any:
    if isinstance(value, str):
        # A spreadsheet would run these as formulas.
        is_formula = value.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(value)
        return f"'{value}" if is_formula or value.startswith(("\t", "\r")) else value
    if isinstance(value, bool):
        return str(value).lower()
    return _iso(value) if isinstance(value, date) else value


def _iso(value: date) -> str:
    return value.isoformat()


def _ends(name: str, row: Mapping[str, Any]) -> list[Any]:
    """The least and the most of a figure that is only bounded."""
    ends = [row.get(f"{name}_{end}") for end in ("low", "high")]
    return ends if row.get(name) is None and None not in ends else []


def _table_cell(name: str, row: Mapping[str, Any], bounds: Bounds) -> str:
    value = row.get(name)
    if value is None:
        ends = dict.fromkeys(_table_cell(name, {**row, name: end}, bounds) for end in _ends(name, row))
        return " to ".join(ends) or "-"
    if isinstance(value, bool):
        return "yes" if value else ""
    if isinstance(value, int):
        return formatting.count(value)
    if isinstance(value, datetime):
        return formatting.moment(value, "UTC", seconds=True)
    if isinstance(value, date):
        return formatting.day(value)
    if not isinstance(value, float):
        return one_line(str(value))
    # Only rows about a model's figures have ratios. The columns of a confusion matrix are users' class names.
    if "model" in row or "side" in row:
        if name in ("min", "max"):
            return formatting.bound(value)
        if metric := _METRIC_COLUMN.fullmatch(name):
            return formatting.percent(value, bounds.get(metric[1]))
        if _OTHER_RATIO.fullmatch(name):
            own = [row[end] for end in ("min", "max") if row.get(end) is not None]
            return formatting.percent(value, own or bounds.get(row.get("metric", "")))
        if name in ("threshold", *TIER_BOUNDS):
            return formatting.score(value)
    return f"{value:,.3f}" if abs(value) < 10 else f"{value:,.2f}"
