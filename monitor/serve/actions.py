"""The forms with which on-call acknowledges and silences. Each leads back to the model's report."""

from flask import Blueprint, redirect, request
from werkzeug import Response

from monitor.alerts import on_call
from monitor.errors import UsageError
from monitor.serve.access import require, require_own_form
from monitor.serve.live import Choice, model_of
from monitor.serve.runner import Runner
from monitor.tables import one_line


def action_endpoints(runner: Runner) -> Blueprint:
    endpoints = Blueprint("actions", __name__)

    @endpoints.post("/<stem>/<any(ack, silence, lift):action>")
    def act(stem: str, action: str) -> Response:
        _, config, database = runner.setup
        require(config, "act")
        require_own_form()
        model, back = model_of(config, f"{stem}.html"), Choice.asked().link(f"{stem}.html")
        form, now = request.form, runner.clock()
        by, reason = (one_line(form.get(field, "")).strip() for field in ("by", "reason"))
        if not (by and reason):
            raise UsageError("give your name and a reason, for whoever is on call next.")
        target = form.get("alert") or model
        with database.act() as connection:
            if action == "ack":
                on_call.acknowledge(connection, config, target, now, by, reason)
            elif action == "silence":
                on_call.silence(connection, config, target, form.get("for", ""), reason, now, None, by)
            else:
                on_call.lift(connection, form.get("silence", 0, int), now, by, reason)
        return redirect(back, 303)

    return endpoints
