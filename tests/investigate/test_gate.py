"""`compare --require`, and the paired intervals that it rests on."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from benchmarks.gate import LIMIT, NAMES, Setting, Trial, outcomes

pytestmark = pytest.mark.usefixtures("no_pages")

NOW = "2026-04-01"
RECALL = ("--require", "recall>=-0.01")
ENDS = ("", "_low", "_high")


def log(both=160, only_old=4, only_new=4, neither=32, days=10):
    """So many frauds on each day, by which model flags them, and 300 good payments of which `new` flags more."""
    kinds = [(1, 1, 1)] * both + [(1, 0, 1)] * only_old + [(0, 1, 1)] * only_new + [(0, 0, 1)] * neither
    kinds += [(1, 1, 0)] * 20 + [(0, 1, 0)] * 15 + [(0, 0, 0)] * 265
    rows = pd.DataFrame(kinds * days, columns=["old", "new", "label"])
    made = pd.Timestamp("2026-03-01") + pd.to_timedelta(rows.index // len(kinds), "D")
    return rows.assign(id=rows.index, timestamp=made, old=0.1 + 0.8 * rows.old, new=0.1 + 0.8 * rows.new)


def run(site, rows, new_rows=None, code=0, in_place=False, new=None, **keys):
    models = {}
    for name, own in (("old", rows), ("new", rows if new_rows is None else new_rows)):
        site.write(f"{name}.csv", own.rename(columns={name: "score"}))
        models[name] = {"predictions": {"path": f"{name}.csv", "in_place": in_place}, "threshold": 0.5} | keys
    models["new"] |= new or {}
    site.configure(top={"models": models})
    site.run(NOW, code=code)


def gate(site, *arguments, code):
    return site.call("compare", "old", "new", "--now", NOW, *(arguments or RECALL), code=code).stdout


def difference(site):
    return site.list("compare", "old", "new", "--now", NOW)[2]


def test_an_equal_model_passes_in_pairs_and_every_requirement_must_hold(each_site):
    run(each_site, log())
    said = gate(each_site, code=0)
    assert "do not overlap" not in said
    assert "compared in pairs" in said and said.endswith("(-0.9 to +0.9).\nnew passes.\n")
    said = gate(each_site, *RECALL, "--require", "fpr <= 0.01", "--require", "f1>-0.03", code=3)
    assert "recall>=-0.01 holds" in said and "fpr<=0.01 fails" in said and "f1>-0.03 is not shown" in said
    assert json.loads(gate(each_site, "--require", "recall>=0", "--format", "json", code=3))[2]["passed"] is False
    with each_site.open() as monitor:
        assert monitor.compare("old", "new", require="recall>=-0.01", now=NOW).attrs["passed"] is True
        assert monitor.compare("old", "new", require=["precision>=-0.01"], now=NOW).attrs["passed"] is False
        assert "passed" not in monitor.compare("old", "new", now=NOW).attrs


def test_the_paired_interval_is_that_of_the_rows_differences(site, monkeypatch):
    monkeypatch.setattr("monitor.investigate.pairs._ROWS_AT_ONCE", 2000)
    run(site, rows := log(only_old=30, only_new=10))
    found, right = difference(site), [((rows[name] > 0.5) == rows.label).astype(int) for name in ("old", "new")]
    for metric, cases in (("recall", rows.label == 1), ("accuracy", rows.label >= 0)):
        moved = (right[1] - right[0])[cases]
        expected = moved.mean() + np.array([0, -1.96, 1.96]) * moved.sem()
        assert [found[metric + end] for end in ENDS] == approx(expected, abs=0.002)


def test_a_few_cases_without_a_disagreement_prove_nothing(site):
    run(site, log(both=16, only_old=0, only_new=0, neither=4))
    assert difference(site)["recall_low"] == approx(-(1.96**2) / 200, rel=0.01)
    assert "is not shown" in gate(site, code=3)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"in_place": True}, "old is counted `in_place`"),
        ({"keep_days": 5, "maturity_days": 0}, "old has dropped rows"),
        ({"new_rows": log().assign(id=lambda rows: -1 - rows.id)}, "they do not score the same ids"),
    ],
)
def test_without_matching_rows_the_wider_interval_is_used_and_named(site, change, why):
    run(site, log(), **change)
    said = gate(site, code=3)
    assert "not compared in pairs" in said and why in said and "(-2.4 to +2.4)" in said
    assert not difference(site)["paired"]


def test_a_model_that_timed_out_on_a_few_is_still_paired(site):
    run(site, log(), log().query("id % 50 != 7"))
    assert "the same ids, but for" in gate(site, "--require", "recall>=-0.015", code=0)


@pytest.mark.parametrize("in_place", [False, True])
def test_a_model_that_never_hears_of_its_misses_does_not_pass(site, in_place):
    rows = log(only_old=40)
    run(site, rows, rows.assign(label=rows.label * (rows.new > 0.5)), in_place=in_place)
    assert difference(site)["recall_low"] > 0
    assert "cannot be told, since old and new score the same predictions, but" in gate(site, code=3)


BETTER = log(only_new=30, neither=60)


@pytest.mark.parametrize(
    ("rows", "keys", "why"),
    [
        (log(both=1600, only_new=300, days=1), {}, "one day cannot show"),
        (BETTER, {"maturity_days": 90}, "still to come"),
        (BETTER.assign(label=None), {}, "no unflagged prediction has had a label"),
        (BETTER.assign(label=BETTER.label.where(BETTER.id % 3 > 0)), {"unlabelled": "as_predicted"}, "upper bounds"),
        (BETTER.assign(label=BETTER.label.where((BETTER.old > 0.5) | (BETTER.id % 5 == 0))), {}, "labels cover"),
        (
            BETTER.assign(label=BETTER.label.where(BETTER.id % 9 > 0), did=np.where(BETTER.id % 9, "approve", "block")),
            {"blocked": ["block"], "flagged": ["block"]},
            "only bounded",
        ),
    ],
    ids=["one day", "late", "no labels", "best case", "uneven labels", "bounds"],
)
def test_what_cannot_be_told_does_not_pass(site, rows, keys, why):
    if "did" in rows:
        keys |= {"predictions": {"path": "new.csv", "columns": {"action": "did"}}}
    run(site, rows, code=None, **keys)
    said = gate(site, "--require", "recall>=-0.5", code=3)
    assert "recall>=-0.5 cannot be told" in said and why in said


def test_a_model_with_a_fault_in_its_set_up_does_not_pass(site):
    run(site, BETTER, code=1, new={"positive_scores": "low"})
    said = gate(site, "--require", "recall>=-0.9", code=3)
    assert "new: the data contradicts the config" in said and said.endswith("new does not pass.\n")
    assert "contradicts the config" in site.call("compare", "--now", NOW, code=1).stderr


def test_a_model_whose_source_cannot_be_read_does_not_pass(site):
    run(site, BETTER)
    gate(site, code=0)
    site.write("new.csv", "id,score\n1,0.5\n")
    site.run(NOW, code=1)
    assert "for new predictions cannot be read from new.csv (open alert ingest-" in gate(site, code=3)


@pytest.mark.parametrize("retrained", [True, False])
def test_a_model_does_not_pass_on_the_days_of_what_it_replaced(site, retrained):
    rows = pd.concat([BETTER, log(only_old=30, days=4).assign(id=lambda rows: -1 - rows.id)], ignore_index=True)
    rows["timestamp"] += pd.to_timedelta(10 * (rows.id < 0), "D")
    rows["version"] = np.where(rows.id < 0, "v2", "v1")
    keys = {"version": "version"} if retrained else {"threshold": {"2026-03-01": 0.5, "2026-03-11": 0.6}}
    run(site, rows, new=keys)
    said = gate(site, code=3)
    assert "recall>=-0.01 fails" in said and "Earlier days are left out, since for new" in said and "11 Mar" in said
    gate(site, *RECALL, "--to", "2026-03-10", code=0)


def shadowed_spam_filter(site):
    """`old` acts, and users report nothing. Returns the rows, and the true difference in recall."""
    rows = log(only_old=40, only_new=10).sample(frac=1, random_state=1)
    rows["did"] = np.where(rows.old > 0.5, "junk", "inbox")
    site.write("log.csv", rows.drop(columns="label"))
    site.write("verdicts/none.csv", "id,label\n")
    keys = {"labels": "verdicts/*.csv", "threshold": 0.5, "flagged": ["junk"], "unlabelled": "as_predicted"}
    sources = {name: {"path": "log.csv", "columns": {"score": name, "action": "did"}} for name in ("old", "new")}
    site.configure(top={"models": {name: keys | {"predictions": source} for name, source in sources.items()}})
    return rows.assign(labelled_at=rows.timestamp), -30 / 242


def test_a_weighted_review_sample_that_both_share_is_paired(site):
    rows, truth = shadowed_spam_filter(site)
    verdicts = rows.assign(weight=np.where(rows.old > 0.5, 2, 4))[["id", "label", "labelled_at", "weight"]]
    site.write("verdicts/none.csv", verdicts[np.random.default_rng(1).random(len(rows)) < 1 / verdicts.weight])
    site.run(NOW)
    found = difference(site)
    assert found["paired"] and truth - 0.07 < found["recall_low"] < truth < found["recall_high"] < truth + 0.07
    gate(site, "--require", "recall>=-0.2", code=0)


def test_a_drawn_sample_stands_only_for_the_model_that_it_was_drawn_for(site):
    rows, truth = shadowed_spam_filter(site)
    site.run(NOW)
    for name, code, said in (("old", 3, "draw one for each"), ("new", 0, "not compared in pairs")):
        drawn = site.list("sample", "--model", name, "--size", 1500, "--from", "2026-03-01", "--to", "2026-03-10",
                          "--now", NOW)  # fmt: skip
        site.write(f"verdicts/{name}.csv", rows.loc[[int(row["id"]) for row in drawn], ["id", "label", "labelled_at"]])
        site.run(NOW)
        assert said in gate(site, "--require", "recall>=-0.3", code=code)
    assert difference(site)["recall_low"] < truth < difference(site)["recall_high"]


def test_with_classes_each_must_hold(site):
    rows = log().assign(label=lambda rows: np.array(["a", "b", "c"])[rows.id % 3])[["id", "timestamp", "label"]]
    rows["predicted"] = rows.label.mask(rows.id % 7 == 0, "b")
    wrong = (rows.label == "c") & (rows.id % 30 == 2)
    run(site, rows, rows.assign(predicted=rows.predicted.mask(wrong, "a")),
        classes=["a", "b", "c"], threshold=None, new={"classes": ["c", "b", "a"]})  # fmt: skip
    assert "in pairs" in gate(site, "--require", "accuracy>=-0.05", code=0)
    said = gate(site, code=3)
    assert "recall>=-0.01 on a holds" in said and "recall>=-0.01 on c fails" in said


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("old new --require recall", "keep the quotes"),
        ("old new --require recall>=nan", "cannot be read"),
        ("old new --require recall>=-1%", "such as 'recall>=-0.01'"),
        ("old new --require recal>=0", "'recall'"),
        ("old new --require recall>=-1", "One point is 0.01"),
        ("old new --require recall<=0.01", "for being worse"),
        ("old new --require fpr>=0", "'fpr<=0.01'"),
        ("--require recall>=0", "name two that differ"),
        ("old old --require recall>=0", "name two that differ"),
    ],
)
def test_a_malformed_requirement_is_a_usage_error(site, arguments, said):
    assert said in site.call("compare", *arguments.split(), code=2).stderr


def test_a_requirement_on_money_needs_amounts(site):
    run(site, log(days=2))
    assert "needs amounts" in site.call("compare", "old", "new", "--require", "amount_recall>=0", code=2).stderr


def test_the_command_gives_a_shadow_the_interval_that_is_simulated(site):
    setting = Setting(frauds=40, clumps="cards", late=True, holdout=True)
    trial = Trial(setting, 0.05, np.random.default_rng(5))
    trial.write(site.folder)
    site.run(now := trial.now.isoformat())
    first = (trial.now - pd.Timedelta(days=setting.days)).date()
    found = site.list("compare", *NAMES, "--from", first, "--now", now)[2]
    for metric in ("recall", "amount_recall"):
        trial.setting = replace(setting, metric=metric)
        assert [found[f"{metric}_estimate{end}"] for end in ENDS] == approx(trial.difference()[:3])


def test_late_labels_of_a_holdout_do_not_make_pairs_the_wider_interval():
    setting = Setting(late=True, holdout=True, clumps="cards")
    paired, apart = (outcomes(replace(setting, paired=each), 0, 3, seed=11)[1] for each in (True, False))
    assert paired < 1.1 * apart


@pytest.mark.parametrize(
    ("setting", "trials"),
    [(Setting(100, clumps="cards"), 200), (Setting(100, holdout=True), 100), (Setting(100, late=True), 20)],
    ids=["clumps", "holdout", "late labels"],
)
def test_a_model_at_its_limit_seldom_passes_and_a_better_one_mostly_does(setting, trials):
    assert outcomes(setting, LIMIT, trials, seed=11)[0] <= 0.05
    assert outcomes(setting, LIMIT - 0.02, trials // 2, seed=11)[0] <= 0.05
    assert outcomes(setting, 0.04, 10, seed=11)[0] >= 0.8


def test_it_says_why_intervals_that_are_apart_may_show_no_difference(site):
    rows = log()
    rows.loc[(rows.timestamp == "2026-03-02") & (rows.label == 1), "old"] = 0.1
    run(site, rows)
    said = gate(site, code=3)
    assert "The two intervals of recall do not overlap" in said
    assert f"+{difference(site)['flag_rate'] * 100:.1f} points" in said
