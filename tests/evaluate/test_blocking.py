"""Production approves, reviews and blocks, and that settles which labels can exist."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import confusion_matrix

NOW = "2026-03-11T06:00Z"
THREE_WAYS = {"flagged": ["review", "block"], "unlabelled": "negative"}
HOLDOUT = {"column": "let_through", "rate": 0.05}


def payments(days=10, missed=15):
    """Each day: 15 frauds approved, 45 frauds and 40 good payments reviewed, 40 frauds blocked, 2 of them let through.

    Recall is 0.85 and precision 0.68.
    """
    kinds = [("approve", 0.1, 0, 200), ("approve", 0.2, 1, missed), ("review", 0.6, 1, 45), ("review", 0.6, 0, 40)]
    day = [(*kind, False) for *kind, many in kinds for _ in range(many)]
    day += [("block", 0.95, 1, n < 2) for n in range(40)]
    rows = pd.DataFrame(day * days, columns=["predicted", "score", "fraud", "let_through"])
    made = pd.Timestamp("2026-03-11T12:00") - pd.to_timedelta(days - rows.index // len(day), "D")
    return rows.assign(id=rows.index, timestamp=made, amount=10, country=np.where(rows.index % 2, "DE", "FR"))


def labelled(rows, holdout=True):
    """Analysts judge what is reviewed, and frauds that get through charge back."""
    through = (rows.predicted == "approve") | (rows.let_through & holdout)
    seen = (rows.predicted == "review") | (through & (rows.fraud == 1))
    return rows.assign(label=rows.fraud.astype("Int64").where(seen))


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


def shadowed(size, seed):
    """Production blocks on one score and lets a tenth through. The shadow has another, and a threshold for each row."""
    rng = np.random.default_rng(seed)
    fraud = rng.random(size) < 0.3
    live, shadow = (np.clip(rng.normal(0.3 + 0.35 * fraud, 0.15), 0, 1).round(2) for _ in range(2))
    action = np.select([live >= 0.7, live >= 0.5], ["block", "review"], "approve")
    let_through = (action == "block") & (rng.random(size) < 0.1)
    rows = {"id": np.arange(size), "score": shadow, "review_at": rng.choice([0.45, 0.55], size), "done": action}
    rows["timestamp"] = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(0, 864_000, size), "s")
    seen = (action == "review") | (fraud & ((action == "approve") | let_through))
    return pd.DataFrame(rows).assign(
        let_through=let_through, label=pd.Series(fraud * 1, dtype="Int64").where(seen)
    ), fraud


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
        ({"blocked": 0.9, "predictions": {"path": "a.csv", "columns": {"action": "done"}}}, "list its values"),
    ],
)
def test_a_config_that_leaves_open_what_is_blocked_is_refused(site, keys, said):
    site.configure(**THREE_WAYS, **keys)
    assert said in site.run(NOW, code=2).output
