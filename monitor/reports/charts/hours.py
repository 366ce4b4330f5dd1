"""The last 48 hours by hour. Hourly tallies have no labels, so these show volume and the share flagged."""

from datetime import datetime

import numpy as np

from monitor import formatting
from monitor.evaluate.counts import safe_divide
from monitor.evaluate.history import History
from monitor.evaluate.hours import latest_hours
from monitor.reports.charts.geometry import Axis, Chart, round_axis, stretches

HOURS = 48
_TICK_EVERY = 12


def hour_charts(history: History, end: datetime) -> list[Chart]:
    """Up to the hour of `end`, by the zone's clocks. None where the predictions have dates but no times."""
    starts, counts = latest_hours(history, end, HOURS)
    if not any(start.hour for start, n in zip(starts, counts.volume, strict=True) if n):
        return []
    hours, labels = np.arange(HOURS), [f"{formatting.day(start, year=False)}, {start:%H:%M}" for start in starts]
    ticks = [
        (place + 0.5, f"{start:%H:%M}" if start.hour else formatting.day(start, year=False))
        for place, start in enumerate(starts)
        if start.hour % _TICK_EVERY == 0
    ]
    axis, span = Axis(0, HOURS, ticks), f"{labels[0]} to {labels[-1]}"

    top = round_axis(0, max(float(counts.volume.max()), 3), steps=3)
    volume = Chart("Predictions an hour", f"Predictions by hour, {span}", axis, top)
    volume.bars("volume", hours, hours + 1, counts.volume)
    charts = [(volume, [formatting.plural(n, "prediction") for n in counts.volume.tolist()])]
    if not history.model.classes:
        rate = safe_divide(counts.flagged, counts.volume)
        top = round_axis(0, float(np.nanmax(rate)), formatting.bound, 3)
        flagged = Chart("Share flagged", f"Share flagged by hour, {span}", axis, top)
        flagged.line("final", hours + 0.5, rate)
        pairs = zip(rate.tolist(), counts.flagged.tolist(), strict=True)
        charts.append((flagged, [f"{formatting.percent(r)} ({formatting.count(n)})" for r, n in pairs]))
    for chart, readings in charts:
        chart.spans("gap", stretches(counts.volume == 0, 0), "No predictions")
        steps = zip(labels, readings, counts.volume, strict=True)
        chart.hovers = [(1, f"{label}: {text if n else 'no predictions'}") for label, text, n in steps]
    return [chart for chart, _ in charts]
