"""The overview: a row for each model, the most troubled first."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from monitor.config import Config
from monitor.days import day_of
from monitor.evaluate.history import History
from monitor.reports.charts.trends import Trends
from monitor.reports.environment import render
from monitor.reports.measures import leading_measures
from monitor.reports.summary import Summary, headline
from monitor.status.model import LEVELS, Level
from monitor.store.notices import unsent
from monitor.store.runs import last_run


class OverviewRow(NamedTuple):
    """Plain values, so that it can be kept between runs."""

    rank: list[Any]
    level: Level
    html: str
    days: list[int] | None = None
    """The days that `level` is about, unless it is about now."""


def overview_row(
    history: History, now: datetime, summary: Summary, link: str, trends: Trends | None = None
) -> OverviewRow:
    if trends is None and summary.period:
        trends = Trends(history, now, summary.period)
    sparklines = [trends.sparkline(measure) for measure in leading_measures(history.model)] if trends else []
    context = {"summary": summary, "sparklines": sparklines, "link": link, "today": day_of(now, history.plan.zone)}
    html = render(history.config, "overview_row.html", **context)
    return OverviewRow(
        list(summary.rank), summary.lead.level, html, list(summary.review.days) if summary.review else None
    )


def overview_page(
    config: Config, connection: sa.Connection, now: datetime, rows: Iterable[OverviewRow], live: Any = None
) -> str:
    rows = sorted(rows)
    run = last_run(connection) if live else None
    return render(
        config,
        "overview.html",
        headline=headline((row.level, bool(row.days)) for row in rows),
        periods=sorted({tuple(row.days) for row in rows if row.days}),
        levels={level: found for level in LEVELS if (found := [row for row in rows if row.level == level])},
        unsent=len(unsent(connection)),
        last_run=run and run.started_at,
        now=now,
        zone=config.timezone,
        live=live,
    )
