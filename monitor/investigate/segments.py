"""The answer of `monitor segments`: each value's part in how a ratio changed."""

from collections.abc import Sequence
from datetime import datetime

from monitor import formatting
from monitor.config.model import Floor
from monitor.config.values import suggest
from monitor.days import FIRST_DAY, LAST_DAY, DayRange
from monitor.errors import UsageError
from monitor.evaluate.answering import check_segment
from monitor.evaluate.figures import Row, cells
from monitor.evaluate.history import History
from monitor.evaluate.late.maturity import awaits_labels, first_provisional, maturity_days
from monitor.evaluate.plan import by_segment
from monitor.formatting import bound, score
from monitor.investigate.answer import USUAL_DAYS, Answer, latest_days, period_cells
from monitor.investigate.classes import baseline, class_place
from monitor.investigate.drop import Ends, find_drop
from monitor.investigate.explain import drop_lines
from monitor.metrics import METRICS

COLUMNS = (
    *("model", "column", "segment", "metric", "value", "before", "cases", "case_share", "case_share_before"),
    *("drop", "drop_share", "cause", "stands_out", "from", "to", "estimated", "provisional"),
)
_RECENT_DAYS = 7


def segments(
    history: History,
    now: datetime,
    first: int = FIRST_DAY,
    last: int = LAST_DAY,
    metric: str | None = None,
    by: str | None = None,
    class_: str | None = None,
    alerting: Sequence[tuple[Floor, DayRange]] = (),
) -> Answer:
    """`alerting` holds the floors with an open alert, and the days that each speaks of.

    Without days, the first of those that fits the question gives them. Otherwise the metric defaults to
    recall, or to accuracy over all `classes`.
    """
    model, place, threshold, notes = history.model, class_place(history, class_), None, []
    for floor, days in alerting if (first, last) == (FIRST_DAY, LAST_DAY) else ():
        if metric in (None, floor.metric) and place in (None, its_class := class_place(history, floor.class_)):
            (first, last), metric, threshold, place = days, floor.metric, floor.threshold, its_class
            at = "" if threshold is None else f", at threshold {score(threshold)}"
            of = f", for class {floor.class_}" if floor.class_ else ""
            notes.append(f"These are the days of the open alert{of}{at}. --from and --to choose others.")
            break
    check_segment(history, by)
    if not model.segments:
        raise UsageError(f"{history.name} has no `segments`. List columns there, such as [country], and run again.")
    overall = bool(model.classes) and place is None
    metric = metric or ("accuracy" if overall else "recall")
    if metric not in METRICS:
        raise UsageError(f"unknown metric '{metric}'. {suggest(metric, METRICS)}")
    if overall and metric != "accuracy":
        raise UsageError(f"{history.name} has `classes`. Name the one whose {metric} to look at (--class).")
    # Where labels come late, the last week holds hardly any of its misses yet.
    late = maturity_days(history, now) >= _RECENT_DAYS
    first, last = latest_days(history, now, first, last, USUAL_DAYS if late else _RECENT_DAYS)
    guarding = (
        floor.bound
        for floor in model.floors
        if (floor.metric, floor.threshold, floor.column, class_place(history, floor.class_))
        == (metric, threshold, None, place)
    )
    drop = find_drop(
        history,
        now,
        first,
        last,
        metric,
        next(guarding, None),
        history.plan.oriented(threshold),
        place,
        [by] if by else None,
    )
    provisional = last >= first_provisional(history, now)
    rows = [
        {"model": history.name, "column": part.column, "segment": part.value, "metric": metric}
        | {"value": part.ratio, "before": part.before, "cases": round(part.cases)}
        | _end_cells("value", part.ends)
        | _end_cells("before", part.ends_before)
        | {"case_share": part.case_share, "case_share_before": part.case_share_before}
        | {
            "drop": part.part,
            "drop_share": part.share,
            "cause": part.cause if (drop.before or drop.reference is not None) and part.part > 0 else None,
            "stands_out": part.stands_out,
        }
        | period_cells(first, last)
        | {"estimated": drop.estimated, "provisional": provisional}
        for part in drop.parts
    ]
    if metric == "accuracy":
        baselines = {
            column: _baselines(history, column, first, last, place) for column in {part.column for part in drop.parts}
        }
        rows = [
            row | {"baseline_accuracy": baselines[p.column].get(p.value)}
            for row, p in zip(rows, drop.parts, strict=True)
        ]
    basis = " (estimated)" if drop.estimated else " (provisional)" * provisional
    if awaits_labels(history, now, last) and not drop.estimated:
        notes.append(f"These figures are as seen so far. Labels are still arriving, and final {metric} cannot be told.")
    against = "nothing earlier to compare with"
    if drop.before:
        earlier = drop.worded(drop.reference, drop.ends_before)
        against = f"against {earlier} in the {drop.before[1] - drop.before[0] + 1} days before"
    elif drop.reference is not None:
        against = f"against the floor of {bound(drop.reference)}"
    figure = f"{metric} {drop.worded(drop.ratio, drop.ends)}{basis}"
    heading = f"{history.name}, {formatting.days(first, last)}: {figure}, {against}."
    if history.is_best_case(first, last):
        notes.append("Only reported mistakes are counted, so the true figures may be worse.")
    return Answer(rows, COLUMNS, [heading, *drop_lines(drop), *notes])


def _end_cells(name: str, ends: Ends) -> Row:
    return {f"{name}_low": ends[0], f"{name}_high": ends[1]} if ends else {}


def _baselines(history: History, column: str, first: int, last: int, class_: int | None) -> dict[str, float | None]:
    tallies = history.total(by_segment(column), first, last)
    values, places = tallies.distinct()
    return dict(zip(values, cells(baseline(history, tallies, places, len(values), class_)), strict=True))
