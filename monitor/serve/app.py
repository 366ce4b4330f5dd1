"""The read-only web application: the same pages as on disk, drawn from the database as it is now."""

import functools
import hmac
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self
from urllib.parse import quote, urlencode, urlsplit

from flask import Flask, Response, request
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import HTTPException, NotFound

from monitor.clock import period
from monitor.config import Config
from monitor.errors import MonitorError, UsageError
from monitor.evaluate.history import History, open_histories, open_history
from monitor.redaction import redact
from monitor.reports.cache import Memo, cached_pages, input_digests
from monitor.reports.environment import render
from monitor.reports.model_page import ModelPage
from monitor.reports.names import OVERVIEW, csv_name, page_names
from monitor.reports.overview import OverviewRow, overview_page, overview_row
from monitor.reports.period import DEFAULT_DAYS, choose_period
from monitor.reports.summary import summarise
from monitor.serve import push
from monitor.serve.prometheus import Sample, exposition, model_samples
from monitor.serve.runner import Runner, is_loopback
from monitor.store.models import last_run
from monitor.store.notices import unsent

MAX_DAYS = 36_500
PERIODS_REMEMBERED = 6
RELOAD_SECONDS = 300
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class Choice:
    """What the period picker asks for."""

    start: str | None = None
    end: str | None = None
    days: int = DEFAULT_DAYS

    @classmethod
    def of(cls, query: Mapping[str, str]) -> Self:
        days = query.get("days") or str(DEFAULT_DAYS)
        if not (days.isdecimal() and len(days) < 6 and 1 <= int(days) <= MAX_DAYS):
            raise UsageError(f"`days` is a whole number from 1 to {MAX_DAYS:,}, such as 30.")
        return cls(query.get("from") or None, query.get("to") or None, int(days))

    @property
    def period(self) -> tuple[int, int]:
        return period(self.start, self.end)

    def link(self, name: str) -> str:
        """To another page, for the same period."""
        given = {"from": self.start, "to": self.end, "days": self.days != DEFAULT_DAYS and self.days}
        query = urlencode({key: value for key, value in given.items() if value})
        return quote(name) + f"?{query}" * bool(query)


def create_app(runner: Runner) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.register_blueprint(push.push_endpoints(runner))
    rows_memo = functools.lru_cache(PERIODS_REMEMBERED)(lambda _: Memo[OverviewRow]())
    samples_memo = Memo[list[Sample]]()

    def live(choice: Choice) -> dict[str, object]:
        return asdict(choice) | {"problems": runner.problems(runner.clock())}

    @app.before_request
    def guard() -> Response | None:
        config = runner.setup.config
        # Probes cannot always log in, and /healthz tells them nothing of the data. A push has its own token.
        if _admitted(config) or request.endpoint == "healthz" or request.blueprint == push.BLUEPRINT:
            return None
        if config.serve.password is None:
            return _text("This host name is not expected. Use localhost, or set `report_url` to it.", 403)
        refusal = _text("Give the password of `serve.password`, with any user name.", 401)
        refusal.headers["WWW-Authenticate"] = 'Basic realm="monitor", charset="UTF-8"'
        return refusal

    @app.after_request
    def secure(response: Response) -> Response:
        response.headers.update(HEADERS)
        return response

    @app.get("/")
    @app.get(f"/{OVERVIEW}")
    def overview() -> Response:
        _, config, database = runner.setup
        choice = Choice.of(request.args)
        now, days, names, memo = runner.clock(), choice.period, page_names(config.models), rows_memo(choice)

        def row(history: History) -> OverviewRow:
            summary = summarise(history, now, choose_period(history, now, *days, choice.days), days)
            return overview_row(history, now, summary, choice.link(names[history.name]))

        if choice == Choice():
            # The last run has most likely worked these rows out already.
            kept = {name: each for name, each in cached_pages(config.output).items() if each.written}
            memo.offer({model: (kept[name].key, kept[name].row) for model, name in names.items() if name in kept})
        with database.read() as connection:
            histories = open_histories(connection, config)
            rows = memo.values(histories, now, input_digests(histories, now, days), row)
            page = overview_page(config, connection, now, rows, live(choice))
        # Left open on a wall, it must not go on showing an old verdict.
        return Response(page, headers={"Refresh": str(RELOAD_SECONDS)})

    @app.get("/<file>")
    def model_file(file: str) -> Response:
        _, config, database = runner.setup
        choice = Choice.of(request.args)
        for model, name in page_names(config.models).items():
            if file in (name, csv_name(name)):
                with database.read() as connection:
                    history = open_history(connection, config, model)
                    page = ModelPage(history, runner.clock(), *choice.period, choice.days)
                    if file != name:
                        return Response(page.csv(), mimetype="text/csv", headers={"Content-Disposition": "attachment"})
                    return Response(page.html(choice.link(OVERVIEW), choice.link(csv_name(name)), live(choice)))
        raise NotFound("No model in the config has a page of this name.")

    @app.get("/metrics")
    def metrics() -> Response:
        _, config, database = runner.setup
        now = runner.clock()
        with database.read() as connection:
            histories, run = open_histories(connection, config), last_run(connection)
            samples: list[Sample] = [
                ("healthy", {}, not runner.problems(now)),
                ("last_run_timestamp_seconds", {}, run.started_at.timestamp() if run else None),
                ("unsent_notices", {}, len(unsent(connection))),
            ]
            inputs = input_digests(histories, now)
            for each in samples_memo.values(histories, now, inputs, lambda one: model_samples(one, now)):
                samples += each
        return Response(exposition(samples), content_type=CONTENT_TYPE_LATEST)

    @app.get("/healthz")
    def healthz() -> Response:
        _, config, database = runner.setup
        problems = runner.problems(runner.clock())
        try:
            with database.read() as connection:
                last_run(connection)
        except MonitorError as error:
            problems["the database cannot be read"] = str(error)
        lines = [f"{problem}: {detail}" if _admitted(config) else problem for problem, detail in problems.items()]
        return _text("\n".join(lines), 503) if problems else _text("ok", 200)

    def problem_page(title: str, message: str, status: int) -> Response:
        context = {"title": title, "message": redact(message), "live": None}
        try:
            return Response(render(runner.setup.config, "problem.html", **context), status)
        except MonitorError:
            return _text(message, status)

    @app.errorhandler(MonitorError)
    def explain(error: MonitorError) -> Response:
        if isinstance(error, UsageError):
            return problem_page("That period cannot be shown", str(error), 400)
        return problem_page("This page cannot be shown", str(error), 503)

    @app.errorhandler(404)
    def missing(error: HTTPException) -> Response:
        return problem_page("No such page", str(error.description), 404)

    return app


def _admitted(config: Config) -> bool:
    if config.serve.password is None:
        # This keeps a web site from reading the pages by pointing its own name at loopback.
        try:
            name = urlsplit(f"//{request.headers.get('Host', '')}").hostname or ""
        except ValueError:
            return False
        return is_loopback(name) or name == urlsplit(config.report_url or "").hostname
    given = (request.authorization and request.authorization.password) or ""
    return hmac.compare_digest(given.encode(), config.serve.password.get_secret_value().encode())


def _text(text: str, status: int) -> Response:
    return Response(redact(text) + "\n", status, mimetype="text/plain")
