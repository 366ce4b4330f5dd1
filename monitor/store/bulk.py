"""Moves Arrow tables into and out of our tables, by each database's fastest way."""

import io
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import chain, compress
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from monitor import arrays

Conflict = Literal["fail", "replace", "add"]
ROWS_PER_STATEMENT = 200
# Rows become Python objects, or CSV, this many at a time: few enough to stay in the processor's cache.
ROWS_PER_SLICE = 10_000
# Enough may wait for a `Writer` that its thread is never idle, and no more.
MAX_WAITING_ROWS = 200_000
_DTYPES = {int: np.int64, float: np.float64, bool: np.bool_}
_NUMBERS = {pa.int64(): np.int64, pa.float64(): np.float64}
_DIGITS = tuple("0123456789")


def to_arrow(table: sa.Table, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> pa.Table:
    """Rows as the driver gave them, typed like the table's columns."""
    # One list, which is then sliced, is quicker to make than one for each column.
    cells = list(chain.from_iterable(rows))
    typed = (_column(cells[place :: len(names)], table.c[name].type.python_type) for place, name in enumerate(names))
    return pa.Table.from_arrays(list(typed), list(names))


def _column(values: list[Any], kind: type) -> pa.Array:
    if kind is str:
        return arrays.texts(values)
    dtype = _DTYPES[kind]
    if None not in values:
        return arrays.to_arrow(np.fromiter(values, dtype, len(values)))
    known = np.array([value is not None for value in values])
    numbers: arrays.Numbers = np.zeros(len(values), dtype)
    numbers[known] = list(compress(values, known.tolist()))
    return arrays.to_arrow(numbers, known)


def insert(connection: sa.Connection, table: sa.Table, rows: pa.Table, conflict: Conflict = "fail") -> None:
    """Write rows, best sorted by key. Where one exists already: fail, replace it, or add to its values."""
    if not len(rows):
        return
    rows = rows.select([name for name in rows.column_names if rows[name].null_count < len(rows)])
    write = _insert_sqlite if connection.dialect.name == "sqlite" else _copy_postgresql
    cursor: Any = connection.connection.cursor()
    try:
        write(cursor, table, rows, _on_conflict(table, conflict))
    finally:
        cursor.close()


def _names(names: Sequence[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _on_conflict(table: sa.Table, conflict: Conflict) -> str:
    if conflict == "fail":
        return ""
    changes = (
        f'"{c.name}" = excluded."{c.name}"' + (f' + {table.name}."{c.name}"' if conflict == "add" else "")
        for c in table.c
        if not c.primary_key
    )
    return f" ON CONFLICT ({_names(table.primary_key.columns.keys())}) DO UPDATE SET {', '.join(changes)}"


def _insert_sqlite(cursor: Any, table: sa.Table, rows: pa.Table, on_conflict: str) -> None:
    for part in rows.combine_chunks().to_batches(ROWS_PER_SLICE):
        # Binding values is most of the cost, so a number that all rows share is written into the statement.
        cells = [_constant(column) for column in part.columns]
        bound = [column for column, cell in zip(part.columns, cells, strict=True) if cell == "?"]
        flat: list[Any] = [None] * (len(part) * len(bound))
        for place, column in enumerate(bound):
            flat[place :: len(bound)] = _values(column)
        whole, left = divmod(len(part), ROWS_PER_STATEMENT)
        step = ROWS_PER_STATEMENT * len(bound)
        for size, starts in ((ROWS_PER_STATEMENT, range(whole)), (left, [whole] if left else [])):
            if starts:
                values = ",".join([f"({','.join(cells)})"] * size)
                # OR FAIL spares a journal for each statement; the transaction is rolled back whole anyway.
                into = f"INSERT OR FAIL INTO {table.name} ({_names(rows.column_names)})"
                bindings = (flat[start * step : (start + 1) * step] for start in starts)
                cursor.executemany(f"{into} VALUES {values}{on_conflict}", bindings)


def _values(column: pa.Array) -> list[Any]:
    """A number binds faster than text, and a text column stores a digit, such as a label's 0 or 1, as text again."""
    may_be_digits = column.type == pa.string() and column[0].as_py() in _DIGITS
    if may_be_digits and pc.all(pc.is_in(column, arrays.texts(_DIGITS))).as_py():
        column = column.cast(pa.int64())
    if not column.null_count and (dtype := _NUMBERS.get(column.type)):
        return list(arrays.to_numpy(column, dtype).tolist())
    return list(column.to_pylist())


def _constant(column: pa.Array) -> str:
    if pa.types.is_integer(column.type) and not column.null_count:
        low, high = pc.min_max(column).as_py().values()
        if low == high:
            return str(low)
    return "?"


def _copy_postgresql(cursor: Any, table: sa.Table, rows: pa.Table, on_conflict: str) -> None:
    from pyarrow import csv

    names = _names(rows.column_names)
    target = f"incoming_{table.name}" if on_conflict else table.name
    if on_conflict:
        # One for the whole transaction, which holds a lock on each table that it makes.
        cursor.execute(f"CREATE TEMPORARY TABLE IF NOT EXISTS {target} (LIKE {table.name}) ON COMMIT DROP")
    with cursor.copy(f"COPY {target} ({names}) FROM STDIN (FORMAT csv)") as copy:
        for batch in rows.to_batches(ROWS_PER_SLICE):
            text = io.BytesIO()
            csv.write_csv(batch, text, csv.WriteOptions(include_header=False))
            copy.write(text.getbuffer())
    if on_conflict:
        cursor.execute(f"INSERT INTO {table.name} ({names}) SELECT {names} FROM {target}{on_conflict}")
        cursor.execute(f"TRUNCATE {target}")


class Writer:
    """Writes batches of rows on a thread of its own, while the next ones are prepared."""

    def __init__(self, connection: sa.Connection) -> None:
        self.connection = connection
        self._thread = ThreadPoolExecutor(1)
        self._pending: deque[tuple[Future[None], sa.Table, pa.Table, Conflict]] = deque()

    def put(self, table: sa.Table, rows: pa.Table, conflict: Conflict) -> None:
        while sum(len(waiting) for _, _, waiting, _ in self._pending) > MAX_WAITING_ROWS:
            self._pending.popleft()[0].result()
        for start in range(0, len(rows), ROWS_PER_SLICE):
            self._queue(table, rows.slice(start, ROWS_PER_SLICE), conflict)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Lend the connection between two slices, to read what no waiting write will change."""
        put_off = []
        while self._pending and self._pending[-1][0].cancel():
            put_off.append(self._pending.pop()[1:])
        self.wait()
        yield
        for write in reversed(put_off):
            self._queue(*write)

    def _queue(self, table: sa.Table, rows: pa.Table, conflict: Conflict) -> None:
        before = self._pending[-1][0] if self._pending else None
        self._pending.append((self._thread.submit(self._insert, before, table, rows, conflict), table, rows, conflict))

    def _insert(self, before: Future[None] | None, table: sa.Table, rows: pa.Table, conflict: Conflict) -> None:
        # On a full disk SQLite ends the transaction itself, and would then commit whatever came next.
        if before:
            before.result()
        insert(self.connection, table, rows, conflict)

    def wait(self) -> None:
        """Let the writes finish, before anything else uses the connection."""
        while self._pending:
            self._pending.popleft()[0].result()

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
