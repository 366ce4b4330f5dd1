"""The scheduled report as an email: every model's verdict, charts of the worst, and the daily figures."""

import io
import zipfile
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from typing import Any
from uuid import uuid4

from monitor.config import Config
from monitor.days import day_of, to_date
from monitor.delivery.mail import Mail
from monitor.delivery.wording import Wording, word
from monitor.errors import MonitorError
from monitor.evaluate.history import History, open_histories
from monitor.evaluate.metrics import COLUMNS, metric_rows
from monitor.listing import columns_of, to_csv
from monitor.outcome import Outcome
from monitor.reports.names import page_url
from monitor.reports.period import Period, choose_period
from monitor.reports.png import trend_pngs
from monitor.reports.summary import Summary, headline, summarise
from monitor.store.database import Database

# Mail programs clip long HTML, so it stays well under 80 KB.
MOST_HTML_BYTES = 70_000
MOST_CHARTED = 5
MOST_PLAIN_CSV_BYTES = 5_000_000
# With the encoding and the charts, under the 10 MB that many servers take at most.
MOST_ZIP_BYTES = 6_000_000


@dataclass(frozen=True)
class Picture:
    cid: str
    title: str
    description: str
    png: bytes


def report_mail(config: Config, database: Database, days: int, now: datetime, outcome: Outcome) -> Mail:
    yesterday = day_of(now, config.timezone) - 1
    asked = Period(yesterday - days + 1, yesterday)
    with database.read() as connection:
        histories = {history.name: history for history in open_histories(connection, config)}
        models = [summarise(history, now, _period(history, now, asked)) for history in histories.values()]
        files = _daily_figures(histories, models, now, f"metrics-{to_date(yesterday)}")
        models.sort(key=lambda model: model.rank)
        pictures = {
            model.name: _pictures(histories[model.name], model, now, outcome) for model in models[:MOST_CHARTED]
        }
    wording = _fitted(
        config,
        outcome,
        models=models,
        headline=headline(models),
        period=asked,
        now=now,
        pictures=pictures,
        attachment=next(iter(files), None),
        url=cache(partial(page_url, config)),
    )
    # A picture that the HTML does not show would appear as a stray attachment.
    shown = {each.cid: each.png for some in pictures.values() for each in some if each.cid in wording.html}
    return Mail(wording, images=shown, files=files)


def _period(history: History, now: datetime, asked: Period) -> Period | None:
    """A model with nothing in the days asked for shows its latest, under their own dates."""
    return choose_period(history, now, asked.first, asked.last) or choose_period(history, now, days=asked.days)


def _pictures(history: History, model: Summary, now: datetime, outcome: Outcome) -> list[Picture]:
    try:
        charts = trend_pngs(history, now, model.period, [each.metric for each in model.figures if each.blind])
        return [Picture(f"{uuid4().hex}@monitor", *chart) for chart in charts]
    except MonitorError as error:
        outcome.problem(f"{history.name}: its charts are left out of the mail: {error}")
        return []


def _fitted(config: Config, outcome: Outcome, **context: Any) -> Wording:
    """The HTML lists as many models as fit, worst first. The text and the CSV have them all."""
    listed = len(context["models"])
    while True:
        wording = word(config, "email/report", outcome, listed=listed, **context)
        size = len(wording.html.encode())
        if size <= MOST_HTML_BYTES or listed == 0:
            return wording
        listed = listed * MOST_HTML_BYTES // size * 9 // 10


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
    if len(table) <= MOST_PLAIN_CSV_BYTES:
        return {f"{stem}.csv": ("text/csv", table)}
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{stem}.csv", table)
    return {f"{stem}.zip": ("application/zip", packed.getvalue())} if packed.tell() <= MOST_ZIP_BYTES else {}
