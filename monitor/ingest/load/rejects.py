"""Sets bad rows aside. Each is reported by the run that first meets it."""

from collections import Counter

import numpy as np
import sqlalchemy as sa

from monitor.arrays import to_arrow
from monitor.evaluate.sql.duck import fetch
from monitor.formatting import plural
from monitor.ingest.load.batches import StagedFiles
from monitor.store import bulk, schema, sources


def set_aside(connection: sa.Connection, staged: StagedFiles, place: int) -> tuple[int, str | None]:
    """Store one file's bad rows. Returns how many it now has, and what to say of the new ones."""
    item = staged.files[place]
    file_id, rows = item.after.id, f"{staged.table} WHERE origin = {place} AND reason IS NOT NULL"
    bad = fetch(staged.duck, f"SELECT {file_id} AS file_id, line, reason FROM {rows} ORDER BY line")
    # Lines shift as files roll, so bad rows are recognised by their reasons.
    known = Counter(sources.reject_reasons(connection, file_id))
    stored, new = known.total(), []
    for row, reason in enumerate(bad["reason"].to_pylist()):
        known[reason] -= 1
        if known[reason] < 0:
            new.append(row)
    fresh = bad.take(to_arrow(np.array(new, np.int64)))
    if item.before.cursor is not None and not item.read_anew:
        # A cursor reads only part of a table, so its earlier bad rows stay listed.
        bad = fresh
    else:
        sources.clear_rejects(connection, file_id)
        stored = 0
    bulk.insert(connection, schema.rejects, bad)
    if not new:
        return stored + len(bad), None
    [first] = fresh.slice(0, 1).to_pylist()
    return stored + len(bad), (
        f"{item.after.path}: set aside {plural(len(new), 'bad row')} and read the rest. "
        f"Line {first['line']}: {first['reason'].rstrip('.')}. `monitor rejects` lists them."
    )
