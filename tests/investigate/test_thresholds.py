"""Threshold advice, and when there must be none."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.metrics import fbeta_score, precision_score, recall_score

from monitor.alerts.listings import open_alerts
from monitor.investigate.explain import explain_drop
from tests.site import day_of_counts

NOW = "2026-04-01"
RECALL = {"metric": "recall", "min": 0.9}
GRID = np.arange(101) / 100


def at_threshold(rows, threshold):
    return next(row for row in rows if row["threshold"] == threshold)


def scored(size=3000, seed=0, days=10, start="2026-03-01"):
    rng = np.random.default_rng(seed)
    fraud = rng.random(size) < 0.25
    return pd.DataFrame(
        {
            "id": np.arange(size),
            "timestamp": pd.Timestamp(start) + pd.to_timedelta(rng.integers(0, days * 86_400, size), "s"),
            "score": np.where(fraud, rng.beta(4, 2, size), rng.beta(1.5, 5, size)).round(3),
            "label": fraud.astype(int),
            "amount": rng.lognormal(3, 1, size).round(2),
        }
    )


def load(site, rows, now=NOW, **model):
    site.configure(**model)
    site.write("predictions/a.csv", rows)
    site.run(now)


def picks(site, *arguments, now=NOW):
    rows = site.list("thresholds", "--now", now, *arguments)
    return {name: row["threshold"] for row in rows for name in (row["advice"] or "").split()}


def said(site, *arguments, now=NOW):
    return site.call("thresholds", "--now", now, *arguments).stdout


def explained(site, now=NOW, days=None):
    """What an alert on the model's first floor would add."""
    with site.open() as monitor, monitor.histories() as (history,):
        first, last = history.span()
        first = last - days + 1 if days else first
        return " ".join(explain_drop(history, history.model.floors[0], first, last, monitor.moment(now)))


def test_each_advice_equals_a_search_over_the_rows(each_site):
    rows = scored()
    floors = [{"metric": "recall", "min": 0.8}, {"metric": "precision", "min": 0.7}]
    load(each_site, rows, floors=floors, costs={"fp": 5, "fn": "amount"})

    flagged = {at: rows.score >= at for at in GRID}
    fraud = rows.label == 1
    cost = {at: 5 * (f & ~fraud).sum() + rows.amount[~f & fraud].sum() for at, f in flagged.items()}
    meeting = [at for at, f in flagged.items() if f[fraud].mean() >= 0.8 and fraud[f].mean() >= 0.7]
    assert picks(each_site, "--beta", 2) == {
        "meets_floors": min(meeting, key=cost.get),
        "cheapest": min(cost, key=cost.get),
        "best_f_beta": max(GRID[20:70], key=lambda at: fbeta_score(fraud, flagged[at], beta=2)),
    }
    assert f"Any from {meeting[0]:g} to {meeting[-1]:g} does." in said(each_site)


def test_advice_finds_a_threshold_among_the_tiny_scores_of_a_rare_event(site):
    tiny = {0.9: 0.004, 0.1: 0.0025}
    load(site, [row | {"score": tiny[row["score"]]} for row in day_of_counts("2026-03-01", tp=30, tn=300)])
    assert picks(site) == {"best_f_beta": 0.003}
    shown = [float(line.split()[0]) for line in said(site).splitlines() if line.strip()[:1].isdigit()]
    assert shown == sorted([*GRID[::5], 0.003])


def test_flagging_everything_is_no_advice(site):
    rows = scored().assign(score=np.random.default_rng(1).random(3000).round(3))
    load(site, rows, costs={"fp": 1, "fn": 1000})
    assert picks(site) == {}
    for told in (said(site), (site.folder / "reports/fraud.html").read_text()):
        assert "The lowest cost and the best F1 are reached only by flagging most negatives" in told


def test_a_precision_alert_names_the_threshold_that_restores_it(site):
    load(site, scored(), now="2026-03-11", threshold=0.3, floors={"metric": "precision", "min": 0.8})
    with site.open() as monitor, monitor.database.read() as connection:
        [alert] = open_alerts(connection)
    at = picks(site, now="2026-03-11")["meets_floors"]
    assert at > 0.3 and f"a threshold of {at:g} would restore precision to" in " ".join(alert.details)


def test_it_says_when_no_threshold_meets_the_floors(site):
    load(site, scored(), floors=[{"metric": "recall", "min": 0.99}, {"metric": "precision", "min": 0.9}])
    assert "meets_floors" not in picks(site)
    assert (
        "No threshold meets the floors: recall 99% is met only by flagging most negatives; "
        "precision 90% is met only between 0.58 and 0.985."
    ) in said(site)


def test_a_ratio_at_its_floor_meets_it_and_a_tie_keeps_the_live_threshold(site):
    floors = [{"metric": "recall", "min": 0.7}, {"metric": "fpr", "max": 0.1}]
    rows = day_of_counts("2026-03-01", 70, 10, 30, 90)
    load(site, [row | {"score": max(row["score"], 0.2)} for row in rows], floors=floors)
    meeting = [row["threshold"] for row in site.list("thresholds") if row["meets_floors"]]
    assert (meeting[0], meeting[-1]) == (0.21, 0.9)
    load(site, day_of_counts("2026-03-02", 70, 0, 0, 90))
    assert picks(site, "--from", "2026-03-02") == {"best_f_beta": 0.5}


def test_provisional_days_are_left_out_even_if_asked_for(site):
    rows = scored(days=30)
    load(site, rows, maturity_days=20)
    final = rows[rows.timestamp < "2026-03-12"]
    row = at_threshold(site.list("thresholds", "--now", NOW, "--from", "2026-03-01", "--to", "2026-03-30"), 0.5)
    assert (row["to"], row["recall"]) == ("2026-03-11", approx(recall_score(final.label, final.score >= 0.5)))
    assert "Left out as provisional: 12 Mar – 30 Mar 2026." in said(site)


def test_with_no_final_day_only_volumes_are_shown(site):
    rows = scored()
    load(site, rows, maturity_days=90)
    row = at_threshold(site.list("thresholds", "--now", NOW), 0.5)
    assert (row["recall"], row["tp"], row["flagged"]) == (None, None, (rows.score >= 0.5).sum())
    assert picks(site) == {}
    assert "no day of this period is final yet" in said(site)
    assert site.list("thresholds", "--tiers", "--now", NOW)[0]["positives"] is None


@pytest.mark.parametrize(
    ("above", "under", "model", "reason"),
    [
        (1, 0, {}, "no unflagged prediction has a label"),
        (1, 0.1, {}, "labels cover 100% of the scores from 0.5 up but"),
        (0, 1, {"unlabelled": "negative", "blocked": []}, "no flagged prediction has a label"),
        (0, 0, {}, "no prediction of these days is labelled positive"),
        (1, 1, {"holdout": {"column": "let_through", "rate": 0.001}}, "Check the `holdout`"),
    ],
)
def test_labels_that_hide_the_truth_of_some_scores_give_no_advice(site, above, under, model, reason):
    rows = scored().assign(let_through=False)
    kept = np.random.default_rng(1).random(len(rows)) < np.where(rows.score >= 0.5, above, under)
    load(site, rows.assign(label=rows.label.where(kept)), floors=RECALL, **model)
    assert picks(site) == {}
    assert reason in said(site) and reason in explained(site)


@pytest.mark.parametrize("weighted", [False, True])
def test_an_even_sample_of_labels_is_enough_for_advice(site, weighted):
    rows, rng = scored(), np.random.default_rng(1)
    if weighted:
        rows["weight"] = np.where(rows.score < 0.3, 20, 1)
    load(site, rows.assign(label=rows.label.where(rng.random(len(rows)) < 0.3)))
    assert "best_f_beta" in picks(site)


def test_scores_outside_the_range_are_pointed_out(site):
    rows = scored()
    load(site, rows.assign(score=(rows.score * 999).round()), threshold=500)
    assert "of the scores lie outside `score_range` (0 to 1)" in said(site)
    site.configure(threshold=500, score_range=[0, 1000])
    site.run(NOW)
    assert "outside" not in said(site)
    assert 300 < picks(site)["best_f_beta"] < 600


def test_tiers_part_the_predictions(site):
    rows = scored()
    load(site, rows, threshold=0.8, thresholds=[0.4])
    for cuts, low in (([], 0.4), (["0.3,0.8"], 0.3), (["0.333,0.8"], 0.333)):
        tier = np.select([rows.score >= 0.8, rows.score >= low], ["block", "review"], "allow")
        assert {
            row["tier"]: (row["volume"], row["positives"]) for row in site.list("thresholds", "--tiers", *cuts)
        } == {name: (len(part), part.label.sum()) for name, part in rows.groupby(tier)}


def test_an_alert_and_the_command_give_one_threshold_for_the_days_of_the_incident(site):
    healthy, broken = scored(9000, days=27), scored(1500, seed=1, days=3, start="2026-03-28")
    broken = broken.assign(id=broken.id + 9000, score=broken.score.where(broken.label == 0, broken.score * 0.75))
    load(site, pd.concat([healthy, broken]), "2026-03-31", floors=[{"metric": "recall", "min": 0.75}])
    flagged = {at: broken.score >= at for at in GRID}
    meeting = [at for at in GRID if flagged[at][broken.label == 1].mean() >= 0.75]
    at = max(meeting, key=lambda at: fbeta_score(broken.label, flagged[at], beta=1))
    advice = (
        f"a threshold of {at:g} would restore recall to {recall_score(broken.label, flagged[at]):.1%}, "
        f"with precision {precision_score(broken.label, flagged[at]):.1%}"
    )
    with site.open() as monitor, monitor.database.read() as connection:
        told = " ".join(open_alerts(connection)[0].details)
    assert advice in told and f"{flagged[at].sum() / 3:.0f} flagged a day" in told
    assert advice in said(site, now="2026-03-31")
    assert picks(site, now="2026-03-31")["meets_floors"] == at
    assert "these days meet the floors at the present threshold" in said(site, "--to", "2026-03-27")


@pytest.mark.parametrize(
    ("lost", "reason"),
    [(None, "nowhere; 1,000 predictions had no score"), (0.0, "only by flagging most negatives")],
)
def test_no_threshold_restores_what_was_never_scored_or_scored_zero(site, lost, reason):
    rows = scored()
    load(site, rows.assign(score=rows.score.where(rows.id % 3 > 0, lost)), floors=RECALL)
    assert explained(site) == f"No threshold meets the floors: recall 90% is met {reason}."
    assert explained(site) in said(site) and "meets_floors" not in picks(site)


def test_with_late_labels_the_restoring_threshold_holds_once_they_are_all_in(site):
    rows, rng = scored(80_000, days=120, start="2025-12-02"), np.random.default_rng(2)
    fraud = rows[rows.label == 1]
    delay = np.where(fraud.score >= 0.5, rng.uniform(0, 2, len(fraud)), rng.uniform(0, 40, len(fraud)))
    labels = fraud[["id"]].assign(labelled_at=(fraud.timestamp + pd.to_timedelta(delay, "D")).dt.floor("s"))
    site.write("labels.csv", labels[labels.labelled_at < NOW])
    source = {"path": "labels.csv", "every_row": "positive"}
    keys = {"labels": source, "unlabelled": "negative", "maturity_days": 41}
    load(site, rows.drop(columns="label"), **keys)
    # Only now, or the run would search two months for the day on which its alert began.
    site.configure(**keys, floors=RECALL)

    line = explained(site, days=20)

    assert line.startswith("Estimated from the labels so far, a threshold of ")
    at, recent = float(line.split("threshold of ")[1].split()[0]), rows[rows.timestamp >= "2026-03-12"]
    assert recall_score(recent.label, recent.score >= at) == approx(0.9, abs=0.02)
    stated = float(line.split("precision ")[1].split("%")[0]) / 100
    assert precision_score(recent.label, recent.score >= at) == approx(stated, abs=0.02)


def test_questions_that_cannot_be_answered_say_why(site):
    assert "Run `monitor run` first" in site.call("thresholds", code=1).stderr
    load(site, "timestamp,predicted,label\n2026-03-01,1,1\n", threshold=None)
    assert "decisions but no scores" in site.call("thresholds", code=2).stderr
    assert "covers 1 Mar 2026" in site.call("matrix", "--from", "2026-03-02", code=1).stderr
    assert "has no `segments`" in site.call("segments", code=2).stderr


def test_options_out_of_range_are_refused(site):
    load(site, day_of_counts("2026-03-01", 1, 1, 1, 1))
    for arguments in (("--beta", "0"), ("--beta", "nan"), ("--tiers", "a,b"), ("--tiers", "inf")):
        assert "Error" in site.call("thresholds", *arguments, code=2).stderr


def test_frozen_days_answer_only_at_the_thresholds_that_they_were_cut_at(site):
    rows = scored()
    load(site, rows, keep_days=5, maturity_days=0)
    site.configure(keep_days=5, maturity_days=0, thresholds=[0.333])
    site.run(NOW)
    listed = site.list("thresholds", "--now", NOW)
    found = {row["threshold"] for row in listed}
    assert found > {*GRID} and len(found) == 125 and 0.333 not in found
    assert at_threshold(listed, 0.33)["flagged"] == (rows.score >= 0.33).sum()
    assert "keep_days" in site.call("thresholds", "--tiers", code=1).stderr
    assert "keep_days" in site.call("cases", code=1).stderr


def test_the_table_and_the_sentences_agree_on_a_floors_reach_and_on_the_cost(site):
    floors = [{"metric": "recall", "min": 0.9}, {"metric": "precision", "min": 0.9}]
    load(site, scored(), floors=floors, costs={"fp": 5, "fn": 100})
    rows, text = site.list("thresholds", "--now", NOW), said(site)
    highest = max(row["threshold"] for row in rows if row["recall"] >= 0.9)
    assert f"recall 90% is met only at a threshold of {highest} or under" in text
    [live] = (row for row in rows if row["live"])
    assert f"cost {live['cost_per_day']:,.0f} a day" in text and f"{live['cost_per_day']:,.2f}" in text


@pytest.mark.parametrize("in_place", [False, True])
def test_one_value_is_counted_apart_from_the_rest_whatever_its_text(site, in_place):
    value = "O'Hare \\ 100% :x"
    site.configure(predictions={"path": "a.csv", "in_place": in_place}, segments=["product", "city"])
    own = day_of_counts("2026-03-01", 6, 3, 2, 9, product="card", city=value)
    site.write("a.csv", own + day_of_counts("2026-03-01", 20, 1, 7, 30, product="card", city="Oslo"))
    site.run("2026-03-03")
    rows = site.list("thresholds", "--segment", f"city={value}", "--now", "2026-03-03")
    counts = {row["threshold"]: [row[cell] for cell in ("tp", "fp", "fn", "tn")] for row in rows}
    assert (counts[0.5], counts[0.85], counts[0.15]) == ([6, 3, 2, 9], [6, 0, 2, 12], [8, 3, 0, 9])
