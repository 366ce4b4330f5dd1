"""Counts at every threshold of the score range, summed from band tallies."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from monitor.days import LAST_DAY
from monitor.evaluate.counts import FLAGGED, PASSED, Counts, Floats
from monitor.evaluate.late.estimates import forecast
from monitor.evaluate.plan import BY_BAND
from monitor.evaluate.tallies import Tallies, TallySource


@dataclass(frozen=True)
class Curve:
    thresholds: Floats
    """Rising."""
    counts: Counts
    """Shaped (threshold)."""
    live: Counts
    """What production did on the same days."""
    days: float
    """How many of the period's days have predictions. An unfinished one counts by its volume."""


def completed_bands(tallied: TallySource, now: datetime, first: int, last: int) -> Tallies | None:
    """A period's band tallies with the labels that are still expected, or None if those cannot be estimated."""
    coming = forecast(tallied, now, BY_BAND, first, last)
    if coming is None or not coming.is_known:
        return None
    return coming.completed(coming.tallied.total(BY_BAND, first, last))


def threshold_curve(
    tallied: TallySource, first: int, last: int, bands: Tallies | None = None, today: int = LAST_DAY
) -> Curve:
    """At each band edge that every day of the period was cut at. As seen, unless completed `bands` are given."""
    edges = [
        edge
        for edge in tallied.plan.edges
        if not any(first <= day <= last for day in tallied.unanswerable_days(BY_BAND, edge))
    ]
    volume = tallied.daily(first, last).volume
    ended = volume[: today - first] if volume[: today - first].any() else volume
    days = np.count_nonzero(ended) * float(volume.sum() / max(ended.sum(), 1))
    return curve_of(tallied, tallied.total(BY_BAND, first, last) if bands is None else bands, np.array(edges), days)


def curve_of(tallied: TallySource, tallies: Tallies, thresholds: Floats, days: float) -> Curve:
    """Exact if the tallies are cut at these thresholds."""
    steps = np.searchsorted(thresholds, tallies.band, side="right")
    # With nothing flagged each step holds its positives, negatives and unknowns.
    each = tallied.count(tallies, steps, len(thresholds) + 1, np.inf).sums[:, PASSED]
    live = tallied.count(tallies, np.zeros_like(steps), 1)[0]
    sums = np.zeros((len(thresholds), *live.sums.shape))
    sums[:, PASSED] = each.cumsum(axis=0)[:-1]
    sums[:, FLAGGED] = each[::-1].cumsum(axis=0)[::-1][1:]
    return Curve(thresholds, Counts(sums), live, days)
