"""The figures that people read while labels come late, against the simulated truth."""

import re
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from benchmarks.simulation import FIRST, Late, Pager, confusion, delays, late_model, morning
from monitor.alerts.listings import open_alerts
from monitor.days import to_day
from monitor.delivery.report_mail import report_mail
from monitor.reports.model_page import ModelPage
from monitor.result import RunResult
from tests.alerts.timeline import RECALL, at, on
from tests.site import Site, day_of_counts

DROP, TODAY = 90, 104
PRECISION = {"metric": "precision", "min": 0.8}


def payments(days):
    """200 frauds a day. From day DROP on, v8 catches 30% of them in BR, and elsewhere 90% as before."""
    rng, day = np.random.default_rng(1), np.arange(days).repeat(200)
    country = rng.choice(["BR", "DE", "US"], len(day))
    caught = rng.random(len(day)) < np.where((country == "BR") & (day >= DROP), 0.3, 0.9)
    when = pd.Timestamp(at(0, "12:00")) + pd.to_timedelta(day, "D")
    wait = np.where(caught, rng.integers(0, 2, len(day)), rng.integers(2, 30, len(day)))
    return pd.DataFrame(
        {"id": np.arange(len(day)), "timestamp": when, "score": np.where(caught, 0.9, 0.3)}
        | {"country": country, "version": np.where(day < DROP, "v7", "v8")}
        | {"labelled_at": when + pd.to_timedelta(wait, "D")}
    )


def live_until(site, rows, day, **keys):
    """Deliver what is known by the morning of a day, and run."""
    feed = {"path": "labels.csv", "every_row": "positive"}
    site.configure(labels=feed, unlabelled="negative", segments=["country", "version"], **keys)
    site.write("predictions/a.csv", rows[rows.timestamp < at(day)].drop(columns="labelled_at"))
    site.write("labels.csv", rows.loc[rows.labelled_at < at(day), ["id", "labelled_at"]])
    return site.run(at(day)).stdout


def firing(site):
    with site.open() as monitor, monitor.database.read() as connection:
        return [alert for alert in open_alerts(connection) if alert.kind == "floor"]


def true_recall(rows):
    return (rows.score > 0.5).mean()


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    site, rows = Site(tmp_path_factory.mktemp("incident")), payments(TODAY)
    live_until(site, rows, TODAY, floors=[RECALL, PRECISION, RECALL | {"each": "country"}], costs={"fp": 1, "fn": 9})
    return site, rows, ("--now", at(TODAY))


def test_the_first_page_is_about_right_and_its_range_holds_the_truth():
    rng, errors, held = np.random.default_rng(2), [], 0
    for _ in range(20):
        counts, pager = confusion(rng, 30, np.repeat([0.88, 0.7], [150, 60])), Pager()
        world = Late(late_model(), counts, delays(rng, counts))
        today = next(day for day in pager.daily(world, range(152, 210)) if pager.firing)
        facts = pager.alerts[0].facts
        tp, _, fn, _ = counts[to_day(date.fromisoformat(facts["since"])) - FIRST : today].sum(axis=0)
        errors.append([facts["value"] - tp / (tp + fn), facts["evidence"]["value"] - tp / (tp + fn)])
        held += facts["low"] <= tp / (tp + fn) <= facts["high"]
        assert facts["until"] == str(morning(today - 1).date())
    shown, of_the_worst_days = np.mean(errors, axis=0)
    assert abs(shown) < 0.04 and of_the_worst_days < shown - 0.05 and held >= 18


def test_the_alert_status_metrics_segments_and_page_give_one_figure(incident):
    site, rows, now = incident
    whole, by_country = firing(site)
    since = whole.facts["since"]
    (total,) = site.list("metrics", "--from", since, "--total", *now)
    assert total["recall_estimate"] == approx(whole.facts["value"])
    assert whole.facts["low"] <= total["recall_estimate_low"] < total["recall_estimate_high"] <= whole.facts["high"]
    assert whole.facts["value"] == approx(true_recall(rows[rows.timestamp > since]), abs=0.04)
    assert re.match(r"Recall is an estimated [\d.]+% \([\d.]+% to [\d.]+%\) since", whole.summary)
    assert site.call("status", *now, code=3).stdout.count(whole.summary) == 2

    parts = {row["segment"]: row for row in site.list("segments", *now)}
    assert {row["from"] for row in parts.values()} == {since}
    assert parts["BR"]["value"] == approx(0.3, abs=0.08) and parts["BR"]["drop_share"] > 0.9
    assert sum(parts[c]["value"] * parts[c]["case_share"] for c in ("BR", "DE", "US")) == approx(
        whole.facts["value"], abs=0.002
    )
    assert by_country.facts["value"] == approx(parts["BR"]["value"], abs=0.03)
    told = " ".join(whole.details)
    assert f"estimated recall {parts['BR']['value']:.1%}" in told and "would restore recall" in told
    with site.open() as monitor, monitor.histories(None) as (history,):
        page = ModelPage(history, monitor.moment(now[1]))
        assert {part.value: part.ratio for part in page.drop.parts}["BR"] == approx(parts["BR"]["value"])


def test_an_old_version_and_a_young_one_are_each_estimated_at_their_own_age(incident):
    site, rows, now = incident
    parts = {row["segment"]: row["value"] for row in site.list("segments", "--from", on(DROP - 14), *now)}
    assert (parts["v7"], parts["v8"]) == approx((0.9, true_recall(rows[rows.version == "v8"])), abs=0.04)


def test_a_broken_new_version_compares_worse_though_it_looks_better_as_seen(incident):
    site, rows, now = incident
    old, new, difference, *_at_equal_volume = site.list("compare", "--by", "version", *now)
    assert new["recall"] > old["recall"] and difference["recall_estimate_high"] < 0
    assert new["recall_estimate_low"] < true_recall(rows[rows.version == "v8"]) < new["recall_estimate_high"]
    table = site.call("compare", "--by", "version", *now).stdout
    assert f"~{new['recall_estimate']:.1%}" in table
    assert f"{new['recall']:.1%} (" not in table and f"{new['cost']:,.0f}" not in table


def test_the_mail_gives_the_estimate_in_its_figure_and_its_counts(incident):
    site, _, now = incident
    with site.open() as monitor:
        mail = report_mail(monitor.config, monitor.database, 7, monitor.moment(now[1]), RunResult()).wording
    assert mail.text.index("Recall an estimated") < mail.text.index("Caught")
    value, caught, frauds = re.search(
        r"Recall an estimated (\S+)%.*Caught about (\S+) of (\S+)", mail.text.replace(",", ""), re.S
    ).groups()
    assert 100 * int(caught) / int(frauds) == pytest.approx(float(value), abs=0.1) and "≈" not in mail.text
    assert "≈ marks an estimate" in mail.html


def test_the_explanation_moves_with_the_figure(site):
    rows = payments(TODAY)
    live_until(site, rows, TODAY - 5, floors=[RECALL])
    (opened,) = firing(site)
    live_until(site, rows, TODAY, floors=[RECALL])
    (later,) = firing(site)
    parts = {row["segment"]: row["value"] for row in site.list("segments", "--now", at(TODAY))}
    (line,) = (line for line in later.details if line.startswith("country BR"))
    assert later.id == opened.id and line not in opened.details and f"recall {parts['BR']:.1%}" in line


def test_an_open_alert_has_one_current_figure_and_says_what_it_waits_for(story):
    story.day(0, caught=70)
    for day, caught in enumerate([82, 82, 82, 82, 82, 82], start=1):
        story.day(day, caught)
    (reminder,) = story.messages
    waits = "Recall is 80.3% since 2 Mar 2026, against its floor of 80%; the alert waits for evidence of recovery."
    assert reminder["summary"] == waits
    assert story.call("status", day=7, code=3).stdout.count(waits) == 2
    story.day(7, caught=99)
    (ended,) = story.site.list("alerts")
    assert ended["state"] == "resolved" and ended["value"] < 0.8 and "under its floor" in ended["summary"]


def test_a_breach_that_only_awaits_confirmations_is_listed_and_is_no_news(site):
    rows = payments(42)
    assert "breaches" not in live_until(site, rows, 40, floors=[PRECISION])
    assert "breaches" not in live_until(site, rows, 41, floors=[PRECISION])
    assert [(row["day"], row["provisional"]) for row in site.list("breaches", "--now", at(41))] == [(str(on(40)), True)]
    with site.open() as monitor, monitor.histories(None) as (history,):
        page = ModelPage(history, monitor.moment(at(41))).html("", "")
    assert "0 breaches in this period, and 1 awaiting labels" in page and "1 breach day" not in page


def test_a_breach_that_its_confirmations_do_not_lift_is_told_once(site):
    rows = payments(43)
    rows.loc[rows.index[rows.timestamp == at(39, "12:00")][:100], "labelled_at"] += timedelta(days=999)
    told = ["recorded breaches" in live_until(site, rows, day, floors=[PRECISION]) for day in (40, 41, 42)]
    assert told == [False, True, False]


def test_editing_how_a_floor_pages_neither_records_nor_withdraws(site):
    site.configure(floors=[RECALL])
    site.write("predictions/a.csv", day_of_counts(on(0), tp=2, fn=1))
    assert "recorded breaches on 1 day" in site.run(at(1)).stdout
    site.configure(floors=[RECALL | {"page": "every_breach"}])
    assert "breaches" not in site.run(at(1)).stdout


@pytest.mark.parametrize(
    ("days", "misses", "cause"),
    [(8, 0, "no unflagged prediction has had a label"), (120, 0, "no unflagged"), (12, 2, "too few have come")],
)
def test_recall_cannot_be_told_until_misses_could_have_shown(site, days, misses, cause):
    rows = payments(days)
    unheard = rows.index[rows.score < 0.5]
    rows["labelled_at"] = rows.timestamp
    rows.loc[unheard, "labelled_at"] += timedelta(days=999)
    rows.loc[unheard[:misses], "labelled_at"] -= timedelta(days=993)
    live_until(site, rows, days, floors=[RECALL, PRECISION])
    recall, precision = site.list("status", "--now", at(days))
    assert (recall["state"], recall["floor_state"], recall["value"]) == ("unknown", "blind", None)
    assert cause in recall["summary"] and precision["floor_state"] == "ok"
    with site.open() as monitor:
        mail = report_mail(monitor.config, monitor.database, 7, monitor.moment(at(days)), RunResult()).wording
    assert "Cannot tell how much is missed" in mail.text and "Recall cannot tell" in mail.text
    assert "Precision by" in mail.html and "Recall by" not in mail.html


def test_recall_cannot_be_told_while_a_label_feed_is_down(story):
    story.configure(floors=[RECALL], labels={"path": "labels.csv", "stale_after": "2d"}, maturity_days=0)
    rows = story.predict(0, 1, 2, labelled=False)
    story.site.write("labels.csv", [{"id": row["id"], "label": row["label"]} for row in rows])
    story.run(3)
    assert story.site.list("status", "--now", at(3))[0]["floor_state"] == "ok"
    story.predict(3, 4, 5, 6, labelled=False)
    assert story.run(7) == ["pager opened no_labels"]
    assert "cannot tell: Recall cannot be judged against its floor of 80%: no labels from" in (
        story.call("status", day=7, code=3).stdout
    )


def test_a_restoring_threshold_is_not_advised_as_if_it_were_lower_than_the_one_now_live(site):
    site.configure(floors=[RECALL], threshold={str(on(0)): 0.5, str(on(1)): 0.15})
    site.write("predictions/a.csv", day_of_counts(on(0), tp=60, fn=40, tn=100))
    site.run(at(1))
    assert (
        firing(site)[0].details[-1] == "The threshold in the config is now 0.15, which meets the floors on these days."
    )


def test_with_reported_mistakes_alone_the_figure_is_called_a_bound(site):
    site.configure(floors=[RECALL], unlabelled="as_predicted")
    site.write("predictions/a.csv", day_of_counts(on(0), tp=192, fn=8, tn=10))
    site.run(at(1))
    assert "Recall is at most 96.0%" in site.call("status", "--now", at(1)).stdout


def test_tables_show_times_in_the_configs_zone(site):
    site.configure({"timezone": "Asia/Tokyo"})
    site.write("predictions/a.csv", day_of_counts(on(0), fn=1))
    site.run(at(1))
    site.call("silence", "fraud", "--for", "1h", "--reason", "deploy", "--now", at(1))
    assert "2 Mar 2026, 12:00:00 JST" in site.call("cases", "--now", at(1)).stdout
    assert "3 Mar 2026, 07:00:00 JST" in site.call("silence", "--list", "--now", at(1)).stdout
