"""Floors and set-up alerts where production blocks."""

import json

import pandas as pd
import pytest
from pytest import approx

from tests.payments import HOLDOUT, NOW, THREE_WAYS, labelled, payments, shadowed


def recall(*bounds):
    return [{"metric": "recall", "min": bound} for bound in bounds]


def open_alerts(site):
    return [(row["kind"], row["summary"]) for row in site.list("alerts") if not row["resolved_at"]]


def test_a_floor_is_judged_only_where_the_bounds_settle_it(site):
    site.write("predictions/a.csv", labelled(payments(), holdout=False))
    site.configure(**THREE_WAYS, blocked=["block"], floors=recall(0.65, 0.8, 0.95))
    site.run(NOW)

    rows = json.loads(site.call("status", "--now", NOW, "--format", "json", code=3).stdout)
    assert [row["floor_state"] for row in rows] == ["ok", "bounded", "alert"]
    assert [(row["value"], row["value_low"], row["value_high"]) for row in rows] == [(None, 0.75, approx(0.85))] * 3
    assert rows[1]["summary"].endswith("so whether it meets its floor of 80% cannot be told.")
    assert open_alerts(site) == [
        ("floor", "Recall is between 75.0% and 85.0% since 1 Mar 2026, under its floor of 95%.")
    ]
    assert {row["min"] for row in site.list("breaches")} == {0.95}


def test_an_alert_resolves_only_once_the_worst_case_meets_the_floor(site):
    site.configure(**THREE_WAYS, blocked=["block"], floors=recall(0.8))
    for place, (missed, still_open) in enumerate([(60, True), (15, True), (2, False)]):
        rows, later = labelled(payments(missed=missed), holdout=False), pd.Timedelta(days=10 * place)
        site.write(
            f"predictions/{place}.csv", rows.assign(id=rows.id + 10_000 * place, timestamp=rows.timestamp + later)
        )
        site.run((pd.Timestamp(NOW) + later).isoformat())
        assert ("floor" in dict(open_alerts(site))) == still_open


@pytest.mark.parametrize(
    ("keys", "dropped", "said"),
    [
        (THREE_WAYS, [], "'block' decisions almost never get a label (20 of 400)"),
        (THREE_WAYS | {"unlabelled": "unknown"}, [], "If production blocks them, write [block] under `blocked`"),
        ({"unlabelled": "negative"}, ["predicted"], "scores from 0.95 up almost never get a label"),
        (THREE_WAYS | {"blocked": ["block"], "holdout": HOLDOUT | {"rate": 0.25}}, [], "5.0% of 400 blocked"),
    ],
)
def test_a_config_that_hides_how_production_blocks_is_not_judged(site, keys, dropped, said):
    site.write("predictions/a.csv", labelled(payments()).drop(columns=dropped))
    site.configure(**keys, floors=recall(0.95))
    assert said in site.run(NOW, code=1).output
    assert [kind for kind, _ in open_alerts(site)] == ["setup"]


@pytest.mark.parametrize("keys", [{"blocked": []}, {"unlabelled": "as_predicted"}])
def test_flags_may_lack_labels_where_the_config_says_why(site, keys):
    site.write("predictions/a.csv", labelled(payments()))
    site.configure(**THREE_WAYS | keys)
    site.run(NOW)
    assert open_alerts(site) == []


@pytest.mark.parametrize("in_place", [False, True])
def test_no_command_gives_a_ratio_until_the_config_says_what_is_blocked(site, in_place):
    site.write("predictions/a.csv", labelled(payments()))
    keys = {"predictions": {"path": "predictions/*.csv", "in_place": in_place}, "floors": recall(0.9)}
    keys |= THREE_WAYS | {"segments": ["country"], "costs": {"fp": 5, "fn": "amount"}}

    def published():
        with site.open() as monitor, monitor.database.read() as connection:
            return connection.exec_driver_sql("SELECT DISTINCT recall, cost FROM daily_metrics").all()

    site.configure(**keys)
    assert "breaches" not in site.run(NOW, code=1).output
    assert (published(), site.list("breaches")) == ([(None, None)], [])
    for options in ([], ["--total", "--by", "country"], ["--step", "week"]):
        filled = {name for row in site.list("metrics", *options) for name, cell in row.items() if type(cell) is float}
        assert filled == {"threshold"}
    for command, code in (("metrics", 0), ("matrix", 0), ("segments", 1), ("thresholds", 1), ("compare", 1)):
        periods = ["2026-03-01..2026-03-04", "2026-03-05..2026-03-10"] * (command == "compare")
        said = site.call(command, *periods, "--now", NOW, code=code).output
        assert "no ratio can be told: check `blocked`" in said and "%" not in said

    site.configure(**keys, blocked=["block"], holdout=HOLDOUT)
    site.run(NOW)
    assert (published(), len(site.list("breaches"))) == ([(approx(0.85), 350)], 10)


def test_an_alert_names_the_segment_by_its_bounds(site):
    before, after = labelled(payments(20), holdout=False), labelled(payments(5, missed=100), holdout=False)
    after.loc[after.score == 0.2, "country"] = "FR"
    before = before.assign(id=before.id + 10_000, timestamp=before.timestamp - pd.Timedelta(days=5))
    site.write("predictions/a.csv", pd.concat([before, after]))
    site.configure(**THREE_WAYS, blocked=["block"], floors=recall(0.7), segments=["country"])
    site.run(NOW)
    said = site.call("segments", "--from", "2026-03-06", "--now", NOW).output
    assert "recall 31.0% to 45.9%, against 75.0% to 85.0%" in said
    french = after[(after.country == "FR") & (after.fraud == 1)]
    least, most = (each.predicted.ne("approve").mean() for each in (french[french.predicted != "block"], french))
    assert f"country FR accounts for all of the drop: recall {least:.1%} to {most:.1%} (was 73.3% to 84.0%)" in said
    assert "75.0% to 85.0%" in site.call("metrics", "--to", "2026-03-05", "--total").output


@pytest.mark.parametrize("keys", [{}, {"blocked": 0.95}])
@pytest.mark.parametrize("audited", [False, True])
def test_a_shadow_alone_is_refused_where_the_reviews_are_not_of_its_flags(site, audited, keys):
    rows, fraud = shadowed(6000, 4)
    if audited:
        # It is live after all: its flags are reviewed, and so is a part of the rest.
        rows["label"] = pd.Series(fraud * 1, dtype="Int64").where(fraud | (rows.score >= 0.5) | (rows.id % 10 == 0))
    site.write("predictions/a.csv", rows)
    site.configure(unlabelled="negative", **keys)
    said = site.run(NOW, code=0 if audited else 1).output
    assert ("the labels follow other decisions than this model's" in said) == (not audited)


def test_a_shadow_with_the_holdout_of_production_is_refused(site):
    site.write("predictions/a.csv", shadowed(8000, 2)[0].assign(score=lambda rows: rows.score - 0.1))
    site.configure(unlabelled="negative", holdout=HOLDOUT | {"rate": 0.1})
    assert "are not ones that this model flags. If another model" in site.run(NOW, code=1).output


@pytest.mark.parametrize("keys", [{}, {"blocked": 0.7}])
def test_a_shadow_is_refused_beside_the_model_that_blocks_until_it_names_the_action(site, keys):
    rows = shadowed(3000, 3)[0]
    site.write("log.csv", rows.assign(label=rows.label.where(~rows.let_through)))
    live = {"predictions": {"path": "log.csv", "columns": {"predicted": "done"}}, "blocked": ["block"]} | THREE_WAYS
    shadow = {"predictions": {"path": "log.csv"}, "threshold": 0.5, "unlabelled": "negative"}
    site.configure({"models": {"live": live, "shadow": shadow | keys}})
    assert "shadow: alert setup" in (said := site.run(NOW, code=1).output) and "live: alert" not in said
    assert "it scores the same predictions as live" in said

    named = {"predictions": {"path": "log.csv", "columns": {"action": "done"}}}
    site.configure({"models": {"live": live, "shadow": shadow | live | named}})
    site.run(NOW)
    assert open_alerts(site) == []
