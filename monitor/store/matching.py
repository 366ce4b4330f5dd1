"""How well ids do their job: the labels that match no prediction or several, and the predictions that share one."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import sqlalchemy as sa

from monitor.days import FIRST_DAY
from monitor.store.schema import label_days, labels, predictions, shared_ids

# Of differing rows under one id and time, the second is kept as `ID (conflict 2)`, and so on.
CONFLICT_MARK = " (conflict "
# Shared ids are judged over so many of the latest days.
ID_DAYS = 7
# Samples keep the cost of a run the same at any volume.
SAMPLED_LABELS, SAMPLED_DAYS, SAMPLED_DECISIONS = 200, 28, 20_000


class LabelDay(NamedTuple):
    utc_day: int
    labels: int
    unmatched: int
    waited: int = 0


def conflicts_of(connection: sa.Connection, model_id: int, ids: Collection[str]) -> list[str]:
    """The ids under which the rows that conflict with these are kept."""
    rows = predictions.c
    marked = connection.scalars(sa.select(rows.id).where(rows.model_id == model_id, rows.id.contains(CONFLICT_MARK)))
    return [each for each in marked if each.rpartition(CONFLICT_MARK)[0] in ids]


def _add(connection: sa.Connection, table: sa.Table, owner: int, day: int, **changes: int) -> None:
    key = dict(zip(table.primary_key.columns.keys(), (owner, day), strict=True))
    sums = {name: table.c[name] + change for name, change in changes.items()}
    if not connection.execute(table.update().filter_by(**key).values(sums)).rowcount:
        connection.execute(table.insert().values(key | changes))


def add_label_days(connection: sa.Connection, source_id: int, changes: Iterable[LabelDay]) -> None:
    for day, count, unmatched, _ in changes:
        if count or unmatched:
            _add(connection, label_days, source_id, day, labels=count, unmatched=unmatched, waited=max(-unmatched, 0))


def clear_label_days(connection: sa.Connection, source_id: int) -> None:
    connection.execute(label_days.delete().filter_by(source_id=source_id))


def read_label_days(connection: sa.Connection, source_id: int, first: int = FIRST_DAY) -> list[LabelDay]:
    own = label_days.c
    chosen = sa.select(own.utc_day, own.labels, own.unmatched, own.waited).where(
        own.source_id == source_id, own.utc_day >= first
    )
    return [LabelDay(*row) for row in connection.execute(chosen.order_by(own.utc_day))]


def add_shared_ids(connection: sa.Connection, model_id: int, changes: Mapping[int, tuple[int, int]]) -> None:
    """From each UTC day's further (conflicts, replaced rows)."""
    for day, (conflicts, replaced) in changes.items():
        if conflicts or replaced:
            _add(connection, shared_ids, model_id, day, conflicts=conflicts, replaced=replaced)


def clear_shared_ids(connection: sa.Connection, model_id: int, first: int, last: int) -> None:
    connection.execute(
        shared_ids.delete().filter_by(model_id=model_id).where(shared_ids.c.utc_day.between(first, last))
    )


def recount_conflicts(connection: sa.Connection, model_id: int, first: int) -> None:
    """On the days from this one on that have had any, since a corrected export may have withdrawn them."""
    own = shared_ids.c
    marked = (predictions.c.model_id == model_id, predictions.c.id.contains(CONFLICT_MARK))
    found = sa.select(sa.func.count()).where(*marked, predictions.c.utc_day == own.utc_day).scalar_subquery()
    chosen = own.model_id == model_id, own.utc_day >= first, own.conflicts > 0
    connection.execute(shared_ids.update().where(*chosen).values(conflicts=found))


def read_shared_ids(connection: sa.Connection, model_id: int, first: int, last: int) -> tuple[int, int]:
    own = shared_ids.c
    sums = sa.select(sa.func.sum(own.conflicts), sa.func.sum(own.replaced))
    conflicts, replaced = connection.execute(
        sums.where(own.model_id == model_id, own.utc_day.between(first, last))
    ).one()
    return int(conflicts or 0), int(replaced or 0)


def sample_label_fits(connection: sa.Connection, model_id: int) -> tuple[int, int]:
    """How many of the latest matched labels were looked at, and how many of them fit an earlier day as well."""
    own = labels.c
    matched = sa.select(own.id, own.utc_day).where(own.model_id == model_id, own.utc_day.is_not(None))
    owners = connection.execute(matched.order_by(own.utc_day.desc()).limit(SAMPLED_LABELS)).all()
    if not owners:
        return 0, 0
    days = sorted({earlier for _, day in owners for earlier in range(day - SAMPLED_DAYS, day)})[-2 * SAMPLED_DAYS :]
    rows = predictions.c
    same = rows.model_id == model_id, rows.utc_day.in_(days), rows.id.in_({each for each, _ in owners})
    firsts = {
        row[0]: row[1]
        for row in connection.execute(sa.select(rows.id, sa.func.min(rows.utc_day)).where(*same).group_by(rows.id))
    }
    return len(owners), sum(firsts.get(each, day) < day for each, day in owners)


def sample_decisions(connection: sa.Connection, model_id: int) -> set[str]:
    """How the latest stored predictions spell their decisions."""
    latest = sa.select(predictions.c.predicted).filter_by(model_id=model_id).order_by(predictions.c.utc_day.desc())
    spelt = latest.limit(SAMPLED_DECISIONS).subquery().c.predicted
    return set(connection.scalars(sa.select(spelt).where(spelt.is_not(None)).distinct()))


def labelled_days(
    connection: sa.Connection, model_id: int, between: tuple[int, int], which: sa.ColumnElement[bool]
) -> list[int]:
    """The UTC days, of those between these two, whose predictions have such a label."""
    rows = labels.c
    found = sa.select(rows.utc_day).where(rows.model_id == model_id, rows.utc_day.between(*between), which)
    return list(connection.scalars(found.distinct()))
