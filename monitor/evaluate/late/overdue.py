"""Confirmations that a review queue usually would have given by now, and has not.

Where only frauds are reported, fewer confirmations mean either slower reviews or more wrong flags. Only the labels
that come later can tell which.
"""

from dataclasses import replace

import numpy as np

from monitor.evaluate.counts import Z_95, Floats
from monitor.evaluate.late.chain_ladder import LEARNING_DAYS, Labels
from monitor.evaluate.late.streams import Overdue, Stream

# For how many days they are awaited: with no other sign of slower reviews, and while the queue is seen to be behind.
WAIT_DAYS, LONG_WAIT_DAYS = 7, 14
# A queue is behind when labels that are later than 9 in 10 used to be come this many times as often.
_BEHIND = 1.5


def awaiting_overdue(stream: Stream, labels: Labels, today: int, flags: Floats, room: Floats, volume: Floats) -> Stream:
    """The arrays hold each day's flags, the weight of those that may still be confirmed, and all its predictions."""
    dated, known = labels.where(labels.came >= labels.day), stream.shares
    if not len(dated.day) or not dated.are_quick:
        return stream
    seen = np.bincount(labels.day - stream.first, labels.weight, len(flags))
    # The usual rate is that of the weeks before any day that may still be waiting.
    start = int(labels.day.min()) - stream.first
    end = max(len(seen) - LONG_WAIT_DAYS, start + LONG_WAIT_DAYS)
    before = slice(max(end - LEARNING_DAYS, start), end)
    usual, by_volume = (each * seen[before].sum() / max((each * known)[before].sum(), 1e-9) for each in (flags, volume))
    weeks, due = _weeks_behind(dated), (usual * known)[-WAIT_DAYS:].sum()
    # An unsteady delay passes for clumps.
    unsteady = weeks[: stream.days // 7 + 1].any()
    unit = stream.unit * (1 if unsteady else stream.clump)
    if unsteady and seen[-WAIT_DAYS:].sum() > due + np.sqrt(due * unit):
        # It has caught up, and the curve was learned while it was slow. So what that still expects may not come.
        shares = np.clip(seen / np.maximum(usual, 1e-9), known, 1)
        return replace(stream, shares=shares, overdue=Overdue(1 - shares, np.zeros(len(seen)), True))
    behind = bool(stream.backlog > 0 or weeks[0])
    if not behind and (more := _latest_run(usual - by_volume, by_volume * unit, WAIT_DAYS)).any():
        # More flags with no more confirmations are wrong flags.
        usual = np.where(more, usual * by_volume[more].sum() / usual[more].sum(), usual)
    flags = np.maximum(flags, 1)
    lacking = np.minimum(usual * known - seen, room)
    variance = usual * known * unit * np.maximum(1 - usual * known / flags / stream.unit, 0.1)
    waiting = stream.first + len(seen) - today + (LONG_WAIT_DAYS if behind else WAIT_DAYS)
    if waiting < 1 or not (run := _latest_run(lacking, variance, waiting)).any():
        return stream
    share = run * np.maximum(lacking, 0) / np.maximum(usual, 1e-9)
    most = usual * (1 + Z_95 * np.sqrt(variance[run].sum()) / (usual * known)[run].sum())
    overdue = Overdue(share, run * np.maximum(most - seen, 0) / flags, behind)
    return replace(stream, overdue=overdue, shares=np.maximum(known - share * behind, 0))


def _latest_run(excess: Floats, variance: Floats, longest: int) -> np.ndarray:
    """The latest days that have the most excess together, or none unless that is beyond chance."""
    sums, variances = (each[: -longest - 1 : -1].cumsum() for each in (excess, variance))
    length = int(sums.argmax()) + 1 if (sums > Z_95 * np.sqrt(variances)).any() else 0
    return np.arange(len(excess)) >= len(excess) - length


def _weeks_behind(labels: Labels) -> np.ndarray:
    """For each week, from the latest back: whether it brought clearly more very late labels than usual."""
    week = (labels.came.max() - labels.came) // 7
    if not len((earlier := labels.where(week > 0)).day):
        return np.zeros(1, bool)
    late = np.bincount(week, labels.n * (labels.delay > earlier.delay_quantile(0.9)))
    usual = np.median(late[1:])
    return np.asarray(late > _BEHIND * usual + 2 * np.sqrt(usual + 1))
