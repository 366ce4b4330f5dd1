import pytest

from monitor.alerts.backtest import COLUMNS
from tests.alerts.timeline import RECALL, at, on

SHARED = ("model", "kind", "metric", "state", "opened_at", "resolved_at")


def outline(rows):
    return [tuple(row[name] for name in SHARED) for row in rows]


def test_a_backtest_agrees_with_daily_runs(each_story):
    story = each_story
    story.start()
    for day, caught in enumerate([95, 60, 60, 100, None, None, 95, 50]):
        if caught:
            story.predict(day, caught=caught)
        story.run(day + 1, "00:00")
    assert story.alerts() == [("floor", "resolved"), ("no_data", "resolved"), ("floor", "firing")]
    assert outline(story.site.list("backtest", "--now", at(8, "00:00"))) == outline(story.site.list("alerts"))


def test_a_backtest_tries_a_new_floor_on_old_history_and_leaves_no_trace(story):
    story.configure()
    story.predict(*range(-300, -200))
    story.predict(*range(-200, -198), caught=50)
    story.predict(*range(-198, -100), caught=99)
    story.run(0)
    story.configure(floors=[RECALL])
    [row] = story.site.list("backtest", "--now", at(1))
    assert (row["kind"], row["state"], row["opened_at"][:10]) == ("floor", "resolved", str(on(-199)))
    assert story.site.list("alerts") == story.site.list("breaches") == story.receiver.take() == []

    assert story.site.list("backtest", "--from", on(-199), "--model", "fraud") == [row]
    assert story.site.list("backtest", "--from", on(-150)) == story.site.list("backtest", "--to", on(-201)) == []
    assert [row["state"] for row in story.site.list("backtest", "--to", on(-199))] == ["firing"]


def test_a_backtest_knows_a_label_only_from_the_day_it_came(story):
    story.configure(floors=[RECALL], labels="labels.csv")
    passed = [row for row in story.predict(*range(8)) if row["score"] == 0.1 and row["timestamp"] < at(5)]
    story.site.write("labels.csv", [{"id": row["id"], "label": 1, "labelled_at": at(5)} for row in passed])
    story.run(8)
    assert [row["opened_at"][:10] for row in story.site.list("backtest", "--now", at(8))] == [str(on(6))]


@pytest.mark.parametrize(("runs", "delivers"), [(10, 10), (1, 7), (1, 10)])
def test_a_backtest_finds_a_feed_quiet_only_where_a_run_did(story, runs, delivers):
    """The dates in the first load show a label every day, whatever the rhythm of the deliveries."""
    story.configure(labels="labels/*.csv")
    waiting = []
    for day in range(0, 11, runs):
        rows = story.predict(*range(day - (runs if day else 20), day), labelled=False)
        waiting += [{"id": row["id"], "label": row["label"], "labelled_at": row["timestamp"]} for row in rows]
        if day % delivers == 0:
            story.site.write(f"labels/{day}.csv", waiting)
            waiting = []
        story.run(day, "00:00")
    assert story.alerts() == [("no_labels", "resolved")] * ((runs, delivers) == (1, 10))
    assert outline(story.site.list("backtest", "--now", at(10, "00:00"))) == outline(story.site.list("alerts"))


def test_a_backtest_without_predictions_says_so(site):
    assert "no predictions to try it on" in site.call("backtest").stdout
    assert site.call("backtest", "--format", "csv").stdout == ",".join(COLUMNS) + "\n"
