"""Matches the predictions of two models by id, so that they can be compared in pairs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from monitor.days import DayRange
from monitor.evaluate.counts import FLAGGED, FN, FP, OUTCOMES, TN, TP, UNKNOWN_PASSED, WEIGHT, Floats, N
from monitor.evaluate.plan import BY_DAY, NONE
from monitor.evaluate.tallies import Ints, Tallies
from monitor.formatting import percent
from monitor.investigate.classes import class_place
from monitor.investigate.difference import MEASURES, Measured, joint_squares
from monitor.investigate.sides import Side

if TYPE_CHECKING:
    import pyarrow as pa

# Two models score the same predictions if they share this part of them. Each may time out on some.
MIN_SHARED = 0.9
# Labels that came between the reading of one model and of the other are fewer than this part.
_UNLIKE_LABELS = 0.002
# Days are matched together up to about so many rows, which bounds the memory.
_ROWS_AT_ONCE = 300_000


@dataclass(frozen=True)
class Pairs:
    joints: Sequence[Floats] = ()
    """The `joint_squares` of each comparison, or none if the sides are taken as independent."""
    note: str | None = None
    conflict: str | None = None
    """Set if the two hold different truths about the same predictions."""


def pair(compared: Sequence[tuple[Measured, Measured]]) -> Pairs:
    """For comparisons of the same two sides, the first of them as they ran."""
    one, other = sides = compared[0][0].side, compared[0][1].side
    if one.history is other.history or one.days != other.days:
        return Pairs()
    volumes = [float(each.counts.volume) for each in compared[0]]
    if min(volumes) < MIN_SHARED * max(volumes):
        return _unpaired("they do not score the same ids")
    for side in sides:
        if not side.has_rows:
            why = "is counted `in_place`" if side.history.model.in_place else "has dropped rows under `keep_days`"
            return _unpaired(f"{side.name} {why}, so their ids cannot be matched", _unlike_totals(*compared[0]))
    joints = np.zeros((len(compared), len(MEASURES), 3, OUTCOMES, OUTCOMES))
    agreements = []
    for days in _stretches(compared[0]):
        rows = _matched(sides, days, compared[-1])
        agreements.append(_agreement(sides, rows))
        for joint, both in zip(joints, compared, strict=True):
            outcomes = _outcomes(both[0], rows[0]), _outcomes(both[1], rows[1])
            joint += joint_squares(outcomes, (rows[0].sums, rows[1].sums))
    (fetched, *cases), (shared, *unlike) = np.sum(agreements, axis=0)
    if shared < MIN_SHARED * fetched or not fetched:
        return _unpaired("they do not score the same ids")
    if (share := float(np.max(unlike / np.maximum(cases, 1)))) > _UNLIKE_LABELS:
        return _unpaired("their labels or weights differ", _conflict(one, other, share))
    for joint, both in zip(joints, compared, strict=True):
        _add_the_rest(joint, both, shared / fetched)
    but = f", but for {percent(1 - shared / fetched, 0)} of the flagged and positive ones" if shared < fetched else ""
    return Pairs(list(joints), f"They are compared in pairs, since both scored the same ids{but}.")


def _unpaired(why: str, conflict: str | None = None) -> Pairs:
    return Pairs((), f"They are not compared in pairs, which would give a tighter interval: {why}.", conflict)


def _conflict(one: Side, other: Side, share: float) -> str | None:
    """None where each has a review sample of its own, which stands for the same truth."""
    sampled = [side.name for side in (one, other) if side.history.reviews]
    if len(sampled) == 2:
        return None
    fix = "Give both the same `labels`, `unlabelled`, `action`, `blocked` and `holdout`"
    if sampled:
        fix = f"A review sample stands for {sampled[0]} alone, so draw one for each (`monitor sample`)"
    return (
        f"{one.name} and {other.name} score the same predictions, but {percent(min(share, 1))} of the cases have "
        f"another label or weight in each. {fix}"
    )


def _unlike_totals(one: Measured, other: Measured) -> str | None:
    """Without ids: two models with the same number of predictions on every day should have the same positives."""
    if not np.array_equal(one.daily.volume, other.daily.volume) or one.side.history.model.classes:
        return None
    ours, theirs = (each.daily.of(TP, FN) for each in (one, other))
    share = abs(ours - theirs).sum() / max(ours.sum(), theirs.sum(), 1)
    return _conflict(one.side, other.side, share) if share > _UNLIKE_LABELS else None


def _stretches(both: Sequence[Measured]) -> Iterator[DayRange]:
    rows = np.cumsum(both[0].daily.of(*FLAGGED, FN, measure=N) + both[1].daily.of(*FLAGGED, FN, measure=N))
    days = both[0].side.days[0] + np.arange(len(rows))
    for stretch in np.split(days, np.flatnonzero(np.diff(rows // _ROWS_AT_ONCE)) + 1):
        yield int(stretch[0]), int(stretch[-1])


def _matched(sides: Sequence[Side], days: DayRange, widest: Sequence[Measured]) -> list[Tallies]:
    """Each side's rows, in one order, of the predictions that either may have got wrong. One that it lacks is empty."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from monitor import arrays
    from monitor.evaluate.sql.stored_rows import marked_at, marked_rows, possible_mistakes

    def keys(rows: "pa.Table") -> "pa.ChunkedArray":
        day, ids = (rows[name].cast(pa.string()) for name in ("utc_day", "id"))
        return pc.binary_join_element_wise(day, ids, arrays.texts([" "])[0])

    def listed(batches: Sequence[tuple["pa.Table", Tallies]]) -> "pa.Table":
        return pa.concat_tables([marked.select(["utc_day", "id"]) for marked, _ in batches])

    none = Tallies.from_rows(BY_DAY, [(days[0], "", 0, NONE, NONE, *[0] * 7)])
    found = [
        list(marked_rows(side.history, *days, possible_mistakes(side.history, measured.threshold)))
        for side, measured in zip(sides, widest, strict=True)
    ]
    if not any(found):
        return [none[:0], none[:0]]
    every = listed(found[0] + found[1])
    wanted = keys(every).unique()
    matched = []
    for side, batches in zip(sides, found, strict=True):
        lacking = every.filter(pc.invert(pc.is_in(keys(every), keys(listed(batches))))) if batches else every
        batches += marked_at(side.history, lacking)
        rows = Tallies.joined([none[:0], *(tallies for _, tallies in batches)])
        rows = Tallies.joined([side.history.reviews.weighed(rows, BY_DAY) if side.history.reviews else rows, none])
        places = np.full(len(wanted), -1)
        if batches:
            at = pc.index_in(wanted, keys(listed(batches)))
            places = np.where(arrays.present(at), arrays.to_numpy(at, np.int32), -1)
        matched.append(rows[places])
    return matched


def _outcomes(measured: Measured, rows: Tallies) -> Ints:
    outcomes = measured.side.history.outcomes(rows, measured.threshold, measured.class_)
    return np.where(rows.sums[:, N] > 0, outcomes, UNKNOWN_PASSED)


def _agreement(sides: Sequence[Side], rows: Sequence[Tallies]) -> Floats:
    """A column of the rows and those that both have, then one for each truth: its weight, and how much differs."""
    shared = (rows[0].sums[:, N] > 0) & (rows[1].sums[:, N] > 0)
    names = sides[0].history.model.classes or (None,)
    weighed = []
    for side, own in zip(sides, rows, strict=True):
        outcomes = [side.history.outcomes(own, None, class_place(side.history, name)) for name in names]
        truths = [np.isin(each, truth) for each in outcomes for truth in ((TP, FN), (FP, TN))]
        weighed.append(np.array(truths) * own.sums[:, WEIGHT] * shared)
    either, unlike = np.maximum(*weighed).sum(axis=1), abs(weighed[0] - weighed[1]).sum(axis=1)
    return np.array([[len(shared), *either], [shared.sum(), *unlike]])


def _add_the_rest(joint: Floats, both: Sequence[Measured], shared: float) -> None:
    """Both were right about the predictions that were not fetched, so the totals tell all about those."""
    same = np.arange(OUTCOMES)
    for squares, measure in zip(joint, MEASURES, strict=True):
        one = np.maximum(both[0].counts.sums[:, measure + 1] - squares[0].sum(axis=1), 0)
        other = np.maximum(both[1].counts.sums[:, measure + 1] - squares[2].sum(axis=0), 0)
        squares[:, same, same] += one, shared * np.minimum(one, other), other
