"""The rows of `monitor metrics`, of the Python API and of the `daily_metrics` table."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np

from monitor.config.values import suggest
from monitor.days import FIRST_DAY, LAST_DAY, to_date
from monitor.errors import MonitorError, UsageError
from monitor.evaluate.counts import AMOUNT, DECIDED, FN, FP, TP, Counts, Floats, share
from monitor.evaluate.estimates import estimate
from monitor.evaluate.history import History
from monitor.evaluate.maturity import first_provisional
from monitor.evaluate.plan import BY_BAND, BY_DAY, by_segment
from monitor.evaluate.tallies import Ints, Tallied, Tallies

COLUMNS = (
    *("model", "day", "segment", "class", "threshold", "live", "tp", "fp", "fn", "tn", "unlabelled"),
    *("precision", "recall", "f1", "accuracy", "fpr", "fnr", "provisional", "volume", "flagged", "unscored"),
    *("baseline_accuracy", "precision_low", "precision_high", "recall_low", "recall_high"),
)
_AVERAGED = ("precision", "recall", "f1")

Row = dict[str, Any]


def asked_of(histories: list[History], threshold: float | None, by: str | None) -> list[History]:
    """The models that have scores or the segment, where the question needs them. If none does, all: to say so."""
    able = [
        h
        for h in histories
        if (by is None or by in h.model.segments) and (threshold is None or h.has("score"))
    ]
    return able or histories


def metric_rows(
    history: History,
    now: datetime,
    first: int = FIRST_DAY,
    last: int = LAST_DAY,
    threshold: float | None = None,
    by: str | None = None,
    total: bool = False,
) -> list[Row]:
    """A row for each day (or one for all, with `total`), segment value, class and threshold."""
    if by is not None and by not in history.model.segments:
        raise UsageError(
            f"{history.name}: '{by}' is not under its `segments`. {suggest(by, history.model.segments)}"
        )
    scoreless = history.span() and not history.has("score")
    if threshold is not None and (history.model.classes or scoreless or not np.isfinite(threshold)):
        raise UsageError(f"{history.name}: a threshold is a number, and needs a two-class model with scores.")
    span = history.span()
    if span is None or (first := max(first, span[0])) > (last := min(last, span[1])):
        return []
    tallied, grouping = _answering(history, first, last, threshold, by)
    table = _Table(tallied, grouping, first, last, now, total, first_provisional(history, now))
    table.with_amounts = history.has("amount")
    if history.model.classes:
        rows = table.class_rows()
    elif threshold is not None:
        rows = table.rows(threshold)
    else:
        rows = [row for point in (None, *history.plan.tracked) for row in table.rows(point)]
    return sorted(rows, key=lambda row: (row["day"] or 0, row["segment"] or ""))


def _answering(
    history: History, first: int, last: int, threshold: float | None, by: str | None
) -> tuple[Tallied, str]:
    """The tallies and grouping that answer exactly, counting stored rows if no stored tally does."""
    grouping = BY_DAY if by is None else by_segment(by)
    if threshold is not None and threshold not in history.plan.tracked:
        if by is not None or threshold not in history.plan.edges:
            from monitor.evaluate.stored_rows import recounted

            return recounted(history, first, last, threshold), grouping
        grouping = BY_BAND
    finest = BY_BAND if by is None else grouping
    if (threshold is not None or by) and (
        blind := [d for d in history.blind_days(finest, threshold) if first <= d <= last]
    ):
        raise MonitorError(
            f"{history.name}: `keep_days` has dropped the rows that could answer this exactly. "
            f"Ask for days from {to_date(blind[-1] + 1)} on (--from)."
        )
    return history, grouping


class _Table:
    def __init__(
        self,
        tallied: Tallied,
        grouping: str,
        first: int,
        last: int,
        now: datetime,
        total: bool,
        provisional_from: int,
    ) -> None:
        self.tallied, self.grouping, self.first, self.last = tallied, grouping, first, last
        self.now, self.total, self.provisional_from = now, total, provisional_from
        self.with_amounts = False
        self._binned: dict[tuple[int, ...], tuple[Tallies, Ints, Ints, list[Any]]] = {}

    def rows(self, threshold: float | None, class_: int | None = None) -> list[Row]:
        tallied, model = self.tallied, self.tallied.model
        tallies, bins, row_days, values = self._bins(threshold)
        counts = tallied.count(tallies, bins, len(values), threshold, class_)
        live_then = self._live_thresholds(tallies, row_days)
        # Recorded decisions, or several live thresholds in one period, need a row of their own.
        own_row = (counts.of(measure=DECIDED) > 0) | np.isnan(live_then)
        columns: dict[str, Sequence[Any]] = {
            "day": [None if self.total else to_date(day) for day in row_days.tolist()],
            "segment": values if self.grouping not in (BY_DAY, BY_BAND) else [None] * len(values),
            "live": (own_row if threshold is None else ~own_row & (live_then == threshold)).tolist(),
            "provisional": (row_days >= self.provisional_from).tolist(),
            **{
                name: _cells(figures)
                for name, figures in self._figures(counts, threshold, class_, row_days).items()
            },
            **{name: _counts(getattr(counts, name)) for name in ("tp", "fp", "fn", "tn")},
            **{
                name: _counts(getattr(counts, name))
                for name in ("unlabelled", "volume", "flagged", "unscored")
            },
        }
        shared: Row = {"model": tallied.name, "threshold": threshold}
        shared["class"] = None if class_ is None or not model.classes else model.classes[class_]
        shared |= {"upper_bound": True} if model.unlabelled == "as_predicted" else {}
        rows = [
            shared | dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)
        ]
        if self.total and threshold is not None and self._has_gaps(tallies):
            return []
        return rows if threshold is not None else [row for row in rows if row["live"]]

    def class_rows(self) -> list[Row]:
        """A row for each class, each also with the figures over all classes."""
        tallies, bins, _, values = self._bins(None)
        classes = range(len(self.tallied.model.classes or ()))
        each = Counts(
            np.stack([self.tallied.count(tallies, bins, len(values), None, c).sums for c in classes])
        )
        overall = {name: _cells(figures) for name, figures in class_averages(each).items()}
        return [
            row | {name: cells[place] for name, cells in overall.items()}
            for class_ in classes
            for place, row in enumerate(self.rows(None, class_))
        ]

    def _bins(self, threshold: float | None) -> tuple[Tallies, Ints, Ints, list[Any]]:
        """The tallies, each one's row, and each row's last day and segment value."""
        key = tuple(self.tallied.blind_days(self.grouping, threshold))
        if key or key not in self._binned:
            tallies = self.tallied.exact(self.grouping, self.first, self.last, threshold)
            values, places = tallies.distinct()
            cells, bins = np.unique(
                places + (0 if self.total else tallies.day) * len(values), return_inverse=True
            )
            last_days = np.zeros(len(cells), np.int64)
            np.maximum.at(last_days, bins, tallies.day)
            self._binned[key] = (
                tallies,
                bins,
                last_days,
                [values[cell % len(values)] for cell in cells.tolist()],
            )
        return self._binned[key]

    def _has_gaps(self, tallies: Tallies) -> bool:
        """Whether frozen days cannot answer at this threshold, so that a total would be short."""
        every = self.tallied.tallies(self.grouping, self.first, self.last)
        return len(np.unique(every.day)) > len(np.unique(tallies.day))

    def _live_thresholds(self, tallies: Tallies, row_days: Ints) -> Floats:
        """For each row, the one threshold that was live, or NaN."""
        live = {day: self.tallied.plan.live_on(day) for day in np.unique(tallies.day).tolist()}
        if self.total and len(set(live.values())) > 1:
            return np.full(len(row_days), np.nan)
        return np.array([live[day] for day in row_days.tolist()], np.float64)

    def _figures(
        self, counts: Counts, threshold: float | None, class_: int | None, row_days: Ints
    ) -> dict[str, Floats]:
        figures = {
            name: counts.ratio(name) for name in ("precision", "recall", "f1", "accuracy", "fpr", "fnr")
        }
        figures["baseline_accuracy"] = counts.baseline_accuracy
        for name in ("precision", "recall"):
            figures[f"{name}_low"], figures[f"{name}_high"] = counts.interval(name)
            if self.grouping == BY_DAY and (
                final := estimate(
                    self.tallied, self.now, self.first, self.last, name, threshold, class_, self.total
                )
            ):
                places = np.zeros_like(row_days) if self.total else row_days - self.first
                for suffix, figure in zip(("", "_low", "_high"), final, strict=True):
                    figures[f"{name}_estimate{suffix}"] = figure[places]
        if self.with_amounts:
            for name, outcome in (
                ("amount_caught", TP),
                ("amount_missed", FN),
                ("amount_wrongly_flagged", FP),
            ):
                figures[name] = counts.of(outcome, measure=AMOUNT).round(6)
            figures["amount_recall"] = counts.ratio("amount_recall")
        if self.tallied.model.costs:
            figures["cost"] = counts.cost(self.tallied.model.costs).round(6)
        return figures


def class_averages(each: Counts) -> dict[str, Floats]:
    """Figures over all classes, from counts whose first axis is the class. Undefined ratios are left out."""
    support, pooled = each.of(TP, FN), each.total()
    averages = {
        "overall_accuracy": pooled.ratio("recall"),
        "overall_baseline_accuracy": share(support.max(axis=0), support.sum(axis=0)),
    }
    for name in _AVERAGED:
        ratios = each.ratio(name)
        for kind, weights in (("macro", ~np.isnan(ratios)), ("weighted", support * ~np.isnan(ratios))):
            averages[f"{kind}_{name}"] = share(
                (np.nan_to_num(ratios) * weights).sum(axis=0), weights.sum(axis=0)
            )
        averages[f"micro_{name}"] = pooled.ratio(name)
    return averages


def _cells(figures: Floats) -> list[float | None]:
    return [None if figure != figure else figure for figure in figures.tolist()]


def _counts(figures: Floats) -> list[float | int]:
    """Whole numbers unless weights make them otherwise."""
    return [int(figure) if figure.is_integer() else figure for figure in figures.round(6).tolist()]
