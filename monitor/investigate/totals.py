"""Some days' counts as they will be once all labels are in, for a whole model or for each segment."""

from datetime import datetime

import numpy as np

from monitor.config.model import Floor
from monitor.config.values import term
from monitor.days import DayRange
from monitor.evaluate.counts import Counts
from monitor.evaluate.late.estimates import FinalCounts, final_counts, final_segments
from monitor.evaluate.late.maturity import first_provisional
from monitor.evaluate.plan import by_segment
from monitor.evaluate.tallies import TallySource
from monitor.investigate.classes import class_place


def final_total(
    tallied: TallySource, now: datetime, days: DayRange, threshold: float | None = None, class_: int | None = None
) -> FinalCounts:
    """Where no labels are awaited, these are the counts as seen."""
    waits = days[1] >= first_provisional(tallied, now)
    final = final_counts(tallied, now, *days, threshold, class_, total=True) if waits else None
    return final[0] if final else FinalCounts(tallied.daily(*days, threshold, class_).total(), [], [])


def floor_totals(tallied: TallySource, now: datetime, days: DayRange, floor: Floor) -> dict[str | None, FinalCounts]:
    """At the floor's operating point, for each segment that it watches. The whole model is under None."""
    point = tallied.plan.oriented(floor.threshold), class_place(tallied, floor.class_)
    if floor.column is None:
        return {None: final_total(tallied, now, days, *point)}
    spelled = {term(value): value for value in (floor.segment or {}).values()}
    found = segment_totals(tallied, now, days, floor.column, *point, spelled=spelled)
    return {value: final for value, final in found.items() if floor.each or value in spelled.values()}


def segment_totals(
    tallied: TallySource,
    now: datetime,
    days: DayRange,
    column: str,
    threshold: float | None = None,
    class_: int | None = None,
    spelled: dict[str, str] | None = None,
) -> dict[str, FinalCounts]:
    """Values whose terms are in `spelled` are pooled under that spelling."""

    def named(value: str) -> str:
        return (spelled or {}).get(term(value), value)

    if split := final_segments(tallied, now, *days, column, threshold, class_, named):
        return {value: split[1][place] for place, value in enumerate(split[0])}
    tallies = tallied.total(by_segment(column), *days, threshold)
    values, places = tallies.distinct()
    counts, names = tallied.count(tallies, places, len(values), threshold, class_), list(map(named, values))
    pooled = {name: np.zeros(counts.sums.shape[1:]) for name in names}
    for name, sums in zip(names, counts.sums, strict=True):
        pooled[name] += sums
    return {name: FinalCounts(Counts(sums), [], []) for name, sums in pooled.items()}
