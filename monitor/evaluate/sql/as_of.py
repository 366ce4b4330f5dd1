"""Predictions and labels without what came after a plan's `as_of`."""

import sqlalchemy as sa

from monitor.evaluate.plan import Plan
from monitor.evaluate.sql.expressions import Sql, whole


def _is_dated_by(rows: sa.FromClause, times: tuple[str, ...], instant: int) -> Sql:
    """By the first of these times that a row has."""
    given = [rows.c[name] for name in times if name in rows.c]
    return (sa.func.coalesce(*given) if len(given) > 1 else given[0]) <= whole(instant)


def is_read_later(labels: sa.FromClause, plan: Plan) -> Sql:
    return sa.or_(sa.false(), *(labels.c.run.between(whole(a), whole(b)) for a, b in plan.later_runs or ()))


def is_known(labels: sa.FromClause, plan: Plan) -> Sql:
    assert plan.as_of is not None
    is_dated = _is_dated_by(labels, ("known_at", "labelled_at"), plan.as_of)
    return is_dated & ~is_read_later(labels, plan) if plan.later_runs else is_dated


def as_known(
    predictions: sa.FromClause, labels: sa.FromClause | None, plan: Plan
) -> tuple[sa.FromClause, sa.FromClause | None]:
    """Left out before they are resolved, so that a verdict which was overturned later still stands."""
    if plan.as_of is None or plan.made_by is None:
        return predictions, labels
    has_come = _is_dated_by(predictions, ("known_at", "labelled_at", "ts"), plan.as_of)
    own = (sa.case((has_come, c)).label(c.name) if c.name == "label" else c for c in predictions.c)
    made = sa.select(*own).where(predictions.c.ts <= whole(plan.made_by)).subquery()
    return made, None if labels is None else sa.select(labels).where(is_known(labels, plan)).subquery()
