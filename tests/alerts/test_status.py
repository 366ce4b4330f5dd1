import subprocess
import sys

from monitor.alerts.rules.floor.rule import judge_floor
from tests.alerts.timeline import RECALL, at, on, unlabelled
from tests.site import day_of_counts

PRECISION = {"metric": "precision", "min": 0.6}


def rows(story, day):
    return story.site.list("status", "--now", at(day))


def test_a_model_that_has_never_run_is_not_ok(story):
    assert "not run yet" in story.call("status", day=0).stdout
    assert [row["state"] for row in rows(story, 0)] == ["never_run"]


def test_a_healthy_model_shows_its_floors_freshness_and_coverage(each_story):
    story = each_story
    story.predict(*range(5))
    story.site.write("predictions/more.csv", unlabelled(story.cases(4, part="b")))
    story.run(5)
    [row] = rows(story, 5)
    assert (row["state"], row["floor"], row["floor_state"], row["value"]) == ("ok", "recall >= 0.8", "ok", 0.95)
    assert (row["label_coverage"], row["last_run"]) == (5 / 6, f"{at(5)}:00+00:00")
    assert "newest 6 Mar 2026, 12:03 UTC (18 hours ago)" in story.call("status", day=5).stdout
    # With the runs stopped no alert can open, and still this is not health.
    assert rows(story, 9)[0]["state"] == "unknown"
    assert "past `stale_after`" in story.call("status", day=9).stdout


def test_too_few_cases_are_called_so(story):
    story.site.write("predictions/a.csv", day_of_counts(on(0), tp=3, tn=9))
    story.run(1)
    assert "too few cases" in story.call("status", day=1).stdout.lower()
    assert "fraud: unknown (too few cases to judge)" in story.call("status", day=1).stdout
    assert rows(story, 1)[0]["too_few"] is True


def test_a_value_just_under_its_floor_does_not_round_to_it(story):
    story.site.write("predictions/a.csv", day_of_counts(on(0), tp=1999, fn=500))
    story.run(1)
    assert "Recall is 79.99% on 2 Mar 2026, against its floor of 80%" in story.call("status", day=1).stdout


def test_a_wrong_id_column_and_bad_rows_are_shown(story):
    story.configure(labels="labels.csv", unlabelled="negative", floors=[RECALL])
    story.site.write("predictions/a.csv", [*story.cases(0), {"id": "x", "timestamp": "soon", "score": 1}])
    story.site.write("labels.csv", [{"id": f"case-{n}", "label": 1} for n in range(7)])
    story.run(1, code=1)
    text, [row] = story.call("status", day=1).stdout, rows(story, 1)
    assert "7 of 7 labels from labels.csv match no prediction" in text
    assert "1 bad row set aside" in text
    assert (row["state"], row["unmatched_labels"], row["bad_rows"]) == ("warning", 7, 1)


def test_flagged_predictions_that_never_get_a_label_are_named_and_not_paged_for(story):
    feed = {"path": "chargebacks.csv", "every_row": "positive"}
    story.configure(labels=feed, unlabelled="negative", floors=[PRECISION])
    cases = story.predict(*range(3), labelled=False)
    story.site.write("chargebacks.csv", [{"id": row["id"]} for row in cases if row["score"] == 0.2])
    assert story.run(3) == []
    text = story.call("status", day=3).stdout
    assert all(key in text for key in ("almost never get a label (0 of 330)", "holdout", "review", "unlabelled"))
    assert [(row["floor_state"], row["value"]) for row in rows(story, 3)] == [("unmeasurable", None)]


def test_a_precision_that_is_really_near_zero_still_pages(story):
    story.configure(floors=[PRECISION])
    story.site.write("predictions/a.csv", day_of_counts(on(0), tp=1, fp=200, fn=5, tn=500))
    assert story.run(1) == ["pager opened floor"]


def test_stale_counts_are_not_shown_as_current(story):
    story.day(0)
    story.configure(floors=[RECALL], top={"timezone": "Asia/Tokyo"})
    assert "Run `monitor run`" in story.call("status", day=1).stdout
    assert [(row["state"], row["value"]) for row in rows(story, 1)] == [("stale", None)]
    assert "Run `monitor run`" in story.call("breaches", day=1, code=1).stderr


def test_unsent_notices_are_shown_with_their_cause(story):
    story.receiver.fail_with(500)
    try:
        assert story.day(0, caught=60, code=1) == []
    finally:
        story.receiver.mend()
    line = next(line for line in story.call("status", day=1, code=3).stdout.splitlines() if "unsent" in line)
    assert line.startswith("1 unsent notice for pager")
    assert "500" in line


def test_status_imports_nothing_heavy(story):
    story.day(0)
    script = (
        "import sys; from monitor.cli import main; main(sys.argv[1:], standalone_mode=False);"
        "print({'pandas', 'pyarrow', 'duckdb', 'jinja2', 'httpx', 'alembic'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, "status", "-c", story.site.config, "--now", at(1)]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.endswith("\nset()\n")


def test_a_run_with_nothing_new_does_not_look_at_the_floors_again(story, monkeypatch):
    story.day(0)
    looked = []
    monkeypatch.setattr(
        "monitor.alerts.judge.judge_floor", lambda *given, **how: looked.append(given) or judge_floor(*given, **how)
    )
    story.run(1, "07:00")
    assert not looked
    story.run(2, "00:00")
    assert looked


def test_the_newest_label_is_not_dated_more_closely_than_it_is_known(site):
    site.configure(labels="labels.csv")
    site.write("predictions/a.csv", "id,timestamp,score\n1,2026-03-01T08:00Z,0.9\n")
    site.write("labels.csv", "id,label,labelled_at\n1,1,2026-03-01T09:55Z\n")
    site.run("2026-03-01T09:58")
    for now, age in (("09:58", "within the hour"), ("10:50", "about 1 hour ago"), ("14:40", "about 5 hours ago")):
        said = site.call("status", "--now", f"2026-03-01T{now}").stdout
        assert said.count(f"newest 1 Mar 2026, 09:00–09:59 UTC ({age})") == 2
    site.call("report", "--now", "2026-03-01T10:00")
    assert "1 Mar 2026, 09:00–09:59 UTC" in (site.folder / "reports/index.html").read_text()
