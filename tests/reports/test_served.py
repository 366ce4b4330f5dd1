"""The server in real Chromium, with scripts off wherever a reader acts."""

import httpx
import pytest
import sqlalchemy as sa
from werkzeug import Response
from werkzeug.middleware.http_proxy import ProxyMiddleware

from monitor import pipeline
from monitor.ingest.load.loader import Loader
from tests.reports.browsing import MARKUP, SCREENS, faults_of, listening, serving
from tests.reports.reading import FLOORS, days_of_counts
from tests.site import Site
from tests.store import test_whole_runs as whole_runs

PREFIX = "/risk/monitor"


@pytest.fixture(scope="module")
def alerting(tmp_path_factory):
    """The site, and its server's address."""
    site = Site(tmp_path_factory.mktemp("alerting"))
    site.configure({"serve": {"allow": ["act", "cases"]}}, floors=FLOORS, segments=["country"])
    for name, country in enumerate(("BR", MARKUP)):
        site.write(f"predictions/{name}.csv", days_of_counts("2025-12-07", 89, tp=2, fn=2, tn=1, country=country))
    site.run("2026-03-06T06:00")
    with serving(site, "2026-03-06T06:10") as url:
        yield site, url


def test_on_call_looks_and_acts_behind_a_proxy_with_a_path_prefix(browser, alerting):
    site, url = alerting
    targets = {PREFIX: {"target": url, "remove_prefix": True, "headers": {"X-Forwarded-For": "127.0.0.1"}}}
    proxy = ProxyMiddleware(Response("Not under the prefix.", 404), targets)
    with listening(proxy) as front, browser.new_page(java_script_enabled=False) as tab:
        tab.goto(f"{front}{PREFIX}/")
        for link in ("fraud", "Segments", "BR", "See its mistakes", "Missed", "Next →"):
            tab.get_by_role("link", name=link, exact=True).click()
        assert "178 missed" in tab.inner_text("main") and "Cases 51 to 100" in tab.inner_text("main")
        with tab.expect_download() as download:
            tab.get_by_role("link", name="Download CSV").click()
        assert download.value.suggested_filename == "fraud_cases_2025-12-07_to_2026-03-05.csv"
        assert len(download.value.path().read_text().splitlines()) == 1 + 178
        tab.get_by_role("link", name="← fraud").click()
        for button, said in (("Acknowledge", "Acknowledged by Ana"), ("Silence", "Silenced by Ana")):
            form = tab.get_by_role("form", name="Answer alert")
            form.get_by_label("Your name").fill("Ana")
            form.get_by_label("Reason").fill(MARKUP)
            with tab.expect_navigation():
                form.get_by_role("button", name=button, exact=True).click()
            assert tab.url == f"{front}{PREFIX}/fraud.html" and said in tab.inner_text("#now")
        tab.goto(f"{front}{PREFIX}/fraud/no/such/page")
        tab.get_by_role("link", name="All models").click()
        assert "Acknowledged by Ana" in tab.inner_text("main")
    assert [(row["event"], row["by"]) for row in site.list("log")] == [("ack", "Ana"), ("silence", "Ana")]


def test_a_form_on_another_site_is_refused(browser, alerting):
    site, url = alerting
    before, fields = site.list("log"), '<input name="by" value="Eve"><input name="reason" value="x">'
    form = f'<form method="post" action="{url}/fraud/silence">{fields}<button name="for" value="7d">Win</button></form>'
    with listening(Response(form, mimetype="text/html")) as elsewhere, browser.new_page() as tab:
        tab.goto(elsewhere)
        with tab.expect_navigation():
            tab.get_by_role("button").click()
        assert "This form came from another site" in tab.inner_text("main")
    assert site.list("log") == before


@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("page", [".html", "/cases.html", "/segment.html?column=country&value=BR"])
def test_a_served_page_is_small_fits_the_screen_and_is_accessible(browser, alerting, page, screen):
    url = f"{alerting[1]}/fraud{page}"
    assert faults_of(browser, url, *SCREENS[screen]) == []
    assert len(httpx.get(url, trust_env=False).content) < 150_000


def test_a_reload_during_a_run_shows_the_model_before_or_after_it(browser, each_site, monkeypatch):
    site, views = whole_runs.start(each_site), []
    with serving(site, whole_runs.DURING) as url, browser.new_page() as tab:

        def seen():
            tab.goto(f"{url}/fraud.html")
            paths = ("", "fraud.csv", "fraud/cases.html")
            others = [httpx.get(f"{url}/{path}", trust_env=False).text for path in paths]
            gauges = httpx.get(f"{url}/metrics", trust_env=False).text.splitlines()
            with site.open() as monitor, monitor.database.read() as connection:
                table = connection.execute(sa.text("SELECT * FROM daily_metrics ORDER BY day")).all()
            return [tab.text_content("main"), *others, [line for line in gauges if "fraud" in line], table]

        before = seen()
        for owner, step in ((Loader, "load"), (pipeline, "judge_and_record")):
            whole_runs.after_each(monkeypatch, owner, step, lambda: views.append(seen()))
        site.run(whole_runs.DURING)
        after = seen()
    assert views == [before] * 3
    assert all(old != new for old, new in zip(before, after, strict=True))
