"""The answer of `monitor compare`: two sides as they ran and at equal flagged volume."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from monitor import formatting
from monitor.days import FIRST_DAY, LAST_DAY
from monitor.errors import MonitorError, UsageError
from monitor.evaluate.counts import DECIDED, safe_divide
from monitor.evaluate.figures import ENDS, Row, cells, estimate_columns, figure_columns, to_rows
from monitor.evaluate.history import History
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.voided import MAIN_RATIOS, void_notice
from monitor.formatting import percent, signed_points
from monitor.investigate.advice import has_scores, hidden_outcomes
from monitor.investigate.answer import Answer, period_cells
from monitor.investigate.classes import baseline, class_place
from monitor.investigate.difference import Difference, Measured, difference
from monitor.investigate.equal_volume import CLOSE_ENOUGH, at_flag_rate
from monitor.investigate.gate import FaultFinder, Requirement, Ruling, check_applies, rule
from monitor.investigate.pairs import Pairs, pair
from monitor.investigate.sides import Side, choose_sides
from monitor.metrics import METRICS

COLUMNS = (
    *("at", "side", "model", "class", "from", "to", "threshold", "volume", "flagged", "flag_rate"),
    *("tp", "fp", "fn", "tn", "unlabelled", "precision", "precision_low", "precision_high"),
    *("recall", "recall_low", "recall_high", "provisional", "awaits_labels", "paired"),
)
DIFFERENCE = "difference"
_UNTOLD = "it needs final days, since the labels that are still to come cannot be estimated"


class _Point(NamedTuple):
    """An operating point or class at which the sides are compared."""

    at: str
    class_name: str | None
    both: tuple[Measured, Measured]

    @property
    def metrics(self) -> list[str]:
        """Over all classes there are only right and wrong answers."""
        if self.both[0].side.history.model.classes and self.class_name is None:
            return ["accuracy"]
        has_amounts = all(each.side.history.has("amount") for each in self.both)
        return [name for name, metric in METRICS.items() if has_amounts or not metric.of_amounts]


def compare(
    histories: Sequence[History],
    now: datetime,
    first: int = FIRST_DAY,
    last: int = LAST_DAY,
    names: Sequence[str] = (),
    by: str | None = None,
    require: Sequence[str] = (),
    fault_of: FaultFinder = lambda _: None,
) -> Answer:
    """Three rows for each operating point or class: each side, then the second less the first."""
    requirements = [Requirement.parse(text) for text in require]
    if requirements and len(set(names)) != 2:
        raise UsageError("--require limits a difference, so name two that differ: the one in use, then the new one.")
    one, other = sides = choose_sides(histories, now, first, last, names, by)
    for side in sides:
        if not len(side.tallies()):
            raise MonitorError(f"{side.title} has no predictions for {formatting.days(*side.days)}. Choose other days.")
        check_applies(requirements, side.history)
        if notice := void_notice(side.history, now, side.days[1], MAIN_RATIOS):
            if not requirements:
                raise MonitorError(notice)
            return Answer([], (*COLUMNS, "passed"), [notice, f"{other.title} does not pass."], False)
    points = [
        _Point("live", name, (_as_run(one, now, name), _as_run(other, now, name)))
        for name in (None, *(one.history.model.classes or ()))
    ]
    equal, notes = ([], []) if one.history.model.classes else _equal_volume(*points[0].both, now)
    points += equal
    pairs = pair([point.both for point in points])
    faults = [f"for {side.history.name} {why}" for side in sides if requirements and (why := fault_of(side.history))]
    faults += [pairs.conflict] if pairs.conflict else []

    rows: list[Row] = []
    rulings: list[Ruling] = []
    for place, point in enumerate(points):
        both, joint = point.both, pairs.joints[place] if pairs.joints else None
        found = {metric: each for metric in point.metrics if (each := difference(both[0], both[1], metric, joint))}
        a, b = (_row(point, measured, now) for measured in both)
        own = [
            rule(each, both, found.get(each.metric), faults, now, point.class_name)
            for each in requirements
            if _is_gated(point, each.metric)
        ]
        gated = {"passed": all(ruling.verdict == "holds" for ruling in own)} if own else {}
        rows += [a, b, _difference_row(a, b, found) | {"paired": joint is not None} | gated]
        rulings += own
    lines = [
        f"{one.name} ({formatting.days(*one.days)}) against {other.name} ({formatting.days(*other.days)})."
        if one.history is not other.history or by
        else f"{one.history.name}: {one.title} against {other.title}."
    ]
    lines += [line for row in rows[2::3] if (line := _verdict(row, other.title))]
    lines += [*notes, *_notes(sides, rows[2], pairs), *_apart_within_chance(*rows[:3])]
    if not requirements:
        return Answer(rows, COLUMNS, lines)
    passed = all(ruling.verdict == "holds" for ruling in rulings)
    lines += [*(ruling.sentence for ruling in rulings), f"{other.title} {'passes' if passed else 'does not pass'}."]
    return Answer(rows, (*COLUMNS, "passed"), lines, passed)


def _is_gated(point: _Point, metric: str) -> bool:
    """The gate is on the sides as they ran. With `classes` accuracy is over all, and any other metric of each."""
    has_classes = bool(point.both[0].side.history.model.classes)
    return point.at == "live" and (point.class_name is not None) == (has_classes and metric != "accuracy")


def _notes(sides: Sequence[Side], row: Row, pairs: Pairs) -> list[str]:
    notes = [
        note for note in (*(side.note for side in sides), pairs.note, pairs.conflict and f"{pairs.conflict}.") if note
    ]
    if any(f"{metric}_estimate" in row for metric in ("recall", "accuracy")):
        notes.append("Labels for these days are still arriving, so only estimated final figures (~) are compared.")
    elif row["awaits_labels"]:
        notes.append(
            "Labels for these days are still arriving, and final recall cannot be estimated yet. "
            "Figures as seen would flatter the younger side, so they are not compared."
        )
    if any(side.history.is_best_case(*side.days) for side in sides):
        notes.append("With `unlabelled: as_predicted` the ratios are upper bounds.")
    return notes


def _apart_within_chance(one: Row, other: Row, difference: Row) -> list[str]:
    """Otherwise the table would seem to contradict the verdict."""

    def is_so(low: str, high: str) -> bool:
        if any(row.get(end) is None for row in (one, other, difference) for end in (low, high)):
            return False
        return bool(
            max(one[low], other[low]) > min(one[high], other[high]) and difference[low] <= 0 <= difference[high]
        )

    return [
        f"The two intervals of {metric} do not overlap, but they take each case as independent. "
        "That of the difference also allows for how much it varies from day to day, so go by it."
        for metric in ("recall", "precision")
        if is_so(f"{metric}_low", f"{metric}_high")
    ]


def _as_run(side: Side, now: datetime, class_name: str | None) -> Measured:
    return Measured.of(side, now, class_place(side.history, class_name))


def _row(point: _Point, measured: Measured, now: datetime) -> Row:
    side, history, one = measured.side, measured.side.history, measured.counts[None]
    columns = figure_columns(one, history.has("amount"), history.model.costs)
    columns["flag_rate"] = cells(safe_divide(one.flagged, one.volume))
    for metric in (name for name in METRICS if name in columns):
        columns[f"{metric}_low"], columns[f"{metric}_high"] = map(cells, one.interval(metric))
        columns[f"{metric}_cases"] = cells(one.cases(metric).round(6))
    threshold = history.plan.oriented(_threshold(measured))
    shared: Row = {"at": point.at, "side": side.name, "model": history.name, "class": point.class_name}
    shared |= period_cells(*side.days) | {"provisional": side.days[1] >= first_provisional(history, now)}
    row = to_rows(shared | {"threshold": threshold, "awaits_labels": measured.awaits_labels}, columns)[0]
    if history.model.classes and point.class_name is None:
        kept = ("at", "side", "model", "class", "from", "to", "provisional", "awaits_labels", "volume", "unlabelled")
        row = {name: value for name, value in row.items() if name in kept or name.startswith("accuracy")}
        tallies = side.tallies()
        row |= {"baseline_accuracy": cells(baseline(history, tallies, np.zeros(len(tallies), np.int64), 1, None))[0]}
    if measured.final:
        metrics = [metric for metric in METRICS if metric in row]
        row |= to_rows({}, estimate_columns(measured.final, "amount_missed" in row, history.model.costs, metrics))[0]
    return row


def _threshold(measured: Measured) -> float | None:
    """The one that it was counted at, if there is one."""
    if measured.threshold is not None:
        return measured.threshold
    live = {measured.side.history.plan.live_on(day) for day in measured.side.tallies().day.tolist()}
    return live.pop() if len(live) == 1 and not measured.counts.of(measure=DECIDED) else None


def _equal_volume(one: Measured, as_run: Measured, now: datetime) -> tuple[list[_Point], list[str]]:
    """The first side as it ran, and the second at the threshold that flags the same share."""
    lacking, other, rate = "No comparison at equal flagged volume:", as_run.side, _flag_rate(one)
    if not has_scores(other.history, *other.days):
        return [], [f"{lacking} {other.title} has no scores. The side named second needs them."]
    if one.awaits_labels and not one.figure("recall"):
        return [], [f"{lacking} {_UNTOLD}."]
    if hidden := hidden_outcomes(other.history, now, *other.days):
        return [], [f"{lacking} {hidden}."]
    if not rate or not (found := at_flag_rate(other, rate, not as_run.awaits_labels)):
        return [], [f"{lacking} {(other if rate else one.side).title} flags nothing on these days."]
    evened = Measured.of(other, now, at=found)
    if evened.awaits_labels and not evened.figure("recall"):
        return [], [f"{lacking} {_UNTOLD}."]
    notes, nearest = [], _flag_rate(evened)
    if abs(nearest - rate) > max(CLOSE_ENOUGH * rate, 1 / float(evened.counts.volume)):
        why = "its scores are tied there, or its rows are not kept"
        why = "estimates are made only at the thresholds of its tallies" if evened.awaits_labels else why
        notes.append(
            f"At the nearest threshold {other.title} flags {percent(nearest, rate)}, not "
            f"{percent(rate, nearest)}: {why}."
        )
    return [_Point("equal_volume", None, (one, evened))], notes


def _flag_rate(measured: Measured) -> float:
    return float(measured.counts.flagged / measured.counts.volume)


def _difference_row(one: Row, other: Row, found: dict[str, Difference]) -> Row:
    row = {"at": one["at"], "side": DIFFERENCE, "class": one["class"]}
    row |= {name: one[name] or other[name] for name in ("provisional", "awaits_labels")}
    if "flag_rate" in one:
        row["flag_rate"] = other["flag_rate"] - one["flag_rate"]
    for metric, each in found.items():
        name = f"{metric}_estimate" if row["awaits_labels"] else metric
        row |= {f"{name}{end}": value for end, value in zip(ENDS, each[:3], strict=True)}
    if not row["awaits_labels"] and None not in (baselines := [side["baseline_accuracy"] for side in (one, other)]):
        row["baseline_accuracy"] = baselines[1] - baselines[0]
    return row


def _verdict(difference: Row, name: str) -> str | None:
    shown = ("recall", "precision", "recall_estimate", "precision_estimate")
    metrics = [metric for metric in shown if metric in difference] or ["accuracy", "accuracy_estimate"]
    said = []
    for metric in (metric for metric in metrics if metric in difference):
        change, low, high = (difference[f"{metric}{end}"] for end in ENDS)
        reading = "higher" if low > 0 else "lower" if high < 0 else "within chance"
        title = f"estimated {metric.removesuffix('_estimate')}" if metric.endswith("_estimate") else metric
        said.append(
            f"{title} {signed_points(change)} points ({signed_points(low)} to {signed_points(high)}, {reading})"
        )
    where = "At equal flagged volume" if difference["at"] == "equal_volume" else "As run"
    where += f", on {difference['class']}" if difference["class"] else ""
    return f"{where}, {name} has {' and '.join(said)}." if said else None
