"""Counts as the named columns that listings share."""

from collections.abc import Mapping, Sequence
from operator import methodcaller
from typing import Any

import numpy as np

from monitor.config.model import Costs
from monitor.evaluate.counts import AMOUNT, FN, FP, TP, Counts, Floats
from monitor.evaluate.late.estimates import FinalCounts
from monitor.metrics import METRICS

Row = dict[str, Any]
Columns = dict[str, Sequence[Any]]

ENDS = ("", "_low", "_high")
_COUNTS = ("tp", "fp", "fn", "tn", "unlabelled", "volume", "flagged", "unscored")
_AMOUNTS = {"amount_caught": TP, "amount_missed": FN, "amount_wrongly_flagged": FP}


def figure_columns(counts: Counts, with_amounts: bool, costs: Costs | None) -> Columns:
    """A value of each column for each place on the counts' one axis."""
    figures = {name: counts.ratio(name) for name, metric in METRICS.items() if not metric.of_amounts}
    figures["baseline_accuracy"] = counts.baseline_accuracy
    for name in ("precision", "recall"):
        figures[f"{name}_low"], figures[f"{name}_high"] = counts.interval(name)
    if with_amounts:
        figures |= {name: counts.amount(outcome).round(6) for name, outcome in _AMOUNTS.items()}
        for name in (name for name, metric in METRICS.items() if metric.of_amounts):
            figures[name], figures[f"{name}_low"], figures[f"{name}_high"] = counts.ratio(name), *counts.interval(name)
    if costs:
        figures["cost"] = _cost(counts, with_amounts, costs).round(6)
    if counts.hidden.any():
        figures |= _bounds(counts, figures, costs)
    columns: Columns = {name: count_cells(getattr(counts, name)) for name in _COUNTS}
    return columns | {name: cells(values) for name, values in figures.items()}


def _bounds(counts: Counts, figures: Mapping[str, Floats], costs: Costs | None) -> dict[str, Floats]:
    """The ends of each of these figures that hidden predictions can leave empty."""
    ends = {name: counts.interval(name) for name in METRICS if name in figures}
    ends |= {name: counts.bounds(methodcaller("amount", cell)) for name, cell in _AMOUNTS.items() if name in figures}
    if costs:
        ends["cost"] = counts.bounds(lambda each: _cost(each, "amount_caught" in figures, costs))
    return {
        name + end: each if name in METRICS else each.round(6)
        for name, pair in ends.items()
        for end, each in zip(ENDS[1:], pair, strict=True)
    }


def estimate_columns(
    final: FinalCounts, with_amounts: bool, costs: Costs | None, metrics: Sequence[str] = ("precision", "recall")
) -> Columns:
    """The same for the estimates, each with the ends of its interval."""
    estimates = {name: np.array(final.ratio(name)) for name in metrics}
    if with_amounts:
        estimates["amount_missed"] = np.round(final.figure(lambda counts: counts.of(FN, measure=AMOUNT)), 6)
        estimates |= {name: np.array(final.ratio(name)) for name, metric in METRICS.items() if metric.of_amounts}
    if costs:
        estimates["cost"] = np.round(final.figure(lambda counts: _cost(counts, with_amounts, costs)), 6)
    return {
        f"{name}_estimate{end}": cells(np.where(final.counts.volume > 0, figures, np.nan))
        for name, estimate in estimates.items()
        for end, figures in zip(ENDS, estimate, strict=True)
    }


def _cost(counts: Counts, with_amounts: bool, costs: Costs) -> Floats:
    """Without amounts, a cost that rests on them is unknown rather than nothing."""
    return counts.cost(costs) * (1 if with_amounts or "amount" not in (costs.fp, costs.fn) else np.nan)


def plain_number(figure: float) -> float | None:
    """Undefined becomes None."""
    return None if figure != figure else float(figure)


def cells(figures: Floats) -> list[float | None]:
    return list(map(plain_number, figures.tolist()))


def count_cells(figures: Floats) -> list[float | int]:
    """Whole numbers unless weights make them otherwise."""
    return [int(figure) if figure.is_integer() else figure for figure in figures.round(6).tolist()]


def to_rows(shared: Row, columns: Mapping[str, Sequence[Any]]) -> list[Row]:
    size = len(next(iter(columns.values())))
    every = {name: [value] * size for name, value in shared.items()} | dict(columns)
    return [dict(zip(every, row, strict=True)) for row in zip(*every.values(), strict=True)]
