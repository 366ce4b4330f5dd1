"""What a floor alert adds for on-call: where the ratio dropped, and which threshold would restore it."""

from datetime import datetime

from monitor.config.model import Floor
from monitor.evaluate.tallies import TallySource
from monitor.formatting import percent, segment_value
from monitor.investigate.advice import advise, has_scores
from monitor.investigate.advice_text import advice_sentence
from monitor.investigate.classes import class_place
from monitor.investigate.drop import Drop, SegmentPart, find_drop

_MAX_NAMED = 3


def explain_drop(tallied: TallySource, floor: Floor, first: int, last: int, now: datetime) -> list[str]:
    """Lines about an alert's days of evidence. Tallies are not crossed, so a floor on segments has none."""
    return where_lines(tallied, floor, first, last, now) + threshold_lines(tallied, floor, first, last, now)


def floor_drop(tallied: TallySource, floor: Floor, first: int, last: int, now: datetime) -> Drop | None:
    if floor.column or not tallied.model.segments:
        return None
    point = tallied.plan.oriented(floor.threshold), class_place(tallied, floor.class_)
    return find_drop(tallied, now, first, last, floor.metric, floor.bound, *point)


def where_lines(tallied: TallySource, floor: Floor, first: int, last: int, now: datetime) -> list[str]:
    drop = floor_drop(tallied, floor, first, last, now)
    return drop_lines(drop) if drop else []


def threshold_lines(tallied: TallySource, floor: Floor, first: int, last: int, now: datetime) -> list[str]:
    if floor.column or not has_scores(tallied, first, last):
        return []
    advice = advise(tallied, now, incident=(floor, (first, last)))
    return list(filter(None, [advice_sentence(advice), *advice.notes]))


def drop_lines(drop: Drop) -> list[str]:
    if not drop.leading and all(part.share is None for part in drop.parts):
        return []
    if not drop.leading:
        columns = " or ".join(sorted({part.column for part in drop.parts}))
        return [f"No value of {columns} stands out from the rest."]
    lines = [_part_line(drop, part) for part in drop.leading[:_MAX_NAMED]]
    if more := len(drop.leading[_MAX_NAMED:]):
        lines.append(f"And {more} more: see `monitor segments`.")
    return lines


def _part_line(drop: Drop, part: SegmentPart) -> str:
    lead = f"{part.column} {segment_value(part.value)} "
    if part.share is None:
        lead += "got worse, unlike the whole" if drop.before else "misses the floor, unlike the whole"
    else:
        amount = "all" if part.share >= 0.995 else percent(part.share)
        lead += f"accounts for {amount} of {'the drop' if drop.before else 'the gap to the floor'}"
    ratio = f"{'estimated ' * drop.estimated}{drop.metric} {drop.worded(part.ratio, part.ends)}"
    was = f" (was {drop.worded(part.before, part.ends_before)})" * (part.before is not None or bool(part.ends_before))
    if part.cause == "mix":
        shares = f"from {percent(part.case_share_before)} to {percent(part.case_share)}"
        return f"{lead}: it went {shares} of the cases, with {ratio}{was}."
    was = " (a new value)" if part.cause == "new" else was
    return f"{lead}: {ratio}{was}, on {percent(part.case_share)} of the cases."
