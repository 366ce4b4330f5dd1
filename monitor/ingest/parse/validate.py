"""Turns a batch of raw cells into typed rows, and gives each bad row its reason."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from monitor.arrays import Mask, Numbers, as_one_array, as_text, present, texts, to_arrow, to_numpy
from monitor.columns import kind_of
from monitor.config.read_options import ReadOptions
from monitor.ingest.columns import SEMICOLONS, part_names
from monitor.ingest.parse.numbers import from_confidence, read_numbers
from monitor.ingest.parse.parsed import FormatHint, Parsed
from monitor.ingest.parse.text import UNKNOWN, among, read_ids, read_segment, read_terms, read_yes_or_no
from monitor.ingest.parse.times import join_time_parts, read_times
from monitor.redaction import redact

_NESTED = {
    "[": " (a path such as `probs.1` picks from a list, and `explode: true` makes a row of each item)",
    "{": " (a path such as `response.score` picks from JSON)",
}


@dataclass(frozen=True)
class HintedCell:
    """The first cell of an origin that gave a hint."""

    origin: int
    hint: FormatHint
    line: int
    cell: str


def read_rows(
    table: pa.Table, reading: ReadOptions, quote_cells: bool = True
) -> tuple[pa.Table | None, list[HintedCell]]:
    """The rows in the shape of `staged`, without the columns that the batch lacks.

    Without `quote_cells` a reason leaves its cell out, so that bad rows can be counted by reason.
    """
    cells = {name: as_one_array(table[name]) for name in table.column_names}
    if not (keep := _of_this_model(cells, reading)).all():
        cells = {name: column.filter(to_arrow(keep)) for name, column in cells.items()}
    if not keep.any():
        return None, []
    for name, headers in reading.columns.items():
        if isinstance(headers, list) and name in cells:
            parts = [cells.get(part, pa.nulls(len(cells[name]), pa.string())) for part in part_names(name, headers)]
            cells[name] = join_time_parts(parts, headers)
    for name in ("timestamp",) if reading.role == "predictions" else ("id",):
        cells.setdefault(name, pa.nulls(len(cells["line"]), pa.string()))
    parsed = _parse(cells, reading)
    columns = {"origin": cells["origin"], "line": cells["line"]}
    columns |= {"ts" if name == "timestamp" else name: column.values for name, column in parsed.items()}
    if (reasons := _reasons(cells, parsed, reading, quote_cells)) is not None:
        columns["reason"] = reasons
    return pa.Table.from_arrays(list(columns.values()), names=list(columns)), _hinted_cells(cells, parsed)


def with_every_row(rows: pa.Table, reading: ReadOptions) -> pa.Table:
    """With the label that `every_row` gives them, if any."""
    if not reading.every_row:
        return rows
    return rows.append_column("label", texts([reading.every_row]).take(to_arrow(np.zeros(len(rows), np.int32))))


def _of_this_model(cells: dict[str, pa.Array], reading: ReadOptions) -> Mask:
    """Applies `where`. A row that could not be cut into cells may be anyone's, and so stays."""
    keep = np.ones(len(cells["line"]), bool)
    for place, (values, left_out) in enumerate(reading.conditions):
        keep &= (among(cells[f"where_{place}"], values) if f"where_{place}" in cells else False) != left_out
    return keep | present(cells["fault"]) if "fault" in cells else keep


def _parse(cells: dict[str, pa.Array], reading: ReadOptions) -> dict[str, Parsed]:
    kinds = {name: kind for name in cells if (kind := kind_of(name))}
    parsed = read_numbers({name: cells[name] for name in kinds if kinds[name] in ("number", "weight")}, reading.decimal)
    labels = frozenset(reading.labels)
    for name, kind in kinds.items():
        match kind:
            case "id":
                parsed[name] = read_ids(cells[name])
            case "time":
                parsed[name] = read_times(cells[name], reading.timezone, reading.date_format)
            case "label" | "decision" | "action":
                takes_any = not labels or kind == "action" or (kind == "decision" and reading.any_decision)
                parsed[name] = read_terms(cells[name], labels, None if takes_any else UNKNOWN[kind])
            case "boolean":
                parsed[name] = read_yes_or_no(cells[name])
            case "text":
                parsed[name] = read_segment(cells[name])
            case "weight":
                weights = parsed[name].values
                parsed[name].faults["is below 0"] = present(weights) & (to_numpy(weights, np.float64) < 0)
    if "confidence" in reading.columns and "score" in parsed:
        decisions = parsed["predicted"].values if "predicted" in parsed else pa.nulls(len(cells["line"]), pa.string())
        parsed["score"] = from_confidence(parsed["score"], decisions, reading.flagged_terms, reading.score_range)
    return {name: parsed[name] for name in kinds}


def _reasons(
    cells: dict[str, pa.Array], parsed: dict[str, Parsed], reading: ReadOptions, quote: bool
) -> pa.Array | None:
    """The first fault of each row."""
    places = np.full(len(cells["line"]), -1, np.int32)
    reasons: list[str | None] = []

    def blame(rows: Numbers, why: list[str]) -> None:
        places[rows] = np.arange(len(reasons), len(reasons) + len(rows))
        reasons.extend(why)

    if "fault" in cells:
        blame(np.flatnonzero(present(cells["fault"])), cells["fault"].drop_null().to_pylist())
    for name, column in parsed.items():
        for why, where in column.faults.items():
            if where.any() and len(rows := np.flatnonzero(where & (places < 0))):
                shown, title = _shown(cells[name], rows), _title(name, reading)
                worded = {cell: f"{title} {_quoted(cell)} {why}" if quote else f"{title} {why}" for cell in set(shown)}
                blame(rows, [worded[cell] + _NESTED.get(cell[:1], "") for cell in shown])
        if name in ("id", "timestamp") and column.values.null_count:
            rows = np.flatnonzero(~present(column.values) & (places < 0))
            blame(rows, [f"{name} is empty"] * len(rows))
    return texts(reasons).take(to_arrow(places, places >= 0)) if reasons else None


def _title(name: str, reading: ReadOptions) -> str:
    if name.startswith("segment_"):
        return reading.segments[int(name.removeprefix("segment_"))]
    return reading.holdout or name if name == "let_through" else name


def _shown(column: pa.Array, rows: Numbers) -> list[str]:
    return [cell or "" for cell in as_text(column.take(to_arrow(rows))).to_pylist()]


def _quoted(cell: str) -> str:
    cell = redact(cell[:1000])
    return repr(cell if len(cell) <= 60 else cell[:60] + "...")


def _hinted_cells(cells: dict[str, pa.Array], parsed: dict[str, Parsed]) -> list[HintedCell]:
    origins, lines = to_numpy(cells["origin"], np.int32), to_numpy(cells["line"], np.int64)
    found = []
    for name, column in parsed.items():
        for hint in FormatHint if column.hints is not None else ():
            if len(rows := np.flatnonzero(column.hints == hint.value)):
                rows = rows[np.unique(origins[rows], return_index=True)[1]]
                for row, cell in zip(rows, _shown(cells[name], rows), strict=True):
                    found.append(HintedCell(int(origins[row]), hint, int(lines[row]), f"{name} {_quoted(cell)}"))
    if SEMICOLONS in cells:
        found += [replace(cell, hint=FormatHint.SEMICOLONS) for cell in found if cell.hint == FormatHint.EITHER_POINT]
    return found
