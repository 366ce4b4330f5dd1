"""A renamed model or a moved source keeps its history and alerts."""

import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from monitor.clock import moment
from monitor.serve.app import create_app
from monitor.serve.runner import Runner
from tests.site import day_of_counts

pytestmark = pytest.mark.usefixtures("no_pages")
DAY = {"2026-03-01": (50, 0, 50, 100)}


def without_ids(day):
    return pd.DataFrame(day_of_counts(day, tp=5, fn=5)).drop(columns="id")


def test_a_renamed_model_keeps_its_history_alert_and_log_and_tells_nobody_again(alerting):
    site = alerting.site
    site.call("note", "a", "deployed", "--now", "2026-03-02T06:30")
    [before] = site.list("alerts")
    (site.folder / "teams/a/scores/1.csv").unlink()
    alerting.team("a", "renamed_from: a", name="cards")
    assert "Renamed from a" in alerting.run(at="07:00").stdout
    assert "Renamed" not in alerting.run(at="08:00").stdout
    assert site.list("alerts") == [before | {"model": "cards"}]
    assert (site.counts("--model", "cards"), alerting.heard()) == (DAY, [])
    assert [row["text"][:14] for row in site.list("log", "--model", "cards")] == ["deployed", "Renamed from a"]


def test_a_mistyped_old_name_changes_nothing(alerting):
    alerting.team("a", "renamed_from: aa", name="cards")
    assert "Did you mean 'a'?" in alerting.run(code=1).stderr
    assert (alerting.firing(), alerting.heard()) == ([("a", "floor")], [])


def test_alertmanager_knows_an_open_alert_by_the_name_that_it_opened_under(each_site, bot):
    site, model = each_site, {"predictions": "missing.csv"}
    channels = {"am": {"type": "alertmanager", "url": bot.url}}
    for models in ({"old": model}, {"new": model | {"renamed_from": "old"}}):
        site.configure({"channels": channels, "models": models})
        site.run("2026-03-02", code=1)
    [[first], [second]] = bot.take()
    assert first["labels"] == second["labels"]


@pytest.mark.parametrize("in_place", [False, True])
def test_moved_files_count_once_and_keep_their_open_alert(each_site, bot, in_place):
    site, top = each_site, {"channels": {"hook": {"type": "webhook", "url": bot.url}}}
    site.write("old/1.csv", without_ids("2026-03-01"))
    site.write("old/2.csv", "not,rows\n1,2\n")
    site.configure(top, predictions={"path": "old/*.csv", "in_place": in_place})
    site.run("2026-03-02", code=1)
    [alert] = site.list("alerts")
    bot.take()

    (site.folder / "old").rename(site.folder / "new")
    # Written afresh, so that it is not known by its content.
    site.write("new/1.csv", without_ids("2026-03-01").iloc[:, ::-1])
    site.configure(top, predictions={"path": "new/*.csv", "in_place": in_place, "moved_from": "old/*.csv"})
    site.run("2026-03-02T01:00", code=1)
    assert site.counts() == {"2026-03-01": (5, 0, 5, 0)}
    assert [(row["id"], row["state"]) for row in site.list("alerts")] == [(alert["id"], "firing")]
    assert bot.take() == []
    assert "have moved to new/*.csv" in site.list("log")[0]["text"]


def test_a_moved_table_without_ids_counts_once_and_a_mistyped_move_is_refused(site):
    with closing(sqlite3.connect(site.folder / "dw.db")) as database:
        for table in ("scores", "scores_v2"):
            without_ids("2026-03-01").to_sql(table, database)
    site.configure(predictions={"url": "sqlite:///dw.db", "table": "scores"})
    site.run("2026-03-02")
    for old, code in (("score", 1), ("scores", 0)):
        site.configure(predictions={"url": "sqlite:///dw.db", "table": "scores_v2", "moved_from": old})
        assert ("is not one of its earlier sources" in site.run("2026-03-02", code=code).stderr) == bool(code)
        assert site.counts() == {"2026-03-01": (5, 0, 5, 0)}


def test_rows_that_are_pushed_to_the_old_name_count_and_a_broken_model_takes_none(site):
    site.write(
        "monitor.yaml", "include: team.yaml\nserve: {token: the-token}\ndefaults: {predictions: [], threshold: 0.5}"
    )

    def push(models, day):
        site.write("team.yaml", f"models: {models}")
        runner = Runner(site.config, None, lambda: moment("2026-03-04", "UTC"))
        with closing(runner.setup.database):
            request = {"json": day_of_counts(day, tp=2), "headers": {"Authorization": "Bearer the-token"}}
            return create_app(runner).test_client().post("/v1/models/old/predictions", **request).status_code

    assert push("{old: {}}", "2026-03-01") == 202
    assert push("{old: {treshold: 1}}", "2026-03-02") == 503
    assert push("{new: {renamed_from: old}}", "2026-03-03") == 202
    site.run("2026-03-04")
    assert site.counts() == {"2026-03-01": (2, 0, 0, 0), "2026-03-03": (2, 0, 0, 0)}
