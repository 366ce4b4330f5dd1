"""The web application: the same pages as on disk, drawn from the database as it is now."""

import functools

from flask import Flask, Response, jsonify, request
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import HTTPException, NotFound

from monitor.config import Config
from monitor.errors import MonitorError, UsageError
from monitor.evaluate.history import History
from monitor.redaction import redact
from monitor.reports.cache import cached_pages, estimated_before, input_digests
from monitor.reports.environment import render
from monitor.reports.model_page import ModelPage
from monitor.reports.names import OVERVIEW, csv_name, page_names
from monitor.reports.overview import OverviewRow, overview_page, overview_row
from monitor.reports.period import choose_period
from monitor.reports.summary import summarise
from monitor.serve import push
from monitor.serve.access import admitted
from monitor.serve.actions import action_endpoints
from monitor.serve.cases import case_views
from monitor.serve.live import Choice, Live, WrongPeriod, csv_download, model_of
from monitor.serve.memo import Memo
from monitor.serve.prefix import strip_prefix
from monitor.serve.prometheus import Sample, exposition, model_samples
from monitor.serve.runner import Runner
from monitor.serve.segment import segment_view
from monitor.store.notices import unsent
from monitor.store.runs import last_run

PERIODS_REMEMBERED = 6
RELOAD_SECONDS = 300
RETRY_SECONDS = 15
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def create_app(runner: Runner) -> Flask:
    app = Flask(__name__, static_folder=None)
    for views in (push.push_endpoints, action_endpoints, case_views, segment_view):
        app.register_blueprint(views(runner))
    rows_memo = functools.lru_cache(PERIODS_REMEMBERED)(lambda _: Memo[OverviewRow]())
    samples_memo = Memo[list[Sample]]()

    @app.before_request
    def guard() -> Response | None:
        config = runner.setup.config
        # Probes cannot always log in, and /healthz tells them nothing of the data. A push has its own token.
        if admitted(config) or request.endpoint == "healthz" or request.blueprint == push.BLUEPRINT or _is_stray_push():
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
        choice, now = Choice.asked(), runner.clock()
        days, memo = choice.period, rows_memo(choice)

        def row(history: History) -> OverviewRow:
            summary = summarise(history, now, choose_period(history, now, *days, choice.days), days)
            return overview_row(history, now, summary, choice.link(names[history.name]))

        with runner.reading() as snapshot:
            config, histories, names = snapshot.config, snapshot.histories(), page_names(snapshot.config.models)
            if choice == Choice():
                # The last run has most likely worked these rows out already.
                kept = {name: each for name, each in cached_pages(config.output).items() if each.written}
                memo.offer({model: (kept[name].key, kept[name].row) for model, name in names.items() if name in kept})
            rows = memo.values(histories, now, input_digests(histories, now, days), row)
            page = overview_page(config, snapshot.connection, now, rows, Live.of(runner, choice))
        # Left open on a wall, it must not go on showing an old verdict.
        return Response(page, headers={"Refresh": str(RELOAD_SECONDS)})

    @app.get("/<stem>.<any(html, csv):kind>")
    def model_file(stem: str, kind: str) -> Response:
        choice, name = Choice.asked(), f"{stem}.html"
        with runner.reading() as snapshot:
            page = ModelPage(
                snapshot.history(model_of(snapshot.config, name)), runner.clock(), *choice.period, choice.days
            )
            if kind == "csv":
                return csv_download(page.csv(), page.download_name)
            page.estimated_before = estimated_before(cached_pages(snapshot.config.output).get(name), page.history)
            return Response(
                page.html(choice.link(OVERVIEW), choice.link(csv_name(name)), Live.of(runner, choice, name))
            )

    @app.get("/metrics")
    def metrics() -> Response:
        now = runner.clock()
        with runner.reading() as snapshot:
            connection, histories = snapshot.connection, snapshot.histories()
            run = last_run(connection)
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
        try:
            with runner.reading():
                problems = runner.problems(runner.clock())
        except MonitorError as error:
            problems = runner.problems(runner.clock()) | {"the database cannot be read": str(error)}
        config = runner.setup.config
        lines = [f"{problem}: {detail}" if admitted(config) else problem for problem, detail in problems.items()]
        return _text("\n".join(lines), 503) if problems else _text("ok", 200)

    @app.errorhandler(MonitorError)
    def explain(error: MonitorError) -> Response:
        config = runner.setup.config
        if isinstance(error, WrongPeriod):
            return _problem_page(config, "That period cannot be shown", str(error), 400)
        return _problem_page(config, None, str(error), 400 if isinstance(error, UsageError) else 503)

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> Response:
        if _is_stray_push():
            answer = jsonify(error="POST rows to /v1/models/MODEL/predictions or /v1/models/MODEL/labels.")
            answer.status_code = error.code or 500
            answer.headers.update(each for each in error.get_headers() if each[0] == "Allow")
            return answer
        title = "No such page" if error.code == 404 else None
        said = "Nothing is at this address." if error.description == NotFound.description else str(error.description)
        page = _problem_page(runner.setup.config, title, said, error.code or 500)
        page.headers.update(error.get_headers())
        return page

    app.wsgi_app = strip_prefix(app.wsgi_app, app.url_map, runner)  # type: ignore[assignment]
    return app


def _is_stray_push() -> bool:
    """A program with a wrong address or method, which can use neither a page nor a call for the password."""
    return request.routing_exception is not None and request.path.startswith("/v1/")


def _problem_page(config: Config, title: str | None, message: str, status: int) -> Response:
    """It leads back to the overview, and from a view or a form to its model."""
    is_form, (stem, _, view) = request.method == "POST", request.path[1:].partition("/")
    models = [model for model, name in page_names(config.models).items() if view and name == f"{stem}.html"]
    # Reloading a form's address would not send it again.
    retry = RETRY_SECONDS if status == 503 and not is_form else None
    context = {
        "title": title or ("Nothing was changed" if is_form else "This page cannot be shown"),
        "message": redact(message),
        "overview": Choice().link(OVERVIEW),
        "model": models and (models[0], Choice().link(f"{stem}.html")),
        "retry": retry,
        "live": None,
    }
    try:
        page = render(config, "problem.html", **context)
    except MonitorError:
        page = render(config.model_copy(update={"templates": None}), "problem.html", **context)
    return Response(page, status, {"Refresh": str(retry), "Retry-After": str(retry)} if retry else None)


def _text(text: str, status: int) -> Response:
    return Response(redact(text) + "\n", status, mimetype="text/plain")
