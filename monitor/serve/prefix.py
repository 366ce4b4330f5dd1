"""Some proxies pass their path prefix on. It is the path of `report_url`, and is taken off here."""

from collections.abc import Iterable
from urllib.parse import unquote, urlsplit
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.routing import Map
from werkzeug.utils import redirect

from monitor.reports.names import page_url
from monitor.serve.runner import Runner


def strip_prefix(app: WSGIApplication, routes: Map, runner: Runner) -> WSGIApplication:
    def answer(environ: WSGIEnvironment, start: StartResponse) -> Iterable[bytes]:
        written = urlsplit(page_url(runner.setup.config) or "").path.rpartition("/")[0]
        # WSGI hands a path's bytes over as Latin-1.
        prefix, path = unquote(written.encode().decode("latin-1"), "latin-1"), environ.get("PATH_INFO", "")
        # A model may be named like the prefix, so a path that is ours as it stands is left alone.
        if prefix and f"{path}/".startswith(f"{prefix}/") and not routes.bind_to_environ(environ).test():
            if path == prefix:
                # Relative links need the slash.
                return redirect(f"./{written.rpartition('/')[2]}/")(environ, start)
            environ["PATH_INFO"] = path.removeprefix(prefix)
        return app(environ, start)

    return answer
