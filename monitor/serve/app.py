"""The routes of the read-only web application, and who may use them."""

import hmac

from flask import Flask, Response, abort, request
from prometheus_client import CONTENT_TYPE_LATEST
from werkzeug.exceptions import HTTPException

from monitor.config import Config
from monitor.errors import MonitorError, UsageError
from monitor.redaction import redact
from monitor.reports.environment import render
from monitor.reports.names import OVERVIEW
from monitor.serve.address import is_expected
from monitor.serve.runner import Runner
from monitor.serve.views import Choice, Views
from monitor.store.models import last_run

RELOAD_SECONDS = 300
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


def create_app(runner: Runner) -> Flask:
    app, views = Flask(__name__, static_folder=None), Views(runner)

    @app.before_request
    def guard() -> Response | None:
        config = runner.setup.config
        # Probes cannot always log in, and /healthz tells them nothing of the data.
        if _admitted(config) or request.endpoint == "healthz":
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
        # Left open on a wall, it must not go on showing an old verdict.
        return Response(views.overview(Choice.of(request.args)), headers={"Refresh": str(RELOAD_SECONDS)})

    @app.get("/<file>")
    def model_file(file: str) -> Response:
        text = views.model_file(file, Choice.of(request.args))
        if text is None:
            abort(404, "No model in the config has a page of this name.")
        if file.endswith(".csv"):
            return Response(text, mimetype="text/csv", headers={"Content-Disposition": "attachment"})
        return Response(text)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(views.metrics(), content_type=CONTENT_TYPE_LATEST)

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
        return is_expected(config, request.headers.get("Host", ""))
    given = (request.authorization and request.authorization.password) or ""
    return hmac.compare_digest(given.encode(), config.serve.password.get_secret_value().encode())


def _text(text: str, status: int) -> Response:
    return Response(redact(text) + "\n", status, mimetype="text/plain")
