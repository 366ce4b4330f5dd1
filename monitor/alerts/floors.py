"""Whether the model, and not chance, is under a floor."""

from datetime import datetime

import numpy as np

from monitor.alerts.alert import Alert, Finding
from monitor.config.model import Floor
from monitor.days import day_of, to_date
from monitor.evaluate.tallies import Tallied


def floor_key(floor: Floor) -> str:
    """Everything that says what a floor demands. Whom it notifies is no part of that."""
    return floor.model_dump_json(exclude={"notify"}, exclude_defaults=True, by_alias=True)


def judge_floor(tallied: Tallied, floor: Floor, now: datetime, previous: Alert | None) -> Finding:
    last = day_of(now, tallied.plan.zone) - 1
    counts = tallied.daily(last, last, floor.threshold).total()
    value, cases = float(counts.ratio(floor.metric)), float(counts.cases(floor.metric))
    low, high = counts.interval(floor.metric)
    under, over = (high < floor.bound, low > floor.bound)[:: 1 if floor.max is None else -1]
    facts = {name: float(getattr(counts, name)) for name in ("tp", "fp", "fn", "tn")}
    day = to_date(last).isoformat()
    return Finding(
        "floor",
        floor_key(floor),
        "failing" if under else "recovered" if over else "unproven",
        f"{floor.metric} is {value:.2f} on {day}, against a floor of {floor.bound:.2f}",
        facts=facts
        | {"value": None if np.isnan(value) else value, "bound": floor.bound, "estimated": False}
        | {"since": day, "until": day, "too_few": cases < 30},
        metric=floor.metric,
        notify=floor.notify,
    )
