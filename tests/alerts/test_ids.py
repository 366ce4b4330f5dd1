"""Ids that stop matching or are shared, and labels that come after `keep_days`."""

import numpy as np
import pandas as pd
import pytest
import sqlalchemy as sa

from monitor.store import schema
from tests.alerts.timeline import RECALL, at, on
from tests.site import day_of_counts

either_way = pytest.mark.parametrize("in_place", [False, True])


def configure(story, in_place, **model):
    chargebacks = {"path": "chargebacks/*.csv", "every_row": "positive"}
    sources = {"predictions": {"path": "predictions/*.csv", "in_place": in_place}, "labels": chargebacks}
    story.configure(**sources | {"unlabelled": "negative", "floors": [RECALL]} | model)


def payments(day, caught=60, missed=40):
    """Analysts confirm the caught frauds at once. The missed ones are left to chargebacks."""
    rows = day_of_counts(on(day), tp=caught, fp=5, fn=missed, tn=50)
    is_missed = [row["label"] == 1 and row["score"] < 0.5 for row in rows]
    return [
        row | {"id": f"{'pt'[miss]}{day}-{n}", "label": None if miss else row["label"]}
        for n, (row, miss) in enumerate(zip(rows, is_missed, strict=True))
    ]


def chargebacks(day, on_day=None, spelt=str, dated=True, **counts):
    when = {"labelled_at": at(day if on_day is None else on_day, "20:00")} if dated else {}
    return [{"id": spelt(row["id"])} | when for row in payments(day, **counts) if row["label"] is None]


@pytest.mark.parametrize(("in_place", "dated"), [(False, False), (True, True), (True, False)])
def test_chargebacks_whose_ids_stop_matching_alert_once_and_resolve_nothing(story, in_place, dated):
    configure(story, in_place, maturity_days=0)
    story.site.write("predictions/start.csv", [row for day in range(5) for row in payments(day)])
    story.site.write("chargebacks/start.csv", [row for day in range(5) for row in chargebacks(day, dated=dated)])
    assert story.run(5) == ["pager opened floor"]
    sent = []
    for day in range(5, 8):
        story.site.write(f"predictions/{day}.csv", payments(day))
        story.site.write(f"chargebacks/{day}.csv", chargebacks(day, spelt=str.upper, dated=dated))
        sent += [message for message in story.run(day + 1, code=None) if "reminder" not in message]
    assert sent == ["pager opened setup"]
    assert story.alerts() == [("floor", "firing"), ("setup", "firing")]
    status = story.call("status", day=8, code=3).stdout
    assert "have stopped matching" in status and "check `labels.columns.id`" in status
    assert "labels       newest 9 Mar" in status  # The analysts' own.
    assert "320 labels, 120 unmatched, newest " + ("6 Mar" if dated else "7 Mar") in status


@either_way
def test_labels_that_come_before_their_predictions_are_no_fault(story, in_place):
    configure(story, in_place, maturity_days=0, floors=[])
    story.site.write("predictions/start.csv", payments(0))
    story.site.write("chargebacks/start.csv", chargebacks(0))
    for day in range(1, 3):
        story.site.write(f"chargebacks/{day}.csv", chargebacks(day))
        assert story.run(day + 1) in ([], ["pager opened no_data"], ["pager reminder no_data"])
        story.site.write(f"predictions/{day}.csv", payments(day))
    story.run(3, "07:00")
    assert {kind for kind, _ in story.alerts()} <= {"no_data"}
    assert story.site.list("status", "--now", at(3, "07:00"))[0]["unmatched_labels"] == 0


def test_a_run_says_when_no_label_has_matched(story):
    configure(story, False)
    story.site.write("predictions/a.csv", payments(0))
    story.site.write("chargebacks/a.csv", chargebacks(0, spelt=str.upper))
    story.run(1)
    assert "none of 40 labels from chargebacks/*.csv matches a prediction" in story.output


@either_way
def test_keep_days_waits_for_chargebacks_that_take_longer(story, in_place):
    configure(story, in_place, keep_days=14, floors=[])
    counts, last = {"caught": 5, "missed": 3}, 0
    for today in (20, 60, 125, 150):
        days = range(last, today)
        story.site.write(f"predictions/{today}.csv", [row for day in days for row in payments(day, **counts)])
        due = [(day, day + 25 + day % 16) for day in range(today)]
        if came := [row for day, when in due if when in days for row in chargebacks(day, when, **counts)]:
            story.site.write(f"chargebacks/{today}.csv", came)
        story.run(today)
        last = today
    final = [counts for day, counts in story.site.counts().items() if day < str(on(110))]
    assert final == [(5, 5, 3, 50)] * 110
    if not in_place:
        assert "keeps rows for longer than `keep_days`" in story.output and "dropped" in story.output


def test_a_whole_export_that_repeats_the_labels_of_frozen_days_raises_nothing(story):
    configure(story, False, keep_days=2, maturity_days=0, floors=[])
    for day in range(0, 8, 2):
        story.site.write(f"predictions/{day}.csv", payments(day) + payments(day + 1))
        story.site.write(f"chargebacks/{day}.csv", [r for d in range(day + 2) for r in chargebacks(d, dated=False)])
        assert story.run(day + 2) == []


def test_no_day_is_frozen_while_labels_wait_for_frozen_ones(story):
    configure(story, False, keep_days=3, maturity_days=1, floors=[])
    story.site.write("predictions/a.csv", [row for day in range(10) for row in payments(day)])
    story.run(10)
    story.site.write("predictions/b.csv", payments(10))
    story.site.write("chargebacks/a.csv", chargebacks(1, on_day=9))
    assert story.run(11, code=1) == ["pager opened setup"]
    assert "raise `keep_days`" in story.messages[0]["details"][0]
    assert "dropped" not in story.output


def batches(size):
    """Each three rows share an id and a time."""
    rows = day_of_counts(on(0), 3 * size, 2 * size, size, 6 * size)
    return [
        row | {"id": f"req{n // 3}", "timestamp": rows[n // 3]["timestamp"], "score": row["score"] + n % 3 / 100}
        for n, row in enumerate(rows)
    ]


@pytest.mark.parametrize(("in_place", "size"), [(False, 1), (False, 10), (True, 10)])
def test_differing_rows_under_one_id_and_time_are_all_counted_in_any_order(story, in_place, size):
    story.configure(predictions={"path": "predictions/*.csv", "in_place": in_place})
    rows = batches(size)
    story.site.write("predictions/a.csv", rows[::-2] + rows[:4])
    story.site.write("predictions/b.csv", rows[::2])
    assert story.run(1, code=int(size > 1)) == ["pager opened setup"] * (size > 1)
    assert story.site.counts() == {str(on(0)): (3 * size, 2 * size, size, 6 * size)}
    said = story.messages[0]["summary"] if size > 1 else story.output
    assert f"{8 * size} of {12 * size} recent predictions share an id and a time" in said


def test_naming_the_right_id_ends_the_conflicts(each_story):
    story = each_story
    story.site.write("predictions/a.csv", [row | {"row": n} for n, row in enumerate(batches(10))])
    story.run(1, code=1)
    story.configure(predictions={"path": "predictions/*.csv", "columns": {"id": "row"}})
    assert story.run(1, "07:00") == ["pager resolved setup"]
    assert story.site.counts() == {str(on(0)): (30, 20, 10, 60)}


def test_an_erased_id_takes_its_conflicts_with_it(site):
    site.write("predictions/a.csv", batches(1))
    site.run(at(1))
    assert "erased 3 predictions" in site.call("forget", "fraud", "--id", "req0").stdout
    with site.open() as monitor, monitor.database.read() as connection:
        assert not [each for each in connection.scalars(sa.select(schema.predictions.c.id)) if "req0" in each]


@either_way
def test_a_row_number_that_restarts_within_the_day_is_named_unless_cases_are_rescored(story, in_place):
    source = {"path": "predictions/*.csv", "in_place": in_place}
    story.configure(predictions=source)
    for hour in (8, 9, 10):
        rows = pd.DataFrame(day_of_counts(on(0), 20, 5, 5, 30, at=f"{hour:02}:00"))
        story.site.write(f"predictions/{hour}.csv", rows.assign(id=rows.index, score=rows.score + hour / 1000))
        sent = story.run(0, f"{hour:02}:30", code=int(hour == 10))
    assert sent == ["pager opened setup"] and "120 recent rows gave way" in story.messages[0]["summary"]
    story.configure(predictions=source, rescored=True)
    assert story.run(0, "11:00") == ["pager resolved setup"]


@either_way
def test_labels_that_fit_several_days_alike_are_named(story, in_place):
    configure(story, in_place)
    numbered = [row | {"id": n} for day in range(3) for n, row in enumerate(payments(day))]
    story.site.write("predictions/a.csv", numbered)
    story.site.write("chargebacks/a.csv", [{"id": n, "labelled_at": at(2, "20:00")} for n in range(60)])
    assert story.run(3, code=1) == ["pager opened setup"]
    assert "fit predictions of several days alike" in story.messages[0]["summary"]


def test_one_misspelt_value_among_those_flagged_is_named(story):
    story.configure(flagged=["review", "declined"])
    decisions = {"review": {"tp": 3}, "decline": {"fp": 1}, "approve": {"tn": 8}}
    story.site.write(
        "predictions/a.csv", [r for d, n in decisions.items() for r in day_of_counts(on(0), **n, predicted=d)]
    )
    story.run(1, code=1)
    assert story.messages[0]["summary"] == "`flagged` has 'declined' where the data says 'decline'"


@pytest.mark.parametrize("repeats", [True, False])
def test_exports_without_ids_that_repeat_each_other_open_an_alert_and_two_hosts_do_not(each_site, repeats):
    site, rng = each_site, np.random.default_rng(0)
    times = pd.date_range("2026-03-01", periods=144, freq="30min")
    first, second = (pd.DataFrame({"timestamp": times, "score": rng.random(144).round(3)}) for _ in range(2))
    site.write("predictions/a.csv", first[:96])
    site.write("predictions/b.csv", (first if repeats else second)[48:])
    said = site.run("2026-03-04T01:00", code=int(repeats)).output
    assert ("predictions/b.csv repeats predictions of predictions/a.csv from 2 Mar 2026 on" in said) == repeats
    if repeats:
        site.write("predictions/b.csv", first[96:])
        site.call("forget", "--model", "fraud", "--from", "2026-03-02", "--to", "2026-03-03", "--yes")
        assert "resolved" in site.run("2026-03-04T02:00").output
        assert [row["volume"] for row in site.list("metrics", "--now", "2026-03-04T02:00")] == [48] * 3
