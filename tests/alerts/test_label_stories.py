"""Simulated labels in the shapes that warehouses give them, from the files to the alerts."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from tests.site import Site

START = pd.Timestamp("2026-01-05")
RECALL_FLOOR = [{"metric": "recall", "min": 0.8}]


def at(day):
    return START + pd.to_timedelta(day, "D")


def now(day):
    return at(day + 0.25).isoformat()


def payments(recalls, frauds=60):
    """A day for each recall. A review confirms a caught fraud at once, and a chargeback shows a missed one in weeks."""
    rng, each = np.random.default_rng(0), 3 * frauds
    day, place = np.divmod(np.arange(len(recalls) * each), each)
    fraud = place < frauds
    flagged = rng.random(len(day)) < np.where(fraud, np.array(recalls)[day], 0.05)
    made = day + place / each
    rows = {"id": np.arange(len(day)), "timestamp": at(made).floor("s"), "score": np.where(flagged, 0.9, 0.1)}
    waited = np.where(flagged, 0, np.minimum(rng.gamma(4, 5, len(day)), 50))
    return pd.DataFrame(rows | {"fraud": fraud, "made": made, "known": made + waited})


def export(site, rows, day, **columns):
    """The predictions, as they stand on the morning of that day."""
    site.write("predictions/all.csv", rows[["id", "timestamp", "score"]].assign(**columns)[rows.made < day])


def deliver(site, name, labels, day):
    known = labels[labels.known < day]
    site.write(name, known[["id"]].assign(label=known.fraud.astype(int), labelled_at=at(known.known.values).floor("s")))


def run(site, day):
    """The floors that have an open alert afterwards."""
    site.run(now(day), code=None)
    alerts = site.list("alerts", "--now", now(day))
    return [alert["metric"] for alert in alerts if (alert["kind"], alert["state"]) == ("floor", "firing")]


def status(site, day):
    return site.call("status", "--now", now(day), code=None).stdout


def last_28_days(site, day):
    period = ("--from", at(day - 28).date(), "--to", at(day - 1).date())
    return site.list("metrics", "--total", *period, "--now", now(day))[0]


def final_recall(rows, day):
    return (rows[rows.fraud & (rows.made >= day - 28) & (rows.made < day)].score > 0.5).mean()


@pytest.mark.parametrize("overturned_by", ["its dated row", "its undated row", "a feed"])
def test_a_drop_alerts_where_the_label_is_0_until_a_chargeback(site, overturned_by):
    rows = payments([0.93] * 80 + [0.3] * 40, frauds=30)
    site.configure(floors=RECALL_FLOOR, labels=["chargebacks.csv"] if overturned_by == "a feed" else [])
    # Without dates, only the runs themselves show how late labels come.
    for day in range(50, 121, 7) if overturned_by == "its undated row" else (78, 99, 120):
        is_fraud = rows.fraud & (rows.known < day)
        if overturned_by == "a feed":
            export(site, rows, day, label=(rows.fraud & (rows.score > 0.5)).astype(int))
            deliver(site, "chargebacks.csv", rows[rows.fraud & (rows.score < 0.5)], day)
        else:
            dates = {"labelled_at": pd.Series(at(rows.known.values).floor("s")).where(is_fraud)}
            export(site, rows, day, label=is_fraud.astype(int), **(dates if overturned_by == "its dated row" else {}))
        firing = run(site, day)
        assert day > 80 or not firing
        assert day < 99 or firing == ["recall"], status(site, day)
    assert not status(site, 120).startswith("fraud: ok")
    # With few positives the estimate trails a drop, most of all where weekly runs are the only clock.
    within = 0.07 if overturned_by == "its undated row" else 0.04
    assert last_28_days(site, 120)["recall_estimate"] == approx(final_recall(rows, 120), abs=within)


def test_a_run_that_catches_up_on_25_days_estimates_as_frequent_runs_do(tmp_path_factory):
    rows, figures = payments([0.88] * 100 + [0.7] * 25), []
    for days in ((100, 125), range(100, 126, 5)):
        site = Site(tmp_path_factory.mktemp("site"))
        site.configure(floors=RECALL_FLOOR, labels="labels.csv", unlabelled="negative")
        for day in days:
            export(site, rows, day)
            deliver(site, "labels.csv", rows[rows.fraud], day)
            firing = run(site, day)
        assert firing == ["recall"], status(site, 125)
        figures.append(last_28_days(site, 125))
    assert figures[0] == approx(figures[1])
    assert figures[0]["recall_estimate_low"] < final_recall(rows, 125) < figures[0]["recall_estimate_high"]


def test_a_second_monthly_feed_is_allowed_for_between_its_deliveries(site):
    rows = payments([0.85] * 208)
    is_monthly = (rows.score < 0.5) & (rows.id % 2 == 0)
    rows["known"] = rows.known.mask(is_monthly, np.ceil(rows.known / 30) * 30)
    site.configure(floors=RECALL_FLOOR, labels=["daily.csv", "monthly.csv"], unlabelled="negative")
    for day in (181, 208):
        export(site, rows, day)
        deliver(site, "daily.csv", rows[rows.fraud & ~is_monthly], day)
        deliver(site, "monthly.csv", rows[rows.fraud & is_monthly], day)
        assert run(site, day) == []
        figures, final = last_28_days(site, day), final_recall(rows, day)
        assert figures["recall"] > final + 0.05
        assert figures["recall_estimate"] == approx(final, abs=0.03)
        assert figures["recall_estimate_low"] < final < figures["recall_estimate_high"]


@pytest.mark.parametrize("unlabelled", ["negative", "unknown"])
def test_weighted_blocks_that_are_confirmed_weeks_after_reviews_raise_no_alert(site, unlabelled):
    """Each day has 100 reviews, of which 44% are fraud. Of its 100 blocks 92% are, and 5 are let through."""
    rng = np.random.default_rng(0)
    day, place = np.divmod(np.arange(130 * 125), 125)
    blocked, passed, made = place < 5, place >= 105, day + place / 125
    rows = pd.DataFrame({"id": np.arange(len(day)), "timestamp": at(made).floor("s"), "made": made})
    rows["score"] = np.select([blocked, passed], [0.97, 0.1], 0.7)
    rows["fraud"] = rng.random(len(day)) < np.select([blocked, passed], [0.92, 0.1], 0.44)
    rows["known"] = made + np.where(blocked | passed, np.minimum(rng.gamma(4, 5, len(day)), 50), 0)
    site.configure(floors=[{"metric": "precision", "min": 0.6}], labels="labels.csv", unlabelled=unlabelled)
    for today in (100, 130):
        export(site, rows, today, weight=np.where(blocked, 20, 1))
        deliver(site, "labels.csv", rows if unlabelled == "unknown" else rows[rows.fraud], today)
        assert run(site, today) == [], status(site, today)
        figures = last_28_days(site, today)
        flagged = ~passed & (today - 28 <= day) & (day < today)
        final = np.average(rows.fraud[flagged], weights=np.where(blocked, 20, 1)[flagged])
        assert figures["precision_estimate"] == approx(final, abs=0.06)
        assert figures["precision_estimate_low"] < final < figures["precision_estimate_high"]


@pytest.mark.parametrize("late", [False, True])
def test_a_first_load_of_an_undated_column_is_final_unless_its_latest_days_lack_positives(site, late):
    """Recall fell to 0.7 two weeks ago. Late labels make it look better, and the last day's precision worse."""
    rows = payments([0.85] * 76 + [0.7] * 18, frauds=40)
    known = (rows.known + 0.45 * (rows.id % 4) * (rows.score > 0.5)) if late else rows.made
    site.configure(floors=[*RECALL_FLOOR, {"metric": "precision", "min": 0.85}])
    export(site, rows, 90, label=(rows.fraud & (known < 90)).astype(int))
    assert run(site, 90) == ([] if late else ["recall"])
    days = site.list("metrics", "--now", now(90))
    assert [days[age]["provisional"] for age in (-1, -30)] == [late, late]
    # The runs that follow see the column change, but a few changes teach too little.
    for day in range(91, 95) if late else ():
        export(site, rows, day, label=(rows.fraud & (known < day)).astype(int))
        site.run(now(day))
        assert "cannot tell: Recall cannot be judged against its floor of 80%: the latest days" in status(site, day)


def test_a_short_undated_column_does_not_read_as_healthy_if_the_config_says_that_labels_come_late(site):
    rows = payments([0.7] * 14, frauds=20)
    site.configure(floors=RECALL_FLOOR, maturity_days=50)
    export(site, rows, 14, label=(rows.fraud & (rows.known < 14)).astype(int))
    assert run(site, 14) == []
    assert "recall >= 80%  cannot tell" in status(site, 14)
