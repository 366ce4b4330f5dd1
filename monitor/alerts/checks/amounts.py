"""Checks that amounts can be added up."""

from collections.abc import Iterator

from monitor.alerts.checks.problem import Observed, Problem
from monitor.metrics import METRICS


def unpriced_currencies(observed: Observed) -> Iterator[Problem]:
    if found := observed.tallied.unpriced:
        voids = tuple(name for name, metric in METRICS.items() if metric.of_amounts)
        yield Problem("currencies", "rates", found.summary, found.fix, voids=voids)
