"""Moves Arrow tables into and out of our tables, by each database's fastest way."""

import io
from collections.abc import Sequence
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

Conflict = Literal["fail", "replace", "add"]
ROWS_PER_STATEMENT = 200
ROWS_PER_COPY = 20_000
_ARROW_TYPES = {int: pa.int64(), float: pa.float64(), str: pa.string(), bool: pa.bool_()}


def to_arrow(table: sa.Table, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> pa.Table:
    """Rows as the driver gave them, typed like the table's columns."""
    arrays = []
    for name, values in zip(names, zip(*rows, strict=True) if rows else [()] * len(names), strict=True):
        kind = table.c[name].type.python_type
        # SQLite hands booleans back as numbers.
        typed = [None if value is None else bool(value) for value in values] if kind is bool else values
        arrays.append(pa.array(typed, _ARROW_TYPES[kind]))
    return pa.Table.from_arrays(arrays, list(names))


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
    # Binding values is most of the cost, so a number that all rows share is written into the statement.
    cells = [_constant(column) for column in rows.columns]
    bound = [column for column, cell in zip(rows.columns, cells, strict=True) if cell == "?"]
    flat: list[Any] = [None] * (len(rows) * len(bound))
    for place, column in enumerate(bound):
        flat[place :: len(bound)] = column.to_pylist()
    whole, left = divmod(len(rows), ROWS_PER_STATEMENT)
    step = ROWS_PER_STATEMENT * len(bound)
    for size, starts in ((ROWS_PER_STATEMENT, range(whole)), (left, [whole] if left else [])):
        if starts:
            values = ",".join([f"({','.join(cells)})"] * size)
            # OR FAIL spares a journal for each statement; the transaction is rolled back whole anyway.
            sql = (
                f"INSERT OR FAIL INTO {table.name} ({_names(rows.column_names)}) VALUES {values}{on_conflict}"
            )
            cursor.executemany(sql, (flat[start * step : (start + 1) * step] for start in starts))


def _constant(column: pa.ChunkedArray) -> str:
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
        cursor.execute(f"CREATE TEMPORARY TABLE {target} (LIKE {table.name})")
    with cursor.copy(f"COPY {target} ({names}) FROM STDIN (FORMAT csv)") as copy:
        for batch in rows.to_batches(ROWS_PER_COPY):
            text = io.BytesIO()
            csv.write_csv(batch, text, csv.WriteOptions(include_header=False))
            copy.write(text.getbuffer())
    if on_conflict:
        cursor.execute(f"INSERT INTO {table.name} ({names}) SELECT {names} FROM {target}{on_conflict}")
        cursor.execute(f"DROP TABLE {target}")
