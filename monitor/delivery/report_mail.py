"""The scheduled report as an email: every model's verdict, charts of the worst, and the daily figures."""

import io
import zipfile
from datetime import datetime
from functools import cache, partial
from typing import Any

from monitor.config import Config
from monitor.days import day_of, to_date
from monitor.delivery.message import Wording, render
from monitor.delivery.smtp import Mail
from monitor.errors import MonitorError
from monitor.evaluate.history import History, open_histories
from monitor.evaluate.listing import COLUMNS, metric_rows
from monitor.reports.charts.pictures import Picture, report_pictures
from monitor.reports.names import page_url
from monitor.reports.period import ReportPeriod, choose_period
from monitor.reports.summary import Summary, headline, summarise
from monitor.result import RunResult
from monitor.store.database import Database
from monitor.tables import columns_of, to_csv

# Mail programs clip long HTML, so it stays well under 80 KB.
MAX_HTML_BYTES = 70_000
MAX_CHARTED = 5
MAX_PLAIN_CSV_BYTES = 5_000_000
# With the encoding and the charts, under the 10 MB that many servers take at most.
MAX_ZIP_BYTES = 6_000_000


def report_mail(config: Config, database: Database, days: int, now: datetime, result: RunResult) -> Mail:
    yesterday = day_of(now, config.timezone) - 1
    asked = ReportPeriod(yesterday - days + 1, yesterday)
    with database.read() as connection:
        histories = {history.name: history for history in open_histories(connection, config)}
        models = [
            summarise(history, now, _period(history, now, asked), (asked.first, asked.last))
            for history in histories.values()
        ]
        files = _daily_figures(histories, models, now, f"metrics-{to_date(yesterday)}")
        models.sort(key=lambda model: model.rank_by(model.worst))
        pictures = {model.name: _pictures(histories[model.name], model, now, result) for model in models[:MAX_CHARTED]}
    wording = _fitted(
        config,
        result,
        models=models,
        headline=headline((summary.worst.level, summary.worst.past) for summary in models),
        period=asked,
        now=now,
        pictures=pictures,
        attachment=next(iter(files), None),
        url=cache(partial(page_url, config)),
    )
    return Mail(wording, images={each.cid: each.png for some in pictures.values() for each in some}, files=files)


def _period(history: History, now: datetime, asked: ReportPeriod) -> ReportPeriod | None:
    """A model with nothing in the days asked for shows its latest, under their own dates."""
    return choose_period(history, now, asked.first, asked.last) or choose_period(history, now, days=asked.days)


def _pictures(history: History, model: Summary, now: datetime, result: RunResult) -> list[Picture]:
    try:
        return report_pictures(history, now, model)
    except MonitorError as error:
        result.problem(f"{history.name}: its charts are left out of the mail: {error}")
        return []


def _fitted(config: Config, result: RunResult, **context: Any) -> Wording:
    """The HTML lists as many models as fit, worst first. The text and the CSV have them all."""
    listed = len(context["models"])
    while True:
        wording = render(config, "email/report", result, listed=listed, **context)
        size = len(wording.html.encode())
        if size <= MAX_HTML_BYTES or listed == 0:
            return wording
        listed = listed * MAX_HTML_BYTES // size * 9 // 10


def _daily_figures(
    histories: dict[str, History], models: list[Summary], now: datetime, stem: str
) -> dict[str, tuple[str, bytes]]:
    rows = [
        row
        for model in models
        if model.period
        for row in metric_rows(histories[model.name], now, model.period.first, model.period.last)
    ]
    table = to_csv(rows, columns_of(rows, COLUMNS)).encode()
    if len(table) <= MAX_PLAIN_CSV_BYTES:
        return {f"{stem}.csv": ("text/csv", table)}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{stem}.csv", table)
    return {f"{stem}.zip": ("application/zip", packed.getvalue())} if packed.tell() <= MAX_ZIP_BYTES else {}
