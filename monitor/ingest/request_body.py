"""Checks the body of a push as a file is checked, and packs its rows for the inbox."""

import io
from collections.abc import Sequence
from itertools import chain, dropwhile
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from monitor.arrays import Numbers, as_one_array, as_text, present, texts, to_arrow
from monitor.config import Config, Model
from monitor.config.read_options import ReadOptions
from monitor.config.source import Role
from monitor.errors import SourceError
from monitor.formatting import plural
from monitor.ingest.formats import json
from monitor.ingest.formats.reshape import reshaped
from monitor.ingest.formats.text import blocks
from monitor.ingest.parse.locale import infer_locale
from monitor.ingest.parse.validate import read_rows, with_every_row
from monitor.ingest.sources.handed import WantedFromCaller, handed_reading
from monitor.ingest.sources.inbox import pack

Records = Sequence[tuple[Numbers, list[Any]]]


def check_body(body: bytes, key: str | None, config: Config, model: Model, role: Role) -> tuple[int, bytes]:
    """How many rows it has for the model, and their packed form. One bad row refuses them all, with SourceError.

    `key` is the request's Idempotency-Key.
    """
    lines = dropwhile(bytes.isspace, blocks(io.BytesIO(body), None))
    if (first := next(lines, None)) is None:
        raise SourceError("the body is empty. Send a JSON array of objects, or one JSON object a line.")
    records = list(json.records(chain([first], lines), None))
    fields = chain.from_iterable(row for _, rows in records for row in rows if type(row) is dict)
    reading = handed_reading(set(fields), config, model, role).model_copy(update={"records": None})
    if (rows := _parsed(records, reading)) is None:
        return 0, b""
    if "id" not in rows.column_names:
        rows = rows.append_column("id", _ids(rows, key))
    return len(rows), pack(rows.drop_columns(["origin", "line"]), reading)


def _parsed(records: Records, reading: ReadOptions, settled: bool = False) -> pa.Table | None:
    wanted, parts, hints = WantedFromCaller(reading), [], []
    for cells in reshaped(json.cells_of(records, wanted), wanted):
        rows, hinted = read_rows(cells.append_column("origin", to_arrow(np.zeros(len(cells), np.int32))), reading)
        parts += [] if rows is None else [with_every_row(rows, reading)]
        hints += hinted
    if not settled and (settings := infer_locale({each.hint: each for each in reversed(hints)}, reading, "row")):
        return _parsed(records, reading.model_copy(update=settings), settled=True)
    if not parts:
        return None
    rows = pa.concat_tables(parts, promote_options="default")
    _refuse_bad_rows(rows)
    return rows


def _refuse_bad_rows(rows: pa.Table) -> None:
    if "reason" in rows.column_names:
        bad = rows.filter(rows["reason"].is_valid())
        others = f" {plural(len(bad), 'row')} of {len(rows):,} are bad." * (len(bad) > 1)
        raise SourceError(f"row {bad['line'][0]}: {bad['reason'][0]}.{others}")
    # A long body is read in parts, and only some may have shown that it has ids.
    if "id" in rows.column_names and rows["id"].null_count:
        raise SourceError(f"row {rows['line'][int(present(as_one_array(rows['id'])).argmin())]}: id is empty.")


def _ids(rows: pa.Table, key: str | None) -> pa.Array:
    """The same for a retry, which then counts once as any repeat does. Other rows under a reused key get others."""
    if not key:
        raise SourceError(
            "the rows have no id, so a retry could not be told from new rows. "
            "Give each row an `id`, or send an Idempotency-Key header that is new for each batch."
        )
    values = [as_text(as_one_array(rows[name])).to_pylist() for name in sorted(rows.column_names) if name != "line"]
    digest = xxhash.xxh3_64_hexdigest(repr((key, values)).encode())
    return texts([f"#{digest}-{place}" for place in range(1, len(rows) + 1)])
