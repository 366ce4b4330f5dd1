"""The server follows runs that it did not start, and shows each model before or after one."""

from monitor import pipeline
from monitor.serve.app import create_app
from tests.reports.reading import FLOORS, words
from tests.store.test_whole_runs import after_each

MODEL = {"predictions": "predictions/*.csv", "threshold": 0.5, "floors": FLOORS}


def test_an_edit_shows_with_its_run_and_the_old_figures_until_then(site, visit, monkeypatch):
    web, during = visit(), []
    site.configure({"models": {"fraud": MODEL | {"threshold": 0.15, "segments": ["label"]}, "spam": MODEL}})
    after_each(monkeypatch, pipeline, "pull", lambda: during.append(words(web.get("/fraud.html").text)))
    site.run("2026-03-06T06:05")
    after = words(web.get("/fraud.html").text)
    assert "Meets its floors" in during[0] and "Caught 225 of 250" in during[0] and "Segments" not in during[0]
    assert "Segments" in after and during[1] == after
    assert "Both models meet their floors" in web.get("/").text and "Caught 225 of 250" in web.get("/spam.html").text


def test_a_failure_lasts_until_a_good_run_of_every_model_whoever_starts_it(site, start):
    site.configure({"models": {"fraud": MODEL, "spam": MODEL | {"predictions": "predictions/a.csv"}}})
    runner, refused = start(), site.write("predictions/b.csv", "no,such\ncolumns,here\n")
    web = create_app(runner).test_client()
    runner.run_if_due()
    site.call("run", "--now", "2026-03-06T06:11", "--model", "spam")
    assert "the last run failed" in web.get("/").text
    refused.unlink()
    site.run("2026-03-06T06:12")
    assert "the last run failed" not in web.get("/").text and web.get("/healthz").text == "ok\n"
    site.write(refused, "no,such\ncolumns,there\n")
    site.run("2026-03-06T06:13", code=1)
    assert web.get("/healthz").status_code == 503


def test_a_page_that_waits_for_the_database_reloads_itself_and_a_form_does_not(site, start):
    site.configure({"database": "sqlite:///predictions/a.csv"})
    web = create_app(start()).test_client()
    page = web.get("/fraud/cases.html")
    assert (page.status_code, page.headers["Refresh"]) == (503, "15") and 'href="../index.html"' in page.text
    form = web.post("/fraud/ack", data={"by": "Ana", "reason": "on it"}, headers={"Sec-Fetch-Site": "same-origin"})
    assert form.status_code == 503 and "Refresh" not in form.headers
