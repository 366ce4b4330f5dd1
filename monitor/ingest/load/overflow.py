"""Applies a load's difference to tallies that have, or come to have, a segment value `(other)`.

Which values lie in it follows from the whole day. A late label cannot change that, and a new prediction can.
"""

import pyarrow as pa
import sqlalchemy as sa

from monitor.evaluate.plan import MAX_SEGMENT_VALUES, OTHER, Plan, by_segment
from monitor.evaluate.sql.counter import BatchCounter
from monitor.evaluate.sql.duck import Relation, fetch, load
from monitor.ingest.in_place.day_ranges import ranges_of
from monitor.ingest.load.recount import recount
from monitor.store import bulk, schema
from monitor.store.models import StoredModel
from monitor.store.schema import TALLY_KEYS, TALLY_SUMS
from monitor.store.tallies import add_tallies, read_values

_VALUE_KEYS = ["grouped_by", "day", "value"]


def add_changes(connection: sa.Connection, model: StoredModel, counter: BatchCounter, changes: pa.Table) -> None:
    """The rows that made these changes must be stored by now."""
    groupings = [by_segment(column) for column in Plan.from_json(model.plan).segments]
    days = changes["day"].unique().to_pylist()
    unsure: set[int] = set()
    if groupings and days and (known := read_values(connection, model.id, groupings, days)):
        stored = load(counter.duck, "stored_values", bulk.to_arrow(schema.tallies, _VALUE_KEYS, known))
        changed = load(counter.duck, "changes", changes)
        crowded = counter.duck.execute(_crowded(stored, changed)).fetchall()
        unsure = {day for day, has_moved in crowded if has_moved}
        if crowded:
            changes = fetch(counter.duck, _as_stored(stored, changed))
    add_tallies(connection, model.id, changes, counter.newest())
    for first, last in ranges_of(unsure):
        recount(connection, model, first, last)


def _crowded(stored: Relation, changed: Relation) -> str:
    """The days with an overflow that had tallies before, and whether any value's number of rows has changed."""
    both = f"SELECT grouped_by, day, value, n, false AS was FROM {changed} UNION ALL SELECT *, 0, true FROM {stored}"
    values = f"SELECT grouped_by, day, value, sum(n) AS n, bool_or(was) AS was FROM ({both}) GROUP BY ALL"
    return (
        f"SELECT day, bool_or(n != 0) FROM ({values}) GROUP BY grouped_by, day "
        f"HAVING bool_or(was) AND (count(*) > {MAX_SEGMENT_VALUES} OR bool_or(value = '{OTHER}'))"
    )


def _as_stored(stored: Relation, changed: Relation) -> str:
    """The changes, with those of a value that its day keeps in the overflow moved there."""
    is_kept = f"EXISTS (FROM {stored} s WHERE (s.grouped_by, s.day, s.value) = (c.grouped_by, c.day, {{}}))"
    value = f"if({is_kept.format(repr(OTHER))} AND NOT {is_kept.format('c.value')}, '{OTHER}', value)"
    keys, sums = ", ".join(TALLY_KEYS), ", ".join(f"sum({name}) AS {name}" for name in TALLY_SUMS[1:])
    moved = f"SELECT * REPLACE ({value} AS value) FROM {changed} c"
    return f"SELECT model_id, {keys}, sum(n)::BIGINT AS n, {sums} FROM ({moved}) GROUP BY ALL ORDER BY {keys}"
