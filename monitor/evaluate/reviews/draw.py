"""Chooses the predictions to review, from the tallies alone.

The unlabelled predictions of each day and side are lined up by score and cut into runs, which are short where a
verdict tells most. One is drawn from each run and stands for all of it, so the weights add up exactly.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.errors import UsageError
from monitor.evaluate.counts import FLAGGED, WEIGHT, WEIGHT2, Counts, Floats, N
from monitor.evaluate.plan import BY_BAND, NONE, REPRESENTED, Route
from monitor.evaluate.reviews.codes import STRATA, Codes
from monitor.evaluate.reviews.design import SIDES, sides
from monitor.evaluate.reviews.rates import positive_rates
from monitor.evaluate.tallies import Ints, Tallies, TallySource

# This share of the draw is spread evenly, and is what sees an attack that scores low.
EVEN_SHARE = 0.1
# The draw is aimed at recall, which may ask next to nothing of the flags. Precision needs them.
FLAGGED_SHARE = 0.1
# From each day and side, so that one verdict which never comes does not leave the day untold.
LEAST = 2
# Verdicts that do not come are made up for within a stratum, which has at least so many draws if it can.
_STRATUM_DRAWS = 15


class Picks(NamedTuple):
    """A column each."""

    cell: Ints
    """Its place among the frame's cells."""
    place: Ints
    """Among that cell's predictions, in any order that does not depend on the draw."""
    weight: Floats
    stratum: Ints


def group_of(tallied: TallySource, tallies: Tallies) -> Ints:
    """The same number for tallies of one day and side."""
    return tallies.day * SIDES + sides(tallied, tallies)


@dataclass(frozen=True)
class Frame:
    """The predictions of some days that have no label and have not been drawn."""

    tallied: TallySource
    counted: Tallies
    """All band tallies of those days, as they were counted."""
    cells: Tallies
    """Those to draw from, in the order of their groups and scores."""
    rates: Floats
    labels: int
    """How many labels the rates rest on."""

    @classmethod
    def of(cls, tallied: TallySource, first: int, last: int) -> "Frame | None":
        counted = (tallied.reviews.counted if tallied.reviews else tallied.tallies)(BY_BAND, first, last)
        cells = counted[(counted.label == NONE) & (counted.route != Route.HIDDEN)]
        if not len(cells):
            return None
        keys = (cells.band, cells.decision) if tallied.model.classes else (cells.decision, cells.band)
        cells = cells[np.lexsort((*keys, group_of(tallied, cells)))]
        return cls(tallied, counted, cells, *positive_rates(tallied, cells))

    @property
    def size(self) -> int:
        return int(self.cells.sums[:, N].sum())

    def draw(self, size: int, random: np.random.Generator) -> tuple[Picks, dict[int, float]]:
        """The picks, and for each group that was drawn from before, the share of the say that those draws keep.

        The picks stand for what the earlier draws left, so either alone is unbiased, and so is their blend.
        """
        n, worth, groups = self.cells.sums[:, N], self._worth(), group_of(self.tallied, self.cells)
        keys, places = np.unique(groups, return_inverse=True)
        codes, earlier_groups = Codes.of(self.counted.label), group_of(self.tallied, self.counted)
        parts, kept = [], {}
        for key, count in zip(keys.tolist(), self._shared_out(size, worth, places).tolist(), strict=True):
            own, earlier = np.flatnonzero(groups == key), codes.drawn & (earlier_groups == key)
            ends = _run_ends(n[own], _chances(worth[own], n[own], count), count)
            row = random.integers(ends[:-1], ends[1:])
            starts = np.concatenate([[0], n[own].cumsum()]).astype(np.int64)
            cell = np.searchsorted(starts, row, side="right") - 1
            strata = int(codes.stratum[earlier].max(initial=0)) or min(max(count // _STRATUM_DRAWS, 1), STRATA - 1)
            if before := float(self.counted.sums[earlier, N].sum()):
                kept[key] = before / (before + count) * (count < starts[-1])
            weight = np.diff(ends) * (1.0 - kept.get(key, 0))
            parts.append((own[cell], row - starts[cell], weight, 1 + np.arange(count) * strata // count))
        return Picks(*map(np.concatenate, zip(*parts, strict=True))), kept

    def expected(self, picks: Picks, kept: dict[int, float]) -> Counts:
        """The counts of these days once every verdict is in, if the rates hold."""
        cells, each = self.cells[picks.cell], self.cells.sums[picks.cell] / self.cells.sums[picks.cell, N, None]
        new_share = 1 - np.array([kept.get(key, 0) for key in group_of(self.tallied, cells).tolist()])
        sums, rate = np.zeros(each.shape), self.rates[picks.cell, None]
        sums[:, N], sums[:, WEIGHT] = 1, each[:, WEIGHT] * picks.weight / new_share
        # Earlier draws are taken to tell as much for their size as this one.
        sums[:, WEIGHT2] = sums[:, WEIGHT] ** 2 * new_share
        rest = np.zeros(each.shape)
        rest[:, [N, WEIGHT]] = np.maximum(sums[:, [WEIGHT]] - 1, 0)
        groups = np.unique(group_of(self.tallied, cells), return_inverse=True)[1]
        rest[:, WEIGHT2] = rest[:, N] * (np.bincount(groups) / np.bincount(groups, 1 / picks.weight))[groups]
        right, wrong = np.ones(len(cells), np.int64), np.zeros(len(cells), np.int64)
        if classes := self.tallied.model.classes:
            right, wrong = cells.decided, (cells.decided + 1) % len(classes)
        codes = Codes.of(self.counted.label)
        tallies = Tallies.joined(
            [
                replace(self.counted, label=codes.label)[(codes.label >= 0) & ~codes.drawn],
                replace(cells, label=right, sums=sums * rate),
                replace(cells, label=wrong, sums=sums * (1 - rate)),
                replace(cells, label=np.full(len(cells), REPRESENTED), sums=rest),
            ]
        )
        return self.tallied.count(tallies, np.zeros(len(tallies), np.int64), 1)[0]

    def _worth(self) -> Floats:
        """What the chance of each cell's predictions follows: Neyman's allocation for recall, and the two shares."""
        n, rates = self.cells.sums[:, N], self.rates
        worth = np.sqrt(rates * (1 - rates) * self.cells.sums[:, WEIGHT2] / n) + 1e-300
        if not self.tallied.model.classes:
            flagged = np.isin(self.tallied.outcomes(self.cells), FLAGGED)
            outcomes = np.isin(self.tallied.outcomes(self.counted), FLAGGED)
            positives = (
                (rates * self.cells.sums[:, WEIGHT])[flagged == side].sum()
                + self.counted.sums[(Codes.of(self.counted.label).label == 1) & (outcomes == side), N].sum()
                for side in (False, True)
            )
            # An error in either count moves recall by as much as the other count is large.
            missed, caught = (each + 1 for each in positives)
            worth *= np.where(flagged, missed, caught)
            on_flags, elsewhere = (worth * n)[flagged].sum(), (worth * n)[~flagged].sum()
            worth[flagged] *= max(FLAGGED_SHARE / (1 - FLAGGED_SHARE) * elsewhere / on_flags, 1) if on_flags else 1
        return np.asarray((1 - EVEN_SHARE) * worth / (worth @ n) + EVEN_SHARE / n.sum())

    def _shared_out(self, size: int, worth: Floats, groups: Ints) -> Ints:
        """How many to draw from each group."""
        n = self.cells.sums[:, N]
        rows = np.bincount(groups, n).astype(np.float64)
        least, size = np.minimum(rows, LEAST), min(size, self.size)
        if size < least.sum():
            raise UsageError(
                f"{self.tallied.name}: a sample takes at least {LEAST} flagged and {LEAST} other predictions from each "
                f"day. Give --size {least.sum():.0f} or more, or fewer days."
            )
        over = np.maximum(np.bincount(groups, _chances(worth, n, size) * n) - least, 1e-9)
        room = rows - least
        more = _chances(over / np.maximum(room, 1), room, size - least.sum()) * room
        return np.asarray(least + np.diff(np.floor(np.concatenate([[0], more.cumsum()]) + 0.5)), np.int64)


def _chances(worth: Floats, n: Floats, size: float) -> Floats:
    """In proportion to `worth` but at most 1, so that `size` of the cells' rows are expected."""
    certain = np.zeros(len(n), bool)
    while True:
        chances = np.where(certain, 1, worth * (size - n @ certain) / max(float((worth * n)[~certain].sum()), 1e-300))
        if not (chances > 1).any():
            return chances
        certain |= chances > 1


def _run_ends(n: Floats, chances: Floats, count: int) -> Ints:
    """From 0 to the number of rows: the ends of `count` runs, whose rows' chances each add up to about 1."""
    rows, expected = (np.concatenate([[0], each.cumsum()]) for each in (n, n * chances))
    spare = np.interp(np.arange(count + 1), expected, rows).round() - np.arange(count + 1)
    # Rounding must leave no run empty.
    return np.asarray(np.minimum(np.maximum.accumulate(spare), rows[-1] - count) + np.arange(count + 1), np.int64)
