"""What the model decided, what production did, and what that leaves of a row's label and weight."""

from typing import NamedTuple

import sqlalchemy as sa

from monitor.evaluate.plan import LOWEST, NONE, ROUTE_STEP, TERM_STEP, WITHHELD, Plan, Route
from monitor.evaluate.sql.expressions import Sql, double, oriented, steps, whole
from monitor.evaluate.sql.resolve import action_of, among_actions, decision_of, optional


class Handled(NamedTuple):
    decision: Sql | None
    """A tally's key of that name, or None where no row has one."""
    label: Sql
    factor: Sql | None
    """What the holdout multiplies the weight by."""


def handled(rows: sa.FromClause, plan: Plan, day: Sql) -> Handled:
    """For resolved rows. An empty cell counts just as a missing column does, since stored rows gain columns."""
    score, decision = oriented(optional(rows, "score"), plan), _own_decision(rows, plan)
    label: Sql = sa.func.coalesce(rows.c.truth, whole(NONE))
    if "sample" in rows.c:
        label = sa.func.coalesce(rows.c["sample"] + sa.func.coalesce(rows.c.truth, whole(0)), label)
    key: Sql = sa.func.coalesce(decision, whole(NONE))
    taken = action_of(optional(rows, "action"), plan)
    action = sa.func.coalesce(taken, action_of(optional(rows, "predicted"), plan))
    if plan.tells_actions_apart:
        key += sa.func.coalesce(action, whole(0)) * whole(TERM_STEP)
    if not (plan.holdout_rate or plan.blocks or "action" in rows.c):
        return Handled(key if {"predicted", "threshold"} & {*rows.c.keys()} else None, label, None)

    if plan.blocked_from is not None:
        blocked = score >= double(plan.blocked_from)
    elif plan.blocked is not None:
        blocked = among_actions(action, plan.blocked, plan)
    else:
        thresholds = [double(threshold) for threshold in plan.live_thresholds or [-LOWEST]]
        live = steps(day, [whole(start) for start in plan.live_days[1:]], thresholds)
        blocked = sa.func.coalesce(taken > whole(0), decision == 1, score >= live)
    blocked = sa.func.coalesce(blocked, sa.false(), type_=sa.Boolean)

    routes: list[tuple[Sql, int]] = [(blocked, Route.HIDDEN)] if plan.blocks else []
    factor = None
    if plan.holdout_rate:
        marked = sa.func.coalesce(optional(rows, "let_through"), sa.false(), type_=sa.Boolean)
        # A log of what production did may well say that it approved what it let through.
        let_through = marked & (blocked | taken.is_not(None))
        label = sa.case((blocked & ~marked, whole(WITHHELD)), else_=label)
        factor = sa.case((let_through, double(1 / plan.holdout_rate)), else_=double(1))
        # Without either key all flags are blocked, so the decision alone tells those rows from the others.
        apart = sa.true() if plan.blocks else taken.is_not(None)
        routes = [(apart & let_through, Route.LET_THROUGH), (apart & blocked, Route.BLOCKED)]
        routes.append((marked & ~blocked, Route.STRAY))
    routes += [(taken > whole(0), Route.FLAGGED), (taken == whole(0), Route.PASSED)]
    key += sa.case(*((test, whole(route * ROUTE_STEP)) for test, route in routes), else_=whole(0))
    return Handled(key, label, factor)


def _own_decision(rows: sa.FromClause, plan: Plan) -> Sql:
    """The class that the model recorded, else what the row's own threshold makes of its score, else NULL."""
    recorded = decision_of(optional(rows, "predicted"), plan)
    if "threshold" not in rows.c:
        return recorded
    reaches = oriented(optional(rows, "score"), plan) >= oriented(rows.c.threshold, plan)
    return sa.func.coalesce(recorded, sa.cast(reaches, sa.Integer))
