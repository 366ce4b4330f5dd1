"""Two models, versions or periods side by side."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import confusion_matrix

from tests.site import Site, day_of_counts

NOW = "2026-04-01"


def scored(seed, sharpness, scale=1.0, size=3000):
    rng = np.random.default_rng(seed)
    fraud = rng.random(size) < 0.2
    score = np.where(fraud, rng.beta(sharpness, 2, size), rng.beta(2, sharpness, size)) * scale
    day = pd.Timestamp("2026-03-01") + pd.to_timedelta(rng.integers(0, 10, size), "D")
    ids = [f"{seed}-{number}" for number in range(size)]
    return pd.DataFrame({"id": ids, "timestamp": day, "score": score.round(7), "label": fraud.astype(int)})


def by_side(site, *arguments, now=NOW):
    return {(row["at"], row["side"]): row for row in site.list("compare", "--now", now, *arguments)}


def counts(row):
    return [row[name] for name in ("tn", "fp", "fn", "tp")]


def expected(rows, threshold):
    return confusion_matrix(rows.label, rows.score >= threshold).ravel().tolist()


def two_models(site, old, new, **model):
    models = {name: {"predictions": f"{name}.csv", "threshold": 0.5} | model for name in ("old", "new")}
    site.configure(top={"models": models})
    site.write("old.csv", old)
    site.write("new.csv", new)
    site.run(NOW)


def check_better_at_equal_volume(rows, old, new):
    assert counts(rows["live", "old"]) == counts(rows["equal_volume", "old"]) == expected(old, 0.5)
    assert counts(rows["live", "new"]) == expected(new, 0.5)
    matched = rows["equal_volume", "new"]
    assert counts(matched) == expected(new, matched["threshold"])
    assert matched["flag_rate"] == approx((old.score >= 0.5).mean(), rel=0.01)
    assert rows["live", "difference"]["recall_high"] < 0 < rows["equal_volume", "difference"]["recall_low"]


def test_a_better_model_with_lower_scores_loses_as_run_and_wins_at_equal_volume(each_site):
    old, new = scored(1, 4), scored(2, 8, 0.6)
    two_models(each_site, old, new)
    check_better_at_equal_volume(by_side(each_site), old, new)
    assert "At equal flagged volume, new has recall +17.3 points" in each_site.call("compare", "old", "new").stdout


@pytest.mark.parametrize("scale", [0.6, 0.001])
def test_versions_are_matched_on_their_own_scores(each_site, scale):
    old, new = scored(1, 4), scored(2, 8, scale, size=1000)
    each_site.configure(segments=["version"])
    each_site.write("predictions/a.csv", pd.concat([old.assign(version="old"), new.assign(version="new")]))
    each_site.run(NOW)
    check_better_at_equal_volume(by_side(each_site, "--by", "version", "old", "new"), old, new)


def test_models_are_compared_on_the_days_that_both_ran(site):
    old, new = scored(1, 4), scored(2, 8)
    two_models(site, old, new[new.timestamp >= "2026-03-07"])
    assert counts(by_side(site)["live", "old"]) == expected(old[old.timestamp >= "2026-03-07"], 0.5)


def test_a_version_that_replaced_another_is_compared_on_its_own_days(site):
    site.configure(segments=["version"])
    days = {"v9": (1, 2, 3), "v10": (3, 4)}
    site.write(
        "predictions/a.csv",
        [row for v in days for day in days[v] for row in day_of_counts(f"2026-03-0{day}", 8, 1, 2, 9, version=v)],
    )
    site.run(NOW)
    rows = site.list("compare", "--by", "version")
    assert [(row["side"], row["from"], row["tp"]) for row in rows[:2]] == [
        ("v9", "2026-03-01", 24),
        ("v10", "2026-03-03", 16),
    ]


def test_the_interval_of_a_difference_is_newcombes(site):
    # His first worked example (Statistics in Medicine 17, 1998): 56/70 less 48/80.
    site.write(
        "predictions/a.csv", day_of_counts("2026-03-01", 48, 5, 32, 50) + day_of_counts("2026-03-02", 56, 5, 14, 50)
    )
    site.run(NOW)
    for arguments in (("2026-03-01..2026-03-01", "2026-03-02"), ("--from", "2026-03-02")):
        difference = by_side(site, *arguments)["live", "difference"]
        assert [difference[f"recall{end}"] for end in ("", "_low", "_high")] == approx([0.2, 0.0524, 0.3339], abs=1e-4)


def test_recall_as_seen_on_provisional_days_is_not_compared(site):
    two_models(site, scored(1, 4), scored(2, 8), maturity_days=90)
    rows = by_side(site)
    assert rows["live", "new"]["provisional"] and rows["live", "difference"]["recall"] is None
    assert {at for at, _ in rows} == {"live"}


def test_without_rows_the_nearest_band_is_used_and_said_to_be_off(site):
    two_models(site, scored(1, 4), scored(2, 8, 0.03), keep_days=5, maturity_days=0)
    assert by_side(site)["equal_volume", "new"]["threshold"] == 0.01
    assert "At the nearest threshold new flags" in site.call("compare", "--now", NOW).stdout


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("small"))
    two_models(site, scored(1, 4, size=50), scored(2, 4, size=50))
    return site


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (("old",), 2, "name two things"),
        (("old", "nwe"), 2, "no model 'nwe'"),
        (("2026-03-01", "2026-03-02"), 2, "--model"),
        (("2026-03-01", "2026-13-02", "--model", "old"), 2, "not a day"),
        (("--model", "old"), 1, "no period comes before"),
        (("--model", "old", "--by", "version"), 2, "not under its `segments`"),
        (("--from", "2026-03-20"), 1, "no predictions in this period"),
    ],
)
def test_a_comparison_that_cannot_be_made_says_why(small, arguments, code, said):
    assert said in small.call("compare", *arguments, code=code).stderr


def test_with_late_labels_periods_are_compared_by_their_estimates(site):
    rng, size = np.random.default_rng(3), 24_000
    when = pd.Timestamp(NOW) - pd.to_timedelta(rng.integers(1, 120 * 24, size), "h")
    caught = rng.random(size) < np.where(when >= "2026-03-04", 0.75, 0.85)
    known = when + pd.to_timedelta(rng.integers(0, np.where(caught, 48, 40 * 24)), "h")
    rows = pd.DataFrame({"id": np.arange(size), "timestamp": when, "score": caught * 0.9})
    site.configure(labels={"path": "labels.csv", "every_row": "positive"}, unlabelled="negative", maturity_days=41)
    site.write("predictions/a.csv", rows)
    site.write("labels.csv", rows[["id"]].assign(labelled_at=known)[known < NOW])
    site.run(NOW)

    before, recent, difference = site.list("compare", "--from", "2026-03-04", "--now", NOW)[:3]

    assert recent["recall"] > 0.85 and difference["recall"] is None
    assert difference["recall_estimate_low"] < -0.10 < difference["recall_estimate_high"] < 0
    labels_alone = (side["recall_estimate_high"] - side["recall_estimate_low"] for side in (before, recent))
    assert difference["recall_estimate_high"] - difference["recall_estimate_low"] > 1.1 * np.hypot(*labels_alone)
