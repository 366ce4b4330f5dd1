"""The labels that each provisional day still expects, spread over the tallies of any grouping.

A stream's labels are its predictions times the rate of their scores, times the day's level, times the share that
has come. Segments, score ranges and amounts each have a further level of their own, and add up to the whole model.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from monitor.evaluate.counts import AMOUNT, FLAGGED, FN, TP, WEIGHT, WEIGHT2, Z_95, Floats, N, safe_divide
from monitor.evaluate.grouping import distinct_rows, summed
from monitor.evaluate.late.calibration import quantile_edges, ranks_by_era, rates_by_era
from monitor.evaluate.late.chain_ladder import LEARNING_DAYS
from monitor.evaluate.late.delay import Delay, known_now
from monitor.evaluate.late.level import Level, allowing_for_step, fit_level, jump_chances
from monitor.evaluate.late.pools import in_pool, is_positive, streams_of
from monitor.evaluate.late.streams import Overdue, Stream
from monitor.evaluate.plan import BY_BAND, BY_DAY, NONE, Route
from monitor.evaluate.tallies import Ints, Tallies, TallySource
from monitor.evaluate.versions import eras

MEASURES = (WEIGHT, AMOUNT)
# The relative error allowed for a delay that has drifted since it was learned.
DRIFT = 0.05
# A broken model misses cases wherever their scores lie, so this share of a stream is spread evenly over them.
_EVEN_SHARE = 0.1
_SCORE_RANGES = 5
# Places on the last axis of `Outstanding.sizes`. The bounds are 95% ones, and add up over days.
MEAN, ROOM, DOWN, UP, OWN_DOWN, OWN_UP, VARIANCE, UNIT = range(8)


@dataclass(frozen=True)
class Outstanding:
    """A row for each kind of label that a day, value, band and decision may still get."""

    cells: Tallies
    """With that label. Their sums tell only what one of their predictions weighs."""
    stream: Ints
    sizes: Floats
    """Shaped (row, measure, 8). DOWN and UP are the whole model's errors, and OWN_* those of the row's group."""
    overturned: Floats
    """The share that will replace a negative label."""
    unknown: np.ndarray
    """Where too little is known of the delay: anything up to ROOM may come."""

    @classmethod
    def empty(cls, none: Tallies) -> Self:
        return cls(none, none.day, np.zeros((0, len(MEASURES), 8)), np.zeros(0), np.zeros(0, bool))

    @classmethod
    def joined(cls, parts: list["Outstanding"]) -> Self:
        columns = zip(*((part.stream, part.sizes, part.overturned, part.unknown) for part in parts), strict=True)
        return cls(Tallies.joined([part.cells for part in parts]), *map(np.concatenate, columns))

    def __getitem__(self, chosen: np.ndarray) -> "Outstanding":
        columns = self.stream, self.sizes, self.overturned, self.unknown
        return Outstanding(self.cells[chosen], *(column[chosen] for column in columns))

    def merged(self, *keys: Ints) -> tuple["Outstanding", Ints]:
        """With the rows added up that differ in none of these keys, and only in band. Also the first row of each."""
        cells = self.cells
        first, places = distinct_rows(cells.day, cells.decision, cells.label, self.stream, self.unknown, *keys)
        one, sizes = self[first], summed(self.sizes, places, len(first))
        sizes[..., UNIT] = one.sizes[..., UNIT]
        return replace(one, cells=replace(one.cells, sums=summed(cells.sums, places, len(first))), sizes=sizes), first

    def as_tallies(self, amounts: Floats) -> Tallies:
        """What these amounts, shaped (row, measure), add to the tallies and take from them: three for each row."""
        sums = np.zeros_like(self.cells.sums)
        sums[:, MEASURES] = amounts
        gained = sums.copy()
        gained[:, [measure + 1 for measure in MEASURES]] = amounts * self.sizes[..., UNIT]
        # A holdout's error is told from the squared weights, so these leave the outcome that was assumed.
        heavy = (self.cells.route == Route.LET_THROUGH) * safe_divide(*self.cells.sums[:, [WEIGHT2, WEIGHT]].T)
        sums[:, WEIGHT2] = sums[:, WEIGHT] * np.nan_to_num(heavy)
        lost = ((NONE, 1 - self.overturned), (0, self.overturned))
        return Tallies.joined(
            [replace(self.cells, sums=gained)]
            + [replace(self.cells, label=np.full(len(sums), label), sums=-sums * part[:, None]) for label, part in lost]
        )


class _Daily(NamedTuple):
    """One measure of one stream, for the whole model."""

    final: Floats
    """The rate at which each day's labels come, in all."""
    down: Floats
    up: Floats
    variance: Floats
    """These three are relative to it."""
    unit: float

    @classmethod
    def of(cls, expected: Floats, level: Level, unit: float) -> Self:
        down, up, variance = level.errors[:, 0]
        return cls(expected * level.mean[0], down, up, variance, unit)


class _Split(NamedTuple):
    """How one measure of one stream's labels lies over a pool's groups."""

    usual: Floats
    """Shaped (group, day). Only the proportions count."""
    errors: Floats
    """Shaped (3, group, day): down, up and the variance, relative to that."""


class _Pool:
    """One grouping's tallies of the predictions that a stream's labels come for, merged over their labels."""

    def __init__(self, tallied: TallySource, tallies: Tallies, outcome: int, days: Ints, eras: Ints) -> None:
        self.rows = rows = tallies[in_pool(tallied, tallies, outcome)]
        self.outcome, self.classes, self.days = outcome, bool(tallied.model.classes), days
        values = rows.distinct()[1]
        first, self._cell = distinct_rows(rows.day, values, np.unique(rows.band, return_inverse=True)[1], rows.decision)
        self.cells, self.values, self.day = rows[first], values[first], rows.day[first] - days[0]
        self.own = streams_of(tallied, rows) == outcome
        # A pool holds both of the model's own decisions where production did not follow it.
        self.sides = (np.isin(tallied.outcomes(self.cells), FLAGGED) & (not self.classes)).astype(np.int64)
        self.n = self.sum(N, rows.label >= NONE)
        self.eras = eras[self.day]
        ranks = ranks_by_era(self.cells.band, self.eras, self.n)
        self.scores = self.cells.decision.astype(np.float64) if self.classes else ranks

    def sum(self, measure: int, chosen: np.ndarray) -> Floats:
        return np.maximum(np.bincount(self._cell, self.rows.sums[:, measure] * chosen, len(self.cells)), 0.0)

    def daily(self, each: Floats, groups: Ints | int = 0, size: int = 1) -> Floats:
        """Shaped (group, day)."""
        sums = np.bincount(groups * len(self.days) + self.day, each, size * len(self.days))
        return sums.astype(np.float64).reshape(size, -1)

    def by_side(self, each: Floats) -> Floats:
        """Shaped (side, day)."""
        return self.daily(each, self.sides, 2)

    def rates(self, known: Floats, unit: float) -> Floats:
        seen, due = self.sum(WEIGHT, self.own), self.n * known[self.day]
        rates = np.zeros(len(self.cells))
        for side in (self.sides == each for each in np.unique(self.sides)):
            by_score = rates_by_era(self.scores[side], self.eras[side], self.n[side], seen[side], due[side], unit)
            rates[side] = (1 - _EVEN_SHARE) * by_score + _EVEN_SHARE * seen[side].sum() / max(due[side].sum(), 1)
        return rates

    def room(self, measure: int, overturns: bool) -> Floats:
        return self.sum(measure, (self.rows.label == NONE) | ((self.rows.label == 0) & overturns))

    def groups(self, grouping: str) -> Ints:
        """The parts that have a level of their own."""
        if grouping == BY_DAY:
            return np.unique(self.scores if self.classes else self.sides, return_inverse=True)[1]
        if grouping == BY_BAND:
            edges = quantile_edges(self.scores, self.sum(WEIGHT, self.own), _SCORE_RANGES)
            return np.searchsorted(edges, self.scores, side="right")
        return self.values

    def labels(self) -> tuple[Ints, Ints, Floats]:
        """The cells, the labels that each may get, and their shares. Wrong answers follow those so far."""
        each, decision = np.arange(len(self.cells)), self.cells.decision
        if not self.classes or self.outcome == TP:
            label = decision if self.classes else np.full(len(each), int(is_positive(self.outcome)))
            return each, label, (label >= 0).astype(np.float64)
        wrong, size = self.rows[self.own], int(max(self.rows.label.max(initial=0), decision.max(initial=0))) + 2
        mistaken = np.bincount((wrong.decision + 1) * size + wrong.label, wrong.sums[:, N], size**2).reshape(size, -1)
        mistaken = np.where(
            mistaken.any(axis=1, keepdims=True), mistaken, mistaken.sum(axis=0) * (1 - np.eye(size, k=-1))
        )
        cell, label = np.nonzero((mistaken > 0)[decision + 1])
        return cell, label, safe_divide(mistaken, mistaken.sum(axis=1, keepdims=True))[decision[cell] + 1, label]


class Nowcast:
    def __init__(self, tallied: TallySource, delay: Delay) -> None:
        assert delay.last is not None
        self.tallied, self.delay = known_now(tallied, delay), delay
        self.provisional_from = delay.today - delay.maturity_days
        # The same days lend their rates whatever is asked, so that a day's estimate is always the same.
        self.days = np.arange(min(self.provisional_from, delay.last) - LEARNING_DAYS, delay.last + 1)
        self._pools: dict[tuple[str, int], _Pool] = {}
        self._outstanding: dict[str, Outstanding] = {}
        self._splits: dict[tuple[str, int], tuple[Ints, Floats, list[_Split]]] = {}

    def outstanding(self, grouping: str) -> Outstanding:
        if grouping not in self._outstanding:
            outcomes = sorted({*self.delay.learned, *self.delay.unlearned}) or [FN]
            self._outstanding[grouping] = Outstanding.joined([self._spread(grouping, each) for each in outcomes])
        return self._outstanding[grouping]

    def _pool(self, grouping: str, outcome: int) -> _Pool:
        if (grouping, outcome) not in self._pools:
            tallies = self.tallied.exact(grouping, int(self.days[0]), int(self.days[-1]), None)
            if reviews := (self.tallied.part_of or self.tallied).reviews:
                tallies = tallies[~reviews.speaks_for(tallies)]
            self._pools[grouping, outcome] = _Pool(self.tallied, tallies, outcome, self.days, self._eras)
        return self._pools[grouping, outcome]

    @cached_property
    def _eras(self) -> Ints:
        return eras(self.tallied, int(self.days[0]), int(self.days[-1]), lead=0).of(self.days)

    def _known(self, outcome: int) -> Floats:
        return np.where(self.days >= self.provisional_from, self.delay.known(outcome, self.days), 1.0)

    @cached_property
    def _fits(self) -> dict[int, list[_Daily]]:
        """For each stream, its weight and then its amount, if it has one."""
        counts = self.tallied.daily(int(self.days[0]), int(self.days[-1]))
        jumps = jump_chances(counts.flagged, counts.volume, np.diff(self._eras, prepend=self._eras[0]) != 0)
        return {outcome: self._fit(outcome, stream, jumps) for outcome, stream in self.delay.learned.items()}

    def _fit(self, outcome: int, stream: Stream, jumps: Floats) -> list[_Daily]:
        pool, known = self._pool(BY_BAND, outcome), self._known(outcome)
        pool = pool if len(pool.cells) else self._pool(BY_DAY, outcome)
        unit = stream.unit * stream.clump
        expected = pool.daily(pool.n * pool.rates(known, unit))
        weight, amount = (pool.daily(pool.sum(measure, pool.own)) for measure in MEASURES)
        level = allowing_for_step(fit_level(weight, expected, known, unit, jumps), weight, expected * known, unit)
        fits = [_Daily.of(expected[0], level, unit)]
        if amount.sum() > 0 and weight.sum() > 0:
            unit = stream.clump * pool.sum(AMOUNT + 1, pool.own).sum() / amount.sum()
            # A day's amount is set against the labels that it has, so that this level is only that of their size.
            size = amount.sum() / weight.sum()
            sized = _Daily.of(fits[0].final * size, fit_level(amount, weight * size, np.ones(len(known)), unit), unit)
            down, up = np.hypot(sized.down, fits[0].down), np.hypot(sized.up, fits[0].up)
            fits.append(sized._replace(down=down, up=up, variance=sized.variance + fits[0].variance))
        return fits

    def _split(self, grouping: str, outcome: int) -> tuple[Ints, Floats, list[_Split]]:
        """Each cell's group and rate, and how each measure lies over the groups."""
        if (grouping, outcome) not in self._splits:
            pool, known, fits = self._pool(grouping, outcome), self._known(outcome), self._fits[outcome]
            groups, rates = pool.groups(grouping), pool.rates(known, fits[0].unit)
            size, splits = int(groups.max(initial=0)) + 1, []
            usual, errors = pool.daily(pool.n * rates, groups, size), np.zeros((3, size, len(known)))
            for measure, fit in zip(MEASURES, fits, strict=False):
                if size > 1:
                    expected = _shares(usual) * fit.final
                    level = fit_level(pool.daily(pool.sum(measure, pool.own), groups, size), expected, known, fit.unit)
                    usual, errors = expected * level.mean, level.errors
                splits.append(_Split(usual, errors))
            self._splits[grouping, outcome] = groups, rates, splits
        return self._splits[grouping, outcome]

    def _final(self, outcome: int, place: int = 0) -> Floats:
        """Shaped (side, day): the rate at which one measure of a stream's labels comes, in all."""
        final, sides = self._fits[outcome][place].final, np.unique(self._pool(BY_DAY, outcome).sides)
        if len(sides) > 1:
            return _shares(self._split(BY_DAY, outcome)[2][place].usual) * final
        return np.outer(np.isin((0, 1), sides), final)

    @cached_property
    def _to_come(self) -> dict[int, tuple[Floats, Floats]]:
        """For each stream, shaped (side, day): the share of its rate still to come, and the part that overturns.

        Labels can come only for predictions that lack one, so a side that has got more than was due gets fewer. Nearly
        all of one side may be positive, and the labels that it has no room for do not come for the other instead.
        """
        learned, found = self.delay.learned, {}
        due = {outcome: self._final(outcome) * (1 - self._known(outcome)) for outcome in learned}
        for outcome in learned:
            pool, overturns = self._pool(BY_DAY, outcome), outcome in self.delay.overturning
            rivals = [o for o in learned if pool.classes or o // 2 == outcome // 2]
            sharing = [outcome] if overturns else [o for o in rivals if o not in self.delay.overturning]
            surplus = sum(
                own.by_side(own.sum(WEIGHT, own.own)) - self._final(o) + due[o]
                for o in sharing
                for own in [self._pool(BY_DAY, o)]
            )
            room, unlabelled = (pool.by_side(pool.room(WEIGHT, each)) for each in (overturns, False))
            fits = np.nan_to_num(safe_divide(room, np.maximum(room + surplus, sum(due[o] for o in sharing))))
            free = np.maximum(unlabelled - sum(due[o] for o in rivals if o != outcome), 0)
            overturned = np.nan_to_num(safe_divide(np.maximum(due[outcome] * fits - free, 0), due[outcome] * fits))
            found[outcome] = (1 - self._known(outcome)) * fits, overturned * overturns
        return found

    def _spread(self, grouping: str, outcome: int) -> Outstanding:
        pool, delay = self._pool(grouping, outcome), self.delay
        sizes, overturned = np.zeros((len(pool.cells), len(MEASURES), 8)), np.zeros(len(pool.cells))
        for place, measure in enumerate(MEASURES):
            sizes[:, place, ROOM] = pool.room(measure, outcome in delay.overturning)
        waiting = (pool.cells.day >= self.provisional_from) & (sizes[:, 0, ROOM] > 0)
        if stream := delay.learned.get(outcome):
            self._share_out(pool, grouping, stream, sizes)
            overturned = self._to_come[outcome][1][pool.sides, pool.day]
            if stream.overdue:
                self._allow_for_overdue(pool, stream, stream.overdue, sizes)
            waiting &= (self._known(outcome)[pool.day] < 1) | (sizes[:, 0, UP] > 0)
        else:
            waiting &= (outcome in delay.unlearned) & (pool.cells.day >= delay.doubt_from)
        cell, label, share = pool.labels()
        kept = waiting[cell] & (share > 0)
        cell, label, share = cell[kept], label[kept], share[kept]
        sizes = sizes[cell]
        sizes[..., MEAN:UNIT] *= share[:, None, None]
        cells, unknown = replace(pool.cells[cell], label=label), np.full(len(cell), stream is None)
        return Outstanding(cells, np.full(len(cell), outcome), sizes, overturned[cell], unknown)

    def _share_out(self, pool: _Pool, grouping: str, stream: Stream, sizes: Floats) -> None:
        """Fill in each cell's part of what its day expects."""
        known, to_come, day = self._known(pool.outcome), self._to_come[pool.outcome][0], pool.day
        groups, rates, splits = self._split(grouping, pool.outcome)
        size = len(splits[0].usual)
        # The chain ladder's own error grows as the share that it extrapolates shrinks.
        lacking = np.maximum(1 - known, 0.01)
        method = Z_95**2 * (stream.clump / (stream.labels * lacking) + DRIFT**2) + (stream.tail / lacking) ** 2
        for place, (fit, (usual, own)) in enumerate(zip(self._fits[pool.outcome], splits, strict=True)):
            room = sizes[:, place, ROOM]
            within = sizes[:, 0, ROOM] * rates / np.maximum(1 - rates * known[day], 0.05)
            within = np.nan_to_num(safe_divide(within, pool.daily(within, groups, size)[groups, day]))
            mean = _fill(pool, within * usual[groups, day], room, self._final(pool.outcome, place) * to_come)
            whole = pool.daily(mean)[0, day]
            chance = fit.unit * np.clip(1 - np.nan_to_num(safe_divide(mean, room)), 0.1, 1)
            sizes[:, place, MEAN], sizes[:, place, UNIT] = mean, fit.unit
            sizes[:, place, DOWN] = mean * np.sqrt(fit.down**2 + method)[day]
            sizes[:, place, UP] = mean * np.sqrt(fit.up**2 + method)[day]
            sizes[:, place, OWN_DOWN], sizes[:, place, OWN_UP] = mean * own[:2, groups, day]
            group = pool.daily(mean, groups, size)[groups, day]
            varies = whole * fit.variance[day] + group * own[2, groups, day] * _rest(group, whole)
            sizes[:, place, VARIANCE] = mean * (chance + varies)

    def _allow_for_overdue(self, pool: _Pool, stream: Stream, overdue: Overdue, sizes: Floats) -> None:
        """The interval runs from none of them coming to all of them."""
        if overdue.expected:
            lost = safe_divide(stream.on(overdue.share, self.days), 1 - self._known(pool.outcome))
            sizes[..., DOWN] = np.fmax(sizes[..., DOWN], sizes[..., MEAN] * lost[pool.day, None])
        most = stream.on(overdue.to_come, self.days) * pool.daily(pool.n)[0]
        filled = np.minimum(np.nan_to_num(safe_divide(most, pool.daily(sizes[:, 0, ROOM])[0])), 1)
        sizes[..., UP] = np.maximum(sizes[..., UP], sizes[..., ROOM] * filled[pool.day, None] - sizes[..., MEAN])


def _shares(amounts: Floats) -> Floats:
    return np.nan_to_num(safe_divide(amounts, amounts.sum(axis=0)))


def _rest(part: Floats, whole: Floats) -> Floats:
    return 1 - np.nan_to_num(safe_divide(part, whole))


def _fill(pool: _Pool, weights: Floats, room: Floats, totals: Floats) -> Floats:
    """Share out the total of each side and day by these weights. What a cell has no room for goes to the others."""
    given = np.zeros(len(weights))
    for _ in range(4):
        open_ = weights * (given < room)
        more = safe_divide(totals - pool.by_side(given), pool.by_side(open_))
        given = np.minimum(given + open_ * np.maximum(np.nan_to_num(more), 0)[pool.sides, pool.day], room)
    return given
