"""What a first load without dates can show of late labels: that its latest days have far too few positives."""

from typing import NamedTuple

import numpy as np

from monitor.evaluate.counts import FN, TP, Floats, N, safe_divide
from monitor.evaluate.late.chain_ladder import MIN_DELIVERIES, MIN_LABELS
from monitor.evaluate.late.overdispersion import MIN_CHANGES, overdispersion
from monitor.evaluate.late.pools import APPROVED, pools_of, streams_of
from monitor.evaluate.plan import NONE
from monitor.evaluate.tallies import Tallies, TallySource

# A first load does not show which labels were changed later, and a feed may deliver monthly.
MIN_WATCHED_DAYS = 35
# Runs have shown how labels come after so many days with prompt ones and none late, or after so many late ones.
_PROMPT_DAYS, _LATE_LABELS = 7, 3 * MIN_LABELS
# The latest so many days are set against the middling one of the earlier periods of that length.
_LENGTHS = 2 ** np.arange(6)
# In standard errors: a lack that shows late labels, and one that is enough once the misses have shown them.
_PLAIN, _LIKELY = 3.5, 2.0
# Labels may take this many times as long as the latest days that have under half of them.
_REACH = 4


class Taper(NamedTuple):
    outcomes: frozenset[int]
    """Those whose labels seem to come late."""
    days: int
    """How many of the latest days may lack some."""


def find_taper(tallied: TallySource, delays: Tallies, today: int, last: int) -> Taper | None:
    """From the delay tallies up to the `last` day, until the runs themselves have shown how labels come."""
    if (start := tallied.watched_from) is None or tallied.model.classes:
        return None
    streams = streams_of(tallied, delays)
    unshown = {each for each in (TP, FN) if is_unshown(delays[streams == each], start, today)}
    if not unshown:
        return None
    pools = pools_of(tallied, delays)
    counted = (pools <= APPROVED) & (delays.label >= (0 if tallied.model.unlabelled == "unknown" else NONE))
    # Until a positive has come late, a lack that began after the first load is a feed that has stopped, or a change.
    first, end = int(delays.day.min()), last if (delays.delay[delays.label == 1] > 0).any() else min(last, start - 1)
    counted &= delays.day <= end
    kept = delays[counted]
    cells, size, n = 2 * (kept.day - first) + pools[counted], 2 * max(end - first + 1, 0), kept.sums[:, N]
    daily = (np.bincount(cells, each, size).astype(np.float64).reshape(-1, 2) for each in (n * (kept.label == 1), n))
    taper = _in_counts(*daily)
    return Taper(taper.outcomes & unshown, taper.days + last - end) if taper and taper.outcomes & unshown else None


def is_unshown(labels: Tallies, start: int, today: int) -> bool:
    """Whether most of these labels have no dates, and the runs since `start` have yet to show how late they come."""
    n, late, prompt = labels.sums[:, N], labels.delay > 0, labels.delay == 0
    undated = (labels.delay < 0) | (prompt & (labels.feed == 0) & (labels.day <= start))
    if n[undated].sum() <= n.sum() / 2:
        return False
    if late.any():
        return n[late].sum() < _LATE_LABELS or np.unique((labels.day + labels.delay)[late]).size < MIN_DELIVERIES
    return np.unique(labels.day[prompt & ~undated]).size < _PROMPT_DAYS and today - start < MIN_WATCHED_DAYS


def _in_counts(positives: Floats, rows: Floats) -> Taper | None:
    """Both are shaped (day, flagged or passed). `rows` are those that count as negative unless they are positives.

    Fewer misses are no taper if there are as many more catches, or as many fewer flags. Nor are fewer catches if the
    misses have come, since those are never known sooner.
    """
    lengths = _LENGTHS[_LENGTHS + np.maximum(2 * _LENGTHS, MIN_CHANGES) <= len(rows)]
    if not len(lengths):
        return None
    seen, due = np.array([_latest(positives, rows, length) for length in lengths]).transpose(1, 0, 2)
    told = seen + np.maximum(seen - due, 0)[:, ::-1]
    if not (halved := told < due / 2).any():
        return None
    usual = rows * np.nan_to_num(safe_divide(positives.sum(axis=0), rows.sum(axis=0)))
    dispersion = overdispersion(safe_divide(positives - usual, np.sqrt(usual)).T)
    # The square root of a count has a standard error of a half.
    lack = 2 * (np.sqrt(due) - np.sqrt(told + 1 / 4)) / np.sqrt(dispersion)
    catches, misses = (halved & (lack > _PLAIN)).T
    if not (found := misses | (catches & (seen[:, 1] <= due[:, 1] / 2 + 1))).any():
        return None
    days = min(_REACH * int(lengths[found][-1]), len(rows))
    return Taper(frozenset([FN, TP] if (lack[:, 0] > _LIKELY).any() else [FN]), days)


def _latest(positives: Floats, rows: Floats, length: int) -> tuple[Floats, Floats]:
    """For each side: the latest days' positives, and the fewest that the rows of either side lead one to expect."""
    found, size = (each[len(each) % length :].reshape(-1, length, 2).sum(axis=1) for each in (positives, rows))
    due = np.full((2, 2), np.nan)
    for side in range(2):
        if (earlier := size[:-1, side] > 0).any():
            rates = np.sort(found[:-1][earlier] / size[:-1][earlier, side, None], axis=0)
            due[side] = rates[(len(rates) - 1) // 2] * size[-1, side]
    return found[-1], np.nan_to_num(np.fmin(*due))
