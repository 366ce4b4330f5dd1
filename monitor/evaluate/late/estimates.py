"""Any figure as it will be once all labels are in, with a 95% interval for the final figure of those very days."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, proxy

import numpy as np

from monitor.evaluate.counts import (
    AMOUNT,
    FLAGGED,
    FN,
    FP,
    HELD,
    REPRESENTED,
    TN,
    TP,
    WEIGHT,
    WEIGHT2,
    Z_95,
    Counts,
    Floats,
    safe_divide,
)
from monitor.evaluate.grouping import distinct_rows, summed
from monitor.evaluate.late import nowcast
from monitor.evaluate.late.delay import known_now, learn_delay
from monitor.evaluate.late.nowcast import MEAN, ROOM, Nowcast, Outstanding
from monitor.evaluate.plan import BY_BAND, BY_DAY, by_segment
from monitor.evaluate.tallies import Ints, Tallies, TallySource

# The latest of each source, which lasts no longer than the source does.
_nowcasts: WeakKeyDictionary[TallySource, Nowcast] = WeakKeyDictionary()


class Estimate(NamedTuple):
    value: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class FinalCounts:
    counts: Counts
    """With the labels that are expected. Numbers of rows stay as they are."""
    errors: list[tuple[Counts, Counts]]
    """For each kind of label: the counts, were it at the low end and at the high end of its interval."""
    doubts: list[Counts]
    """For each kind whose delay is unknown: the counts, were it to come for every prediction that it can."""

    def __getitem__(self, index: Any) -> "FinalCounts":
        errors = [(low[index], high[index]) for low, high in self.errors]
        return FinalCounts(self.counts[index], errors, [doubt[index] for doubt in self.doubts])

    def figure(self, of: Callable[[Counts], Floats]) -> Estimate:
        """NaN where too little is known. Where hidden predictions only bound it, the ends take in both bounds."""
        plain = self._figure(of)
        if not self.counts.hidden.any():
            return plain
        best, worst = (self.supposing(right)._figure(of) for right in (True, False))
        bounded = (self.counts.hidden > 0) & (np.isnan(plain.value) | (best.value != worst.value))
        ends = [np.nan * plain.value, np.minimum(best.low, worst.low), np.maximum(best.high, worst.high)]
        return Estimate(*np.where(bounded, ends, plain))

    def supposing(self, right: bool) -> "FinalCounts":
        errors = [(low.supposing(right), high.supposing(right)) for low, high in self.errors]
        return FinalCounts(self.counts.supposing(right), errors, [doubt.supposing(right) for doubt in self.doubts])

    def _figure(self, of: Callable[[Counts], Floats]) -> Estimate:
        """The errors of the kinds of label, and of a holdout or review sample, add in squares."""
        value, errors = of(self.counts), [*self.errors, *_sampling_errors(self.counts)]
        shifts = np.nan_to_num([[of(end) - value for end in ends] + [0 * value] for ends in errors])
        shifts = shifts.reshape(-1, 3, *value.shape)
        down, up = (np.sqrt((side**2).sum(axis=0)) for side in (shifts.min(axis=1), shifts.max(axis=1)))
        for doubt in self.doubts:
            value = np.where(np.isclose(of(doubt), value, rtol=1e-9, atol=0), value, np.nan)
        return Estimate(value, value - down, value + up)

    def ratio(self, metric: str) -> Estimate:
        return Estimate(*np.clip(self.figure(lambda counts: counts.ratio(metric)), 0, 1))


def _sampling_errors(counts: Counts) -> Iterator[tuple[Counts, Counts]]:
    """For each outcome: the counts at the ends of its score interval, since chance picks whose truth is seen."""
    for outcome in (TP, FP, FN, TN) if (counts.of(measure=HELD) + counts.of(measure=REPRESENTED)).any() else ():
        own, low, high = counts.sums[..., outcome, :], counts.sums.copy(), counts.sums.copy()
        # A case of weight 1 adds as much to both sums, and nothing to the variance.
        sampled = np.clip(1 - np.nan_to_num(safe_divide(own[..., WEIGHT], own[..., WEIGHT2])), 0, 1)
        for measure in (WEIGHT, AMOUNT):
            skew = Z_95**2 * counts.unseen_units(measure)[..., outcome] / 2
            reach = np.sqrt(Z_95**2 * np.maximum(own[..., measure + 1], 0) * sampled + skew**2)
            low[..., outcome, measure] -= np.nan_to_num(np.minimum(reach - skew, own[..., measure]))
            high[..., outcome, measure] += np.nan_to_num(reach + skew)
        yield Counts(low), Counts(high)


@dataclass(frozen=True)
class Forecast:
    """The labels that some days of one grouping still expect."""

    tallied: TallySource
    """Without any label that is dated after the present."""
    rows: Outstanding

    @property
    def cells(self) -> Tallies:
        """The day, value, band and decision of each row."""
        return self.rows.cells

    @property
    def is_known(self) -> bool:
        return not self.rows.unknown.any()

    def completed(self, seen: Tallies) -> Tallies:
        """These tallies of the same days, with the expected labels. Some of the sums that this adds are negative."""
        return Tallies.joined([seen, self.rows.as_tallies(self.rows.sizes[..., MEAN])])

    def final(self, seen: Counts, bins: Ints, threshold: float | None = None, class_: int | None = None) -> FinalCounts:
        """`seen` is shaped (bin), and `bins` has the bin of each of `cells`."""
        outcomes, size = self.tallied.outcomes(self.cells, threshold, class_), len(seen.sums)
        # Bands on one side of both this threshold and the live one are alike, and a hundred times as many.
        rows, first = self.rows.merged(bins, outcomes, self.tallied.outcomes(self.cells))
        bins, kinds, errors, doubts = bins[first], rows.stream * 8 + outcomes[first], [], []

        def added(chosen: np.ndarray, amounts: Floats) -> Counts:
            moved = rows[chosen].as_tallies(amounts[chosen])
            return self.tallied.count(moved, np.tile(bins[chosen], 3), size, threshold, class_)

        counts = seen + added(np.ones(len(bins), bool), rows.sizes[..., MEAN])
        for kind in np.unique(kinds):
            chosen = kinds == kind
            if rows.unknown[chosen].any():
                doubts.append(counts + added(chosen, rows.sizes[..., ROOM]))
                continue
            down, up = _errors(rows, chosen, bins, size)
            each = rows.sizes[..., MEAN] + 1e-9 * rows.sizes[..., ROOM]
            each = np.nan_to_num(safe_divide(each, summed(each[chosen], bins[chosen], size)[bins]))
            errors.append((counts + added(chosen, -each * down[bins]), counts + added(chosen, each * up[bins])))
        return FinalCounts(counts, errors, doubts)


def _errors(rows: Outstanding, chosen: np.ndarray, bins: Ints, size: int) -> tuple[Floats, Floats]:
    """Shaped (bin, measure): how many fewer and how many more of one kind of label may come."""
    sizes, bins, day = rows.sizes[chosen].copy(), bins[chosen], rows.cells.day - rows.cells.day.min()
    # A group's level only moves labels among the groups, so it is no error in their sum.
    same = rows.stream == rows.stream[chosen][0]
    whole = summed(rows.sizes[same, :, MEAN], day[same], int(day.max()) + 1)[day[chosen]]
    places = distinct_rows(bins, day[chosen])[1]
    part = np.nan_to_num(safe_divide(summed(sizes[..., MEAN], places, int(places.max()) + 1)[places], whole))
    sizes[..., [nowcast.OWN_DOWN, nowcast.OWN_UP]] *= np.maximum(1 - part, 0)[..., None]
    unit = sizes[..., nowcast.UNIT].max(axis=0)
    mean, room, down, up, own_down, own_up, variance, _ = np.moveaxis(summed(sizes, bins, size), -1, 0)
    # A count is skewed while it is small, and its square root is not.
    root = np.sqrt(mean + unit / 4)
    reach = Z_95 * np.nan_to_num(safe_divide(np.sqrt(variance), 2 * root))
    fewer, more = root**2 - np.maximum(root - reach, 0) ** 2, (root + reach) ** 2 - root**2
    return (
        np.minimum(np.sqrt(down**2 + own_down**2 + fewer**2), mean),
        np.minimum(np.sqrt(up**2 + own_up**2 + more**2), np.maximum(room - mean, 0)),
    )


def forecast(
    tallied: TallySource, now: datetime, grouping: str, first: int, last: int, threshold: float | None = None
) -> Forecast | None:
    """None where labels do not come late. For BY_DAY, the threshold is any band edge."""
    delay = learn_delay(tallied, now)
    if not delay.late or delay.last is None:
        return None
    if (held := _nowcasts.get(tallied)) is None or held.delay is not delay:
        held = _nowcasts[tallied] = Nowcast(proxy(tallied), delay)
    if last < held.provisional_from:
        none = Tallies.from_rows(grouping, [])
        return Forecast(known_now(tallied, delay), Outstanding.empty(none))
    if grouping == BY_DAY and threshold is not None and _is_finer(held, threshold):
        grouping = BY_BAND
    rows = held.outstanding(grouping)
    answered = ~np.isin(rows.cells.day, tallied.unanswerable_days(grouping, threshold))
    return Forecast(known_now(tallied, delay), rows[answered & (rows.cells.day >= first) & (rows.cells.day <= last)])


def _is_finer(held: Nowcast, threshold: float) -> bool:
    """Whether a threshold splits the predictions otherwise than the live decision did, so that scores matter."""
    tallied, cells = held.tallied, held.outstanding(BY_DAY).cells
    live, other = (np.isin(tallied.outcomes(cells, each), FLAGGED) for each in (None, threshold))
    return threshold not in tallied.plan.tracked or bool((live != other).any())


def final_counts(
    tallied: TallySource,
    now: datetime,
    first: int,
    last: int,
    threshold: float | None = None,
    class_: int | None = None,
    total: bool = False,
) -> FinalCounts | None:
    """Shaped (day), or (1) with `total`. None where labels do not come late."""
    if (coming := forecast(tallied, now, BY_DAY, first, last, threshold)) is None:
        return None
    if total:
        start, end = tallied.span() or (first, last)
        seen = coming.tallied.daily(max(first, start), min(last, end), threshold, class_).total()[None]
    else:
        seen = coming.tallied.daily(first, last, threshold, class_)
    return coming.final(seen, (coming.cells.day - first) * (not total), threshold, class_)


def estimate(
    tallied: TallySource,
    now: datetime,
    first: int,
    last: int,
    metric: str,
    threshold: float | None = None,
    class_: int | None = None,
    total: bool = False,
) -> Estimate | None:
    """A ratio of `final_counts`. A final day is its own estimate, which only blocking or a sample makes unsure."""
    final = final_counts(tallied, now, first, last, threshold, class_, total)
    return final.ratio(metric) if final else None


def final_segments(
    tallied: TallySource,
    now: datetime,
    first: int,
    last: int,
    column: str,
    threshold: float | None = None,
    class_: int | None = None,
    named: Callable[[str], str] = str,
) -> tuple[list[str], FinalCounts] | None:
    """A column's values, and their counts. None where these days await no labels. Values `named` alike are pooled."""
    coming = forecast(tallied, now, by_segment(column), first, last, threshold)
    if coming is None or not len(coming.cells):
        return None
    seen = coming.tallied.total(by_segment(column), first, last, threshold)
    names = {value: named(value) for value in set(seen.value.tolist())}
    places = {name: place for place, name in enumerate(sorted(set(names.values())))}

    def bins(tallies: Tallies) -> Ints:
        return np.array([places[names[value]] for value in tallies.value.tolist()], np.int64)

    counts = tallied.count(seen, bins(seen), len(places), threshold, class_)
    return list(places), coming.final(counts, bins(coming.cells), threshold, class_)
