"""The rows of `monitor metrics`, of the Python API and of the `daily_metrics` table."""

import hashlib
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import compress
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from monitor.days import FIRST_DAY, LAST_DAY, DayRange, day_of, to_date, to_day
from monitor.evaluate.answering import answering, check_scores, check_segment
from monitor.evaluate.counts import DECIDED, FN, LABELLED, TP, Counts, Floats, safe_divide
from monitor.evaluate.coverage import unconfirmed_flags, unseen_misses
from monitor.evaluate.figures import Columns, Row, cells, estimate_columns, figure_columns, to_rows
from monitor.evaluate.history import History
from monitor.evaluate.late.delay import learn_delay
from monitor.evaluate.late.estimates import FinalCounts, forecast
from monitor.evaluate.late.expected import Expectation
from monitor.evaluate.late.maturity import awaits_labels, first_provisional
from monitor.evaluate.plan import BY_BAND, BY_DAY, OTHER
from monitor.evaluate.ranking import areas, represents_all
from monitor.evaluate.tallies import Ints, Tallies, TallySource
from monitor.evaluate.voided import label_outage, without_voided
from monitor.metrics import METRICS
from monitor.store.models import update_model
from monitor.store.tallies import earliest_provisional, replace_metrics

COLUMNS = (
    *("model", "day", "segment", "class", "threshold", "live", "tp", "fp", "fn", "tn", "unlabelled"),
    *(name for name, metric in METRICS.items() if not metric.of_amounts),
    *("provisional", "volume", "flagged", "unscored"),
    *("baseline_accuracy", "precision_low", "precision_high", "recall_low", "recall_high"),
    *("positive_rate", "roc_auc", "pr_auc", "recall_expected", "precision_expected"),
)


def asked_of(histories: list[History], threshold: float | None, by: str | None) -> list[History]:
    """The models that have the scores or segment that a question needs. If none has, all: to say so."""
    able = [
        history
        for history in histories
        if (by is None or by in history.model.segments)
        and (threshold is None or (history.has("score") and not history.model.classes))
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
    thresholds, period = checked(history, first, last, threshold, by)
    if period is None:
        return []
    return Table(history, *answering(history, *period, thresholds, by), *period, now, total).every_row(thresholds)


def checked(
    history: History, first: int, last: int, threshold: float | None, by: str | None
) -> tuple[list[float], DayRange | None]:
    """The oriented thresholds that a question names, and those of its days that lie within the history."""
    thresholds = [] if threshold is None else [history.plan.oriented(threshold)]
    check_segment(history, by)
    if thresholds:
        check_scores(history, *thresholds)
    span = history.span()
    if span is None or (first := max(first, span[0])) > (last := min(last, span[1])):
        return thresholds, None
    return thresholds, (first, last)


def class_averages(each: Counts) -> dict[str, Floats]:
    """Figures over all classes, from counts whose first axis is the class. Undefined ratios are left out."""
    support, pooled = each.of(TP, FN), each.total()
    averages = {
        "overall_accuracy": pooled.ratio("recall"),
        "overall_baseline_accuracy": safe_divide(support.max(axis=0), support.sum(axis=0)),
    }
    for name in ("precision", "recall", "f1"):
        ratios = each.ratio(name)
        for kind, weights in (("macro", ~np.isnan(ratios)), ("weighted", support * ~np.isnan(ratios))):
            averages[f"{kind}_{name}"] = safe_divide((np.nan_to_num(ratios) * weights).sum(axis=0), weights.sum(axis=0))
        averages[f"micro_{name}"] = pooled.ratio(name)
    return averages


class _Bins(NamedTuple):
    """Tallies sorted into the rows of a listing."""

    tallies: Tallies
    row_of: Ints
    days: Ints
    """Each row's last day."""
    segments: list[str]
    values: dict[str, int]
    """Each segment value's place, from which `keys` are made."""
    keys: Ints
    by_day: bool

    def rows_of(self, tallies: Tallies) -> tuple[np.ndarray, Ints]:
        """Which of some other tallies of these days belong to a row, and to which."""
        values, places = tallies.distinct()
        places = np.array([self.values.get(value, -1) for value in values], np.int64)[places]
        keys = places + tallies.day * len(self.values) * self.by_day
        return (places >= 0) & np.isin(keys, self.keys), np.searchsorted(self.keys, keys)


@dataclass
class Table:
    """The rows of one grouping over some days."""

    history: History
    tallied: TallySource
    grouping: str
    first: int
    last: int
    now: datetime
    total: bool
    as_seen: bool = False
    """For parts of days, whose late labels are not estimated."""
    _binned: dict[tuple[int, ...], _Bins] = field(default_factory=dict)
    _finals: dict[tuple[float | None, int | None], FinalCounts | None] = field(default_factory=dict)
    _label_figures: dict[int | None, dict[str, Floats]] = field(default_factory=dict)

    def every_row(self, thresholds: list[float]) -> list[Row]:
        """At these thresholds, or else at the live and the tracked ones."""
        if self.history.model.classes:
            rows = self.class_rows()
        else:
            rows = [row for point in thresholds or (None, *self.history.plan.tracked) for row in self.rows(point)]
        if self.total and not self._whole_model and (apart := self._always_apart()) is not None:
            rows = [row | {"partial": row["segment"] not in apart} for row in rows]
        rows = without_voided(self.history, self.now, rows, self.last)
        return sorted(rows, key=lambda row: (row["day"] or 0, row["segment"] or ""))

    def _always_apart(self) -> set[str] | None:
        """The values with no prediction that was counted as OTHER. None if no day has that value."""
        if OTHER not in self._bins(None).values:
            return None
        tallies = self.tallied.tallies(self.grouping, self.first, self.last)
        crowded = np.unique(tallies.day[tallies.value == OTHER])
        return set.intersection(*(set(tallies.value[tallies.day == day]) for day in crowded))

    def rows(self, threshold: float | None, class_: int | None = None) -> list[Row]:
        """Without a threshold, only the rows that no threshold's row stands for."""
        model, bins = self.history.model, self._bins(threshold)
        if self.total and threshold is not None and self._has_gaps(threshold):
            return []
        counts = self.tallied.count(bins.tallies, bins.row_of, len(bins.days), threshold, class_)
        live_then = self._live_thresholds(bins)
        # Recorded decisions, or several live thresholds in one period, need a row of their own.
        own_row = (counts.of(measure=DECIDED) > 0) | np.isnan(live_then)
        live = own_row if threshold is None else ~own_row & (live_then == threshold)
        kept = own_row if threshold is None else np.ones_like(own_row)
        if not kept.any():
            return []
        days = bins.days[kept]
        dates = {day: None if self.total else to_date(day) for day in np.unique(days).tolist()}
        columns: Columns = {
            "day": [dates[day] for day in days.tolist()],
            "live": live[kept].tolist(),
            "provisional": (days >= first_provisional(self.history, self.now)).tolist(),
            **figure_columns(counts[kept], self.history.has("amount"), model.costs),
        }
        if final := self._final(threshold, class_):
            columns |= estimate_columns(final[kept], self.history.has("amount"), model.costs)
        figures = self._whatever_the_threshold(threshold, class_) | self._expected(threshold)
        columns |= {name: cells(values[kept]) for name, values in figures.items()}
        if not self._whole_model:
            columns["segment"] = list(compress(bins.segments, kept))
        shared: Row = {"model": self.history.name, "segment": None, "threshold": self.history.plan.oriented(threshold)}
        shared["class"] = None if class_ is None or not model.classes else model.classes[class_]
        if model.unlabelled == "as_predicted":
            assumed = counts.volume - counts.unlabelled > counts.of(measure=LABELLED)
            columns["upper_bound"] = (assumed | (self.history.reviews is None))[kept].tolist()
        return to_rows(shared, columns)

    def class_rows(self) -> list[Row]:
        """A row for each class, each also with the figures over all classes."""
        bins, classes = self._bins(None), range(len(self.history.model.classes or ()))
        each = self.tallied.each_class(bins.tallies, bins.row_of, len(bins.days))
        overall = to_rows({}, {name: cells(figures) for name, figures in class_averages(each).items()})
        return [
            row | averages for class_ in classes for row, averages in zip(self.rows(None, class_), overall, strict=True)
        ]

    def _bins(self, threshold: float | None) -> _Bins:
        # Thresholds share their tallies, unless frozen days answer for some and not for others.
        blind = tuple(self.tallied.unanswerable_days(self.grouping, threshold))
        if blind or blind not in self._binned:
            tallies = self._read(self.tallied, self.grouping, threshold)
            values, places = tallies.distinct()
            keys = places if self.total else places + tallies.day * len(values)
            rows, row_of = np.unique(keys, return_inverse=True)
            days = np.zeros(len(rows), np.int64)
            np.maximum.at(days, row_of, tallies.day)
            segments = [values[row % len(values)] for row in rows.tolist()]
            place_of = {value: place for place, value in enumerate(values)}
            self._binned[blind] = _Bins(tallies, row_of, days, segments, place_of, rows, not self.total)
        return self._binned[blind]

    def _read(self, tallied: TallySource, grouping: str, threshold: float | None = None) -> Tallies:
        return (tallied.total if self.total else tallied.exact)(grouping, self.first, self.last, threshold)

    @property
    def _whole_model(self) -> bool:
        return self.grouping in (BY_DAY, BY_BAND)

    def _has_gaps(self, threshold: float) -> bool:
        """Whether frozen days cannot answer at this threshold, so that a total would be short."""
        finest = BY_BAND if self.grouping == BY_DAY else self.grouping
        return any(self.first <= day <= self.last for day in self.tallied.unanswerable_days(finest, threshold))

    def _live_thresholds(self, bins: _Bins) -> Floats:
        """For each row, the one threshold that was live, or NaN."""
        live = {day: self.history.plan.live_on(day) for day in np.unique(bins.tallies.day).tolist()}
        if self.total and len(set(live.values())) > 1:
            return np.full(len(bins.days), np.nan)
        return np.array([live[day] for day in bins.days.tolist()], np.float64)

    def _final(self, threshold: float | None, class_: int | None) -> FinalCounts | None:
        """Shaped (row). None where labels do not come late, or no stored tally is cut at the threshold."""
        plan, bins = self.history.plan, self._bins(threshold)
        if self.as_seen or threshold not in (None, *(plan.edges if self._whole_model else plan.tracked)):
            return None
        if (threshold, class_) not in self._finals:
            grouping = BY_DAY if self._whole_model else self.grouping
            final = None
            if coming := forecast(self.history, self.now, grouping, self.first, self.last, threshold):
                seen, row_of = bins.tallies, bins.row_of
                if coming.tallied is not self.history:
                    seen = self._read(coming.tallied, self.grouping, threshold)
                    row_of = bins.rows_of(seen)[1]
                counts = self.history.count(seen, row_of, len(bins.days), threshold, class_)
                listed, row_of = bins.rows_of(coming.cells)
                final = replace(coming, rows=coming.rows[listed]).final(counts, row_of[listed], threshold, class_)
            self._finals[threshold, class_] = final
        return self._finals[threshold, class_]

    def _whatever_the_threshold(self, threshold: float | None, class_: int | None) -> dict[str, Floats]:
        """The figures that all thresholds share, for the rows of this one."""
        if class_ not in self._label_figures:
            self._label_figures[class_] = self._rate_and_areas(class_)
        rows, live = self._bins(threshold), self._bins(None)
        if rows is live:
            return self._label_figures[class_]
        found, row_of = live.rows_of(rows.tallies)
        places = np.full(len(rows.days), -1)
        places[rows.row_of[found]] = row_of[found]
        return {name: np.append(each, np.nan)[places] for name, each in self._label_figures[class_].items()}

    def _rate_and_areas(self, class_: int | None) -> dict[str, Floats]:
        """With the labels that are still expected, and undefined where the labels cannot tell."""
        history, now, bins = self.history, self.now, self._bins(None)
        final = self._final(None, class_)
        live = final or FinalCounts(self.tallied.count(bins.tallies, bins.row_of, len(bins.days), None, class_), [], [])
        rate = live.figure(lambda counts: counts.positive_rate).value
        if not final and awaits_labels(history, now, self.last) and (self.as_seen or learn_delay(history, now).note):
            rate[bins.days >= first_provisional(history, now)] = np.nan
        if history.model.classes:
            return {"positive_rate": rate}
        one_sided = history.model.unlabelled == "negative" and (
            unconfirmed_flags(history, now) or unseen_misses(history, now)
        )
        rate[~represents_all(history, live.counts) | bool(one_sided)] = np.nan
        if not self._whole_model or not history.has("score") or np.isnan(rate).all():
            return {"positive_rate": rate}
        coming = forecast(history, now, BY_BAND, self.first, self.last)
        bands = coming.completed(self._read(coming.tallied, BY_BAND)) if coming else self._read(history, BY_BAND)
        listed, row_of = bins.rows_of(bands)
        ranked = areas(history, bands[listed], row_of[listed], len(rate))
        return {"positive_rate": rate} | {name: np.where(np.isnan(rate), np.nan, area) for name, area in ranked.items()}

    @cached_property
    def _expectation(self) -> Expectation:
        starts = np.array([self.first]) if self.total else np.arange(self.first, self.last + 1)
        return Expectation(self.history, self.now, starts, self.last)

    def _expected(self, threshold: float | None) -> dict[str, Floats]:
        if not self._whole_model or not self.history.has("score") or threshold not in (None, *self.history.plan.edges):
            return {}
        steps = (self._bins(threshold).days - self.first) * (not self.total)
        return {f"{name}_expected": each[steps] for name, each in self._expectation.ratios(threshold).items()}


# The time, first day and rows of what each history has published.
_published: WeakKeyDictionary[History, tuple[datetime, int, list[Row]]] = WeakKeyDictionary()


def daily_rows(history: History, now: datetime, first: int, last: int) -> list[Row]:
    """`metric_rows`, without working out again those that were published a moment ago."""
    at, since, published = _published.get(history, (None, 0, []))
    if at != now:
        return metric_rows(history, now, first, last)
    earlier = metric_rows(history, now, first, min(last, since - 1))
    return earlier + [row for row in published if first <= to_day(row["day"]) <= last]


def _config_digest(history: History, now: datetime) -> str:
    settings = history.model.model_dump_json(exclude_defaults=True) + "".join(sorted(history.voided))
    if outage := label_outage(history, now):
        settings += str(outage.labelled_until)
    return hashlib.sha256(settings.encode()).hexdigest()[:16]


def publish_metrics(history: History, now: datetime) -> int | None:
    """Keeps `daily_metrics` current, rewriting only the days that can have changed.

    Returns the first day that was rewritten, or None if neither tallies, config nor date have changed.
    """
    stored, today, digest = history.stored, day_of(now, history.plan.zone), _config_digest(history, now)
    if stored is None or (stored.restated_from, stored.published_day, stored.published_config) == (None, today, digest):
        return None
    since = FIRST_DAY
    if stored.published_config == digest:
        # Estimates move with every day and label, and days become final with neither.
        marked = earliest_provisional(history.connection, history.name)
        changed = (stored.restated_from, first_provisional(history, now), to_day(marked) if marked else None)
        since = min(day for day in changed if day is not None)
    rows = metric_rows(history, now, since)
    _published[history] = now, since, rows
    replace_metrics(history.connection, history.name, to_date(since), rows)
    update_model(history.connection, stored.id, restated_from=None, published_day=today, published_config=digest)
    return since
