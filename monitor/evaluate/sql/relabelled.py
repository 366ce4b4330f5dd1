"""Stored tallies with the labels of a past time, at a cost that follows the labels that came since.

Chargebacks are few, so counting their predictions twice is far less work than counting every row once.
"""

from dataclasses import replace

import numpy as np
import sqlalchemy as sa

from monitor.days import FIRST_DAY, LAST_DAY
from monitor.evaluate.counts import N
from monitor.evaluate.grouping import distinct_rows, summed
from monitor.evaluate.history import History
from monitor.evaluate.plan import BY_DAY, OTHER, Plan, by_segment
from monitor.evaluate.sql.as_of import is_known
from monitor.evaluate.sql.counter import BatchCounter
from monitor.evaluate.sql.duck import open_duck
from monitor.evaluate.tallies import MemoryTallies, Tallies, TallySource
from monitor.store import bulk
from monitor.store.rows import BATCH_ROWS, StoredRows
from monitor.store.schema import TALLY_KEYS, TALLY_SUMS, labels

# Past this share of the predictions, finding each by its key takes longer than reading them all.
_MOST_SHARE = 0.1


def relabelled(history: History, first: int, last: int, plan: Plan) -> TallySource | None:
    """For days that have had no prediction since the plan's `as_of`. None if they must be counted whole."""
    stored = history.stored
    if stored is None or history.has("label") or any(first <= day <= last for day in history.frozen):
        return None
    # Which values are small depends on all of a day's rows.
    if any(OTHER in history.value_days(by_segment(column), first, last) for column in plan.segments):
        return None
    most = int(min(_MOST_SHARE * history.tallies(BY_DAY, first, last).sums[:, N].sum(), BATCH_ROWS))
    key = labels.c.utc_day, labels.c.id
    later = labels.c.model_id == stored.id, labels.c.utc_day.between(first - 1, last + 1), ~is_known(labels, plan)
    keys = history.connection.execute(sa.select(*key).where(*later).distinct().order_by(*key).limit(most)).all()
    if not 0 < len(keys) < most:
        return None
    rows = StoredRows(history.connection, stored, to_count=True)
    predictions = rows.predictions_at(bulk.to_arrow(labels, ["utc_day", "id"], keys))
    their_labels = rows.labels_of(predictions["id"])

    def counted(under: Plan) -> MemoryTallies:
        with open_duck() as duck:
            counter = BatchCounter(duck, stored, under, rows.columns)
            counter.add_stored(predictions, their_labels)
            tallies = counter.changes().select([*TALLY_KEYS, *TALLY_SUMS])
        return MemoryTallies.from_arrow(history.name, history.model, under, tallies)

    return _Relabelled(history, counted(history.plan), counted(plan))


class _Relabelled(TallySource):
    """`now` and `then` count the same few predictions."""

    def __init__(self, history: History, now: TallySource, then: TallySource) -> None:
        self.name, self.model, self.plan = then.name, then.model, then.plan
        self.history, self.now, self.then = history, now, then

    def span(self) -> tuple[int, int] | None:
        return self.history.span()

    def tallies(self, grouping: str, first: int = FIRST_DAY, last: int = LAST_DAY) -> Tallies:
        stored, now, then = (each.tallies(grouping, first, last) for each in (self.history, self.now, self.then))
        return self.history.priced(_netted(Tallies.joined([stored, replace(now, sums=-now.sums), then])))


def _netted(tallies: Tallies) -> Tallies:
    """With those of one key added up, and without those that cancel."""
    bands = np.unique(tallies.band, return_inverse=True)[1]
    firsts, places = distinct_rows(tallies.day, tallies.distinct()[1], bands, tallies.decision, tallies.label)
    sums = summed(tallies.sums, places, len(firsts))
    return replace(tallies[firsts], sums=sums)[sums[:, N] > 0]
