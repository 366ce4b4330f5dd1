"""Two teams share one monitor, and neither can stop or wake the other."""

import shutil
import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from monitor.clock import moment
from monitor.errors import UsageError
from monitor.serve.app import create_app
from monitor.serve.runner import Runner
from tests.delivery.receivers import Mailbox

pytestmark = pytest.mark.usefixtures("no_pages")


def stored_text(site):
    with closing(sqlite3.connect(site.folder / "monitor.db")) as database:
        return "\n".join(database.iterdump())


@pytest.mark.parametrize("fault", ["a key", "the YAML", "everything"])
def test_a_broken_file_stops_its_own_models_whose_channel_hears_of_it(alerting, fault):
    company, site = alerting, alerting.site
    file = company.team("a", "treshold: 1" if fault == "a key" else "[")
    if fault == "everything":
        file.write_bytes(b"\xff\0")
    company.predict("b", 2)
    assert "teams/a/team.yaml" in company.run(at="13:00", code=1).stderr
    assert company.heard() == [("a", "opened", "a", "config")]
    assert company.states() == {"a": "broken", "b": "ok"}
    assert company.firing() == [("a", "config"), ("a", "floor")]
    assert [row["model"] for row in site.list("metrics", "--now", "2026-03-03")] == ["b", "b"]
    assert "teams/a/team.yaml" in site.call("forget", "a", code=2).stderr

    company.team("a")
    company.run(at="14:00")
    assert company.heard() == [("a", "resolved", "a", "config")]
    assert company.firing() == [("a", "floor")]
    assert site.counts("--model", "a") == {"2026-03-01": (50, 0, 50, 100)}
    assert site.list("log") == []
    assert company.bot.url not in stored_text(site)


def test_status_and_reports_show_a_broken_model_before_any_run_has(alerting):
    alerting.team("b", "[")
    assert "b: BROKEN" in alerting.site.call("status", code=3).stdout
    alerting.site.call("report", "--now", "2026-03-02T12:00")
    for page in ("index.html", "b.html"):
        text = (alerting.site.folder / "reports" / page).read_text()
        assert "its config is broken" in text and "teams/b/team.yaml" in text


def test_a_secret_that_is_spelt_out_is_read_from_the_broken_file_or_else_the_platform_hears(company):
    url = f"{company.bot.url}/b"
    company.team("b", url=url)
    company.run("--model", "b")
    company.team("b", "[", url=url)
    company.run("--model", "b", code=1)
    assert company.heard() == [("b", "opened", "b", "config")]

    company.team("b", url=url).write_text("")
    assert "channel hook-b: its notices wait" in company.run("--model", "b", code=1).stderr
    assert company.heard() == [("platform", "opened", "b", "config")]
    assert url not in stored_text(company.site)


def test_a_glob_that_matches_nothing_resolves_nothing_but_one_file_can_be_removed(alerting):
    teams = alerting.site.folder / "teams"
    teams.rename(teams.with_name("unmounted"))
    assert "no file matches teams/*/team.yaml" in alerting.run(code=1).stderr
    assert alerting.heard() == [("a", "opened", "a", "config"), ("b", "opened", "b", "config")]
    assert ("a", "floor") in alerting.firing()

    teams.with_name("unmounted").rename(teams)
    shutil.rmtree(teams / "b")
    assert "its model was removed from the config" in alerting.run(code=None).stdout
    assert alerting.firing() == [("a", "floor")]


def test_a_name_stays_with_the_team_that_had_it(alerting):
    alerting.team("a", name="b")
    error = alerting.run(code=1).stderr
    assert error.index("teams/a/team.yaml") < error.index("this name is taken by") < error.index("teams/b/team.yaml")
    assert alerting.states() == {"a": "broken", "b": "ok"}
    assert alerting.site.counts("--model", "b") == {"2026-03-01": (95, 0, 5, 100)}


def test_a_run_of_one_model_leaves_the_others_and_the_heartbeat_alone(company):
    company.main(f"heartbeat: {company.bot.url}/beat")
    company.run("--model", "b")
    assert (company.states(), company.bot.requests) == ({"a": "never_run", "b": "ok"}, [])
    company.team("b", "[")
    with company.site.open() as monitor:
        assert monitor.run("2026-03-02T07:00", model="a").ok
    assert company.heard() == [("a", "opened", "a", "floor")]
    assert "no model 'c'" in company.run("--model", "c", code=2).stderr


def test_a_command_needs_only_the_variables_that_it_uses(company, monkeypatch):
    warehouse = company.site.folder / "warehouse.db"
    with closing(sqlite3.connect(warehouse)) as database:
        pd.read_csv(company.site.folder / "teams/b/scores/1.csv").to_sql("scores", database)
    monkeypatch.setenv("WAREHOUSE", f"sqlite:///{warehouse}")
    company.team("b", predictions="{url: '${WAREHOUSE}', table: scores}")
    company.main("serve: {token: '${INGEST_TOKEN}'}")
    company.run()
    before = company.site.call("status", "--now", "2026-03-02T12:00", code=3).stdout

    monkeypatch.delenv("WAREHOUSE")
    monkeypatch.delenv("HOOK_B")
    assert company.site.call("status", "--now", "2026-03-02T12:00", code=3).stdout == before
    company.run("--model", "a")
    company.site.call("notify-test", "platform")
    with pytest.raises(UsageError, match="token: the environment variable INGEST_TOKEN is not set"):
        Runner(company.site.config, None, lambda: moment(None, "UTC"))
    company.heard()
    error = company.run(code=1).stderr
    assert "WAREHOUSE is not set" in error and "HOOK_B is not set" in error
    assert company.heard() == []

    monkeypatch.setenv("HOOK_B", f"{company.bot.url}/b")
    company.run(code=1)
    assert company.heard() == [("b", "opened", "b", "ingest")]
    assert company.site.list("log") == []


def test_a_variable_that_decides_what_is_counted_stops_only_its_model(site, monkeypatch):
    site.write("monitor.yaml", "models: {a: {predictions: [], threshold: '${CUT}'}, b: {predictions: []}}")
    assert "models.a.threshold: the environment variable CUT is not set" in site.call("run", code=1).stderr
    assert [row["state"] for row in site.list("status")] == ["broken", "unknown"]


def test_a_teams_mailed_report_covers_its_own_models(company):
    with Mailbox().serving() as mailbox:
        company.main(f"smtp: {mailbox.smtp}")
        file = company.team("b", name="model-b")
        mail = "reports: {schedule: '0 6 * * *', to: mail}\nchannels:\n  mail: {type: email, to: b@example.com}\n"
        file.write_text(file.read_text().replace("channels:\n", mail))
        company.team("a", name="model-a")
        company.run("--model", "model-b")
        [sent] = mailbox.take()
    text = sent.get_body(["plain"]).get_content()
    assert "model-b" in text and "model-a" not in text


def test_the_server_follows_edits_to_included_files(alerting):
    runner = Runner(alerting.site.config, None, lambda: moment("2026-03-02T07:00", "UTC"))
    alerting.team("a", "[")
    runner.run_if_due()
    assert alerting.heard() == [("a", "opened", "a", "config")]
    assert "its config is broken" in create_app(runner).test_client().get("/a.html").text
    runner.setup.database.close()
