"""What the tests in Chromium share: a server, and the faults that no page may have."""

from contextlib import contextmanager
from threading import Thread

from axe_playwright_python.sync_playwright import Axe
from werkzeug.serving import make_server

from monitor.clock import moment
from monitor.serve.app import create_app
from monitor.serve.runner import Runner

MARKUP = '"><img src=x onerror=alert(1)></style><script>alert(2)</script>{{ 7*7 }}' + "W" * 60
SCREENS = {"desk, light": (1280, "light"), "phone, dark": (340, "dark")}


def faults_of(browser, url, width, scheme):
    with browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme) as tab:
        faults = []
        tab.on("request", lambda request: request.url == url or faults.append(f"request for {request.url}"))
        tab.on("console", lambda message: faults.append(message.text))
        tab.on("pageerror", faults.append)
        tab.goto(url)
        tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        faults = faults + [f"element {each}" for each in tab.locator("script, img").all()]
        faults += [f"link {each}" for each in tab.locator("a[href^=javascript]").all()]
        if tab.evaluate("document.documentElement.scrollWidth") > width:
            faults.append("scrolls sideways")
        found = Axe().run(tab).response["violations"]
        return faults + [(each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] != "minor"]


@contextmanager
def listening(app):
    server = make_server("127.0.0.1", 0, app, threaded=True)
    Thread(target=server.serve_forever, args=[0.02]).start()
    try:
        yield f"http://127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def serving(site, now):
    runner = Runner(site.config, None, lambda: moment(now, "UTC"))
    with listening(create_app(runner)) as url:
        yield url
    runner.setup.database.close()
