"""Tallies in memory, and the confusion counts that they add up to."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from monitor.config import Model
from monitor.days import FIRST_DAY, LAST_DAY
from monitor.evaluate import counts
from monitor.evaluate.counts import (
    AMOUNT,
    AMOUNT2,
    MEASURES,
    OUTCOMES,
    UNKNOWN_FLAGGED,
    WEIGHT,
    WEIGHT2,
    Counts,
    Floats,
    N,
)
from monitor.evaluate.currencies import Unpriced
from monitor.evaluate.plan import (
    BY_BAND,
    BY_DAY,
    BY_DELAY,
    BY_HOUR,
    FEED_STEP,
    NONE,
    REPRESENTED,
    ROUTE_STEP,
    TERM_STEP,
    UNKNOWN_DELAY,
    UNSCORED,
    Plan,
    Route,
)
from monitor.store.schema import TALLY_SUMS

if TYPE_CHECKING:
    import pyarrow as pa

    from monitor.evaluate.reviews.weights import Reviews

Ints = NDArray[np.int64]
_STORED = np.dtype(",".join(["i8", "O", "f8", "i8", "i8", *["f8"] * len(TALLY_SUMS)]))


@dataclass(frozen=True)
class Tallies:
    """One grouping's tallies, a column each."""

    day: Ints
    value: NDArray[Any]
    """The delay and feed, the hour of the day, or the segment's value; otherwise empty text."""
    band: Floats
    decision: Ints
    """The model's own decision, and what production did. See `decided`, `route` and `action`."""
    label: Ints
    sums: Floats
    """A row of TALLY_SUMS for each tally."""

    @classmethod
    def from_rows(cls, grouping: str, rows: Sequence[Sequence[Any]]) -> Self:
        """From (day, value, band, decision, label, *sums), as stored."""
        read = np.fromiter(map(tuple, rows), _STORED, len(rows))
        day, value, band, decision, label, *sums = (read[name] for name in _STORED.names or ())
        if grouping in (BY_DAY, BY_BAND):
            value = _no_values(len(rows))
        else:
            value = value.astype(np.int64 if grouping in (BY_DELAY, BY_HOUR) else object)
        return cls(day.copy(), value, band.copy(), decision.copy(), label.copy(), np.column_stack(sums))

    @classmethod
    def joined(cls, parts: Sequence["Tallies"]) -> Self:
        return cls(*(np.concatenate(column) for column in zip(*(part.columns for part in parts), strict=True)))

    @property
    def columns(self) -> tuple[NDArray[Any], ...]:
        return self.day, self.value, self.band, self.decision, self.label, self.sums

    @cached_property
    def delay(self) -> Ints:
        """Of BY_DELAY tallies, like `feed`."""
        return np.where(self.value < 0, UNKNOWN_DELAY, _remainder(self.value, FEED_STEP))

    @property
    def feed(self) -> Ints:
        return np.asarray(abs(self.value) // FEED_STEP)

    @cached_property
    def decided(self) -> Ints:
        """The class that the model recorded, or NONE."""
        return _remainder(self.decision - NONE, ROUTE_STEP) + NONE

    @property
    def has_routes(self) -> bool:
        """Otherwise production did as the model decided, which spares working that out for each tally."""
        return bool(self.decision.max(initial=0) >= ROUTE_STEP + NONE)

    @cached_property
    def route(self) -> Ints:
        return _remainder(self.decision - NONE, TERM_STEP) // ROUTE_STEP

    @property
    def action(self) -> Ints:
        """Its number in the plan's `action_codes`, where the plan `tells_actions_apart`."""
        return (self.decision - NONE) // TERM_STEP

    @property
    def hidden(self) -> NDArray[np.bool_]:
        """Whether its truth can never be seen, and nothing stands for it."""
        return np.asarray((self.label == NONE) & (self.route == Route.HIDDEN))

    def __getitem__(self, chosen: Any) -> "Tallies":
        if isinstance(chosen, slice):
            part = Tallies(*(column[chosen] for column in self.columns))
            vars(part)["_slice_of"] = self, chosen
            return part
        # A mask is turned into places once for all columns, which is several times as fast.
        places = np.arange(len(self))[chosen]
        return Tallies(*(column.take(places, axis=0) for column in self.columns))

    def on(self, days: Sequence[int]) -> "Tallies":
        return self[np.isin(self.day, days)]

    def of_no_value(self) -> "Tallies":
        """As tallies of the whole day."""
        return replace(self, value=_no_values(len(self)))

    def without_amounts(self) -> "Tallies":
        return replace(self, sums=self.sums * ~np.isin(np.arange(len(TALLY_SUMS)), (AMOUNT, AMOUNT2)))

    def __len__(self) -> int:
        return len(self.day)

    def distinct(self) -> tuple[list[Any], Ints]:
        """The sorted values, and each tally's place among them."""
        return self._distinct

    @cached_property
    def _distinct(self) -> tuple[list[Any], Ints]:
        if self.value.dtype == "U1" and (self.value == "").all():
            return [""][: len(self)], np.zeros(len(self), np.int64)
        # Text is slow to sort out, and rules ask about many slices of the same days.
        if sliced := vars(self).get("_slice_of"):
            (values, among_all), chosen = sliced[0].distinct(), sliced[1]
            present = np.bincount(among_all[chosen], minlength=len(values)) > 0
            return list(compress(values, present)), (present.cumsum() - 1)[among_all[chosen]]
        each = self.value.tolist()
        places = {value: place for place, value in enumerate(sorted(set(each)))}
        if len(places) == 1:
            return list(places), np.zeros(len(each), np.int64)
        return list(places), np.fromiter(map(places.__getitem__, each), np.int64, len(each))


def _no_values(size: int) -> NDArray[np.str_]:
    """Empty text, which as Python objects would take longer to copy than all the other columns."""
    return np.zeros(size, "U1")


def _remainder(numbers: Ints, step: int) -> Ints:
    """NumPy divides by one number many times as fast as it takes `%`."""
    return numbers - numbers // step * step


class TallySource(ABC):
    """A model and its tallies, wherever they are kept. Judging and reporting need nothing else.

    Throughout, `threshold=None` means the live operating point: the recorded decision where there is
    one, else the threshold that was live on the day. `class_` is a place in the model's `classes`,
    set against the rest; without one, such a model's right answers are tp and its wrong ones fn.
    """

    name: str
    model: Model
    plan: Plan
    part_of: "TallySource | None" = None
    """For one segment's tallies, the whole model's, which tell how late labels come."""
    reviews: "Reviews | None" = None
    """What weighs its tallies, if any label has a weight or any prediction was drawn for review."""

    @abstractmethod
    def tallies(self, grouping: str, first: int = FIRST_DAY, last: int = LAST_DAY) -> Tallies: ...

    @abstractmethod
    def span(self) -> tuple[int, int] | None:
        """The first and last day with predictions."""

    @property
    def unpriced(self) -> Unpriced | None:
        """Why amounts cannot be added up. The tallies then have none."""
        return None

    @property
    def watched_from(self) -> int | None:
        """The day of the first run, if labels may lack dates. Nothing then says how late the earlier ones came."""
        return None

    def is_best_case(self, first: int | None = None, last: int | None = None) -> bool:
        """Whether predictions of these days, or else of the latest, count as right for want of a label."""
        if self.model.unlabelled != "as_predicted" or not (self.part_of or self).reviews or not (span := self.span()):
            return self.model.unlabelled == "as_predicted"
        last = span[1] if last is None else last
        return bool((self.tallies(BY_DAY, last if first is None else first, last).label == NONE).any())

    def unanswerable_days(self, grouping: str, threshold: float | None) -> list[int]:
        """The days whose tallies cannot answer this exactly. They count as having no predictions."""
        return []

    def daily(self, first: int, last: int, threshold: float | None = None, class_: int | None = None) -> Counts:
        """Counts shaped (day), with zeros for a day without predictions. A threshold is any band edge."""
        grouping = BY_DAY if threshold is None or threshold in self.plan.tracked else BY_BAND
        tallies = self.exact(grouping, first, last, threshold)
        return self.count(tallies, tallies.day - first, max(last - first + 1, 0), threshold, class_)

    def split(
        self, grouping: str, first: int, last: int, threshold: float | None = None, class_: int | None = None
    ) -> tuple[list[Any], Counts]:
        """A grouping's values (delays, hours or segments), and counts shaped (day, value)."""
        tallies = self.exact(grouping, first, last, threshold)
        values, places = tallies.distinct()
        shape = (max(last - first + 1, 0), len(values))
        flat = self.count(tallies, (tallies.day - first) * len(values) + places, shape[0] * shape[1], threshold, class_)
        return values, Counts(flat.sums.reshape(*shape, OUTCOMES, MEASURES))

    def matrix(self, tallies: Tallies) -> Floats:
        """The weighted confusion matrix of a model with `classes`: actual in rows, predicted in columns."""
        size, truth = len(self.model.classes or ()), self._truth(tallies, tallies.decision)
        known = (truth >= 0) & (tallies.decision >= 0) & (np.maximum(truth, tallies.decision) < size)
        cells = np.bincount((truth * size + tallies.decision)[known], tallies.sums[known, 1], size * size)
        return cells.astype(np.float64).reshape(size, size)

    def traffic(self, grouping: str, first: int, last: int) -> Tallies:
        """The same predictions as in `tallies`, with no promise about their labels or weights, which costs less."""
        return self.tallies(grouping, first, last)

    def exact(self, grouping: str, first: int, last: int, threshold: float | None) -> Tallies:
        return self.answerable(self.tallies(grouping, first, last), grouping, threshold)

    def answerable(self, tallies: Tallies, grouping: str, threshold: float | None) -> Tallies:
        blind = self.unanswerable_days(grouping, threshold)
        return tallies[~np.isin(tallies.day, blind)] if blind else tallies

    def total(self, grouping: str, first: int, last: int, threshold: float | None = None) -> Tallies:
        """Adds up to the same as `exact`, but days on which one threshold was live may be merged."""
        return self.exact(grouping, first, last, threshold)

    def count(
        self, tallies: Tallies, bins: Ints, size: int, threshold: float | None = None, class_: int | None = None
    ) -> Counts:
        """Sum each tally into its bin, giving counts shaped (size)."""
        cell = bins * OUTCOMES + self.outcomes(tallies, threshold, class_)
        n, decided = tallies.sums[:, N], tallies.decided >= 0
        unscored = tallies.band == UNSCORED if self.plan.tracked else ~decided
        measures = [*tallies.sums.T, n * (tallies.label >= 0), n * unscored, n * decided]
        if tallies.has_routes:
            weight, hidden, blocked = tallies.sums[:, WEIGHT], tallies.hidden, tallies.route == Route.BLOCKED
            measures += [n * hidden, weight * hidden, tallies.sums[:, AMOUNT] * hidden, weight * blocked]
            measures.append(tallies.sums[:, WEIGHT2] * blocked / (self.plan.holdout_rate or 1))
        sums = np.zeros((size * OUTCOMES, MEASURES))
        for place, measure in enumerate(measures):
            sums[:, place] = np.bincount(cell, measure, size * OUTCOMES)
        if (represented := tallies.label == REPRESENTED).any():
            for place, measure in ((counts.REPRESENTED, N), (counts.ONE_IN, WEIGHT2)):
                sums[:, place] = np.bincount(cell, tallies.sums[:, measure] * represented, size * OUTCOMES)
        return Counts(sums.reshape(size, OUTCOMES, MEASURES))

    def each_class(self, tallies: Tallies, bins: Ints, size: int) -> Counts:
        """The same for each class against the rest, shaped (class, size)."""
        classes = range(len(self.model.classes or ()))
        return Counts(np.stack([self.count(tallies, bins, size, None, class_).sums for class_ in classes]))

    def outcomes(self, tallies: Tallies, threshold: float | None = None, class_: int | None = None) -> Ints:
        """Each tally's outcome: TP, FP, FN, TN, UNKNOWN_FLAGGED or UNKNOWN_PASSED."""
        if self.model.classes:
            truth = self._truth(tallies, tallies.decision)
            flagged = tallies.decision == (truth if class_ is None else class_)
            positive = truth >= 0 if class_ is None else truth == class_
        else:
            live = self._flagged_live(tallies)
            flagged = live if threshold is None else tallies.band >= threshold
            truth = self._truth(tallies, _acted_on(tallies, live).astype(np.int64))
            positive = truth == 1
        outcomes: Ints = np.where(truth >= 0, 2 * ~flagged + ~positive, UNKNOWN_FLAGGED + ~flagged)
        return outcomes

    def acted_on(self, tallies: Tallies) -> NDArray[np.bool_]:
        """Whether production treated them as flagged. It did not those that it let through."""
        return _acted_on(tallies, self._flagged_live(tallies))

    def _flagged_live(self, tallies: Tallies) -> NDArray[np.bool_]:
        thresholds, decided = np.array([np.inf, *self.plan.live_thresholds]), tallies.decided
        # Mostly one threshold was live on all of these days.
        ends = tallies.day.min(initial=LAST_DAY), tallies.day.max(initial=FIRST_DAY)
        first, last = (bisect_right(self.plan.live_days, day) for day in ends)
        live = thresholds[first if first == last else np.searchsorted(self.plan.live_days, tallies.day, side="right")]
        return np.where(decided >= 0, decided == 1, tallies.band >= live)

    def _truth(self, tallies: Tallies, decision: Ints) -> Ints:
        # Applied here and not in SQL, so that changing `unlabelled` restates even frozen days.
        assumed: dict[str, int | Ints] = {"unknown": NONE, "negative": 0, "as_predicted": decision}
        return np.where((tallies.label == NONE) & ~tallies.hidden, assumed[self.model.unlabelled], tallies.label)


def _acted_on(tallies: Tallies, flagged: NDArray[np.bool_]) -> NDArray[np.bool_]:
    if not tallies.has_routes:
        return flagged
    route = tallies.route
    as_decided = (route == Route.AS_DECIDED) | (route == Route.STRAY)
    return np.where(as_decided, flagged, (route != Route.PASSED) & (route != Route.LET_THROUGH))


@dataclass(eq=False)
class MemoryTallies(TallySource):
    """Tallies held in memory, for replays and simulations."""

    name: str
    model: Model
    plan: Plan
    groupings: Mapping[str, Tallies] = field(default_factory=dict)
    part_of: TallySource | None = None
    reviews: "Reviews | None" = field(default=None, kw_only=True)

    @classmethod
    def from_arrow(
        cls, name: str, model: Model, plan: Plan, counted: "pa.Table", reviews: "Reviews | None" = None
    ) -> Self:
        """From a table of the grouping, then the columns that `Tallies.from_rows` takes."""
        rows: dict[str, list[Sequence[Any]]] = {}
        for grouping, *tally in zip(*(column.to_pylist() for column in counted.columns), strict=True):
            rows.setdefault(grouping, []).append(tally)
        groupings = {grouping: Tallies.from_rows(grouping, held) for grouping, held in rows.items()}
        if reviews is None:
            return cls(name, model, plan, groupings)
        weighed = {grouping: reviews.weighed(held, grouping) for grouping, held in groupings.items()}
        return cls(name, model, plan, weighed, reviews=reviews.of(cls(name, model, plan, groupings).tallies))

    def tallies(self, grouping: str, first: int = FIRST_DAY, last: int = LAST_DAY) -> Tallies:
        if grouping not in self.groupings:
            return Tallies.from_rows(grouping, [])
        held = self.groupings[grouping]
        return held[(held.day >= first) & (held.day <= last)]

    def span(self) -> tuple[int, int] | None:
        days = self.tallies(BY_DAY).day
        return (int(days.min()), int(days.max())) if len(days) else None
