"""Whether the model, and not chance, is under a floor: when an alert opens, and when it resolves."""

from datetime import date, datetime
from typing import Any, Literal

import numpy as np

from monitor.alerts import floor_text
from monitor.alerts.alert import Alert, Finding
from monitor.alerts.standing import LATEST_DAYS, Standing, Stretch
from monitor.config.model import Floor
from monitor.days import FIRST_DAY, day_of, to_date, to_day
from monitor.evaluate.delay import learn_delay
from monitor.evaluate.estimates import estimate
from monitor.evaluate.tallies import Tallied

Facts = dict[str, Any]
_COUNTS = ("tp", "fp", "fn", "tn")
_NOTHING = {"value": None, "estimated": False, "since": None, "until": None, "cases": 0} | dict.fromkeys(
    _COUNTS, 0
)


def floor_key(floor: Floor) -> str:
    """Everything that says what a floor demands. Whom it notifies is no part of that."""
    return floor.model_dump_json(exclude={"notify"}, exclude_defaults=True, by_alias=True)


def judge_floor(tallied: Tallied, floor: Floor, now: datetime, previous: Alert | None) -> Finding:
    """`previous` is the floor's latest alert, open or resolved. The summary says how the floor stands."""
    delay = learn_delay(tallied, now)
    firing = previous if previous and not previous.resolved_at else None
    recovery = previous.facts.get("recovery", {}) if previous and previous.resolved_at else {}
    fresh_from = _fresh_from(previous, tallied.plan.zone)
    facts: Facts = {"bound": floor.bound, "too_few": True, "fresh_from": _iso(fresh_from)}
    verdict: Literal["failing", "recovered", "unproven"] = "unproven"
    rows: list[Facts] = []
    if delay.last is not None:
        standing = Standing(tallied, floor, now, delay, delay.last)
        failing = standing.failing(fresh_from)
        if floor.page == "every_breach":
            failing = [each for each in failing if each.last == delay.today]
            failing = failing or standing.breached(fresh_from, all_fresh=bool(previous and not firing))
        opened_on = _opened_on(firing, tallied.plan.zone) if firing else delay.last
        recovered, waiting = _recovery(standing, firing, opened_on) if firing else ([], [])
        if failing:
            verdict, rows = "failing", _describe(standing, failing)
            facts["opened_on"] = _iso(opened_on if firing else max(each.last for each in failing))
            named = {row["segment"] for row in rows}
            facts["unrecovered"] = [row for row in waiting if row["segment"] not in named]
        elif firing and not waiting:
            verdict, rows = "recovered", _describe(standing, recovered)
            # An estimate can be wrong, so the labels that those days still lack may open another alert.
            settled = (_day(row["since"]) if row["estimated"] else _day(row["until"]) + 1 for row in rows)
            facts["fresh_from"] = _iso(max(settled, default=opened_on + 1))
        else:
            since = _day(recovery["since"]) if recovery.get("since") else None
            rows = _describe(standing, standing.latest(since))
            rows.sort(key=lambda row: row["value"] if floor.max is None else -row["value"])
        few = standing.too_few() if verdict == "unproven" else np.zeros(len(standing.segments), bool)
        facts["too_few"] = bool(few.all())
        # The worst value to show is not that of a segment with three cases.
        scarce = {segment for segment, short in zip(standing.segments, few, strict=True) if short}
        rows.sort(key=lambda row: row["segment"] in scarce)
        if verdict == "unproven" and rows and rows[0]["estimated"] and not floor.column:
            rows[0] |= _as_estimated(standing, rows[0])
    facts |= (rows[0] if rows else _NOTHING) | ({"segments": rows} if floor.each else {})
    summary, details = floor_text.say(tallied.model, floor, verdict, facts, delay)
    return Finding("floor", floor_key(floor), verdict, summary, details, facts, floor.metric, floor.notify)


def _day(iso: str) -> int:
    return to_day(date.fromisoformat(iso))


def _iso(day: int) -> str:
    return to_date(day).isoformat()


def _fresh_from(previous: Alert | None, zone: str) -> int:
    """The first day that no earlier alert has used up."""
    if previous is None:
        return FIRST_DAY
    facts = previous.facts.get("recovery", {}) if previous.resolved_at else previous.facts
    if "fresh_from" in facts:
        return _day(facts["fresh_from"])
    return day_of(previous.resolved_at, zone) if previous.resolved_at else FIRST_DAY


def _opened_on(firing: Alert, zone: str) -> int:
    """The latest day that the alert's first evidence held. Days may be loaded long after they have ended."""
    said = firing.facts.get("opened_on")
    return _day(said) if said else day_of(firing.opened_at, zone) - 1


def _recovery(standing: Standing, firing: Alert, opened_on: int) -> tuple[list[Stretch], list[Facts]]:
    """Of all that an alert has named, what has recovered and what has not."""
    groups = {segment: group for group, segment in enumerate(standing.segments)}
    over, active = standing.recovered(opened_on + 1), standing.active(LATEST_DAYS)
    facts, each = firing.facts, standing.floor.each
    recovered, waiting = [], []
    for row in [*facts.get("segments", []), *facts.get("unrecovered", [])] if each else [facts]:
        group = groups.get(row["segment"]) if each else 0
        if each and (group is None or not active[group]):
            # Gone for as long as evidence counts while other values go on, as after a rollback.
            if not active.any():
                waiting.append(row)
        elif group in over:
            recovered.append(over[group])
        elif (
            group is not None
            and row.get("since")
            and standing.withdrawn(
                was := Stretch(group, _day(row["since"]), _day(row["until"]), "withdrawn"),
                row.get("cases", 0),
            )
        ):
            recovered.append(was)
        else:
            waiting.append(row if each else {"segment": standing.segments[0]})
    return recovered, waiting


def _describe(standing: Standing, stretches: list[Stretch]) -> list[Facts]:
    chosen = standing.within(stretches)
    counts, (value, estimated) = standing.counts(chosen), standing.value(chosen)
    columns = {name: getattr(counts, name).round(6) for name in _COUNTS}
    columns |= {
        "value": value,
        "seen": standing.seen(chosen),
        "cases": standing.evidence.pooled(chosen)[1].round(1),
    }
    columns |= {"hits": (standing.hits * chosen).sum(axis=1), "rest": (standing.rest * chosen).sum(axis=1)}
    unsure = (chosen & standing.evidence.doubted).any(axis=1)
    return [
        {"segment": standing.segments[each.group], "since": _iso(each.first), "until": _iso(each.last)}
        | {
            "reason": each.reason,
            "estimated": bool(estimated[each.group]),
            "unsure": bool(unsure[each.group]),
        }
        | {name: _plain(column[each.group]) for name, column in columns.items()}
        for each in stretches
        if not np.isnan(value[each.group])
    ]


def _plain(figure: float) -> float | int | None:
    return None if np.isnan(figure) else int(figure) if float(figure).is_integer() else float(figure)


def _as_estimated(standing: Standing, row: Facts) -> Facts:
    """The figure that `monitor metrics --total` gives for the same days."""
    floor, days = standing.floor, (_day(row["since"]), _day(row["until"]))
    final = estimate(
        standing.source, standing.now, *days, floor.metric, floor.threshold, standing.class_, total=True
    )
    return {} if final is None or np.isnan(final.value[0]) else {"value": float(final.value[0])}
