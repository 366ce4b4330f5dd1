"""What days without labels should come to, from their scores alone, if scores mean what they did on earlier days."""

from dataclasses import replace
from datetime import datetime

import numpy as np

from monitor.evaluate.counts import FLAGGED, FN, FP, LABELLED, TN, TP, WEIGHT, Counts, Floats, N, safe_divide
from monitor.evaluate.late.calibration import Calibration
from monitor.evaluate.late.chain_ladder import LEARNING_DAYS, MIN_LABELS
from monitor.evaluate.late.delay import LONGEST_LOOK_BACK, Delay, known_now, learn_delay
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.late.pools import ACTED_ON, LET_THROUGH, pools_of
from monitor.evaluate.plan import BY_BAND, BY_DAY, UNSCORED, UNTOLD, WITHHELD, Route
from monitor.evaluate.tallies import Ints, Tallies, TallySource
from monitor.evaluate.versions import eras

EXPECTED = ("precision", "recall")
# No labels come to correct these rates, so they are hardly drawn towards the overall one.
_PRIOR = 1e-3
# Scores also shift within a range, so each band has its own rate. That of its range counts as so many predictions.
_RANGE_ROWS = 10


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
        # Scores that moved by themselves are taken to follow the traffic, until they have labels of their own.
        choices = [era] if (era == wider).all() else [era, wider]
        lending = np.concatenate([before & (each == each[day[one], None]) for each in choices])
        reference = _Reference(tallied, delay, earlier, bands, days, lending)
        strata, side = np.unique(_strata(tallied, asked), return_inverse=True)
        rates = np.array([reference.rates(each) for each in strata]).reshape(len(strata), 2, len(lending), len(bands))
        own, borrowed = rates[:, :, : len(one)], rates[:, :, -len(one) :]
        rates = np.where(np.isnan(own), borrowed, own)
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
    """The earlier days that each step is calibrated on: those of `days` that its row of `lending` marks."""

    def __init__(
        self, tallied: TallySource, delay: Delay, tallies: Tallies, bands: Floats, days: Ints, lending: np.ndarray
    ) -> None:
        self.delay, self.unlabelled, self.bands = delay, tallied.model.unlabelled, bands
        self.tallies, self.outcomes, self.strata = tallies, tallied.outcomes(tallies), _strata(tallied, tallies)
        self.days, self.lending = days, lending.astype(np.float64)
        self._cell = (tallies.day - days[0]) * len(bands) + np.searchsorted(bands, tallies.band)

    def _sum(self, each: Floats) -> Floats:
        """Shaped (step, band)."""
        daily = np.bincount(self._cell, each, len(self.days) * len(self.bands)).reshape(len(self.days), -1)
        return np.asarray(self.lending @ daily)

    def _known(self, outcome: int) -> Floats:
        """For each tally, the share of its day's labels with this outcome that has come."""
        doubted = (
            (outcome in self.delay.unlearned) & (self.days >= self.delay.doubt_from) & (self.delay.maturity_days > 0)
        )
        known = np.where(doubted, 0.0, self.delay.known(outcome, self.days))
        return np.asarray(known[self.tallies.day - self.days[0]])

    def rates(self, stratum: int) -> Floats:
        """Shaped (label, step, band): the weight of negatives and of positives that one prediction leads one to expect.

        Rates are for each row, whatever its weight or label, so they hold for samples and holdouts too. NaN where
        the stratum has too few labels.
        """
        n, weight, real = self.tallies.sums[:, N], self.tallies.sums[:, WEIGHT], self.tallies.label >= 0
        own, positive, negative = self.strata == stratum, stratum // 2 * 2, stratum // 2 * 2 + 1
        rows, shown = n * own, {positive: (TP, FN), negative: (FP, TN)}
        # One outcome is learned from its labels, and the other is the rest.
        told = negative if self.unlabelled == "as_predicted" and positive == TP else positive
        has_come = self._known(told)
        counted = {each: weight * own * np.isin(self.outcomes, shown[each]) * (has_come > 0) for each in shown}
        seen, due = self._sum(counted[told]), self._sum(rows * has_come)
        if self.unlabelled == "unknown" and positive not in self.delay.overturning:
            others = self._sum(counted[negative]), self._sum(rows * self._known(negative) * (has_come > 0))
            whole = _per_row(seen, due) + _per_row(*others)
        else:
            whole = _per_row(self._sum(counted[positive] + counted[negative]), self._sum(rows * (has_come > 0)))
        labels = self._sum(rows * real * (has_come > 0)).sum(axis=1)
        positives = self._sum(n * np.isin(self.outcomes, (TP, FN))).sum(axis=1)
        rates = np.full(seen.shape, np.nan)
        for step in np.flatnonzero(np.minimum(labels, positives) >= MIN_LABELS):
            rates[step] = Calibration.fit(self.bands, seen[step], due[step], _PRIOR)(self.bands)
        rates = (seen + _RANGE_ROWS * rates) / (due + _RANGE_ROWS)
        return np.array([whole - rates, rates] if told == positive else [rates, whole - rates])


def _per_row(weights: Floats, rows: Floats) -> Floats:
    """A band that had no rows takes the mean of the others."""
    mean = safe_divide(weights.sum(axis=1, keepdims=True), rows.sum(axis=1, keepdims=True))
    return np.where(rows > 1e-9, safe_divide(weights, rows), mean)
