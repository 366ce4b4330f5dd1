"""A model's missed and wrongly flagged cases, to browse or download."""

from datetime import datetime
from typing import NamedTuple

from flask import Blueprint, Response, request

from monitor import formatting
from monitor.days import DayRange
from monitor.errors import MonitorError, UsageError
from monitor.evaluate.history import History
from monitor.evaluate.late.maturity import first_provisional
from monitor.investigate.answer import USUAL_DAYS, Answer
from monitor.reports.environment import render
from monitor.reports.names import download_name
from monitor.reports.period import choose_period
from monitor.serve.access import require
from monitor.serve.live import Choice, Live, csv_download, model_of, whole_number
from monitor.serve.runner import Runner
from monitor.tables import columns_of, to_csv

PAGE_ROWS, MAX_PAGES = 50, 200
# A download is held in the server's memory.
MAX_DOWNLOAD_ROWS = 100_000
FILTERS = ("kind", "column", "value", "class", "threshold")


class Found(NamedTuple):
    answer: Answer
    days: DayRange
    lines: list[str]


def case_views(runner: Runner) -> Blueprint:
    views = Blueprint("cases", __name__)

    @views.get("/<stem>/cases.html")
    def browse(stem: str) -> str:
        require(runner.setup.config, "cases")
        choice, number, now = Choice.asked(USUAL_DAYS), whole_number("page", 1, MAX_PAGES), runner.clock()
        with runner.reading() as snapshot:
            history = snapshot.history(model_of(snapshot.config, f"{stem}.html"))
            try:
                found, why_not = _find(history, now, choice, number * PAGE_ROWS + 1), None
            except UsageError:
                raise
            except MonitorError as error:
                found, why_not = None, str(error)
        rows = found.answer.rows[(number - 1) * PAGE_ROWS :] if found else []
        return render(
            snapshot.config,
            "live/cases.html",
            name=history.name,
            model=history.model,
            found=found,
            why_not=why_not,
            rows=rows[:PAGE_ROWS],
            first=(number - 1) * PAGE_ROWS + 1,
            number=number,
            has_more=len(rows) > PAGE_ROWS,
            last_page=MAX_PAGES,
            now=now,
            zone=snapshot.config.timezone,
            live=Live.of(runner, choice, f"{stem}.html", FILTERS),
        )

    @views.get("/<stem>/cases.csv")
    def download(stem: str) -> Response:
        require(runner.setup.config, "cases")
        with runner.reading() as snapshot:
            history = snapshot.history(model_of(snapshot.config, f"{stem}.html"))
            try:
                answer, days, _ = _find(history, runner.clock(), Choice.asked(USUAL_DAYS), MAX_DOWNLOAD_ROWS + 1)
            except MonitorError as error:
                # Waiting would not help, as it does when the database fails.
                raise UsageError(str(error)) from None
        if len(answer.rows) > MAX_DOWNLOAD_ROWS:
            raise UsageError(
                f"there are over {MAX_DOWNLOAD_ROWS:,} cases, the limit for a download. "
                "Choose fewer days, or use `monitor cases --format csv`."
            )
        return csv_download(
            to_csv(answer.rows, columns_of(answer.rows, answer.columns)), download_name(f"{stem}_cases", days)
        )

    return views


def _find(history: History, now: datetime, choice: Choice, limit: int) -> Found:
    # Only these views need DuckDB, which is slow to import.
    from monitor.investigate.cases import FOR_MORE, cases

    query, notes = request.args, []
    if (period := choose_period(history, now, *choice.period, choice.days)) is None:
        raise MonitorError(history.stale or "there are no predictions in this period.")
    first, last = period.first, period.last
    if not history.model.in_place and (dropped := [day for day in history.frozen if first <= day <= last]):
        notes.append(f"Days up to {formatting.day(dropped[-1])} keep only their counts (`keep_days`).")
        if (first := dropped[-1] + 1) > last:
            raise MonitorError(notes[0])
    if last >= first_provisional(history, now):
        notes.append("These are the mistakes known so far. A * marks a day whose labels may still be coming.")
    if (threshold := query.get("threshold", type=float)) is None and query.get("threshold"):
        raise UsageError("`threshold` is a number, such as 0.8.")
    segment = {query["column"]: query.get("value", "")} if query.get("column") else None
    answer = cases(
        history,
        now,
        first,
        last,
        kind=query.get("kind") or None,
        threshold=threshold,
        segment=segment,
        class_=query.get("class") or None,
        limit=limit,
    )
    return Found(answer, (first, last), [line for line in answer.lines if not line.endswith(FOR_MORE)] + notes)
