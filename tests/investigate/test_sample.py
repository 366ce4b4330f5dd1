"""`monitor sample`: the draw, and its verdicts on their way back, on simulated mail."""

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa
from pytest import approx

from benchmarks.sampling import History
from monitor.store import schema
from tests.history.test_any_order import assert_equals_recount

NOW = "2026-03-03T06:00"
DAYS = ("--from", "2026-03-01")
REPORTS = {"path": "reported/*.csv", "every_row": "positive"}


def mail(size=6000, days=2):
    random = np.random.default_rng(0)
    spam = random.random(size) < 0.2
    score = np.where(spam, random.beta(4, 2, size), random.beta(1, 12, size)).round(3)
    made = pd.Timestamp("2026-03-01") + pd.to_timedelta(random.integers(0, days * 86400, size), "s")
    return pd.DataFrame({"id": [f"m{n}" for n in range(size)], "timestamp": made, "score": score, "label": spam * 1})


def start(site, rows, labels=("reviews/*.csv",), **model):
    site.configure(labels=list(labels), **model)
    site.write("predictions/a.csv", rows.drop(columns="label"))
    site.run(NOW)


def draw(site, size, *arguments):
    return pd.DataFrame(site.list("sample", "--size", size, "--now", NOW, *arguments))


def answer(site, rows, ids, name="reviews/a.csv"):
    site.write(name, rows[rows.id.isin(ids)][["id", "label"]])
    site.run(NOW)


def total(site):
    (row,) = (row for row in site.list("metrics", "--total", "--now", NOW) if row["live"])
    return row


def missed(rows):
    return rows[(rows.score < 0.5) & (rows.label == 1)]


def weight_of(drawn, rows):
    return drawn.stands_for[drawn.id.isin(rows.id)].sum()


def stored_draws(site):
    with site.open() as monitor, monitor.database.read() as connection:
        return set(connection.scalars(sa.select(schema.labels.c.id).where(schema.labels.c.label.like("(drawn%"))))


def test_verdicts_with_only_an_id_and_a_label_stand_for_all_predictions(each_site):
    site, rows = each_site, mail()
    start(site, rows)
    with site.open() as monitor:
        drawn = monitor.sample("fraud", 600, start="2026-03-01", now=NOW)
    assert (drawn.id.nunique(), drawn.stands_for.sum()) == (600, len(rows))
    lowest, doubtful = drawn[drawn.score < 0.02], drawn[drawn.score.between(0.3, 0.5)]
    assert len(lowest) > 10 and lowest.stands_for.mean() > 3 * doubtful.stands_for.mean()
    assert total(site)["recall"] is None

    answer(site, rows, drawn.id)

    found = total(site)
    assert found["fn"] == weight_of(drawn, missed(rows))
    assert sum(found[cell] for cell in ("tp", "fp", "fn", "tn")) == len(rows)
    assert found["recall_low"] < 1 - len(missed(rows)) / rows.label.sum() < found["recall_high"]
    said = site.call("matrix", "--now", NOW).stdout
    assert "A review sample stands for 5,400 unlabelled" in said and "left out" not in said
    promised = float(drawn.attrs["notes"][1].split("recall to within ")[1].split()[0])
    assert 50 * (found["recall_high"] - found["recall_low"]) == approx(promised, rel=0.5)


def test_verdicts_that_never_come_are_made_up_for_by_similar_scores(site):
    rows = mail()
    start(site, rows)
    drawn = draw(site, 1000, *DAYS)
    assert drawn.score[:200].mean() == approx(drawn.score.mean(), abs=0.05)
    # Reviewers skip three in four of the dull ones, and nothing else.
    passed = drawn[drawn.score < 0.5]
    dull = passed[passed.score < passed.score.quantile(0.25)]
    answer(site, rows, set(drawn.id) - set(dull.id[np.arange(len(dull)) % 4 > 0]))
    found = total(site)
    assert found["fn"] + found["tn"] == approx((rows.score < 0.5).sum())
    assert found["fn"] == approx(weight_of(drawn, missed(rows)), rel=0.05)


def test_a_verdict_on_what_was_let_through_keeps_the_weight_of_the_holdout(site):
    rows = mail(2000)
    rows["let_through"] = (rows.score >= 0.8) & (rows.index % 5 == 0)
    start(site, rows, blocked=0.8, holdout={"column": "let_through", "rate": 0.2}, unlabelled="negative")
    drawn = draw(site, 2000, *DAYS)
    assert set(drawn.id) == set(rows.id[(rows.score < 0.8) | rows.let_through])

    answer(site, rows, drawn.id)

    caught = rows[rows.id.isin(drawn.id) & (rows.score >= 0.5) & (rows.label == 1)]
    assert total(site)["tp"] == approx(len(caught) + 4 * caught.let_through.sum())


def test_a_day_with_no_verdict_on_its_low_scores_has_no_figure(site):
    rows = mail()
    start(site, rows, unlabelled="as_predicted")
    drawn = draw(site, 400, *DAYS)
    answer(site, rows, drawn.id[(drawn.day == "2026-03-01") | (drawn.score > 0.2)])
    assert [row["recall"] is None for row in site.list("metrics", "--now", NOW)] == [False, True]


def test_a_second_draw_adds_to_the_first(site):
    rows = mail()
    start(site, rows)
    first = draw(site, 300)
    assert set(first.day) == {"2026-03-02"}
    answer(site, rows, first.id)
    before = site.list("metrics", "--now", NOW)[1]
    second = draw(site, 800, *DAYS)
    assert not set(first.id) & set(second.id)

    answer(site, rows, second.id, "reviews/b.csv")

    after = site.list("metrics", "--now", NOW)[1]
    assert sum(after[cell] for cell in ("tp", "fp", "fn", "tn")) == approx(after["volume"])
    assert after["recall_high"] - after["recall_low"] < 0.8 * (before["recall_high"] - before["recall_low"])
    answer(site, rows, draw(site, 10_000, *DAYS).id, "reviews/c.csv")
    assert total(site)["fn"] == approx(len(missed(rows)))
    assert "nothing is left to review" in site.call("sample", "--size", 10, "--now", NOW, code=1).stderr


def test_a_report_of_a_drawn_prediction_is_no_verdict(site):
    rows = mail()
    start(site, rows, [REPORTS, "reviews/*.csv"], unlabelled="as_predicted")
    drawn, reported = draw(site, 600, *DAYS), missed(rows)[::2]
    site.write("reported/a.csv", reported[["id"]])
    site.run(NOW)
    assert (total(site)["fn"], total(site)["upper_bound"]) == (approx(len(reported)), True)

    # Of those that are both drawn and reported, half get a verdict too.
    answer(site, rows, set(drawn.id) - set(reported.id[::2]))

    found = total(site)
    assert found["fn"] == approx(len(reported) + weight_of(drawn, missed(rows)[1::2]), rel=0.02)
    assert not found["upper_bound"]


def test_reports_that_share_the_source_of_the_verdicts_do_not_count_twice(site):
    rows = mail()
    start(site, rows, unlabelled="as_predicted")
    early = missed(rows)[::3]
    answer(site, rows, early.id, "reviews/early.csv")
    drawn = draw(site, 600, *DAYS)
    answer(site, rows, {*drawn.id, *missed(rows).id[1::3]})
    assert total(site)["fn"] == approx(len(early) + weight_of(drawn, missed(rows)))
    assert "a source of their own" in site.call("status", "--now", NOW, code=None).stdout


def test_reports_in_the_source_of_the_verdicts_do_not_stand_for_those_that_are_missing(site):
    rows = mail(12_000)
    start(site, rows, unlabelled="as_predicted")
    drawn, reported = draw(site, 4000, *DAYS), missed(rows).id[np.arange(len(missed(rows))) % 4 > 0]
    # A third is reviewed, at first only of the first day.
    reviewed = drawn[::3]
    answer(site, rows, {*reviewed.id[reviewed.day == "2026-03-01"], *reported})
    assert [row["recall"] is None for row in site.list("metrics", "--now", NOW)] == [False, True]
    answer(site, rows, {*reviewed.id, *reported})
    found = total(site)
    assert found["fn"] == approx(len(missed(rows)), rel=0.15)
    assert found["fn"] + found["tn"] == approx((rows.score < 0.5).sum())


def test_the_first_draw_leaves_the_tallies_of_a_recount(site):
    rows = mail(2000, days=2)
    site.write("reported/a.csv", missed(rows[rows.timestamp < "2026-03-02"])[["id"]])
    start(site, rows, [REPORTS], unlabelled="as_predicted")
    draw(site, 50)
    assert_equals_recount(site)


def test_verdicts_may_come_as_two_lists(site):
    rows = mail()
    start(site, rows, [{"path": f"{label}/*.csv", "every_row": label} for label in ("positive", "negative")])
    drawn = draw(site, 600, *DAYS)
    site.write("positive/a.csv", rows[rows.id.isin(drawn.id) & (rows.label == 1)][["id"]])
    site.run(NOW, code=1)
    assert "Return a verdict on every drawn prediction" in site.call("status", "--now", NOW, code=None).stdout
    site.write("negative/a.csv", rows[rows.id.isin(drawn.id) & (rows.label == 0)][["id"]])
    site.run(NOW)
    assert total(site)["fn"] == weight_of(drawn, missed(rows))


def test_forget_and_keep_days_remove_draws(site):
    rows = mail(2000)
    start(site, rows, keep_days=5, maturity_days=2)
    drawn = draw(site, 200, *DAYS)
    answer(site, rows, drawn.id)
    with site.open() as monitor:
        assert "1 prediction and 1 label" in monitor.forget("fraud", ids=[drawn.id[0]], now=NOW).notes[0]
    assert stored_draws(site) == set(drawn.id[1:])
    before = site.counts("--to", "2026-03-02")

    site.write("predictions/b.csv", [{"id": "later", "timestamp": "2026-03-20", "score": 0.1}])
    site.run("2026-03-21", code=None)
    assert (stored_draws(site), site.counts("--to", "2026-03-02")) == (set(), before)

    site.call("sample", "--size", 5, "--now", "2026-03-21")
    site.call("forget", "--model", "fraud", "--labels", "monitor sample", "--now", "2026-03-21")
    assert stored_draws(site) == set()


def test_a_model_with_classes_is_sampled_for_its_accuracy(site):
    rows = mail(2000).assign(predicted=["a", "b", "c", "a"] * 500)
    rows["label"] = rows.predicted.where(rows.label == 0, "d")
    start(site, rows, threshold=None, classes=list("abcd"))
    drawn = draw(site, 300, *DAYS)
    answer(site, rows, drawn.id)
    right = weight_of(drawn, rows[rows.label != "d"])
    assert site.list("metrics", "--total", "--now", NOW)[0]["overall_accuracy"] == approx(right / len(rows))


@pytest.mark.parametrize(
    ("model", "arguments", "said"),
    [
        ({}, ("--size", 0), "from 1 up"),
        ({}, ("--size", 5, *DAYS), "Give --size 8 or more"),
        ({}, ("--size", 50, "--to", "2026-03-03"), "whole days"),
        ({"rescored": True}, ("--size", 50), "is `rescored`"),
        ({"predictions": {"path": "predictions/*.csv", "columns": {"id": "none"}}}, ("--size", 50), "have no ids"),
        ({"predictions": {"path": "predictions/*.csv", "in_place": True}}, ("--size", 50), "counted in place"),
    ],
)
def test_a_draw_that_could_not_be_weighed_is_refused(site, model, arguments, said):
    start(site, mail(200), (), **model)
    assert said in site.call("sample", "--now", NOW, *arguments, code=2).stderr
    assert stored_draws(site) == set()


def test_over_many_draws_recall_is_unbiased_and_tighter_than_a_uniform_draw_gives():
    history, random = History(mail(20_000, 7), "1", 0.5), np.random.default_rng(1)
    value, low, high, _ = np.transpose([history.reviewed(0.05, 0.8, random) for _ in range(100)])
    assert value.mean() == approx(history.recall, abs=3 * value.std() / 10)
    assert np.mean((low < history.recall) & (history.recall < high)) >= 0.9
    assert value.std() < 0.7 * history.uniform(800, random)[1]


def test_reports_that_come_in_the_run_of_the_verdicts_count_once(site):
    rows = mail()
    start(site, rows, ["reviews/*.csv", REPORTS], unlabelled="as_predicted")
    drawn, reported = draw(site, 600, *DAYS), missed(rows).iloc[::2]
    site.write("reported/a.csv", reported[["id"]])
    answer(site, rows, drawn.id)
    unreported = missed(rows).drop(reported.index)
    assert weight_of(drawn, reported) > 0.5 * len(reported)
    assert total(site)["fn"] == approx(len(reported) + weight_of(drawn, unreported), rel=0.02)
