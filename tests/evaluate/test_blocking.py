"""Production approves, reviews and blocks, and that settles which labels can exist."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import confusion_matrix

from benchmarks.blocking import FIRST, simulate, true_ratio
from monitor.days import day_start
from monitor.evaluate.late.estimates import estimate
from monitor.evaluate.late.replay import as_known_on
from tests.payments import HOLDOUT, NOW, THREE_WAYS, labelled, payments, shadowed


def total(site, *options):
    return next(row for row in site.list("metrics", "--total", "--now", NOW, *options) if row["live"])


def cells(row):
    return row["tp"], row["fp"], row["fn"], row["tn"]


@pytest.mark.parametrize("blocked", [["block"], 0.9])
def test_a_holdout_stands_for_what_is_blocked_and_verdicts_count_once(site, blocked):
    site.write("predictions/a.csv", labelled(payments()))
    site.configure(**THREE_WAYS, blocked=blocked, holdout=HOLDOUT)
    site.run(NOW)
    row = total(site)
    assert (*cells(row), row["unlabelled"]) == (850, 400, 150, 2000, 380)
    assert (row["recall"], row["precision"]) == approx((0.85, 0.68))


@pytest.mark.parametrize(("side", "logged"), [("high", "block"), ("low", "approve")])
def test_a_shadow_is_measured_on_its_own_thresholds_and_weighted_by_what_production_did(site, side, logged):
    rows, fraud = shadowed(6000, 1)
    flagged, weight = rows.score >= rows.review_at, np.where(rows.done == "block", 10 * rows.let_through, 1)
    rows.loc[rows.let_through, "done"] = logged
    if side == "low":
        rows[["score", "review_at"]] = (1 - rows[["score", "review_at"]]).round(2)
    site.write("predictions/a.csv", rows)
    source = {"path": "predictions/*.csv", "columns": {"action": "done", "threshold": "review_at"}}
    keys = {"threshold": None, "positive_scores": side, "blocked": ["block"], "holdout": HOLDOUT | {"rate": 0.1}}
    site.configure(predictions=source, **THREE_WAYS, **keys)
    site.run(NOW)

    row, (tn, fp, fn, tp) = total(site), confusion_matrix(fraud, flagged, sample_weight=weight).ravel()
    assert cells(row) == approx((tp, fp, fn, tn))
    assert row["precision_low"] < fraud[flagged].mean() < row["precision_high"]
    wrong = site.list("cases", "--from", "2026-03-01", "--limit", 9999, "--kind", "wrongly_flagged", "--now", NOW)
    assert {int(case["id"]) for case in wrong} == set(rows.id[flagged & ~fraud & (weight > 0)])


def test_columns_called_action_and_threshold_are_read_only_where_they_are_named(site):
    site.write("predictions/a.csv", "timestamp,score,label,action,threshold\n2026-03-10,0.9,1,login,high\n")
    site.run(NOW)
    assert cells(total(site)) == (1, 0, 0, 0)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"holdout": HOLDOUT}, "such as `blocked: [block]`"),
        ({"blocked": ["decline"]}, "'decline' is not under `flagged`"),
        ({"blocked": {"from": 1}}, "write actions such as [block]"),
        (
            {"flagged": None, "blocked": "deny", "predictions": {"path": "a.csv", "columns": {"action": "done"}}},
            "`flagged: [review, deny]`",
        ),
        ({"blocked": 0.9, "predictions": {"path": "a.csv", "columns": {"action": "done"}}}, "list its values"),
    ],
)
def test_a_config_that_leaves_open_what_is_blocked_is_refused(site, keys, said):
    site.configure(**THREE_WAYS | keys)
    assert said in site.run(NOW, code=2).output


def ends(row, name):
    return row[name], row[f"{name}_low"], row[f"{name}_high"]


@pytest.mark.parametrize("unlabelled", ["unknown", "negative", "as_predicted"])
def test_without_a_holdout_every_figure_is_only_bounded(site, unlabelled):
    rows = payments()
    site.write("predictions/a.csv", rows.assign(label=rows.fraud.astype("Int64").where(rows.predicted != "block")))
    keys = {"blocked": ["block"], "unlabelled": unlabelled, "segments": ["country"], "costs": {"fp": 5, "fn": "amount"}}
    site.configure(**THREE_WAYS | keys)
    site.run(NOW)

    row = total(site)
    assert (*cells(row), row["unlabelled"]) == (450, 400, 150, 2000, 400)
    assert ends(row, "recall") == ends(row, "amount_recall") == (None, approx(0.75), approx(0.85))
    assert ends(row, "precision") == (None, approx(0.36), approx(0.68))
    assert ends(row, "fpr") == (None, approx(400 / 2400), approx(800 / 2800))
    assert (ends(row, "cost"), ends(row, "amount_caught")) == ((None, 3500, 5500), (None, 4500, 8500))
    assert (row["amount_missed"], row["positive_rate"], row["roc_auc"]) == (1500, None, None)
    assert ends(total(site, "--by", "country"), "precision")[0] is None
    with site.open() as monitor, monitor.database.read() as connection:
        stored = connection.exec_driver_sql("SELECT DISTINCT f1, cost_low, cost_high FROM daily_metrics").all()
    assert stored == [(None, 350, 550)]

    # Over every score the blocked payments are passed, and are misses at worst.
    curve = {each["threshold"]: each for each in site.list("thresholds", "--now", NOW)}
    assert ends(curve[0.96], "recall") == (None, 0, 0) and ends(curve[0.9], "recall") == (None, 0, approx(0.4))
    assert not any(each["advice"] or each["f_beta"] for each in curve.values())


def test_estimates_of_late_labels_hold_the_truth_or_its_bounds():
    for rate, shadow in ((0.05, True), (None, False)):
        whole, truth = simulate(7, rate, shadow)
        first, last = FIRST + 120, FIRST + 147
        known, now = as_known_on(whole, last), day_start(last + 1, "UTC")
        value, low, high = (each[0] for each in estimate(known, now, first, last, "recall", total=True))
        true = true_ratio(truth, "recall", first, last)
        assert low < true < high < (low + 0.15 if rate else known.daily(first, last).total().interval("recall")[1])
        assert value == approx(true, abs=0.03) if rate else np.isnan(value)


def test_labels_that_come_early_for_overruled_flags_take_none_from_the_misses(site):
    """Rules approve everything. Of a day's 20 flags 16 are fraud, and of its 20 others 8, known over 8 days."""
    day, place = np.divmod(np.arange(70 * 40), 40)
    flagged, start = place < 20, pd.Timestamp("2026-01-01T12:00")
    known = day + np.where(flagged & (day == 65), 1, 1 + place % 8)
    rows = pd.DataFrame({"timestamp": start + pd.to_timedelta(day, "D"), "score": 0.9 * flagged, "done": "approve"})
    told = np.where(flagged, place < 16, place < 28) & (known < 70)
    rows["label"], rows["labelled_at"] = pd.Series(1, rows.index)[told], start + pd.to_timedelta(known, "D")
    site.write("a.csv", rows.assign(labelled_at=rows.labelled_at.where(told), id=rows.index))
    source = {"path": "a.csv", "columns": {"action": "done"}}
    site.configure(predictions=source, flagged=["block"], blocked=[], unlabelled="negative")
    site.run("2026-03-12T01:00", code=None)
    [row] = site.list("metrics", "--from", "2026-03-07", "--to", "2026-03-07", "--now", "2026-03-12T01:00")
    assert (row["tp"], row["fn"]) == (16, 4)
    caught = 20 * row["precision_estimate"]
    assert caught / row["recall_estimate"] - caught == approx(8, abs=0.5)
