"""The gauges of /metrics. A figure that is undefined or out of date has no sample, rather than a reassuring one."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import get_args

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from monitor.alerts.alert import AlertKind
from monitor.evaluate.history import History
from monitor.formatting import known
from monitor.reports.period import choose_period
from monitor.reports.summary import summarise
from monitor.status.model import LEVELS, RECENT_DAYS, FloorState, ModelState

_RECENT = f"over the latest {RECENT_DAYS} days, as estimated once late labels are in."
GAUGES = {
    "healthy": "1 while /healthz answers 200.",
    "last_run_timestamp_seconds": "When the latest finished run began.",
    "unsent_notices": "Notices that a channel has not yet accepted.",
    "verdict": "1 for the model's present level: alert, warning, unknown or ok.",
    "state": "1 for the model's state in `monitor status`, such as broken.",
    "open_alerts": "Open alerts of each kind.",
    "recall": f"Recall {_RECENT}",
    "precision": f"Precision {_RECENT}",
    "accuracy": f"Accuracy of a model with classes, over the latest {RECENT_DAYS} days.",
    "baseline_accuracy": "What always guessing the commonest class would score on the same days.",
    "floor_value": "The value that a floor was last judged on.",
    "floor_state": "1 for the floor's state in `monitor status`.",
    "floor_bound": "A floor's min or max.",
    "newest_prediction_timestamp_seconds": "The time of the newest prediction.",
    "newest_label_timestamp_seconds": "The hour in which the newest label became known.",
    "label_coverage_ratio": "The share of the latest predictions that have a label.",
    "bad_rows": "Rows that are set aside.",
}
GAUGES |= {
    f"{name}_{end}": f"The {word} that monitor_{name} can be, in its place where blocking only bounds it."
    for name in ("recall", "precision", "accuracy", "floor_value")
    for end, word in (("low", "least"), ("high", "most"))
}

Sample = tuple[str, dict[str, str], float | None]


def model_samples(history: History, now: datetime) -> list[Sample]:
    return [(name, {"model": history.name} | labels, value) for name, labels, value in _samples(history, now)]


def _samples(history: History, now: datetime) -> Iterator[Sample]:
    summary = summarise(history, now, choose_period(history, now, days=RECENT_DAYS))
    status = summary.status
    for level in LEVELS:
        yield "verdict", {"level": level}, summary.verdict.level == level
    for state in get_args(ModelState):
        yield "state", {"state": state}, status.state == state
    for kind in get_args(AlertKind):
        yield "open_alerts", {"kind": kind}, sum(alert.kind == kind for alert in status.alerts)
    for name, newest in (("prediction", status.newest_prediction), ("label", status.newest_label)):
        yield f"newest_{name}_timestamp_seconds", {}, newest.timestamp() if newest else None
    yield "bad_rows", {}, status.bad_rows
    for floor in status.floors:
        yield "floor_bound", {"floor": floor.name}, floor.floor.bound
    # Through an outage the last figures would draw a steady, healthy line.
    if status.fresh or status.is_history:
        yield "label_coverage_ratio", {}, status.coverage
        # A report can say "so far" beside a figure that late labels will move. A gauge cannot.
        for figure in (each for each in summary.figures if not each.unsettled):
            yield from _figure(figure.metric, {}, figure.value, (figure.low, figure.high) if figure.bounded else ())
            yield "baseline_accuracy", {}, figure.baseline
        for floor in status.floors:
            yield from _figure("floor_value", {"floor": floor.name}, floor.value, floor.bounds)
            for state in get_args(FloorState):
                yield "floor_state", {"floor": floor.name, "state": state}, floor.state == state


def _figure(name: str, labels: dict[str, str], value: float | None, bounds: Iterable[float | None]) -> Iterator[Sample]:
    yield name, labels, value
    for end, bound in zip(("low", "high"), bounds, strict=False):
        yield f"{name}_{end}", labels, bound


def exposition(samples: Iterable[Sample]) -> bytes:
    registry, gauges = CollectorRegistry(), {}
    for name, labels, value in samples:
        if value is not None and known(value):
            if name not in gauges:
                gauges[name] = Gauge(f"monitor_{name}", GAUGES[name], list(labels), registry=registry)
            (gauges[name].labels(**labels) if labels else gauges[name]).set(value)
    return generate_latest(registry)
