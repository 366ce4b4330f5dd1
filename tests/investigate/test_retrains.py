"""Advice and estimates after a retrain, against a simulated truth."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

NOW = pd.Timestamp("2026-04-01")
FLOOR = {"metric": "recall", "min": 0.8}


def payments(live_days, share=1.0, days=110, size=33_000):
    """v8 scores far lower than v7. Catches are confirmed in two days, and misses in up to forty."""
    rng = np.random.default_rng(3)
    at = NOW - pd.to_timedelta(rng.integers(1, days * 86_400, size), "s")
    fraud, new = rng.random(size) < 0.2, (at >= NOW - pd.Timedelta(days=live_days)) & (rng.random(size) < share)
    odds = rng.normal(np.where(fraud, 2.5, -2), 1.5)
    known = at + pd.to_timedelta(rng.integers(0, np.where(odds >= 1.1, 48, 40 * 24)), "h")
    columns = {"score": (1 / (1 + np.exp(2.5 * new - odds))).round(4), "predicted": odds >= 1.1}
    columns |= {"version": np.where(new, "v8", "v7"), "fraud": fraud, "labelled_at": known}
    return pd.DataFrame({"id": np.arange(size), "timestamp": at, **columns})


def load(site, rows, in_place=False, **model):
    site.write("predictions/a.csv", rows.drop(columns=["fraud", "labelled_at"]))
    site.write("labels.csv", rows.loc[rows.fraud & (rows.labelled_at < NOW), ["id", "labelled_at"]])
    sources = {"predictions": {"path": "predictions/*.csv", "in_place": in_place}}
    sources["labels"] = {"path": "labels.csv", "every_row": "positive"}
    site.configure(**sources, unlabelled="negative", maturity_days=41, floors=FLOOR, **model)
    site.run(NOW)


def advised(site, *arguments):
    rows = site.list("thresholds", "--now", NOW, *arguments)
    return next((row for row in rows if "meets_floors" in (row["advice"] or "")), None)


def said(site, *arguments):
    return site.call("thresholds", "--now", NOW, *arguments).stdout


def true_recall(rows, version, threshold):
    return (rows.score >= threshold)[rows.fraud & (rows.version == version)].mean()


@pytest.mark.parametrize(
    ("model", "reason"),
    [({"version": "version"}, "version v8 went live on 12 Mar"), ({}, "the scores changed scale on 12 Mar")],
)
def test_advice_rests_on_the_new_versions_days_though_none_is_final(site, model, reason):
    rows = payments(20)
    load(site, rows, **model)
    row = advised(site)
    assert (row["from"], row["estimated"]) == ("2026-03-12", True)
    assert row["recall_low"] < true_recall(rows, "v8", row["threshold"]) < row["recall_high"]
    assert row["recall"] == approx(true_recall(rows, "v8", row["threshold"]), abs=0.03)
    assert advised(site, "--from", "2026-01-01") == row
    assert f"Earlier days are left out, since {reason}" in said(site)
    assert advised(site, "--to", "2026-03-01")["threshold"] > 3 * row["threshold"]


def test_the_new_versions_threshold_is_not_judged_on_the_old_ones_days(site):
    load(site, payments(25), version="version", threshold={"2025-01-01": 0.75, "2026-03-07": 0.2})
    for old in (("--to", "2026-03-01"), ("--segment", "version=v7")):
        answer = said(site, *old)
        assert "no advice for today's scores, since version v8 went live on 7 Mar" in answer
        assert "now 0.2" not in answer


def test_a_version_that_has_hardly_any_label_gets_no_advice_and_no_figure_from_the_old_ones_calibration(site):
    load(site, payments(2), version="version")
    assert advised(site) is None and "too few have been to estimate the rest" in said(site)
    days = {row["day"]: row for row in site.list("metrics", "--from", "2026-03-29", "--now", NOW) if row["live"]}
    assert days["2026-03-29"]["recall_expected"] == approx(0.82, abs=0.05)
    assert days["2026-03-30"]["recall_expected"] is None


@pytest.mark.parametrize("in_place", [False, True])
def test_versions_that_run_side_by_side_are_each_advised_on_their_own(site, in_place):
    rows = payments(30, share=0.5)
    load(site, rows, in_place, version="version")
    assert advised(site) is None and "--segment version=VALUE" in said(site)
    for version in ("v7", "v8"):
        row = advised(site, "--segment", f"version={version}")
        assert (row["model"], row["segment"], row["estimated"]) == ("fraud", version, True)
        assert row["recall"] == approx(true_recall(rows, version, row["threshold"]), abs=0.04)
    assert "never 'v9'" in site.call("thresholds", "--segment", "version=v9", code=2).stderr
