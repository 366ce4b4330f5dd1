"""What was known at a past time, against what was listed at that time."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.reports.reading import text
from tests.site import Site, day_of_counts
from tests.stores import on_alternate_stores

THEN, NOW = "2026-03-10T09:00", "2026-04-30"
QUESTIONS = [(), ("--total", "--by", "country"), ("--total", "--threshold", 0.333), ("--step", "hour")]
BY_COUNTRY = ("metrics", "--by", "country")
LABELS = {"path": "labels/*.csv", "every_row": "positive"}


def payments(size=12_000, rate=0.3):
    """Simulated. Catches are confirmed in two days, and misses in up to twenty."""
    rng = np.random.default_rng(0)
    at = pd.Timestamp("2026-03-31") - pd.to_timedelta(rng.integers(1, 100 * 86_400, size), "s")
    fraud = rng.random(size) < rate
    score = np.where(fraud, rng.beta(4, 2, size), rng.beta(1.5, 5, size)).round(3)
    known = at + pd.to_timedelta(rng.integers(0, np.where(score >= 0.5, 48, 480)), "h")
    columns = {"timestamp": at, "score": score, "country": rng.choice(["DE", "BR"], size), "amount": 10}
    return pd.DataFrame({"id": np.arange(size), **columns, "fraud": fraud, "labelled_at": known})


def load(site, rows, now, in_place=False):
    rows = rows[rows.timestamp <= now]
    site.write("predictions/a.csv", rows.drop(columns=["fraud", "labelled_at"]))
    site.write("labels/a.csv", rows.loc[rows.fraud & (rows.labelled_at <= now), ["id", "labelled_at"]])
    predictions = {"path": "predictions/*.csv", "in_place": in_place}
    site.configure(predictions=predictions, labels=LABELS, unlabelled="negative", segments="country")
    site.run(now)
    return site


@pytest.fixture(scope="module")
def listed_then(tmp_path_factory):
    site = load(Site(tmp_path_factory.mktemp("then")), payments(), THEN)
    return [site.list("metrics", *question, "--now", THEN) for question in QUESTIONS]


@pytest.mark.parametrize("in_place", [False, True])
def test_counts_and_estimates_are_those_that_were_listed_then(site, listed_then, in_place):
    load(site, payments(), NOW, in_place)
    assert listed_then[1][0]["recall_estimate"] < listed_then[1][0]["recall"]
    for question, rows in zip(QUESTIONS, listed_then, strict=True):
        assert site.list("metrics", *question, "--as-of", THEN) == [approx(row) for row in rows]
    assert site.list("metrics", "--now", THEN) == [approx(row) for row in listed_then[0]]
    assert site.list("metrics", "--as-of", "2025-01-01") == []


def test_a_label_counts_once_it_was_delivered_and_until_it_was_overturned(each_site):
    site, rows = each_site, day_of_counts("2026-03-01", fn=3)
    site.configure(labels="labels/*.csv")
    site.write("predictions/a.csv", [row | {"label": None} for row in rows])
    deliveries = {"03": (0, "02", 0), "10": (1, "04", 1), "20": (0, "19", 1)}
    for delivered, (place, dated, label) in deliveries.items():
        verdict = {"id": rows[place]["id"], "label": label, "labelled_at": f"2026-03-{dated}"}
        site.write(f"labels/{delivered}.csv", [verdict])
        site.run(f"2026-03-{delivered}", code=None)
    known = [site.counts("--as-of", f"2026-03-{day}")["2026-03-01"][2:] for day in ("05", "15", "25")]
    assert known == [(0, 1), (1, 1), (2, 0)]
    with site.open() as monitor:
        assert monitor.metrics(as_of="2026-03-15").fn.sum() == 1
    assert len(site.list("cases", "--now", "2026-03-15")) == 1


def test_a_report_shows_the_alert_as_it_stood_and_the_next_run_replaces_it(site):
    site.configure(floors={"metric": "recall", "min": 0.8})
    for day, caught in enumerate([95, 60, 20, 99, 99, 99], 1):
        site.write(f"predictions/{day}.csv", day_of_counts(f"2026-03-0{day}", caught, 110 - caught, 100 - caught, 50))
        site.run(f"2026-03-0{day + 1}T06:00")
    assert [alert["state"] for alert in site.list("alerts")] == ["resolved"]
    site.call("note", "fraud", "Found the cause", "--at", "2026-03-02T09:00", "--now", "2026-03-07T05:00")
    assert "replace the usual reports" in site.call("report", "--as-of", "2026-03-03T07:00").stdout
    said = text(site)
    assert "As known on 3 Mar 2026, 07:00" in said and "Recall is under its floor" in said and "60.0%" in said
    assert "4 Mar" not in said and "esolved" not in said and "Found the cause" not in said
    assert "60.0%" in site.call("status", "--now", "2026-03-03T07:00", code=3).stdout
    site.run("2026-03-07T06:00")
    assert "As known on" not in text(site) and "Found the cause" in text(site)
    site.configure(floors={"metric": "recall", "min": 0.5})
    site.run("2026-03-07T07:00")
    site.call("report", "--as-of", "2026-03-03T07:00", "--output", site.folder / "kept")
    kept = (site.folder / "kept/fraud.html").read_text()
    assert "Recall is 60.0% on 2 Mar 2026, under its floor of 80%" in kept and "Recall is 20.0%" not in kept
    assert "--send" in site.call("report", "--as-of", "2026-03-03", "--send", code=2).stderr
    assert "has not come yet" in site.call("metrics", "--as-of", "2199-01-01", code=2).stderr


@pytest.mark.parametrize(("in_place", "own_rows"), [(False, False), (True, False), (True, True)])
def test_labels_without_dates_cannot_tell(site, in_place, own_rows):
    rows = pd.DataFrame(day_of_counts("2026-03-01", 3, 1, 1, 1))
    site.write("predictions/a.csv", rows if own_rows else rows.drop(columns="label"))
    site.write("labels.csv", rows[["id", "label"]])
    predictions = {"path": "predictions/*.csv", "in_place": in_place}
    site.configure(predictions=predictions, labels=[] if own_rows else "labels.csv")
    site.run(NOW)
    assert "`labelled_at`" in site.call("metrics", "--as-of", THEN, code=1).stderr
    assert "`labelled_at`" in site.call("report", "--as-of", THEN, code=1).stderr


def test_days_whose_rows_are_gone_answer_only_if_no_label_came_since(site):
    days = {"2026-03-01": "2026-03-02", "2026-03-08": "2026-03-12", "2026-04-29": "2026-04-29"}
    rows = [row for day, dated in days.items() for row in day_of_counts(day, 3, 1, 1, 1, labelled_at=f"{dated}T13:00")]
    site.configure(keep_days=10, maturity_days=5)
    site.write("predictions/a.csv", rows)
    site.run(NOW)
    assert "`keep_days` has dropped" in site.call("metrics", "--as-of", THEN, code=1).stderr
    assert site.counts("--as-of", THEN, "--to", "2026-03-07") == {"2026-03-01": (3, 1, 1, 1)}


@on_alternate_stores(("held_out", "rate"), [(True, 0.05), (False, 0.3)])
def test_daily_runs_are_shown_as_they_were_listed(each_site, held_out, rate):
    """Each run reads yesterday's file, and the labels dated up to two days before."""
    site, rows, listed = each_site, payments(9000, rate), {}
    rows = rows[rows.timestamp >= "2026-02-20"].assign(let_through=lambda rows: (rows.id % 4 == 0) * 1)
    fraud = rows[rows.fraud & ~(held_out & (rows.score >= 0.7) & (rows.let_through == 0))]
    keys = {"blocked": 0.7, "holdout": {"column": "let_through", "rate": 0.25}} if held_out else {}
    floors = {"metric": "recall", "min": 0.9}
    keys |= {"unlabelled": "negative", "segments": "country", "floors": floors}
    site.configure({"timezone": "Asia/Tokyo"}, labels=LABELS, **keys)
    for now in pd.to_datetime(["2026-03-20T06:00Z", "2026-03-23T06:00Z", "2026-03-31T06:00Z"]):
        midnight = now.tz_localize(None).floor("D")
        site.write("predictions/a.csv", rows[rows.timestamp < midnight].drop(columns=["fraud", "labelled_at"]))
        site.write("labels/a.csv", fraud.loc[fraud.labelled_at < midnight - pd.Timedelta("2D"), ["id", "labelled_at"]])
        site.run(now.isoformat())
        if now.day == 31:
            break
        later = (now + pd.Timedelta("30h")).isoformat()
        listed[later] = [site.list(*command, "--now", later) for command in (["metrics"], BY_COUNTRY, ["breaches"])]
    for then, (metrics, countries, breaches) in listed.items():
        assert site.list(*BY_COUNTRY, "--as-of", then) == [approx(row) for row in countries]
        assert site.list("metrics", "--as-of", then) == [approx(row) for row in metrics]
        assert site.list("breaches", "--now", then) == [approx(row) for row in breaches] != []


def test_a_review_sample_weighs_as_it_did_while_its_verdicts_came_in(site):
    rows, listed = payments(3000).assign(timestamp="2026-03-01T12:00", label=lambda rows: rows.fraud * 1), {}
    site.write("predictions/a.csv", rows[["id", "timestamp", "score"]])
    site.configure(labels="reviews/*.csv")
    site.run("2026-03-02T06:00")
    listed["2026-03-02T07:00"] = site.list("metrics", "--now", "2026-03-02T07:00")
    drawn = [int(row["id"]) for row in site.list("sample", "--size", 400, "--now", "2026-03-02T08:00")]
    for day, ids in (("03", drawn[:250]), ("05", drawn[250:])):
        site.write(f"reviews/{day}.csv", rows.loc[ids, ["id", "label"]])
        site.run(f"2026-03-{day}T06:00")
        listed[f"2026-03-{day}T07:00"] = site.list("metrics", "--now", f"2026-03-{day}T07:00")
    assert len({rows[0]["recall"] for rows in listed.values()}) == 3
    for then, expected in listed.items():
        assert site.list("metrics", "--as-of", then) == [approx(row) for row in expected]
    site.call("sample", "--size", 100, "--from", "2026-03-01", "--now", "2026-03-06")
    assert "a later draw" in site.call("metrics", "--as-of", "2026-03-04", code=1).stderr
