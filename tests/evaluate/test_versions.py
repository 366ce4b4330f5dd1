"""Since when the scores have meant the same."""

import numpy as np
import pandas as pd
import pytest

from monitor.days import to_day
from monitor.evaluate.versions import eras

START = pd.Timestamp("2026-01-05")
DAYS = 36


def traffic(new_share=lambda day: 0, volume=lambda day: 300, fraud_rate=lambda day: 0.1, new=lambda s: s / 4):
    """Simulated days on which v8, whose scores are `new`, gets a share of the traffic."""
    rng = np.random.default_rng(0)
    day = np.repeat(np.arange(DAYS), [volume(each) for each in range(DAYS)])
    fraud, is_new = (rng.random(len(day)) < np.vectorize(rate, [float])(day) for rate in (fraud_rate, new_share))
    score = np.where(fraud, rng.beta(8, 2, len(day)), rng.beta(1.5, 6, len(day)))
    return pd.DataFrame(
        {
            "timestamp": START + pd.to_timedelta(day * 86_400 + rng.integers(0, 86_400, len(day)), "s"),
            "score": np.where(is_new, new(score), score).round(4),
            "version": np.where(is_new, "v8", "v7"),
        }
    )


def found(site, rows, **model):
    site.configure(predictions=[], **model)
    with site.open() as monitor:
        monitor.ingest("fraud", rows, now="2026-03-01")
        with monitor.histories() as (history,):
            return eras(history, *history.span())


def changes(found):
    return [(change.day - to_day(START.date()), change.version) for change in found.changes]


@pytest.mark.parametrize(
    ("share", "expected"),
    [
        pytest.param(lambda day: day >= 20, [20], id="switch"),
        pytest.param(lambda day: 0.05 * (day >= 10), [], id="canary"),
        pytest.param(lambda day: 0.5, [], id="side by side"),
        pytest.param(lambda day: [0, 0.05, 0.5, 1][day // 9], [18, 27], id="roll-out"),
    ],
)
def test_a_version_that_takes_more_than_a_canarys_share_is_a_change(site, share, expected):
    rows = traffic(share, new=lambda scores: scores)
    assert changes(found(site, rows, segments="version")) == [(day, "v8") for day in expected]


@pytest.mark.parametrize(("model", "names"), [({"version": "version"}, ["v8", "v7"]), ({}, [None, None])])
def test_a_rollback_resumes_the_earlier_days_even_without_a_version_column(site, model, names):
    rolled_back = found(site, traffic(lambda day: 20 <= day < 23), **model)
    assert changes(rolled_back) == list(zip([20, 23], names, strict=True))
    before, during, after = rolled_back.of(to_day(START.date()) + np.array([19, 21, 30]))
    assert before == after != during


def test_a_new_threshold_shows_a_change_that_moved_only_the_high_scores(site):
    rows = traffic(lambda day: day >= 20, new=lambda scores: np.minimum(scores, 0.4 + scores / 10))
    assert changes(found(site, rows, threshold={"2026-01-01": 0.7, "2026-01-25": 0.47})) == [(20, None)]


@pytest.mark.parametrize(
    "story",
    [
        pytest.param(
            {"volume": lambda d: 900 if d > 30 else 300, "fraud_rate": lambda d: 0.7 if d > 30 else 0.1}, id="wave"
        ),
        pytest.param({"volume": lambda day: 8}, id="thin"),
        pytest.param({"fraud_rate": lambda day: 0.7 if day % 7 > 4 else 0.1}, id="weekends"),
    ],
)
def test_other_traffic_and_a_new_threshold_alone_are_no_change(site, story):
    assert changes(found(site, traffic(**story), threshold={"2026-01-01": 0.7, "2026-01-25": 0.4})) == []


@pytest.mark.parametrize("recorded", [False, True])
def test_a_steady_share_of_flags_shows_a_deploy_only_where_production_decides(site, recorded):
    rows = traffic(lambda day: day >= 20, new=lambda scores: np.where(scores < 0.5, scores / 4, scores))
    rows = rows.assign(predicted=rows.score >= 0.5) if recorded else rows
    assert [change.deliberate for change in found(site, rows, version="none").changes] == [recorded]
