import json
import shutil
import subprocess
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from monitor.serve.runner import is_loopback
from tests.payments import THREE_WAYS, labelled, payments
from tests.reports.reading import FLOORS, days_of_counts, words
from tests.site import day_of_counts

PATHS = ["/", "/fraud.html", "/fraud.csv", "/metrics"]


def samples(web):
    families = text_string_to_metric_families(web.get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_pages_show_the_database_as_it_is_now(site, visit):
    web = visit()
    assert "Recall, 5 days 90.0%" in words(web.get("/").text)
    site.write("predictions/b.csv", day_of_counts("2026-03-05", fn=50, at="13:00"))
    site.configure(floors=FLOORS, top={"output": "elsewhere"})
    site.run("2026-03-06T06:05")
    assert "75.0% over 5 days" in words(web.get("/").text)
    assert "Caught 225 of 300" in web.get("/fraud.html").text
    assert samples(web)["monitor_recall", "fraud"] == 0.75


def test_a_page_stops_looking_healthy_when_its_data_grows_old(visit, clock):
    web = visit()
    clock.set("2026-03-07T00:01")
    assert "Meets its floors" in web.get("/").text
    clock.set("2026-03-07T00:02")
    assert "No recent predictions" in web.get("/").text


@pytest.mark.parametrize(
    ("query", "shown"),
    [("days=2", "4 Mar – 5 Mar 2026"), ("from=2026-03-02&to=2026-03-03", "2 Mar – 3 Mar"), ("from=&to=", "1 Mar – 5")],
)
def test_any_period_can_be_asked_for(visit, query, shown):
    assert shown in visit().get(f"/fraud.html?{query}").text


@pytest.mark.parametrize("query", ["days=0", "days=²", "from=<b>", "from=2026-03-05&to=2026-03-01", "to=9999-01-01"])
def test_a_wrong_period_is_explained(visit, query):
    web = visit()
    for path in PATHS[:3]:
        answer = web.get(f"{path}?{query}")
        assert answer.status_code == 400 and "That period cannot be shown" in answer.text
        assert "<b>" not in answer.text


def test_reports_cannot_be_written_to_and_nothing_else_is_served(visit):
    web = visit()
    assert {web.open(path, method=verb).status_code for path in PATHS for verb in ("POST", "PUT", "DELETE")} == {405}
    others = ("/monitor.yaml", "/monitor.db", "/.pages.json", "/predictions/a.csv", "/spam.html")
    assert {web.get(path).status_code for path in others} == {404}
    assert "default-src 'none'" in web.get("/").headers["Content-Security-Policy"]


def test_a_password_guards_all_but_the_health_check(site, visit):
    site.configure(top={"serve": {"password": "sésame-ouvre"}})
    web = visit()
    for path in PATHS:
        answers = [web.get(path, auth=auth) for auth in (None, ("me", "sesame"), ("me", "sésame-ouvre"))]
        assert [answer.status_code for answer in answers] == [401, 401, 200]
        assert answers[0].headers["WWW-Authenticate"].startswith("Basic")
    assert web.get("/healthz").text == "ok\n"


def test_without_a_password_only_expected_host_names_are_answered(site, visit):
    site.configure(top={"report_url": "https://risk.example.com/monitor/"})
    web = visit()
    expected = {"localhost:8080": 200, "127.0.0.1": 200, "[::1]:8080": 200, "risk.example.com": 200}
    expected |= {"other.example.com": 403, "localhost.example.com": 403, "127.0.0.1.example.com": 403}
    assert {host: web.get("/", headers={"Host": host}).status_code for host in expected} == expected


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "*", "192.0.2.1", "example.com"])
def test_any_address_but_loopback_is_refused_without_a_password(site, host, monkeypatch):
    monkeypatch.setattr("monitor.serve.service.listen", lambda *_: pytest.fail("it went on to listen"))
    assert not is_loopback(host)
    assert "needs a password" in site.call("serve", "--host", host, code=2).stderr


def test_a_broken_template_gives_its_error_and_no_traceback(site, visit):
    site.configure(top={"templates": "mine"})
    site.write("mine/base.html", "{% if %}")
    answer = visit().get("/")
    assert answer.status_code == 503 and "base.html, line 1" in answer.text


def test_metrics_give_each_model_against_its_floors(visit):
    found = samples(visit())
    assert found["monitor_recall", "fraud"] == found["monitor_precision", "fraud"] == 0.9
    assert found["monitor_floor_bound", "recall >= 0.8", "fraud"] == 0.8
    assert found["monitor_verdict", "ok", "fraud"] == found["monitor_healthy",] == 1
    assert found["monitor_open_alerts", "floor", "fraud"] == 0


def test_metrics_have_no_ratio_through_an_outage(site, visit, clock):
    web = visit()
    site.run("2026-03-09T06:00")
    clock.set("2026-03-09T06:10")
    found = samples(web)
    assert found["monitor_open_alerts", "no_data", "fraud"] == 1
    assert not [key for key in found if key[0] in ("monitor_recall", "monitor_floor_value")]


def as_in_status(site, web):
    """The samples, after checking them against each row of `status`."""
    found = samples(web)
    for row in json.loads(site.call("status", "--now", "2026-03-06T06:10", "--format", "json", code=None).stdout):
        model, floor = row["model"], row["floor"]
        assert found["monitor_state", model, row["state"]] == 1
        assert floor is None or found["monitor_floor_state", floor, model, row["floor_state"]] == 1
        for column in ("value", "value_low", "value_high"):
            assert found.get((f"monitor_floor_{column}", floor, model)) == row[column]
    return found


@pytest.mark.parametrize(
    ("keys", "recall"), [({"blocked": ["block"]}, [None, 0.75, pytest.approx(0.85)]), ({}, [None] * 3)]
)
def test_metrics_give_bounds_or_nothing_where_blocking_hides_a_figure(site, visit, keys, recall):
    rows = labelled(payments(), holdout=False)
    site.write("predictions/a.csv", rows.assign(timestamp=rows.timestamp - timedelta(days=5)))
    site.configure(**THREE_WAYS, **keys, floors=FLOORS, segments=["country"])
    found = as_in_status(site, web := visit())
    segment = words(web.get("/fraud/segment.html?column=country&value=DE").text)
    assert ("76.7% to 86.0%" in segment) == ("the least and the most" in segment) == bool(keys)
    assert [found.get((f"monitor_recall{end}", "fraud")) for end in ("", "_low", "_high")] == recall
    assert found["monitor_verdict", "ok", "fraud"] == 0


def test_metrics_give_no_recall_while_its_misses_are_still_to_come(site, visit):
    rows = days_of_counts("2026-03-01", 5, tp=45, fp=5, fn=1, tn=45)
    found = [{"id": row["id"], "label": 1, "labelled_at": "2026-03-06T05:00"} for row in rows if row.pop("label")]
    site.write("predictions/a.csv", rows)
    site.write("labels.csv", found)
    site.configure(floors=FLOORS, labels="labels.csv", unlabelled="negative", maturity_days=60)
    web = visit()
    assert "As seen so far: late labels" in web.get("/fraud.html").text
    assert ("monitor_recall", "fraud") not in as_in_status(site, web)


def test_metrics_call_a_broken_teams_model_broken_and_keep_the_others(site, visit):
    site.configure({"include": "team.yaml"}, floors=FLOORS)
    site.write("team.yaml", "models: {spam: {predictions: predictions/a.csv, threshold: 0.5, segments: [label]}}")
    web = visit()
    assert as_in_status(site, web)["monitor_recall", "spam"] == 0.9
    site.write("team.yaml", "models: [")
    site.run("2026-03-06T06:05", code=1)
    found = as_in_status(site, web)
    assert (found["monitor_state", "spam", "broken"], found["monitor_healthy",]) == (1, 0)
    assert ("monitor_recall", "spam") not in found and found["monitor_recall", "fraud"] == 0.9
    for path in ("/", "/spam.html", "/spam/cases.html", "/spam/cases.csv", "/spam/segment.html?column=label&value=1"):
        assert "team.yaml" in web.get(path).text


def test_promtool_accepts_the_metrics_whatever_a_model_is_called(site, visit):
    if not shutil.which("promtool"):
        pytest.skip("promtool is not installed")
    name, twice = 'a "quoted"\\ name\n{x}', [*FLOORS, FLOORS[0] | {"page": "every_breach"}]
    model = {"predictions": "predictions/a.csv", "threshold": 0.5, "floors": twice}
    site.configure(top={"models": {name: model, "empty": {"predictions": []}}})
    web = visit()
    check = subprocess.run(["promtool", "check", "metrics"], input=web.get("/metrics").data, capture_output=True)
    assert (check.returncode, check.stdout + check.stderr) == (0, b"")
    assert samples(web)["monitor_recall", name] == 0.9
