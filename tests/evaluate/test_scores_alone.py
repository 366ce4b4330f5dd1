"""The figures that rest on score bands: what days without labels should come to, and how well scores rank."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import average_precision_score, precision_score, recall_score, roc_auc_score

from tests.reports.reading import hovers, section, text

NOW, SINCE = "2026-03-21", "2026-03-16"


def simulated(size=20_000):
    """Twenty days whose scores overstate the risk. They fall from SINCE on, and recall with them."""
    rng = np.random.default_rng(0)
    at = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(0, 20 * 86_400, size), "s")
    odds = np.exp(rng.normal(np.where(at >= SINCE, -1.5, 0), 1.5))
    label = (rng.random(size) < odds / (odds + 2)).astype(int)
    return pd.DataFrame({"id": np.arange(size), "timestamp": at, "score": (odds / (1 + odds)).round(4), "label": label})


def load(site, rows, **model):
    site.configure(**model)
    site.write("predictions/a.csv", rows)
    site.run(NOW)


def total(site, *arguments):
    return site.list("metrics", "--total", "--now", NOW, *arguments)[0]


def sampled(rows):
    chosen = (rows.score >= 0.5) | (rows.id % 2 == 0)
    return rows[chosen].assign(weight=np.where(rows.score[chosen] >= 0.5, 1, 2))


SETUPS = {
    "all labelled": (lambda rows: rows, {}),
    "a sampled log": (sampled, {}),
    "only positives": (lambda rows: rows.assign(label=rows.label.where(rows.label == 1)), {"unlabelled": "negative"}),
    "only mistakes": (
        lambda rows: rows.assign(label=rows.label.where(rows.label != (rows.score >= 0.5))),
        {"unlabelled": "as_predicted"},
    ),
    "a holdout": (lambda rows: rows.assign(free=rows.id % 3 == 0), {"holdout": {"column": "free", "rate": 1 / 3}}),
}


@pytest.mark.parametrize("setup", SETUPS)
def test_days_without_labels_are_expected_to_end_as_they_do(site, setup):
    logged, model = SETUPS[setup]
    # A sample leaves few of the low-scored positives, so it starts from more.
    truth = simulated(60_000 if logged is sampled else 20_000)
    rows, recent = logged(truth), truth[truth.timestamp >= SINCE]
    # Unless told, it would take the lack for late labels, and calibrate on the three oldest days alone.
    load(site, rows.assign(label=rows.label.where(rows.timestamp < SINCE)), maturity_days=0, **model)

    for threshold in (0.5, 0.3):
        row, flagged = total(site, "--from", SINCE, "--threshold", threshold), recent.score >= threshold
        assert row["recall_expected"] == approx(recall_score(recent.label, flagged), abs=0.035)
        assert row["precision_expected"] == approx(precision_score(recent.label, flagged), abs=0.035)
    days = site.list("metrics", "--now", NOW)
    assert [row["recall_expected"] is not None for row in days] == [False] * 15 + [True] * 5


def test_an_expectation_ignores_its_own_labels_and_is_shown_but_opens_no_alert(site):
    rows, floors = simulated(), [{"metric": "recall", "min": 0.7}]
    rows["label"] = rows.label.where(rows.timestamp < SINCE)
    load(site, rows, floors=floors)
    expected = total(site, "--from", "2026-03-20")["recall_expected"]
    assert expected < 0.6 and not [alert for alert in site.list("alerts") if alert["kind"] == "floor"]
    assert any("no cases; expected from scores" in each for each in hovers(section(site, "trends")))
    site.call("report", "--from", "2026-03-20", "--now", NOW)
    assert f"Expected from scores alone: {expected:.1%}" in text(site)

    site.call("forget", "--model", "fraud", "--yes", "--now", NOW)
    load(site, rows.assign(label=rows.label.mask(rows.timestamp >= "2026-03-20", 1)), floors=floors)
    [today] = site.list("metrics", "--from", "2026-03-20", "--now", "2026-03-20T23:59:59")
    assert today["recall_expected"] == approx(expected) and today["precision"] == 1


def test_labels_on_flags_alone_tell_only_the_precision_to_expect(site):
    rows = simulated(4000)
    load(site, rows.assign(label=rows.label.where((rows.timestamp < SINCE) & (rows.score >= 0.5))))
    recent, earlier = total(site, "--from", SINCE), total(site, "--to", "2026-03-15")
    assert recent["recall_expected"] is None and recent["precision_expected"] > 0.4
    assert [earlier[name] for name in ("positive_rate", "roc_auc", "pr_auc")] == [None] * 3
    assert total(site)["precision_expected"] is None


def test_uneven_labels_without_weights_tell_no_ranking(site):
    rows = simulated(4000)
    load(site, sampled(rows).drop(columns="weight").pipe(lambda kept: rows.assign(label=kept.label)))
    assert total(site)["roc_auc"] is None


@pytest.mark.parametrize("logged", [lambda rows: rows.assign(weight=1), sampled])
def test_the_areas_are_those_of_scikit_learn_on_banded_scores(site, logged):
    rows = logged(simulated(5000))
    load(site, rows, thresholds=[0.8])
    edges = [row["threshold"] for row in site.list("thresholds", "--now", NOW)]
    listed = site.list("metrics", "--now", NOW)[-2:]
    for row, part in [(total(site), rows), *((row, rows[rows.timestamp >= "2026-03-20"]) for row in listed)]:
        bands = np.searchsorted(edges, part.score, side="right")
        assert row["positive_rate"] == approx(np.average(part.label, weights=part.weight))
        for name, area in (("roc_auc", roc_auc_score), ("pr_auc", average_precision_score)):
            assert row[name] == approx(area(part.label, bands, sample_weight=part.weight))
            assert row[name] == approx(area(part.label, part.score, sample_weight=part.weight), abs=0.02)


@pytest.mark.parametrize("retrained", [False, True])
def test_scores_that_move_by_themselves_keep_their_calibration_until_their_labels_show_otherwise(site, retrained):
    """They fall on 9 March: with the risk, or because an unannounced model scores lower."""
    rng = np.random.default_rng(0)
    day = np.repeat(np.arange(20), [500] * 20)
    risk = rng.normal(-1.5 * (day >= 8) * (not retrained), 1.5)
    score, label = 1 / (1 + np.exp(1.5 * (day >= 8) * retrained - risk)), rng.logistic(size=len(day)) < risk
    at = pd.Timestamp("2026-03-01") + pd.to_timedelta(day, "D")
    rows = pd.DataFrame({"timestamp": at, "score": score.round(4), "label": label.astype(int)})
    load(site, rows.assign(label=rows.label.where(day < 15)))
    final = recall_score(label[day >= 15], score[day >= 15] >= 0.5)
    assert total(site, "--from", SINCE)["recall_expected"] == approx(final, abs=0.03)
