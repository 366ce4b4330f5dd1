"""Takes staged labels into the store."""

from collections.abc import Collection, Iterator

import pyarrow.compute as pc
import sqlalchemy as sa

from monitor.days import DAY
from monitor.evaluate.reviews.codes import REPORTED_TOO, WEIGHTED_LABELS
from monitor.evaluate.sql.aggregate import day_end
from monitor.evaluate.sql.duck import Relation, duck_sql, fetch, first_row, make_table, view
from monitor.ingest.load.batches import StagedFiles, batches, on_disk
from monitor.ingest.load.feed_clock import FeedClock
from monitor.ingest.load.upsert import IncrementalUpdate
from monitor.store import rows as stored
from monitor.store.matching import read_label_days
from monitor.store.tallies import frozen_days


def add_labels(
    change: IncrementalUpdate,
    staged: StagedFiles,
    source_id: int,
    others: Collection[int],
    clock: FeedClock,
    backlog: bool,
) -> Iterator[int]:
    """Yields the size of each batch as it is loaded. Afterwards only the bad rows are sure to be still staged.

    In a `backlog`, such as a source's first load, the time of reading says nothing about delay.
    `others` are the model's other label sources.
    """
    duck, zone = change.duck, staged.reading.timezone
    good, order = staged.good("label IS NOT NULL"), "ORDER BY id"
    if first_row(duck, f"SELECT count(*) FROM {staged.table}")[0] > stored.BATCH_ROWS:
        good, order = on_disk(duck, f"SELECT id, label, labelled_at, weight, run, lineage FROM {good} {order}"), ""
        make_table(duck, staged.table, f"FROM {staged.table} WHERE reason IS NOT NULL", streamed=True)
    dated = f"coalesce(labelled_at, {clock.now})"
    span = first_row(duck, f"SELECT coalesce(min({dated}), 0), coalesce(max({dated}), 0) FROM {good}")
    end = duck_sql(day_end(sa.literal_column(dated, sa.BigInteger), zone, (span[0], span[1])))
    known, arrived = (
        ("labelled_at", dated) if backlog else (clock.known_at("labelled_at"), clock.arrived_at("labelled_at"))
    )
    rows = (
        f"SELECT id, {dated} AS labelled_at, label, {end} AS day_end, {known} AS known_at, weight, run, "
        f"{source_id} AS source_id, lineage, g.labelled_at IS NULL AS undated, {arrived} AS arrived_at "
        f"FROM {good} g {order}"
    )
    change.wait()
    unseen = _unseen(change, source_id, clock.now)
    # Each label brings its prediction into memory too.
    for batch in batches(duck, rows, share=0.5):
        old = change.gather_labels(batch["id"], untouched=True)
        read = view(duck, "read_labels", batch)
        if others and WEIGHTED_LABELS in change.model.filled:
            read = Relation(_REPORTED_TOO.format(batch=read, stored=old, others=", ".join(map(str, others))))
        # Most labels are the only one of their id, and so are news as they stand.
        has_repeats = pc.any(pc.equal(batch["id"][1:], batch["id"][:-1])).as_py()
        is_plain = not (has_repeats or first_row(duck, f"SELECT count(*) FROM {old}")[0])
        if len(new := batch if is_plain else fetch(duck, _NEW_LABELS.format(batch=read, stored=old, now=clock.now))):
            unstored = view(duck, "unstored_labels", new)
            # A source that repeats itself gives the labels of frozen days again too, and those match nothing.
            change.matches.is_news = unseen if len(new) < len(batch) else "true"
            owned = change.add_labels(unstored, old)
            # Only a label that matches shows its feed to be alive.
            waiting = f"(FROM {owned} WHERE utc_day IS NULL) USING (id, labelled_at, label)"
            change.note_arrivals(Relation(f"(FROM {unstored} ANTI JOIN {waiting})"), "arrived_at")
        yield len(batch)


def _unseen(change: IncrementalUpdate, source_id: int, instant: int) -> str:
    """SQL for whether a label cannot be one that `keep_days` has dropped."""
    if not frozen_days(change.connection, change.model.id):
        return "true"
    newest = max((day.utc_day for day in read_label_days(change.connection, source_id)), default=0)
    return f"labelled_at >= {newest * DAY} AND labelled_at <> {instant}"


# The batch, with a mark on each label that another source has given too, unless both are plainly verdicts or reports.
_REPORTED_TOO = f"""(
    SELECT b.* REPLACE (CASE WHEN o.weight = {REPORTED_TOO} OR (
        o.source_id IN ({{others}}) AND (b.weight IS NULL OR o.weight IS NULL)
        AND (b.weight IS NOT NULL OR b.id IN (SELECT id FROM {{stored}} WHERE weight IS NOT NULL))
    ) THEN {REPORTED_TOO} ELSE b.weight END AS weight)
    FROM {{batch}} b LEFT JOIN {{stored}} o USING (id, labelled_at, label)
)"""

# A dated label is old news if it is stored and has no rival of the same date. An undated one would get a new
# date each time it is read, so it is old news if it is its source's last word on the id, or if its file
# has said it before and still holds its own last word as well.
# One that overturns its source's earlier word under the same date is known when it is read.
_NEW_LABELS = """
WITH ranked AS (
    SELECT *,
        rank() OVER (PARTITION BY id, source_id ORDER BY labelled_at DESC, run DESC) = 1 AS last_of_source,
        rank() OVER (PARTITION BY id, lineage ORDER BY labelled_at DESC, run DESC) = 1 AS last_of_file,
        count(*) OVER (PARTITION BY id, labelled_at) = 1 AS unrivalled
    FROM {stored}
), standing AS (
    SELECT DISTINCT id, lineage FROM ranked JOIN {batch} USING (id, lineage, label) WHERE last_of_file
), old AS (
    SELECT ranked.*, standing.id IS NOT NULL AS stands FROM ranked LEFT JOIN standing USING (id, lineage)
), news AS (
    SELECT b.* FROM {batch} b ANTI JOIN old o
    ON o.id = b.id AND o.label = b.label AND o.weight IS NOT DISTINCT FROM b.weight AND CASE
        WHEN b.undated THEN (o.last_of_source AND o.source_id = b.source_id) OR (o.stands AND o.lineage = b.lineage)
        ELSE o.unrivalled AND o.labelled_at = b.labelled_at AND o.day_end = b.day_end END
), repeated AS (
    SELECT id FROM {batch} GROUP BY id HAVING count(*) > 1
), once AS (
    FROM news ANTI JOIN repeated USING (id)
    UNION ALL
    FROM news SEMI JOIN repeated USING (id)
    QUALIFY row_number() OVER (PARTITION BY id, labelled_at, label ORDER BY run DESC, weight DESC) = 1
), first_said AS (
    SELECT id, labelled_at, source_id, min(run) AS run FROM {stored} SEMI JOIN once USING (id, labelled_at) GROUP BY ALL
)
SELECT n.* EXCLUDE (undated) REPLACE (
    CASE WHEN o.id IS NOT NULL THEN o.known_at WHEN f.run < n.run THEN {now} ELSE n.known_at END AS known_at,
    CASE WHEN o.id IS NOT NULL THEN NULL WHEN f.run < n.run THEN {now} ELSE n.arrived_at END AS arrived_at
)
FROM once n LEFT JOIN {stored} o ON (o.id, o.labelled_at, o.label) = (n.id, n.labelled_at, n.label)
LEFT JOIN first_said f ON (f.id, f.labelled_at, f.source_id) = (n.id, n.labelled_at, n.source_id)
"""
