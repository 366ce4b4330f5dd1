"""Charts as pictures, since mail programs drop SVG."""

from datetime import date, datetime
from typing import NamedTuple
from uuid import uuid4

from monitor.alerts.facts import Json
from monitor.alerts.floors import floor_with_key
from monitor.alerts.listings import model_alerts
from monitor.days import day_of, to_day
from monitor.evaluate.history import History
from monitor.reports.charts.geometry import Chart
from monitor.reports.charts.hours import hour_charts
from monitor.reports.charts.trends import Trends
from monitor.reports.environment import render
from monitor.reports.measures import MetricSpec, leading_measures
from monitor.reports.period import ReportPeriod, choose_period
from monitor.reports.summary import Summary

# An alert's chart shows this many days before its own.
_DAYS_BEFORE = 28


class Picture(NamedTuple):
    """Narrow, so that its text can still be read on a phone."""

    cid: str
    title: str
    description: str
    png: bytes


def report_pictures(history: History, now: datetime, summary: Summary) -> list[Picture]:
    """The leading trends that have a figure. Failing those, the volume."""
    if summary.period is None:
        return []
    trends = _trends(history, now, summary.period)
    pairs = zip(leading_measures(history.model), summary.figures, strict=True)
    charts = [trends.measure(measure) for measure, figure in pairs if figure.is_told]
    return [_picture(history, chart) for chart in charts or [trends.volume()]]


def alert_pictures(history: History, now: datetime, alert: Json) -> list[Picture]:
    """Of what is failing, for an alert as a notice holds it. A fault of a source or of the config has none."""
    if history.stale:
        return []
    kind, facts = alert["kind"], alert["facts"]
    floor = floor_with_key(history.model, alert["key"])
    named = facts.get("segments") if kind != "floor" else None
    segment = (named[0]["column"], named[0]["segment"]) if named else None
    # Hours are not counted by segment.
    if kind == "flag_rate" and segment is None:
        return [_picture(history, chart) for chart in hour_charts(history, history.newest(now) or now)[-1:]]
    first = to_day(date.fromisoformat(facts["since"])) if floor else day_of(now, history.plan.zone)
    period = choose_period(history, now, first - _DAYS_BEFORE)
    if period is None or (floor is None and kind not in ("no_data", "flag_rate")):
        return []
    if floor:
        trends = _trends(history, now, period, (floor.column, facts["segment"]) if floor.column else None)
        return [_picture(history, trends.measure(MetricSpec.of(floor, history.model)))]
    trends = _trends(history, now, period, segment)
    chart = trends.volume() if kind == "no_data" else trends.flag_rate()
    chart.title += trends.where
    return [_picture(history, chart)]


def _trends(history: History, now: datetime, period: ReportPeriod, segment: tuple[str, str] | None = None) -> Trends:
    alerts = model_alerts(history, period.first)
    return Trends(history, now, period, alerts, segment)


def _picture(history: History, chart: Chart) -> Picture:
    # Servers often have no fonts, so the pictures bring their own.
    from font_source_sans_pro import font_files_ttf
    from resvg_py import svg_to_bytes

    drawing = render(history.config, "picture.svg", chart=chart)
    fonts = [font_files_ttf["SourceSansPro"]]
    png = svg_to_bytes(drawing, background="#ffffff", zoom=2.5, skip_system_fonts=True, font_files=fonts)
    return Picture(f"{uuid4().hex}@monitor", chart.title, chart.description, bytes(png))
