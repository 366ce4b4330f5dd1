"""Keeps apart the differing rows that share an id and a time, and counts those that a later time replaces."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

from monitor.arrays import Numbers, to_arrow, to_numpy
from monitor.columns import VALUE_COLUMNS
from monitor.days import DAY, FIRST_DAY
from monitor.evaluate.plan import Plan
from monitor.evaluate.sql.duck import Duck, Relation, duck_sql, fetch, first_row, load, make_table, view, with_columns
from monitor.evaluate.sql.resolve import separated
from monitor.evaluate.sql.shared_ids import count_shared_ids
from monitor.ingest.load.batches import StagedFiles
from monitor.ingest.load.extent import ALL_TIME
from monitor.ingest.load.upsert import IncrementalUpdate
from monitor.store import rows as stored_rows
from monitor.store.matching import add_shared_ids, clear_shared_ids, recount_conflicts
from monitor.store.models import StoredModel


@contextmanager
def noting_conflicts(connection: sa.Connection, model: StoredModel, staged: StagedFiles) -> Iterator[None]:
    """Around the load of staged predictions."""
    first, last = first_row(staged.duck, f"SELECT min(ts) // {DAY}, max(ts) // {DAY} FROM {staged.table}")
    if first is not None and any(item.read_anew for item in staged.accepted):
        clear_shared_ids(connection, model.id, first, last)
    found = separate_conflicts(staged, Plan.from_json(model.plan))
    add_shared_ids(connection, model.id, {day: (conflicts, 0) for day, conflicts in found.items()})
    yield
    recount_conflicts(connection, model.id, first or FIRST_DAY)


def separate_conflicts(staged: StagedFiles, plan: Plan) -> dict[int, int]:
    """Give each conflict an id of its own, and return how many each UTC day has.

    Only rows that are read together conflict. One that an earlier run loaded is corrected instead.
    """
    duck, table = staged.duck, staged.table
    fresh = f"{table} s JOIN {staged.origins} USING (origin) WHERE reason IS NULL AND line > from_line AND id NOT NULL"
    if not len(hashes := _repeated_hashes(duck, table)):
        return {}
    twice = load(duck, "twice", pa.Table.from_arrays([to_arrow(hashes)], ["key"]))
    held = duck.table(table).columns
    values = [
        name for name in (*VALUE_COLUMNS, *(name for name in held if name.startswith("segment_"))) if name in held
    ]
    repeats = Relation(f"(SELECT s.*, s.rowid AS line_key FROM {fresh} AND hash(id, ts) IN (FROM {twice}))")
    marked = duck_sql(sa.select(separated(with_columns(repeats, ["line_key", "id", "ts", *values]), plan)))
    changed = f"SELECT m.line_key, m.id, m.ts FROM ({marked}) m JOIN {table} s ON s.rowid = m.line_key AND s.id <> m.id"
    conflicts = make_table(duck, "conflicts", changed)
    duck.execute(f"UPDATE {table} s SET id = c.id FROM {conflicts} c WHERE s.rowid = c.line_key")
    return dict(duck.execute(f"SELECT ts // {DAY}, count(DISTINCT id) FROM {conflicts} GROUP BY 1").fetchall())


def _repeated_hashes(duck: Duck, table: Relation) -> Numbers:
    """Those of (id, ts), sorted for one span of time after another. A GROUP BY would push the table out of memory."""
    # A sample of the rows shows where to cut, for about ten batches a span.
    cuts = duck.execute(
        f"SELECT ts FROM {table} WHERE rowid % {stored_rows.BATCH_ROWS // 10} = 0 AND ts NOT NULL "
        f"QUALIFY row_number() OVER (ORDER BY ts) % 100 = 0 ORDER BY ts"
    ).fetchall()
    repeated = []
    for start, end in pairwise([ALL_TIME[0], *(ts for (ts,) in cuts), ALL_TIME[1]]):
        found = fetch(duck, f"SELECT hash(id, ts) FROM {table} WHERE id NOT NULL AND ts >= {start} AND ts < {end}")
        hashes = np.sort(to_numpy(found[0].combine_chunks(), np.uint64)) if len(found) else np.zeros(0, np.uint64)
        repeated.append(hashes[1:][hashes[1:] == hashes[:-1]])
    return np.concatenate(repeated)


def count_replaced(change: IncrementalUpdate, batch: pa.Table, stored: Relation | None, columns: Sequence[str]) -> None:
    """Only rows later than the stored one are news, so that reading a file again counts nothing twice."""
    names = [name for name in ("id", "ts", "score", "amount", "predicted") if name in columns]
    listed, read = ", ".join(f"b.{name}" for name in names), view(change.duck, "unsettled", batch)
    rows = f"SELECT {listed} FROM {read} b"
    if stored:
        rows += f" ANTI JOIN {stored} o ON o.id = b.id AND o.utc_day = b.utc_day AND o.ts >= b.ts"
        rows += f" UNION ALL SELECT {listed} FROM {stored} b"
    query = count_shared_ids(with_columns(make_table(change.duck, "versions", rows), names), change.plan)
    found = {day: (0, replaced) for day, _, replaced in change.duck.execute(duck_sql(query)).fetchall() if replaced}
    if found:
        change.wait()
        add_shared_ids(change.connection, change.model.id, found)
