"""Reads JSON Lines, and a JSON array or object that holds the rows. Nested fields go by dotted names."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from monitor.arrays import Numbers, from_cells, texts, to_arrow
from monitor.errors import SourceError
from monitor.ingest.columns import Wanted, fold
from monitor.ingest.formats.raw_input import BATCH_ROWS, batch
from monitor.ingest.formats.reshape import ABSENT, follow, is_json_text, unpacked
from monitor.ingest.limits import MAX_COLUMNS, MAX_JSON_DEPTH, MAX_WHOLE_BYTES

_NOTHING: dict[str, Any] = {}
# An array, or an object that goes on past its first line.
_SPANS_LINES = re.compile(rb"""\s*(\[|\{([^\n]*[{[])?[ \t]*\n|\{[^\n]*,[ \t]*\n\s*")""")
_CONTENT = re.compile(r"\S")


def read(blocks: Iterator[bytes], wanted: Wanted) -> Iterator[pa.Table]:
    return cells_of(records(blocks, wanted.reading.records), wanted)


def cells_of(runs: Iterable[tuple[Numbers, list[Any]]], wanted: Wanted) -> Iterator[pa.Table]:
    names: dict[str, None] = {}
    values: list[Any] = []
    for lines, values in runs:
        rows = [value if type(value) is dict else _NOTHING for value in values]
        fields = flatten(rows, None if wanted.every_field else wanted)
        names |= dict.fromkeys(fields)
        columns = list(fields.values())
        cells = {ours: from_cells(columns[place]) for ours, place in wanted.locate(list(fields)).items()}
        if all(rows):
            yield batch(cells, lines)
        else:
            faults = texts([None if type(value) is dict else _fault(value, wanted) for value in values])
            yield batch(cells, lines, faults).filter(to_arrow(np.array([value != {} for value in values])))
    # Only now, since any line may leave a field out.
    try:
        if names:
            wanted.require(list(names))
    except SourceError as error:
        last = values[-1] if type(values[-1]) is dict else _NOTHING
        keys = (key for key, value in last.items() if type(value) is list and dict in map(type, value))
        advice = next((f" If the rows lie under {key[:60]!r}, name that key with `records`." for key in keys), "")
        raise SourceError(f"{error}{advice}") from None


def _fault(value: Any, wanted: Wanted) -> str:
    return f"no list at '{wanted.reading.records}', which `records` names" if value is ABSENT else "not a JSON object"


def records(blocks: Iterator[bytes], key: str | None) -> Iterator[tuple[Numbers, list[Any]]]:
    """Runs of values with their lines, or in a document with their numbers. A line that is not JSON gives None."""
    first = next(blocks)
    blocks = chain([first], blocks)
    is_document = _SPANS_LINES.match(first)
    for line, values in [(1, _document(blocks))] if is_document else _json_lines(blocks):
        lines = np.arange(line, line + len(values))
        if key:
            lists = [_rows_under(value, key) for value in values]
            values = list(chain.from_iterable(lists))
            lines = np.arange(1, len(values) + 1) if is_document else np.repeat(lines, list(map(len, lists)))
        for at in range(0, len(values), BATCH_ROWS):
            yield lines[at : at + BATCH_ROWS], values[at : at + BATCH_ROWS]


def _rows_under(value: Any, key: str) -> list[Any]:
    if not value or type(value) is not dict:
        return [value]
    rows = unpacked(follow(value, key.split("."), explode=False))
    return rows if type(rows) is list else [ABSENT]


def _json_lines(blocks: Iterator[bytes]) -> Iterator[tuple[int, list[Any]]]:
    line = 1
    for block in blocks:
        if block.isspace():
            line += block.count(b"\n")
            continue
        lines = block.split(b"\n")[:-1]
        for at in range(0, len(lines), BATCH_ROWS):
            run = lines[at : at + BATCH_ROWS]
            # One call for many lines is several times as fast as one a line.
            values = _value(b"[" + b",".join(run) + b"]")
            yield line + at, values if values and len(values) == len(run) else [_value(text) for text in run]
        line += len(lines)


def _value(text: bytes) -> Any:
    text = text.strip(b" \t,\x1e")
    try:
        return json.loads(text.decode()) if text and not text.startswith((b"#", b"//")) else {}
    except (ValueError, RecursionError):
        return None


def _document(blocks: Iterator[bytes]) -> list[Any]:
    """The items of an array, or indented objects one after another."""
    whole = bytearray()
    for block in blocks:
        whole += block
        if len(whole) > MAX_WHOLE_BYTES:
            raise SourceError(f"a JSON array or object over {MAX_WHOLE_BYTES:,} bytes, the limit. Write JSON Lines.")
    text, at, values = whole.decode().rstrip(), 0, []
    try:
        while start := _CONTENT.search(text, at):
            value, at = json.JSONDecoder().raw_decode(text, start.start())
            values += value if type(value) is list else [value]
    except (ValueError, RecursionError) as error:
        raise SourceError(f"not a valid JSON array or object ({error}). Write one JSON object a line.") from None
    return values


def flatten(rows: Sequence[dict[str, Any]], wanted: Wanted | None, prefix: str = "") -> dict[str, list[Any]]:
    """Each field's values by its dotted name. Only the wanted fields are gathered, if any are named."""
    keys = dict.fromkeys(chain.from_iterable(rows))
    if len(keys) > MAX_COLUMNS:
        raise SourceError(f"over {MAX_COLUMNS:,} different fields, the limit. Export fewer.")
    targets = [fold(header) for header in wanted.headers.values()] if wanted else []
    fields: dict[str, list[Any]] = {}
    for key in keys:
        name = prefix + key
        folded = fold(name)
        if wanted and not any(target == folded or target.startswith(folded + ".") for target in targets):
            fields.setdefault(name, [])
            continue
        values = [row.get(key) for row in rows]
        found = {name: values}
        kinds = set(map(type, values))
        # Among objects, some may be logged as text. The cells then stay whole, and a path leads into both.
        has_objects = dict in kinds and not (str in kinds and any(map(is_json_text, values)))
        if has_objects and folded not in targets and name.count(".") < MAX_JSON_DEPTH:
            found = flatten([value if type(value) is dict else _NOTHING for value in values], wanted, name + ".")
        for name, values in found.items():
            # Lines may spell one field in several ways.
            twin = next((other for other in fields if fields[other] and fold(other) == fold(name)), None)
            if twin and values:
                pairs = list(zip(fields[twin], values, strict=True))
                if not any(one is not None and other is not None for one, other in pairs):
                    name, values = twin, [other if one is None else one for one, other in pairs]
            fields[name] = values
    return fields
