"""Moves columns between Arrow, NumPy and Python.

pyarrow's own `array`, `scalar` and `to_numpy` import pandas, which takes longer than a day's load.
"""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Numbers = NDArray[Any]

# Past this a float no longer tells one whole number from the next, once a spreadsheet has had it.
_EXACT = 1e15
# From this many cells on, pyarrow's conversion repays its import.
_MANY = 20_000


def to_arrow(values: Numbers, known: Mask | None = None) -> pa.Array:
    data = np.packbits(values, bitorder="little") if values.dtype == bool else np.ascontiguousarray(values)
    buffers = [_bitmap(known), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def to_numpy(column: pa.Array, dtype: type) -> Numbers:
    """The values of a fixed-width column. What stands in place of a null is undefined."""
    return np.frombuffer(column.buffers()[1], dtype, len(column) + column.offset)[column.offset :]


def to_floats(column: pa.ChunkedArray) -> NDArray[np.float64]:
    """A null is NaN."""
    if not len(column):
        return np.zeros(0)
    floats = pa.concat_arrays(column.cast(pa.float64()).chunks)
    return np.where(present(floats), to_numpy(floats, np.float64), np.nan)


def to_mask(column: pa.Array) -> Mask:
    """Where a boolean column is true."""
    return _bits(column, 1) & present(column)


def present(column: pa.Array) -> Mask:
    if column.null_count in (0, len(column)):
        return np.full(len(column), not column.null_count)
    return _bits(column, 0)


def _bits(column: pa.Array, buffer: int) -> Mask:
    bits = np.unpackbits(np.frombuffer(column.buffers()[buffer], np.uint8), bitorder="little")
    return bits[column.offset : column.offset + len(column)].view(bool)


def _bitmap(known: Mask | None) -> pa.Buffer | None:
    return None if known is None or known.all() else pa.py_buffer(np.packbits(known, bitorder="little"))


def texts(values: Sequence[str | None]) -> pa.Array:
    known = np.array([value is not None for value in values], bool) if None in values else None
    filled: Sequence[Any] = values if known is None else [value or "" for value in values]
    if (joined := "".join(filled)).isascii():
        data = joined.encode()
    else:
        filled = [value.encode(errors="backslashreplace") for value in filled]
        data = b"".join(filled)
    offsets = np.fromiter(chain([0], map(len, filled)), np.int32, len(filled) + 1).cumsum(dtype=np.int32)
    buffers = [_bitmap(known), pa.py_buffer(offsets), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def cell_text(cell: Any) -> str | None:
    """A typed cell as a clean CSV file would spell it."""
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float):
        if cell != cell:
            return None
        if abs(cell) >= _EXACT:
            return np.format_float_scientific(cell)
        return str(int(cell)) if cell.is_integer() else str(cell)
    if isinstance(cell, bytes | memoryview):
        return bytes(cell).decode() if re.fullmatch(rb"[ -~]*", cell) else cell.hex()
    if isinstance(cell, Decimal):
        return f"{cell:f}"  # Its own spelling of 0.000000000 is 0E-9.
    if isinstance(cell, list | dict | np.ndarray):
        return json.dumps(cell, ensure_ascii=False, skipkeys=True, default=_for_json)
    return str(cell)


def _for_json(cell: Any) -> Any:
    return list(cell) if isinstance(cell, np.ndarray) else cell_text(cell)


def from_cells(cells: Sequence[Any]) -> pa.Array:
    """Python values as a column: typed where that is exact and cheap, and otherwise text."""
    kinds = set(map(type, cells)) - {type(None)}
    with suppress(pa.ArrowException, OverflowError, UnicodeError):
        if kinds in ({float}, {int, float}):
            numbers = np.array(cells, float)
            if kinds == {float} or not (np.abs(numbers) >= _EXACT).any():
                return to_arrow(numbers, ~np.isnan(numbers))
        elif len(cells) >= _MANY and (
            kinds in ({str}, {int}, {bool})
            or (kinds == {datetime} and len({cell.tzinfo is None for cell in cells if cell}) == 1)
        ):
            return pa.array(cells)
    return texts([cell_text(cell) for cell in cells])


def as_one_array(column: pa.ChunkedArray) -> pa.Array:
    """One array, of a type that the readers of values know."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_null(column.type) or pa.types.is_string_view(column.type):
        column = column.cast(pa.string())
    array = column.chunk(0) if column.num_chunks == 1 else pa.concat_arrays(column.chunks)
    if isinstance(array, pa.ExtensionArray):
        return texts([None if cell is None else str(cell) for cell in array.to_pylist()])
    return array


def is_text(column: pa.Array) -> bool:
    return column.type in (pa.string(), pa.large_string())


def distinct(column: pa.Array) -> tuple[list[str | None], Numbers]:
    """A column's distinct values as text, and each row's place among them."""
    if pa.types.is_nested(column.type):
        column = texts([cell_text(cell) for cell in column.to_pylist()])
    coded = column.dictionary_encode()
    values = coded.dictionary
    if pa.types.is_temporal(values.type) or values.type == pa.float32():
        values = values.cast(pa.string())
    places = to_numpy(coded.indices.cast(pa.int32()), np.int32)
    if coded.null_count:
        places = np.where(present(coded.indices), places, len(values))
    return [*map(cell_text, values.to_pylist()), None], places


def as_text(column: pa.Array) -> pa.Array:
    if is_text(column) or pa.types.is_integer(column.type):
        return column.cast(pa.string())
    values, places = distinct(column)
    return texts(values).take(to_arrow(places))


def each_distinct(column: pa.Array, read: Callable[[str], tuple[Any, ...]], dtype: type) -> Numbers:
    """Read each distinct value once, a null as ''. Returns an array for each part of the answer."""
    values, places = distinct(column)
    return np.array([read(value or "") for value in values], dtype).T[:, places]
