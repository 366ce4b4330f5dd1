"""Each day's counts as evidence about a floor, whatever the metric, the weights and the labels still to come.

A day becomes so many good and bad cases, and the chance that a case is bad if the model is exactly at its
floor. A side whose cases weigh more, or whose labels are mostly still to come, counts for fewer cases.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from monitor.config.model import Floor
from monitor.evaluate.counts import UNSEEN, Floats, safe_divide
from monitor.evaluate.late.delay import Delay
from monitor.evaluate.late.overdispersion import overdispersion
from monitor.evaluate.late.pools import ACTED_ON, APPROVED, CLOSED, LET_THROUGH
from monitor.evaluate.late.strata import LABELS, Cells
from monitor.metrics import METRICS

# The error of a learned delay is shared by all days, so it weighs more than it seems to on any one of them.
# It is as large as that of the labels themselves when the delay was learned from so many days.
LEARNING_ERROR_DAYS = 7
# A day with less than this share of its labels says little, and most of that is the curve's error.
MIN_KNOWN = 0.005
# The days by which favourable labels may run late before their lack counts against the model. The wait is short
# where that lack is the only sign of a drop, as it is for precision if only frauds are reported.
SHORT_SLIP, LONG_SLIP = 2, 14
MIN_FOR_A_RATE = 30


@dataclass(frozen=True)
class Evidence:
    """Arrays shaped (group, day)."""

    good: Floats
    bad: Floats
    chance: Floats
    """That a case is bad, for a model at its floor."""
    cases: Floats
    """The effective sample size, before days are allowed to differ."""
    value: Floats
    """The good share, once all labels are in; 0 on a day without cases."""
    mistakes: Floats
    """The bad cases as seen, unweighted."""
    clump: Floats
    """How many of them come as one."""
    estimated: np.ndarray
    """Shaped (day), like those that follow."""
    hopeful: np.ndarray
    """Whether some of the labels expected are in the model's favour."""
    doubted: np.ndarray
    """Whether labels may be missing in a number that is not known. Such a day proves a drop or nothing."""

    def __getitem__(self, days: slice) -> "Evidence":
        return Evidence(*(getattr(self, column.name)[..., days] for column in fields(self)))

    @property
    def surplus(self) -> Floats:
        """The bad cases beyond those of a model at its floor."""
        return self.bad - (self.good + self.bad) * self.chance

    def pooled(self, chosen: Any) -> tuple[Floats, Floats]:
        """The good share and the cases of the chosen days, for each group."""
        cases = (self.cases * chosen).sum(axis=1)
        return safe_divide((self.cases * chosen * self.value).sum(axis=1), cases), cases


def weigh(
    cells: Cells, floor: Floor, delay: Delay, holdout: float | None, unseen: float
) -> tuple[Evidence, list[Evidence]]:
    """The days as they most likely are, and the readings of them that may prove a drop.

    Those allow for favourable labels running late. There are two if fast mistakes could prove a drop before slow
    ones are in. `unseen` of today's predictions are dated later than now.
    """
    scales = _Scales(cells, floor, delay, holdout)
    known = cells.known(delay) if delay.learned else np.ones((len(cells.days), *scales.worth.shape))
    # Nobody knows how far along today's labels are.
    known[cells.days == delay.today] = 1
    likely, harmful = scales.read(known, unseen), cells.telling & (scales.worth < 0)
    if not delay.learned:
        return likely, [likely]
    readings = [known] + [np.where(harmful, 1.0, known)] * (len(set(cells.streams[harmful].tolist())) > 1)
    soon = (cells.telling & (scales.moves[1] < 0)).any() or harmful[cells.production == ACTED_ON].any()
    slipped = np.minimum(cells.known(delay, SHORT_SLIP if soon else LONG_SLIP), known - scales.overdue)
    excused, *others = (scales.read(each, unseen, slipped) for each in readings)
    # A day that meets the floor only by the benefit of the doubt says nothing, and so cannot end or dilute a drop.
    tells = (excused.surplus >= 0) | (likely.surplus <= 0)
    return likely, [replace(excused, good=excused.good * tells, bad=excused.bad * tells), *others]


class _Scales:
    def __init__(self, cells: Cells, floor: Floor, delay: Delay, holdout: float | None) -> None:
        self.cells, self.delay, self.of_amounts = cells, delay, METRICS[floor.metric].of_amounts
        self.sides = (cells.hits, cells.rest) if floor.max is None else (cells.rest, cells.hits)
        self.p = min(max(floor.bound if floor.max is None else 1 - floor.bound, 1e-9), 1 - 1e-9)
        self.moves = [cells.moves(side) for side in self.sides]
        # What a label does to the margin over the floor.
        self.worth = (1 - self.p) * self.moves[0] - self.p * self.moves[1]
        self.holdout, self.overdue = holdout, cells.overdue(delay)
        self.seen = [cells.sum(cells.weight, side) for side in self.sides]
        self.units, self.heavier = self._units(self.seen)
        if cells.verdict_units:
            self._allow_for_sample(cells.verdict_units[:: 1 if floor.max is None else -1])

    def read(self, known: Floats, unseen: float, slipped: Floats | None = None) -> Evidence:
        cells, p, today = self.cells, self.p, self.cells.days == self.delay.today
        doubted = cells.doubted(self.delay) if self.delay.unlearned else np.zeros(known.shape, bool)
        usable = (known >= MIN_KNOWN).all(axis=(1, 2))
        # Days that no label has reached yet would look perfect, and hide what the days before them prove.
        labelled = cells.n[:, :, cells.production != CLOSED, LABELS].any(axis=(0, 2, 3))
        reached = cells.days <= cells.days[labelled].max(initial=0)
        usable &= reached | ~doubted.any(axis=(1, 2))
        known = np.maximum(known, MIN_KNOWN)
        coming = cells.weight[..., LABELS] * (1 / known - 1)
        coming = np.maximum(coming, self._benefit(known, doubted | today[:, None, None], slipped))
        final = cells.completed(coming) if coming.any() else cells.weight
        good, bad = (cells.sum(final, side) * usable for side in self.sides)
        mistakes = cells.sum(cells.n, self.sides[1])
        if unseen:
            bad = bad * np.where(today, 1 - np.minimum(unseen / np.maximum(mistakes, 1), 1), 1)

        units, clump = self._with_delay(known) if self.delay.learned else (self.units, 1.0)
        good_unit, bad_unit = (unit * self.heavier for unit in units)
        whole, unit = np.maximum(good + bad, 0), (1 - p) * good_unit + p * bad_unit
        settled = ~today & (known > 0.5).all(axis=(1, 2)) & ~doubted.any(axis=(1, 2))
        usual, dispersion = _day_to_day(good, whole, good_unit, bad_unit, settled, known.min(axis=(1, 2)))
        return Evidence(
            good / good_unit / dispersion,
            bad / bad_unit / dispersion,
            (1 - p) * good_unit / unit,
            whole / unit,
            np.nan_to_num(safe_divide(good, whole)),
            mistakes * usable,
            np.broadcast_to(usual * clump, whole.shape),
            np.asarray((known < 0.98).any(axis=(1, 2)) & usable),
            np.asarray(((known - self.overdue < 0.98) & (self.worth > 0)).any(axis=(1, 2))),
            np.asarray(doubted.any(axis=(1, 2))),
        )

    def _benefit(self, known: Floats, doubted: np.ndarray, slipped: Floats | None) -> Floats | float:
        """The benefit of the doubt: favourable labels come at their usual rate, or else all do."""
        cells = self.cells
        excused = np.where(doubted, 1.0, 0.0 if slipped is None else 1 - slipped) * (self.worth > 0)
        if not (excused * cells.room).any():
            return 0.0
        labelled, size = cells.weight[..., LABELS], cells.n.sum(axis=-1, keepdims=True)
        labels, due = ((each * ~doubted).sum(axis=1, keepdims=True) for each in (labelled, size * known))
        usual = size * labels / np.maximum(due, 1)
        lacking = np.where(doubted & (due < MIN_FOR_A_RATE), np.inf, np.minimum(usual - labelled, usual * excused))
        return np.asarray((excused > 0) * np.clip(lacking, 0, cells.room))

    def _units(self, seen: list[Floats]) -> tuple[list[Floats], Floats]:
        """What one case weighs on each side, and how much heavier than that each day's are.

        Units come from all the days, since on any one the heavy cell may be empty.
        """
        cells, rate = self.cells, self.holdout or 1
        let_through = (cells.production == LET_THROUGH)[:, None]
        # How many are let through is chance. Were a day with many to count as heavier, those with few would prevail.
        squares = [cells.sum(cells.weight2, side**2 * np.where(let_through, rate, 1)) for side in self.sides]
        units = self._usual_units(seen, squares)
        own = [safe_divide(square, sums) / unit for square, sums, unit in zip(squares, seen, units, strict=True)]
        heavier = np.fmax(np.fmax(*own), 1)
        for place, side in enumerate(self.sides):
            if self.holdout and (reach := side[self._may_be_held(LET_THROUGH)]).any():
                # With one more than was seen, since the few that are let through may all be on the other side.
                unseen = units[place] * reach.max() / rate
                square = cells.sum(cells.weight2, side**2).sum(axis=1, keepdims=True) + unseen**2
                units[place] = square / (seen[place].sum(axis=1, keepdims=True) + unseen)
        return units, heavier

    def _allow_for_sample(self, verdict_units: list[Floats]) -> None:
        """On a sampled day the units follow the sample's size, and not what it happened to find among the reports."""
        for place, (side, daily) in enumerate(zip(self.sides, verdict_units, strict=True)):
            sampled = daily > 0
            seen, squares, total = (
                np.where(sampled, each, 0).sum(axis=1, keepdims=True)
                for each in (self.seen[place], self.cells.sum(self.cells.weight2, side**2), daily)
            )
            usual = safe_divide(total, sampled.sum(axis=1, keepdims=True))
            unit = safe_divide(squares + UNSEEN * usual**2, seen + UNSEEN * usual)
            heavier = 1 if self.of_amounts else np.fmax(daily / usual, 1)
            self.units[place] = np.where(sampled, unit * heavier, self.units[place])
            self.heavier = np.where(sampled, 1.0, self.heavier)

    def _may_be_held(self, production: int) -> np.ndarray:
        return np.asarray((self.cells.production == production) & (self.cells.used | (self.cells.flagged == 1)))

    def _usual_units(self, seen: list[Floats], squares: list[Floats]) -> list[Floats]:
        units = []
        for sums, square in zip(seen, squares, strict=True):
            # One great fraud must not set the unit for months.
            usual = ~(
                self.of_amounts
                & (square == square.max(axis=1, keepdims=True))
                & (square.sum(axis=1, keepdims=True) > square)
            )
            sums, square = (sums * usual).sum(axis=1), (square * usual).sum(axis=1)
            units.append(np.where(sums > 0, safe_divide(square, sums), safe_divide(square.sum(), sums.sum())))
        heaviest = np.nan_to_num(np.fmax(*units), nan=1.0)
        for place, side in enumerate(self.sides):
            # A holdout has no pool of its own where it is a share of all flags.
            held = self.cells.production.max() == APPROVED and side[self._may_be_held(ACTED_ON)].any()
            unseen = heaviest / (self.holdout if self.holdout and held else 1)
            units[place] = np.where(units[place] > 0, units[place], unseen)[:, None]
        return units

    def _with_delay(self, known: Floats) -> tuple[list[Floats], float]:
        """Heavier units for labels that come in clumps, and for days that lack some; and the mistakes' clump."""
        cells, p = self.cells, self.p
        n, weight, weight2 = (each.sum(axis=0) for each in (cells.n, cells.weight, cells.weight2))
        # The make-up of a usual day, with half a label in each cell so that none is ruled out.
        grown = n.sum() / np.maximum((n.sum(axis=(1, 2))[:, None, None] * known).sum(axis=0), 1) * cells.telling
        one = weight[..., LABELS].sum() / max(n[..., LABELS].sum(), 1) or 1.0
        labels = weight[..., LABELS].sum(axis=0)
        final, final2 = (labels + one / 2) * grown, (weight2[..., LABELS].sum(axis=0) + one**2 / 2) * grown
        added = (final - labels) * cells.telling
        totals = [
            max(float((weight.sum(axis=0) * side).sum() + (added * moves).sum()), 1e-9)
            for side, moves in zip(self.sides, self.moves, strict=True)
        ]
        error, clump = np.ones(known.shape[1:]), np.zeros(known.shape[1:])
        for outcome, stream in self.delay.learned.items():
            error[cells.streams == outcome] += LEARNING_ERROR_DAYS / max(stream.days, 1)
            clump[(cells.streams == outcome) & cells.telling] = stream.clump
        variance = self.worth**2 * final2 * error * (1 / known - 1)
        # The variance goes to the side that such labels join, or else to the one that they leave.
        on_good = (self.moves[0] > 0) | ((self.moves[0] < 0) & (self.moves[1] == 0))
        heavier, size = [], 1.0
        for unit, side, mine, total, lever in zip(
            self.units, self.sides, (on_good, ~on_good), totals, (1 - p, p), strict=True
        ):
            usual = safe_divide((weight2.sum(axis=0) * side**2).sum(), (weight.sum(axis=0) * side).sum())
            extra = (variance * mine).sum(axis=(1, 2)) / (lever**2 * total * np.nan_to_num(usual, nan=one))
            size = float((clump * mine).max() or max(clump.max(), 1))
            heavier.append(unit * (1 + extra) * size)
        return heavier, size


def _day_to_day(
    good: Floats, whole: Floats, good_unit: Floats, bad_unit: Floats, settled: np.ndarray, known: Floats
) -> tuple[Floats, Floats]:
    """Each group's overdispersion beyond its units, as the settled days show it, and then each day's.

    Clumps keep it the same on any day, while a moving ratio makes it grow with the day. The greater is taken.
    """
    usual = np.clip(safe_divide((good * settled).sum(axis=1), (whole * settled).sum(axis=1)), 0, 1)[:, None]
    variance = whole * usual * (1 - usual) * ((1 - usual) * good_unit + usual * bad_unit)
    residuals = np.where(settled, safe_divide(good - usual * whole, np.sqrt(variance)), np.nan)
    tells = ~np.isnan(residuals)
    typical = safe_divide((whole * tells).sum(axis=1), tells.sum(axis=1))[:, None]
    factor = overdispersion(residuals)[:, None]
    return factor, 1 + (factor - 1) * known * np.fmax(safe_divide(whole, typical), 1)
