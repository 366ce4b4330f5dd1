"""Missing, old or uncounted data never reads as health."""

import json
import re

import pytest

from monitor.delivery.report_mail import report_mail
from monitor.result import RunResult
from monitor.serve.prometheus import model_samples
from tests.reports.reading import FLOORS, days_of_counts, drawn, section, source, text

HEALTHY = days_of_counts("2026-03-01", 5, tp=48, fp=2, fn=2, tn=48)


def looks_healthy(site):
    return [name for name in ("index.html", "fraud.html") if 'class="state ok"' in source(site, name)]


@pytest.fixture
def healthy(site):
    site.configure(floors=FLOORS)
    site.write("predictions/a.csv", HEALTHY)
    return site


def test_fresh_data_above_its_floors_is_healthy(healthy):
    healthy.run("2026-03-06T06:00")
    assert looks_healthy(healthy) == ["index.html", "fraud.html"]
    assert "Newest prediction 5 Mar 2026, 12:01 UTC" in text(healthy, "index.html")


def test_predictions_that_stop_leave_a_gap_and_an_alert(healthy):
    healthy.run("2026-03-06T06:00")
    healthy.run("2026-03-09T06:00")
    assert "Predictions have stopped" in text(healthy, "index.html") and not looks_healthy(healthy)
    assert {"gap", "alerting"} <= drawn(section(healthy, "volume"))


def test_a_page_knows_that_data_is_old_though_no_run_has_judged_it(healthy):
    healthy.run("2026-03-06T06:00")
    healthy.call("report", "--now", "2026-03-09T06:00")
    assert "No recent predictions" in text(healthy) and not looks_healthy(healthy)


def test_last_quarters_file_is_history_and_no_outage(healthy):
    healthy.run("2026-07-01")
    assert "History only" in text(healthy) and "Caught 240 of 250" in text(healthy)
    assert not looks_healthy(healthy)


def test_counts_made_under_another_config_are_not_shown(healthy):
    healthy.run("2026-03-06T06:00")
    healthy.configure(floors=FLOORS, threshold=0.95)
    healthy.call("report", "--now", "2026-03-06T07:00")
    assert "Waiting for a recount" in text(healthy) and not looks_healthy(healthy)
    assert "96.0%" not in text(healthy) + text(healthy, "index.html")


def test_a_model_that_has_never_run_says_what_to_do(healthy):
    healthy.call("report")
    assert "Not run yet" in text(healthy) and "monitor run" in text(healthy) and not looks_healthy(healthy)


def test_a_few_cases_prove_nothing(healthy):
    healthy.write("predictions/a.csv", days_of_counts("2026-03-05", 1, tp=3, tn=20))
    healthy.run("2026-03-06T06:00")
    assert "Too few cases to judge" in text(healthy) and not looks_healthy(healthy)


def test_a_model_without_floors_is_not_called_healthy(healthy):
    healthy.configure()
    healthy.run("2026-03-06T06:00")
    assert "No floors set" in text(healthy) and not looks_healthy(healthy)


def test_an_acknowledged_or_silenced_alert_still_leads_the_page(healthy):
    healthy.run("2026-03-06T06:00")
    healthy.run("2026-03-09T06:00")
    healthy.call("ack", "fraud", "--by", "Ann", "--now", "2026-03-09T06:10")
    healthy.call(
        "silence", "fraud", "--for", "2h", "--reason", "moving house", "--by", "Bo", "--now", "2026-03-09T06:10"
    )
    healthy.run("2026-03-09T07:00")
    for name in ("fraud.html", "index.html"):
        assert "Acknowledged by Ann on 9 Mar 2026, 06:10 UTC." in text(healthy, name)
        assert "All alerts are silenced by Bo until 9 Mar 2026, 08:10 UTC: moving house" in text(healthy, name)
    healthy.run("2026-03-09T09:00")
    assert "silenced" not in text(healthy) and "Predictions have stopped" in text(healthy)


def test_the_overview_orders_models_by_trouble_and_shows_the_change(site):
    def model(name, floors=FLOORS):
        return {"predictions": {"path": f"{name}.csv"}, "threshold": 0.5, "floors": floors}

    site.configure(top={"models": {"a": model("good"), "b": model("good", []), "c": model("bad")}})
    site.write("good.csv", HEALTHY)
    site.write("bad.csv", HEALTHY[:300] + days_of_counts("2026-03-04", 2, tp=20, fp=2, fn=30, tn=48))
    site.run("2026-03-06T06:00")
    site.call("report", "--now", "2026-03-06T06:00", "--from", "2026-03-04")
    assert re.findall(r'href="(\w)\.html"', source(site, "index.html")) == ["c", "b", "a"]
    assert "1 of 3 models is alerting" in text(site, "index.html")
    assert re.search(r"Recall, 2 days 40.0% under floor 80%.*? Down 56.0 points", text(site, "index.html"))


RECALL = [{"metric": "recall", "min": 0.8}]
FOUR_ROWS = days_of_counts("2026-03-05", 1, tp=2, tn=2)
NO_POSITIVES = days_of_counts("2026-03-01", 5, fp=2, tn=48)
ONE_MISS_IN_THREE = days_of_counts("2026-03-05", 1, tp=2, fn=1, tn=2)
NEXT_MONTH = days_of_counts("2026-04-20", 1, tn=1)
ONLY_FLAGS_LABELLED = [row if row["score"] > 0.5 else row | {"label": None} for row in HEALTHY]
# The predictions and floors, then the state, the level and the title that they must give.
SET_UPS = {
    "healthy": (HEALTHY, RECALL, "ok", "ok", "Meets its floor"),
    "four rows": (FOUR_ROWS, RECALL, "unknown", "unknown", "Too few cases to judge"),
    "no positives": (NO_POSITIVES, RECALL, "unknown", "unknown", "No cases to judge"),
    "no floors": (HEALTHY, [], "unknown", "unknown", "No floors set"),
    "no rows": ("id,timestamp,score,label\n", RECALL, "unknown", "unknown", "No predictions yet"),
    "unseen misses": (ONLY_FLAGS_LABELLED, RECALL, "unknown", "unknown", "Cannot tell how much is missed"),
    "one floor of two lacks cases": (
        *(HEALTHY, [*RECALL, {"metric": "precision", "min": 0.6, "threshold": 0.95}]),
        *("unknown", "unknown", "No cases to judge"),
    ),
    "one miss in three": (ONE_MISS_IN_THREE, RECALL, "warning", "warning", "Recall is under its floor, but not"),
    "a missed floor beside one without cases": (
        *(ONE_MISS_IN_THREE, [*RECALL, {"metric": "precision", "min": 0.6, "threshold": 0.95}]),
        *("warning", "warning", "Recall is under its floor, but not"),
    ),
    "a future row": (HEALTHY + NEXT_MONTH, RECALL, "warning", "warning", "The data needs a look"),
    "a future row, no positives": (NO_POSITIVES + NEXT_MONTH, RECALL, "warning", "warning", "The data needs a look"),
    "old history": (days_of_counts("2026-01-01", 5, tp=48, fn=2), RECALL, "history", "unknown", "History only"),
    "a drop": (days_of_counts("2026-03-04", 2, tp=20, fn=30), RECALL, "alert", "alert", "Recall is under its floor"),
}


def assert_one_state(site, now, state, level, title):
    """In `status`, on both pages, in the mail and in the gauge."""
    rows = json.loads(site.call("status", "--now", now, "--format", "json", code=3 if state == "alert" else 0).stdout)
    assert {row["state"] for row in rows} == {state}
    site.call("report", "--now", now)
    for name in ("index.html", "fraud.html"):
        assert re.search(rf'class="state {level}"><svg.*?</svg><span>{title}', source(site, name))
    with site.open() as monitor:
        mail = report_mail(monitor.config, monitor.database, 7, monitor.moment(now), RunResult()).wording
        with monitor.histories(None) as (history,):
            samples = model_samples(history, monitor.moment(now))
    assert f"Now: {title}" in mail.text
    assert [labels["level"] for name, labels, value in samples if name == "verdict" and value] == [level]


@pytest.mark.parametrize("set_up", SET_UPS)
def test_status_pages_mail_and_gauge_give_one_state(site, set_up):
    predictions, floors, *expected = SET_UPS[set_up]
    site.configure(floors=floors)
    site.write("predictions/a.csv", predictions)
    site.run("2026-03-06T06:00")
    assert_one_state(site, "2026-03-06T06:00", *expected)


def test_they_also_agree_where_no_run_has_judged_the_present(healthy):
    assert_one_state(healthy, "2026-03-06T06:00", "never_run", "unknown", "Not run yet")
    healthy.run("2026-03-06T06:00")
    assert_one_state(healthy, "2026-03-09T06:00", "unknown", "unknown", "No recent predictions")
    healthy.configure(floors=FLOORS, threshold=0.95)
    assert_one_state(healthy, "2026-03-06T07:00", "stale", "unknown", "Waiting for a recount")
