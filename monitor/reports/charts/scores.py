"""Charts that are not over time: what each threshold would do, where each label's scores lie, how late labels come."""

from dataclasses import replace

import numpy as np

from monitor import formatting
from monitor.config import Model
from monitor.evaluate.counts import Floats, safe_divide
from monitor.evaluate.late.delay import DelayCurves
from monitor.investigate.advice import Advice
from monitor.reports.charts.geometry import WIDTH, Axis, Chart, round_axis, runs

BINS = 50
MAX_COLUMNS = 60


def threshold_chart(advice: Advice) -> Chart:
    rising = np.argsort(advice.thresholds)
    curve = replace(advice.curve, thresholds=advice.thresholds[rising], counts=advice.curve.counts[rising])
    recall, precision = curve.counts.ratio("recall"), curve.counts.ratio("precision")
    chart = Chart(
        "Recall and precision by threshold",
        f"Recall and precision at each threshold, {formatting.days(*advice.period)}",
        _score_axis(curve.thresholds),
        round_axis(0, 1, formatting.bound),
    )
    middles = (curve.thresholds[1:] + curve.thresholds[:-1]) / 2
    borders = np.concatenate([curve.thresholds[:1], middles, curve.thresholds[-1:]])
    if advice.floors:
        met = [(borders[run.start], borders[run.stop]) for run in runs(advice.meets_floors[rising])]
        chart.spans("range", met, "Meets the floors")
    _mark_live(chart, advice)
    chart.line("second", curve.thresholds, precision, "Precision")
    chart.line("final", curve.thresholds, recall, "Recall")
    figures = zip(curve.thresholds, recall, precision, curve.counts.flagged / curve.days, strict=True)
    bounds = [floor.bound for floor in advice.floors]
    chart.hovers = _columns(
        chart,
        borders,
        [
            f"{formatting.score(at)}: recall {formatting.percent(r, bounds)}, "
            f"precision {formatting.percent(p, bounds)}, {formatting.count(flagged)} flags a day"
            for at, r, p, flagged in figures
        ],
    )
    return chart


def distribution_chart(advice: Advice) -> Chart | None:
    """Positives upward and negatives downward, on a square-root scale that keeps the thin tails in sight."""
    curve = advice.curve
    if len(curve.thresholds) < 2:
        return None
    even = np.linspace(curve.thresholds[0], curve.thresholds[-1], BINS + 1)
    places = np.unique(abs(curve.thresholds[:, None] - even).argmin(axis=0))
    edges, counts = advice.thresholds[places], curve.counts[places[:-1]]
    sides = {"Positives": counts.tp, "Negatives": counts.fp}
    sides = {name: above for name, above in sides.items() if above[0] > 0} or {"Predictions": counts.flagged}
    sums = {name: above - np.append(above[1:], 0) for name, above in sides.items()}
    if advice.plan.flags_low:
        edges, sums = edges[::-1], {name: each[::-1] for name, each in sums.items()}
    shares = {name: safe_divide(each, each.sum()) for name, each in sums.items()}
    if not any(each.sum() for each in sums.values()):
        return None
    top = float(np.sqrt(max(each.max() for each in shares.values())))
    step = next(step for step in (0.1, 0.2, 0.3, 0.4, 0.5) if 2 * step >= top - 1e-9)
    ticks = [(n * step, formatting.bound((n * step) ** 2)) for n in range(-2 * (len(sides) - 1), 3)]
    chart = Chart(
        "Scores by label",
        f"The spread of scores for each label, {formatting.days(*advice.period)}",
        _score_axis(edges),
        Axis(ticks[0][0], ticks[-1][0], ticks),
    )
    for place, name in reversed(list(enumerate(sides))):
        heights = np.sqrt(np.maximum(shares[name], 0)) * (-1 if place else 1)
        chart.bars("positives" if name == "Positives" else "negatives", edges[:-1], edges[1:], heights, name)
    _mark_live(chart, advice)
    readings = [
        f"{formatting.score(edges[n])} to {formatting.score(edges[n + 1])}: "
        + ", ".join(f"{formatting.count(each[n])} {name.lower()}" for name, each in sums.items())
        for n in range(len(edges) - 1)
    ]
    chart.hovers = _columns(chart, edges, readings)
    return chart


def _score_axis(thresholds: Floats) -> Axis:
    low, high = float(thresholds[0]), float(thresholds[-1])
    ticks = round_axis(low, high, steps=5).ticks
    return Axis(low, high if high > low else low + 1, [tick for tick in ticks if low <= tick[0] <= high + 1e-9])


def _mark_live(chart: Chart, advice: Advice) -> None:
    if (live := advice.plan.oriented(advice.live_threshold)) is not None:
        chart.marks("live", [live])
        chart.note(live, f"Live {formatting.score(live)}")


def _columns(chart: Chart, edges: Floats, readings: list[str]) -> list[tuple[int, str]]:
    widths = np.diff((chart.x.place(edges) * WIDTH).round()).astype(int).tolist()
    return [(width, reading) for width, reading in zip(widths, readings, strict=True) if width]


def delay_chart(curves: DelayCurves, model: Model) -> Chart | None:
    flagged = "Wrong flags" if model.unlabelled == "as_predicted" else "Catches"
    flagged, unflagged = ("Right answers", "Wrong answers") if model.classes else (flagged, "Misses")
    sides = {unflagged: ("second", curves.unflagged), flagged: ("final", curves.flagged)}
    learned = {name: (kind, np.asarray(known)) for name, (kind, known) in sides.items() if known is not None}
    ages = np.asarray(curves.ages)
    if not learned or len(ages) < 2:
        return None
    oldest = int(ages[-1])
    ticks = [(at, f"{at:g} d") for at, _ in round_axis(0, max(oldest, 5), steps=5).ticks if at <= oldest]
    chart = Chart(
        "Labels known, by days since the prediction",
        "The share of labels that is known, by days since the prediction",
        Axis(-0.5, oldest + 0.5, ticks),
        round_axis(0, 1, formatting.bound),
    )
    for name, (kind, known) in learned.items():
        chart.line(kind, ages, known, name)
    step = -(-len(ages) // MAX_COLUMNS)
    for place in range(0, len(ages), step):
        shares = ", ".join(
            f"{formatting.percent(known[place])} of {name.lower()}" for name, (_, known) in learned.items()
        )
        chart.hovers.append((len(ages[place : place + step]), f"By day {ages[place]}: {shares} are known"))
    return chart
