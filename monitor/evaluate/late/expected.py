"""What days without labels should come to, from their scores alone, if scores mean what they did on earlier days."""

from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np

from monitor.evaluate.counts import FLAGGED, FN, FP, LABELLED, TN, TP, WEIGHT, Counts, Floats, N, safe_divide
from monitor.evaluate.late.calibration import Calibration
from monitor.evaluate.late.chain_ladder import LEARNING_DAYS, MIN_LABELS
from monitor.evaluate.late.delay import LONGEST_LOOK_BACK, Delay, known_now, learn_delay
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.late.pools import ACTED_ON, LET_THROUGH, is_positive, pools_of
from monitor.evaluate.plan import BY_BAND, BY_DAY, UNSCORED, UNTOLD, WITHHELD, Route
from monitor.evaluate.tallies import Ints, Tallies, TallySource
from monitor.evaluate.versions import eras

EXPECTED = ("precision", "recall")
# No labels come to correct these rates, so they are hardly drawn towards the overall one.
_PRIOR = 1e-3
# Scores also shift within a range, so each band has its own rate. That of its range counts as so many predictions.
_RANGE_ROWS = 10
# Scores mean something else once their rate of labels has moved by this factor, which seasons and clumps seldom do.
_OTHER_MEANING = 1.5


class Expectation:
    """For steps of days, each from one of `starts` to the next, and the last to `last`.

    A step has one if it has scores, and any of its days is provisional or has no label. It is calibrated on the days
    before it, so its own labels play no part, and only on those whose scores meant the same.
    """

    def __init__(self, tallied: TallySource, now: datetime, starts: Ints, last: int) -> None:
        self.tallied, self.starts = tallied, starts
        self._tallies = Tallies.from_rows(BY_BAND, [])
        if tallied.model.classes:
            return
        first, provisional_from = int(starts[0]), first_provisional(tallied, now)
        counts, days = tallied.daily(first, last), np.arange(first, last + 1)
        lacking = ((days >= provisional_from) | (counts.of(measure=LABELLED) == 0)) & (counts.volume > counts.unscored)
        wanted = np.unique(self._steps(days[lacking]))
        if not len(wanted):
            return
        delay = learn_delay(tallied, now)
        known = known_now(tallied, delay)
        labelled = _labelled_days(known, int(starts[wanted[0]]), last)
        wanted = wanted[starts[wanted] > labelled.min(initial=last)]
        if not len(wanted):
            return
        ends = labelled[np.searchsorted(labelled, starts[wanted]) - 1] + 1
        begins = np.minimum(ends, provisional_from) - LEARNING_DAYS
        asked = tallied.exact(BY_BAND, int(starts[wanted[0]]), last, None)
        asked = asked[np.isin(self._steps(asked.day), wanted)]
        earlier = known.exact(BY_BAND, int(begins[0]), int(ends[-1]) - 1, None)
        earlier = earlier[earlier.label != UNTOLD]
        if tallied.model.unlabelled == "unknown" and not delay.late:
            earlier = earlier[np.isin(earlier.day, labelled)]
        bands = np.union1d(asked.band, earlier.band)
        days = np.arange(begins[0], last + 1)
        found = eras(tallied, int(days[0]), last, lead=0)
        era, wider = found.of(days), found.by_deliberate_changes().of(days)
        # A step that spans a retrain has a part for each era.
        step, day = np.searchsorted(wanted, self._steps(asked.day)), asked.day - days[0]
        _, one, part = np.unique(step * (era.max() + 1) + era[day], return_index=True, return_inverse=True)
        before = (days >= begins[step[one], None]) & (days < ends[step[one], None])
        own, lending = (before & (each == each[day[one], None]) for each in (era, wider))
        reference = _Reference(tallied, delay, earlier, bands, days)
        if (others := lending & ~own).any():
            # Scores that moved by themselves are taken to follow the traffic, until their labels show otherwise.
            lending = np.where(reference.differ(own, others)[:, None], own, lending)
        strata, side = np.unique(_strata(tallied, asked), return_inverse=True)
        rates = np.array([reference.rates(each, lending) for each in strata]).reshape(-1, 2, len(one), len(bands))
        sums = np.zeros((2, *asked.sums.shape))
        sums[..., N] = asked.sums[:, N] / 2
        sums[..., WEIGHT] = rates[side, :, part, np.searchsorted(bands, asked.band)].T * asked.sums[:, N]
        scored = np.bincount(step, asked.band != UNSCORED, len(wanted))[step] > 0
        hidden = asked.route == Route.HIDDEN
        self._tallies = Tallies.joined(
            [replace(asked, label=np.full(len(asked), label), sums=sums[label])[scored & ~hidden] for label in (0, 1)]
            + [asked[hidden]]
        )

    def _steps(self, days: Ints) -> Ints:
        return np.searchsorted(self.starts, days, side="right") - 1

    def ratios(self, threshold: float | None = None) -> dict[str, Floats]:
        """Each of EXPECTED, shaped (step). The threshold is any band edge."""
        steps = self._steps(self._tallies.day)
        counts = Counts(np.maximum(self.tallied.count(self._tallies, steps, len(self.starts), threshold).sums, 0))
        blind = steps[np.isin(self._tallies.day, self.tallied.unanswerable_days(BY_BAND, threshold))]
        counts.sums[blind] = np.nan
        return {metric: counts.ratio(metric) for metric in EXPECTED}


def _strata(tallied: TallySource, tallies: Tallies) -> Ints:
    """Twice the pool whose labels speak for a tally, plus the model's own decision."""
    held = np.where(tallies.route == Route.BLOCKED, LET_THROUGH, ACTED_ON)
    pools = np.where(tallies.label == WITHHELD, held, pools_of(tallied, tallies))
    return np.asarray(2 * pools + np.isin(tallied.outcomes(tallies), FLAGGED))


def _labelled_days(tallied: TallySource, first: int, last: int) -> Ints:
    """Those up to `last`, from far enough back to have one before `first`."""
    for back in (LEARNING_DAYS, LONGEST_LOOK_BACK):
        tallies = tallied.tallies(BY_DAY, first - back - LEARNING_DAYS, last)
        days = np.unique(tallies.day[tallies.label >= 0])
        if ((days >= first - back) & (days < first)).any():
            break
    return days


class _Reference:
    """The earlier days to calibrate on. `lending` is shaped (step, day), and marks those that each step uses."""

    def __init__(self, tallied: TallySource, delay: Delay, tallies: Tallies, bands: Floats, days: Ints) -> None:
        self.delay, self.unlabelled, self.bands, self.days = delay, tallied.model.unlabelled, bands, days
        self.tallies, self.outcomes, self.strata = tallies, tallied.outcomes(tallies), _strata(tallied, tallies)
        self._cell = (tallies.day - days[0]) * len(bands) + np.searchsorted(bands, tallies.band)

    def _sum(self, lending: np.ndarray, each: Floats) -> Floats:
        """Shaped (step, band)."""
        daily = np.bincount(self._cell, each, len(self.days) * len(self.bands)).reshape(len(self.days), -1)
        return np.asarray(lending.astype(np.float64) @ daily)

    def _known(self, outcome: int) -> Floats:
        """For each tally, the share of its day's labels with this outcome that has come."""
        doubted = (
            (outcome in self.delay.unlearned) & (self.days >= self.delay.doubt_from) & (self.delay.maturity_days > 0)
        )
        known = np.where(doubted, 0.0, self.delay.known(outcome, self.days))
        return np.asarray(known[self.tallies.day - self.days[0]])

    def _told(self, stratum: int) -> int:
        """One outcome is learned from its labels, and the other is the rest."""
        positive = stratum // 2 * 2
        return FP if self.unlabelled == "as_predicted" and positive == TP else positive

    def _showing(self, stream: int) -> np.ndarray:
        return np.isin(self.outcomes, (TP, FN) if is_positive(stream) else (FP, TN))

    def differ(self, lending: np.ndarray, others: np.ndarray) -> np.ndarray:
        """Shaped (step): whether the same scores got clearly more or fewer labels, by a Mantel-Haenszel ratio."""
        n, sides = self.tallies.sums[:, N], np.zeros((2, len(lending)))
        for stratum in np.unique(self.strata):
            told = self._told(stratum)
            due = n * (self.strata == stratum) * self._known(told)
            seen = n * (due > 0) * self._showing(told)
            labels, rows = (np.array([self._sum(days, each) for days in (lending, others)]) for each in (seen, due))
            sides += (labels * np.nan_to_num(safe_divide(rows[::-1], rows.sum(axis=0)))).sum(axis=-1)
        return np.asarray(sides.max(axis=0) > _OTHER_MEANING * sides.min(axis=0) + 3 * np.sqrt(sides.sum(axis=0)))

    def rates(self, stratum: int, lending: np.ndarray) -> Floats:
        """Shaped (label, step, band): the weight of negatives and of positives that one prediction leads one to expect.

        Rates are for each row, whatever its weight or label, so they hold for samples and holdouts too. NaN where
        the stratum has too few labels.
        """
        n, weight, real = self.tallies.sums[:, N], self.tallies.sums[:, WEIGHT], self.tallies.label >= 0
        own, positive, negative = self.strata == stratum, stratum // 2 * 2, stratum // 2 * 2 + 1
        rows, told, summed = n * own, self._told(stratum), partial(self._sum, lending)
        has_come = self._known(told)
        counted = {each: weight * own * self._showing(each) * (has_come > 0) for each in (positive, negative)}
        seen, due = summed(counted[told]), summed(rows * has_come)
        if self.unlabelled == "unknown" and positive not in self.delay.overturning:
            others = summed(counted[negative]), summed(rows * self._known(negative) * (has_come > 0))
            whole = _per_row(seen, due) + _per_row(*others)
        else:
            whole = _per_row(summed(counted[positive] + counted[negative]), summed(rows * (has_come > 0)))
        labels = summed(rows * real * (has_come > 0)).sum(axis=1)
        positives = summed(n * self._showing(TP)).sum(axis=1)
        rates = np.full(seen.shape, np.nan)
        for step in np.flatnonzero(np.minimum(labels, positives) >= MIN_LABELS):
            rates[step] = Calibration.fit(self.bands, seen[step], due[step], _PRIOR)(self.bands)
        rates = (seen + _RANGE_ROWS * rates) / (due + _RANGE_ROWS)
        return np.array([whole - rates, rates] if told == positive else [rates, whole - rates])


def _per_row(weights: Floats, rows: Floats) -> Floats:
    """A band that had no rows takes the mean of the others."""
    mean = safe_divide(weights.sum(axis=1, keepdims=True), rows.sum(axis=1, keepdims=True))
    return np.where(rows > 1e-9, safe_divide(weights, rows), mean)
