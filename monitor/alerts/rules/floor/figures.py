"""The figure that a floor's finding shows. The rule's own days and value only decide.

Those days are picked for being the worst, so their value is too low, and they stop at the last label.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from monitor.alerts.facts import FloorFigure, Number
from monitor.alerts.floors import misses
from monitor.alerts.rules.floor.test import FloorTest, Stretch
from monitor.config.model import Floor
from monitor.config.values import term
from monitor.days import to_date
from monitor.evaluate.figures import count_cells
from monitor.evaluate.late.estimates import final_counts, final_segments
from monitor.metrics import TIE


def tested_figures(test: FloorTest, stretches: list[Stretch]) -> list[FloorFigure]:
    """As the rule weighs them."""
    chosen = test.within(stretches)
    counts, (value, estimated), seen = test.counts(chosen), test.value(chosen), test.seen(chosen)
    tp, fp, fn, tn = (count_cells(cell) for cell in (counts.tp, counts.fp, counts.fn, counts.tn))
    hits, rest = (test.hits * chosen).sum(axis=1), (test.rest * chosen).sum(axis=1)
    cases, unsure = test.evidence.pooled(chosen)[1].round(1), (chosen & test.evidence.doubted).any(axis=1)
    figures = {
        group: FloorFigure(
            segment=test.segments[group],
            since=to_date(first),
            until=to_date(last),
            reason=reason,
            estimated=bool(estimated[group]),
            unsure=bool(unsure[group]),
            tp=tp[group],
            fp=fp[group],
            fn=fn[group],
            tn=tn[group],
            value=_number(value[group]),
            seen=None if np.isnan(seen[group]) else _number(seen[group]),
            cases=_number(cases[group]),
            hits=_number(hits[group]),
            rest=_number(rest[group]),
        )
        for group, first, last, reason, _ in stretches
        if not np.isnan(value[group])
    }
    if (bounded := counts.is_bounded(test.floor.metric)).any():
        other, ends = test.opposite.value(chosen)[0], counts.interval(test.floor.metric)
        for group in filter(bounded.__getitem__, figures):
            both = [value[group], value[group] if np.isnan(other[group]) else other[group]]
            low, high = sorted(both) if estimated[group] else (end[group] for end in ends)
            best, worst = both if test.right else both[::-1]
            figures[group] = _bounded(test.floor, figures[group], best, worst, low, high)
    return list(figures.values())


def _bounded(floor: Floor, figure: FloorFigure, best: float, worst: float, low: float, high: float) -> FloorFigure:
    shown = replace(figure, seen=None, low=_number(low), high=_number(high))
    if not misses(floor, worst):
        return replace(shown, bounded="worst", value=_number(worst))
    return replace(shown, bounded="best" if misses(floor, best) else "undecided", value=_number(best))


def shown_figures(test: FloorTest, stretches: list[Stretch]) -> list[FloorFigure]:
    """With the estimate that `monitor metrics --total` or `monitor segments` gives for the same days."""
    figures = tested_figures(test, stretches)
    finals = {days: _finals(test, *days) for days in {each.days for each in figures if each.estimated}}
    for place, each in enumerate(figures):
        if each.estimated and (final := finals[each.days].get(each.segment)):
            plain = replace(each, value=final[0], low=final[2], high=final[3])
            figures[place] = _bounded(test.floor, each, *final) if each.bounded else plain
        elif each.unsure and each.reason == "run":
            # Confirmations of unknown delay may yet lift the figure, so the best that it can be is shown.
            best = float(test.likely(test.within(stretches))[test.segments.index(each.segment)])
            if (best - each.value) * (1 if test.floor.max is None else -1) > TIE:
                figures[place] = replace(each, value=best)
    return figures


def _finals(test: FloorTest, first: int, last: int) -> dict[str | None, list[float]]:
    """The best case and the worst, which differ only where predictions are hidden, and the interval's ends."""
    floor, asked = test.floor, (test.source, test.now, first, last)
    segments: Sequence[str | None] = test.segments
    if floor.column is None:
        final = final_counts(*asked, test.threshold, test.class_, total=True)
    else:
        spelled = {term(value): value for value in (floor.segment or {}).values()}
        split = final_segments(*asked, floor.column, test.threshold, test.class_, lambda v: spelled.get(term(v), v))
        segments, final = split or ([], None)
    if final is None:
        return {}
    value, *ends = final.ratio(floor.metric)
    cases = [
        final.supposing(r).ratio(floor.metric).value if final.counts.hidden.any() else value for r in (True, False)
    ]
    each = zip(segments, np.transpose([*cases, *ends]).tolist(), strict=False)
    return {segment: figures for segment, figures in each if not np.isnan(figures).any()}


def _number(figure: float) -> Number:
    return int(figure) if float(figure).is_integer() else float(figure)
