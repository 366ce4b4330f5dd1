"""A weighted review sample beside users' reports, on simulated mail whose truth is known."""

import pandas as pd
import pytest
from pytest import approx

START = pd.Timestamp("2026-03-01")
REPORTS = {"path": "reported/*.csv", "every_row": "positive"}


def mail(days):
    """Each day: 500 spam flagged with 50 ham, and 200 spam passed with 1,250 ham. Users report 100 of the misses.

    One in 10 of each kind is reviewed, so the sample holds exactly its share: recall is 5/7 and precision 10/11.
    """
    kinds = [(0.9, 1, 0)] * 500 + [(0.8, 0, 0)] * 50 + [(0.2, 1, 1)] * 100 + [(0.2, 1, 0)] * 100 + [(0.1, 0, 0)] * 1250
    rows = [
        (f"{day}-{n}", START + pd.Timedelta(days=day), *kind, n % 10 == 0, "AB"[n // 10 % 2])
        for day in range(days)
        for n, kind in enumerate(kinds)
    ]
    return pd.DataFrame(rows, columns=["id", "timestamp", "score", "label", "reported", "reviewed", "country"])


def deliver(site, rows, reviewed, now, in_place=False, code=0, **model):
    predictions = {"path": "predictions/*.csv", "in_place": in_place}
    site.configure(predictions=predictions, labels=[REPORTS, "reviews/*.csv"], segments="country", **model)
    site.write("predictions/a.csv", rows[["id", "timestamp", "score", "country"]].assign(amount=3))
    site.write("reported/a.csv", rows.assign(labelled_at=rows.timestamp)[rows.reported == 1][["id", "labelled_at"]])
    verdicts = rows.assign(labelled_at=rows.timestamp + pd.Timedelta(hours=20), weight=10)[reviewed]
    site.write("reviews/a.csv", verdicts[["id", "label", "labelled_at", "weight"]])
    return site.run(now, code)


def live(site, now, *arguments):
    return [row for row in site.list("metrics", "--now", now, *arguments) if row["live"]]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("dated", [True, False])
def test_a_report_and_a_verdict_of_the_same_instant_count_as_a_report(site, order, dated):
    rows, now = mail(3), "2026-03-04T06:00"
    rows["labelled_at"], when = rows.timestamp, ["labelled_at"] * dated
    site.configure(labels=[REPORTS, "reviews/*.csv"][::order], unlabelled="as_predicted")
    site.write("predictions/a.csv", rows[["id", "timestamp", "score"]])
    # The second time, both files are given again under other names.
    for name in ("a", "b"):
        site.write(f"reported/{name}.csv", rows[rows.reported == 1][["id", *when]].assign(name=name))
        site.write(f"reviews/{name}.csv", rows[rows.reviewed][["id", "label", *when]].assign(weight=10, name=name))
        site.run(now)
        (total,) = live(site, now, "--total")
        assert [total[name] for name in ("tp", "fp", "fn", "tn")] == [1500, 150, 600, 3750]


@pytest.mark.parametrize(
    ("unlabelled", "in_place"),
    [("as_predicted", False), ("as_predicted", True), ("negative", False), ("unknown", True)],
)
def test_reports_and_a_sample_count_each_prediction_once(site, unlabelled, in_place):
    rows, now = mail(10), "2026-03-11T06:00"
    deliver(site, rows, rows.reviewed, now, in_place, unlabelled=unlabelled, floors={"metric": "recall", "min": 0.8})

    (total,) = live(site, now, "--total")
    assert [total[name] for name in ("tp", "fp", "fn", "tn", "amount_missed")] == [5000, 500, 2000, 12500, 6000]
    # By hand: standard errors of 0.0093 from the sampled misses, 0.0026 from the flags and 0.0054 from the mail itself.
    # Under `unknown` the flags' weights are used as they are, so their number is left to chance too.
    reach = 0.027 if unlabelled == "unknown" else 0.0217
    assert (total["recall_low"], total["recall_high"]) == approx((5 / 7 - reach, 5 / 7 + reach), abs=0.002)
    assert not total.get("upper_bound")
    assert [row["recall"] for row in live(site, now, "--total", "--by", "country")] == approx([5 / 7] * 2)
    (untracked,) = site.list("metrics", "--total", "--threshold", 0.8123, "--now", now)
    assert (untracked["tp"], untracked["fp"], untracked["fn"]) == (5000, 0, 2000)
    (alert,) = site.list("alerts")
    assert alert["summary"].startswith("Recall is 71")


def test_weighted_labels_that_are_all_positive_do_not_stand_for_the_other_predictions(site):
    rows, now = mail(2), "2026-03-03T06:00"
    site.configure(labels="chargebacks.csv", unlabelled="negative")
    site.write("predictions/a.csv", rows[["id", "timestamp", "score"]])
    site.write("chargebacks.csv", rows[rows.reviewed & (rows.label == 1)][["id", "label"]].assign(weight=10))
    site.run(now)
    assert live(site, now, "--total")[0]["recall"] == approx(5 / 7)


def test_a_label_of_weight_1_is_a_report(site):
    rows, now = mail(2), "2026-03-03T06:00"
    site.configure(labels="labels/*.csv", unlabelled="as_predicted")
    site.write("predictions/a.csv", rows[["id", "timestamp", "score"]])
    site.write("labels/reports.csv", rows[rows.reported == 1][["id", "label"]].assign(weight=1))
    site.write("labels/sample.csv", rows[rows.reviewed & (rows.reported == 0)][["id", "label"]].assign(weight=10))
    site.run(now)
    (total,) = live(site, now, "--total")
    assert (total["tp"], total["fn"]) == approx((1000, 400))
    assert total["recall_high"] - total["recall_low"] > 0.08


def test_verdicts_that_have_come_stand_for_those_that_have_not(site):
    rows, now = mail(2), "2026-03-03T06:00"
    deliver(site, rows, rows.reviewed & ((rows.timestamp == START) | (rows.country == "A")), now, unlabelled="negative")
    first, second = live(site, now)
    assert second["fn"] == approx(200, rel=0.02) and second["tp"] == approx(500, rel=0.03)
    assert second["recall_low"] < first["recall_low"]


def test_days_that_the_sample_leaves_out_have_no_figures_until_it_has_lapsed(site):
    rows, now = mail(17), "2026-03-18T06:00"
    deliver(
        site, rows, rows.reviewed & (rows.timestamp == START + pd.Timedelta(days=1)), now, unlabelled="as_predicted"
    )

    before, sampled, *left_out, lapsed = live(site, now)
    assert [(row["recall"], row["upper_bound"]) for row in (before, lapsed)] == [(approx(550 / 650), True)] * 2
    assert sampled["recall"] == approx(5 / 7)
    assert {(row["recall"], row["unlabelled"]) for row in left_out} == {(None, 2000)}
    assert live(site, now, "--total", "--from", "2026-03-02", "--to", "2026-03-16")[0]["recall"] == approx(5 / 7)
    assert len(site.list("cases", "--from", "2026-03-05", "--to", "2026-03-05", "--now", now)) == 100
    assert "without verdicts from a review sample" in site.call("status", "--now", now, code=None).stdout


@pytest.mark.parametrize("unlabelled", ["as_predicted", "negative"])
def test_reports_that_prove_a_drop_alert_without_waiting_for_verdicts(site, unlabelled):
    rows, floors = mail(10), {"metric": "recall", "min": 0.65}
    sampled = rows.timestamp < "2026-03-08"
    deliver(site, rows, rows.reviewed & sampled, "2026-03-11T06:00", unlabelled=unlabelled, floors=floors)
    assert site.list("alerts") == []

    attack = rows[~sampled & (rows.score == 0.1)][::3].assign(labelled_at="2026-03-11")
    site.write("reported/b.csv", attack[["id", "labelled_at"]])
    site.run("2026-03-11T07:00")

    (alert,) = site.list("alerts")
    assert alert["summary"].startswith("Recall is at most")
    assert "at most" in site.call("status", "--now", "2026-03-11T07:00", code=3).stdout


def test_a_segment_that_is_never_sampled_has_no_figure_and_opens_no_alert(site):
    rows, now = mail(10), "2026-03-11T06:00"
    floors = {"metric": "recall", "min": 0.6, "each": "country"}
    deliver(site, rows, rows.reviewed & (rows.country == "A"), now, unlabelled="as_predicted", floors=floors)
    assert live(site, now, "--total", "--by", "country")[1]["recall"] is None
    assert site.list("alerts") == []


def test_a_sample_too_small_to_find_a_miss_does_not_vouch_for_the_reports(site):
    rows, now = mail(3), "2026-03-04T06:00"
    few = rows.id.str.endswith(("-0", "-1", "-2", "-1000", "-1001"))
    deliver(site, rows, few, now, unlabelled="as_predicted", floors={"metric": "recall", "min": 0.8})
    (total,) = live(site, now, "--total")
    assert total["recall_low"] < 5 / 7 < 0.8 < total["recall"]
    assert "too few cases" in site.call("status", "--now", now, code=None).stdout


def test_late_reports_are_not_awaited_where_a_sample_stands_for_them(site):
    rows, now = mail(40), "2026-04-10T06:00"
    site.configure(labels=[REPORTS, "reviews/*.csv"], unlabelled="as_predicted")
    site.write("predictions/a.csv", rows[["id", "timestamp", "score"]])
    rows["labelled_at"] = rows.timestamp + pd.to_timedelta(rows.index // 10 % 10, "D")
    site.write("reported/a.csv", rows[(rows.reported == 1) & (rows.labelled_at < now)][["id", "labelled_at"]])
    sampled = rows[rows.reviewed & (rows.timestamp >= "2026-04-06")]
    site.write(
        "reviews/a.csv",
        sampled.assign(weight=10, labelled_at=sampled.timestamp)[["id", "label", "weight", "labelled_at"]],
    )
    site.run(now)

    (total,) = live(site, now, "--total", "--from", "2026-04-06")
    assert total["recall"] == total["recall_estimate"] == approx(5 / 7)
    assert total["recall_estimate_low"] < 5 / 7 - 0.03 and total["recall_estimate_high"] > 5 / 7 + 0.03
    (earlier,) = live(site, now, "--total", "--from", "2026-04-03", "--to", "2026-04-05")
    assert earlier["recall"] > earlier["recall_estimate"] == approx(550 / 650, abs=0.01)


def test_a_sample_that_leaves_out_some_scores_is_a_fault_of_the_set_up(site):
    rows = mail(3)
    run = deliver(site, rows, rows.reviewed & (rows.score != 0.2), "2026-03-04T06:00", code=1, unlabelled="negative")
    assert "none of 300 predictions that score from about 0.2" in run.output
    assert [alert["kind"] for alert in site.list("alerts")] == ["setup"]
