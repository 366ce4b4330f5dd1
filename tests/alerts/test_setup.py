"""Set-ups that cannot be right are named, and good or merely poor models are not accused."""

import numpy as np
import pandas as pd
import pytest

from tests.alerts.timeline import RECALL, at, on
from tests.site import day_of_counts


def simulated(rows=1500, skill=2.0, day=0, seed=0):
    """One day of a model whose positives score `skill` standard deviations higher."""
    rng = np.random.default_rng(seed)
    label = (rng.random(rows) < 0.3).astype(int)
    score = 1 / (1 + np.exp(-rng.normal(skill * (label - 0.5))))
    times = pd.Timestamp(on(day)) + pd.to_timedelta(np.arange(rows) * 86_000 // rows, "s")
    return pd.DataFrame({"id": [f"{day}-{n}" for n in range(rows)], "timestamp": times, "score": score, "label": label})


def decided(rows, flag="decline"):
    return rows.assign(predicted=np.where(rows.score >= 0.5, flag, "approve"))


# The key to change, the mistaken config, and what the data looks like.
MISTAKES = {
    "own answer": ("predictions.columns.label", {}, lambda rows: rows.assign(label=(rows.score >= 0.5) * 1)),
    "low is risky": ("positive_scores", {}, lambda rows: rows.assign(score=1 - rows.score)),
    "high is risky": ("positive_scores", {"positive_scores": "low"}, lambda rows: rows),
    "low scores to 100": (
        "threshold",
        {"positive_scores": "low"},
        lambda rows: rows.assign(score=100 - 100 * rows.score),
    ),
    "scores to 100": ("threshold", {}, lambda rows: rows.assign(score=100 * rows.score)),
    "threshold of 50": ("threshold", {"threshold": 50}, lambda rows: rows),
    "spelling": ("flagged", {"flagged": ["declined"]}, decided),
    "no decision": (
        "predictions.columns.predicted",
        {"flagged": ["signup"]},
        lambda rows: rows.assign(predicted=np.where(rows.index % 2, "signup", "login")),
    ),
}


@pytest.mark.parametrize(
    ("mistake", "in_place"), [*((name, False) for name in MISTAKES), ("spelling", True), ("low is risky", True)]
)
def test_a_mistaken_set_up_fails_the_run_pages_once_and_voids_its_floors(story, mistake, in_place):
    key, config, spoil = MISTAKES[mistake]
    story.configure(floors=[RECALL], predictions={"path": "predictions/*.csv", "in_place": in_place}, **config)
    story.site.write("predictions/a.csv", spoil(simulated()))
    assert story.run(1, code=1) == ["pager opened setup"]
    assert story.messages[0]["facts"]["config_key"] == key
    assert story.run(1, "07:00", code=1) == []
    said = story.call("status", day=1, time="07:00", code=3).stdout
    assert f"cannot tell: Recall cannot be judged against its floor of 80%: check `{key}`" in said


def test_a_threshold_on_the_right_scale_resolves_the_alert_once_it_covers_the_earlier_days(story):
    story.site.write("predictions/a.csv", MISTAKES["scores to 100"][2](simulated(skill=3)))
    story.run(1, code=1)
    story.configure(floors=[RECALL], threshold=50, score_range=[0, 100])
    assert story.run(1, "07:00", code=1) == []
    story.configure(floors=[RECALL], threshold={"2020-01-01": 50}, score_range=[0, 100])
    assert story.run(1, "08:00") == ["pager resolved setup"]
    assert "fraud: ok" in story.call("status", day=1, time="08:00").stdout


def test_those_who_rely_on_a_voided_floor_are_told(story):
    story.configure(["pager", "team"], floors=[RECALL | {"notify": "pager"}], notify="team", threshold=50)
    story.site.write("predictions/a.csv", simulated())
    assert story.run(1, code=1) == ["pager opened setup", "team opened setup"]


def only_reviews_and_chargebacks(rows):
    """Every labelled negative is flagged, and so outscores the positives that were missed."""
    return rows.assign(label=rows.label.astype("Int64").where((rows.score >= 0.7) | (rows.label == 1)))


SOUND = {
    "low is risky": ({"positive_scores": "low"}, simulated().assign(score=lambda rows: 1 - rows.score)),
    "no better than chance": ({}, simulated(skill=0)),
    "flawless on 500 rows": ({}, simulated(500, skill=9)),
    "log-odds": (
        {},
        simulated(skill=3).pipe(lambda rows: rows.assign(score=5 + 8 * np.log(rows.score / (1 - rows.score)))),
    ),
    "points without a range": ({"threshold": 500}, simulated().pipe(lambda rows: rows.assign(score=999 * rows.score))),
    "poor decisions": ({"flagged": ["decline"]}, decided(simulated(skill=0.2))),
    "selective labels": ({"threshold": 0.7}, only_reviews_and_chargebacks(simulated(6000, skill=1))),
}


@pytest.mark.parametrize("case", SOUND)
def test_a_sound_set_up_is_not_accused(story, case):
    config, rows = SOUND[case]
    story.configure(**config)
    story.site.write("predictions/a.csv", rows)
    assert story.run(1) == []


@pytest.mark.parametrize(("mistake", "named"), [("own answer", "`label`"), ("low is risky", "`positive_scores: low`")])
def test_a_handful_of_rows_gets_a_hint_and_no_alert(story, mistake, named):
    story.configure()
    story.site.write("predictions/a.csv", MISTAKES[mistake][2](simulated(16, seed=3)))
    assert story.run(1) == []
    assert named in story.output


def test_a_model_that_breaks_after_a_good_start_is_left_to_its_floor(story):
    story.site.write("predictions/a.csv", pd.concat([simulated(600, 3, day, day) for day in range(5)]))
    story.site.write("predictions/b.csv", simulated(600, -3, day=5))
    story.run(6)
    assert ("floor", "firing") in story.alerts() and ("setup", "firing") not in story.alerts()


def test_the_page_and_the_gauges_give_no_figure(site):
    from monitor.evaluate.history import open_history
    from monitor.serve.prometheus import exposition, model_samples

    site.configure(floors=[RECALL])
    site.write("predictions/a.csv", MISTAKES["scores to 100"][2](simulated()))
    site.run(at(1), code=1)
    site.call("report", "--now", at(1))
    page = next(site.folder.rglob("fraud*/index.html"), None) or next(site.folder.rglob("fraud*.html"))
    assert "The data contradicts the config" in page.read_text() and "Caught " not in page.read_text()
    with site.open() as monitor, monitor.database.read() as connection:
        gauges = exposition(model_samples(open_history(connection, monitor.config, "fraud"), monitor.moment(at(1))))
    assert b'monitor_verdict{level="ok",model="fraud"} 0.0' in gauges
    assert b"monitor_recall" not in gauges and b"monitor_floor_value" not in gauges


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("tracked", [[], [0.7]])
def test_scores_that_nothing_decides_give_no_ratio_until_there_is_a_threshold(site, in_place, tracked):
    now, rows = "2026-03-03T06:00", day_of_counts("2026-03-02", 90, 10, 10, 90, cut=0.5)
    source = {"path": "predictions/*.csv", "columns": {"threshold": "cut"}, "in_place": in_place}
    site.configure(predictions=source, threshold=None, thresholds=tracked)
    site.write("predictions/a.csv", [*rows, rows[0] | {"id": "unscored", "score": "", "cut": "", "label": 0}])
    site.run(now)
    site.write("predictions/a.csv", [row | {"cut": ""} for row in rows[:30]] + rows[30:])
    assert "30 predictions with a score but no threshold or decision" in site.run(now, code=1).output
    assert {row["recall"] for row in site.list("metrics", "--now", now)} == {None}
    site.configure(predictions=source, thresholds=tracked)
    site.run(now)
    assert [row["recall"] for row in site.list("metrics", "--now", now) if row["live"]] == [0.9]
