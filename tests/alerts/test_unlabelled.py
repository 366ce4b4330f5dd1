"""Reports are no sample of the predictions, so under the default `unlabelled` they give no ratio."""

import numpy as np
import pandas as pd
import pytest

from tests.alerts.timeline import on
from tests.site import day_of_counts

NOW = "2026-03-03T06:00Z"
# Which of 90 caught, 60 wrongly flagged, 30 missed and 420 rightly passed predictions get their label.
REPORTED = {
    "frauds": lambda row: row["label"] == 1,
    "mistakes": lambda row: row["label"] != (row["score"] > 0.5),
    "flags and frauds": lambda row: row["label"] == 1 or row["score"] > 0.5,
    "a sample": lambda row: row["id"].endswith(("0", "1", "2", "3", "4", "5", "6")),
}


def floor_after_a_run(site, reported, metric, code, **keys):
    rows = day_of_counts("2026-03-02", 90, 60, 30, 420)
    site.write("predictions/a.csv", [row if REPORTED[reported](row) else row | {"label": ""} for row in rows])
    site.configure(floors=[{"metric": metric, "min": 0.3}], **keys)
    site.run(NOW, code=code)
    with site.open() as monitor:
        return monitor.rows.status(now=NOW).rows[0]


@pytest.mark.parametrize(
    ("reported", "metric", "unlabelled", "value"),
    [
        ("frauds", "precision", "negative", 0.6),
        ("mistakes", "recall", "as_predicted", 0.75),
        ("flags and frauds", "accuracy", "negative", 0.85),
    ],
)
def test_reports_give_no_ratio_until_the_config_says_what_silence_means(site, reported, metric, unlabelled, value):
    assert floor_after_a_run(site, reported, metric, code=1)["value"] is None
    assert f"set `unlabelled: {unlabelled}`" in site.call("status", "--now", NOW, code=3).stdout
    assert floor_after_a_run(site, reported, metric, code=0, unlabelled=unlabelled)["value"] == pytest.approx(value)


@pytest.mark.parametrize("reported", ["flags and frauds", "a sample"])
def test_labels_that_do_show_precision_are_not_accused(site, reported):
    assert floor_after_a_run(site, reported, "precision", code=0)["value"] == pytest.approx(0.6)


def test_negatives_may_wait_for_maturity(site):
    assert floor_after_a_run(site, "frauds", "recall", code=0, maturity_days=30)["state"] != "alert"


@pytest.mark.parametrize("picked_by", ["another model", "score", "score, with weights", "chance", "day"])
def test_precision_is_refused_where_labels_favour_the_riskiest_flags(site, picked_by):
    rng, size = np.random.default_rng(0), 6000
    fraud, day = rng.random(size) < 0.2, rng.integers(4, size=size)
    level, noise = np.where(fraud, 1, -1.6), rng.standard_normal(size)
    # The scores of the last two days are higher.
    score = 1 / (1 + np.exp(-(level + noise + (day > 1) * (picked_by == "day"))))
    chance = {
        "another model": level + 0.6 * noise + 0.8 * rng.standard_normal(size) > 0,
        "chance": 0.5,
        "day": np.where(day > 1, 1, 0.3),
    }.get(picked_by, np.where(score > 0.7, 1, 0.4))
    rows = pd.DataFrame({"id": range(size), "timestamp": [f"{on(each - 3)}T12:00" for each in day.tolist()]})
    labels = rows[["id"]].assign(label=fraud.astype(int), **{"weight": 1 / chance} if "weights" in picked_by else {})
    site.write("predictions/a.csv", rows.assign(score=score.round(3)))
    site.write("labels.csv", labels[rng.random(size) < chance])
    site.configure(labels="labels.csv")
    is_biased = picked_by in ("another model", "score")
    assert ("labels favour the riskiest flags" in site.run(NOW, code=int(is_biased)).output) == is_biased
    precision = site.list("metrics", "--total", "--now", NOW)[0]["precision"]
    if is_biased:
        assert precision is None
    elif picked_by != "day":
        assert precision == pytest.approx(fraud[score >= 0.5].mean(), abs=0.04)
