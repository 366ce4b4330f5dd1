"""The three configs in config/ that are about hidden truth, run on simulated data."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

EXAMPLES = Path(__file__).parents[2] / "config"
NOW = "2026-06-01"


def traffic(size, seed):
    """Ten days of simulated predictions, with the truth that production never sees whole."""
    rng = np.random.default_rng(seed)
    bad = rng.random(size) < 0.3
    rows = {
        "id": np.arange(size),
        "timestamp": pd.Timestamp("2026-01-01") + pd.to_timedelta(rng.integers(0, 864_000, size), "s"),
        "score": np.where(bad, rng.beta(6, 1, size), rng.beta(1, 2, size)).round(3),
    }
    return pd.DataFrame(rows), bad, rng


def run_example(site, name):
    shutil.copy(EXAMPLES / name, site.config)
    site.run(NOW)
    (total,) = (row for row in site.list("metrics", "--total", "--now", NOW) if row["live"])
    return total


def test_a_holdout_recovers_the_precision_of_payments_that_were_blocked(site):
    rows, fraud, rng = traffic(40_000, 1)
    flagged = (rows.score >= 0.8).to_numpy()
    let_through = flagged & (rng.random(len(rows)) < 0.02)
    rows = rows.rename(columns={"id": "payment_id"}).assign(amount=20, let_through=let_through)
    site.write("payments/a.csv", rows)
    charged_back = rows[fraud & (let_through | ~flagged)]
    received = charged_back.timestamp + pd.Timedelta(days=20)
    site.write("chargebacks/a.csv", charged_back[["payment_id"]].assign(received_at=received))

    total = run_example(site, "blocked-payments.yaml")

    assert (total["tp"], total["fp"]) == (50 * (let_through & fraud).sum(), 50 * (let_through & ~fraud).sum())
    assert (total["fn"], total["tn"]) == ((~flagged & fraud).sum(), (~flagged & ~fraud).sum())
    assert (total["flagged"], total["unlabelled"]) == (flagged.sum(), (flagged & ~let_through).sum())
    assert total["cost"] == 15 * total["fp"] + 20 * total["fn"]
    assert total["recall_low"] < flagged[fraud].mean() < total["recall_high"]
    assert total["precision_low"] < fraud[flagged].mean() < total["precision_high"]
    assert "Cheapest: " in site.call("thresholds", "--now", NOW).stdout


def test_users_reports_give_upper_bounds_and_no_threshold_advice(site):
    rows, spam, rng = traffic(5000, 2)
    flagged, noticed = (rows.score >= 0.5).to_numpy(), rng.random(len(rows)) < 0.4
    rows = rows.rename(columns={"id": "message_id"})
    site.write("mail/a.csv", rows.assign(folder=np.where(flagged, "junk", "inbox")))
    reports = rows[["message_id"]].assign(reported_at=rows.timestamp + pd.Timedelta(hours=5))
    missed, wronged = spam & ~flagged & noticed, ~spam & flagged & noticed
    site.write("reported-spam/a.csv", reports[missed])
    site.write("reported-not-spam/a.csv", reports[wronged])

    total = run_example(site, "spam-user-reports.yaml")

    assert (total["tp"], total["fp"], total["fn"]) == ((flagged & ~wronged).sum(), wronged.sum(), missed.sum())
    assert total["upper_bound"]
    assert total["recall"] > flagged[spam].mean() and total["precision"] > spam[flagged].mean()
    assert "No threshold is suggested: with `unlabelled: as_predicted`" in site.call("thresholds").stdout


def test_a_weighted_sample_recovers_the_recall_of_all_mail(site):
    rows, spam, rng = traffic(40_000, 3)
    rows["score"] = (rows.score * 0.7).round(3)
    flagged = (rows.score >= 0.5).to_numpy()
    one_in = np.where(flagged, 10, 50)
    reviewed = rng.random(len(rows)) < 1 / one_in
    rows = rows.rename(columns={"id": "message_id"})
    site.write("mail/a.csv", rows)
    verdicts = {"verdict": np.where(spam, "spam", "ham"), "reviewed_at": rows.timestamp + pd.Timedelta(days=1)}
    site.write("reviews/a.csv", rows[["message_id"]].assign(**verdicts, one_in=one_in)[reviewed])

    total = run_example(site, "spam-reviewed-sample.yaml")

    assert (total["tp"], total["fn"]) == tuple(one_in[reviewed & spam & side].sum() for side in (flagged, ~flagged))
    assert (total["volume"], total["unlabelled"]) == (len(rows), (~reviewed).sum())
    assert total["recall_low"] < flagged[spam].mean() < total["recall_high"] < flagged[spam & reviewed].mean()
    (best,) = (row for row in site.list("thresholds", "--now", NOW) if "best_f_beta" in (row["advice"] or ""))
    assert best["recall_low"] < (rows.score >= best["threshold"])[spam].mean() < best["recall_high"]
