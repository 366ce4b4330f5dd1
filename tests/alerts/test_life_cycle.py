"""Each timeline compares everything that was sent, so a missing or surplus message fails."""

import pytest

from tests.alerts.timeline import RECALL, at, on

OPENED, REMINDER, RESOLVED = ([f"pager {event} floor"] for event in ("opened", "reminder", "resolved"))


def test_an_incident_pages_once_reminds_daily_and_resolves_once(each_story):
    story = each_story
    assert story.day(0) == []
    assert story.day(1, caught=60) == OPENED
    [opened] = story.messages
    assert f"alert {opened['id']} opened" in story.output
    assert story.run(2) == story.run(2, "18:00") == []
    assert "is still firing" in story.output
    story.call("status", day=2, time="18:30", code=3)
    assert story.day(2, caught=60) == REMINDER
    assert story.day(3, caught=100) == RESOLVED
    assert story.messages[0]["id"] == opened["id"]
    assert story.day(4) == story.day(5) == []
    story.call("status", day=6)
    [listed] = story.site.list("alerts")
    assert (listed["opened_at"], listed["resolved_at"]) == (f"{at(2)}:00+00:00", f"{at(4)}:00+00:00")

    assert story.day(6, caught=50) == OPENED
    assert story.messages[0]["id"] != opened["id"]


def test_data_that_stops_mid_incident_resolves_nothing(story):
    story.start()
    assert story.day(0, caught=60) == OPENED
    assert story.run(2) == ["pager opened no_data", *REMINDER]
    story.call("ack", "fraud", day=2)
    assert story.run(40) == []
    assert story.alerts() == [("floor", "firing"), ("no_data", "firing")]
    assert story.day(40, caught=100) == [*RESOLVED, "pager resolved no_data"]


def test_a_floor_cannot_resolve_on_a_backfill_while_data_is_still_missing(story):
    story.day(0, caught=60)
    story.run(5)
    story.predict(1, 2, caught=100)
    assert story.run(5, "07:00") == []
    assert story.alerts() == [("floor", "firing"), ("no_data", "firing")]


def test_a_first_load_of_a_year_records_its_breaches_and_pages_for_none(story):
    story.predict(*range(-365, -200))
    story.predict(*range(-200, -190), caught=50)
    story.predict(*range(-190, 0))
    assert story.run(0) == []
    assert "recorded breaches on 10 days" in story.output
    assert [row["day"] for row in story.site.list("breaches")] == [str(on(day)) for day in range(-200, -190)]


def test_a_first_load_pages_if_its_latest_days_are_bad(story):
    story.predict(*range(-40, -2))
    story.predict(-2, -1, caught=60)
    assert story.run(0) == OPENED


def test_a_floor_alert_names_the_segment_behind_the_drop_and_keeps_it(story):
    story.configure(floors=[RECALL], segments=["country"])
    for day in range(5):
        rows = story.cases(day, country="FR") + story.cases(day, 95 if day < 3 else 30, country="DE")
        story.site.write(f"predictions/{day}.csv", rows)
        if day >= 3:
            assert story.run(day + 1) == (OPENED if day == 3 else REMINDER)
            assert any("DE" in line for line in story.messages[0]["details"])


def test_ack_stops_the_reminders_but_not_the_resolve(each_story):
    story = each_story
    story.day(0, caught=60)
    assert story.messages[0]["id"] in story.call("ack", story.messages[0]["id"], day=1).stdout
    assert story.day(1, caught=60) == []
    assert "acknowledged" in story.call("status", day=2, code=3).stdout
    assert story.day(2, caught=100) == RESOLVED
    assert "nothing to acknowledge" in story.call("ack", "fraud", day=3).stdout
    assert story.day(3, caught=50) == OPENED


def test_an_alert_still_firing_when_its_silence_ends_is_sent_then(each_story):
    story = each_story
    story.call("silence", "fraud", "--for", "30h", "--reason", "retraining", day=0)
    assert story.day(0, caught=60) == []
    assert "retraining" in story.call("status", day=1, code=3).stdout
    assert story.run(1, "12:29") == []
    assert story.run(1, "12:30") == OPENED
    assert story.site.list("silence", "--list", "--now", at(1, "12:30")) == []


def test_an_alert_that_comes_and_goes_in_silence_is_never_sent(story):
    story.call("silence", "--all", "--for", "50h", "--reason", "migration", day=0)
    assert story.day(0, caught=60) == story.day(1, caught=100) == story.day(2) == []
    assert story.alerts() == [("floor", "resolved")]


def test_a_silence_holds_back_reminders_but_not_the_end_of_what_was_sent(story):
    story.day(0, caught=60)
    story.call("silence", story.messages[0]["id"], "--for", "1w", "--reason", "known", day=1)
    assert story.day(1, caught=60) == []
    assert story.day(2, caught=100) == RESOLVED
    assert story.day(3, caught=50) == OPENED


def test_a_silence_covers_only_its_kind_and_can_be_lifted(story):
    story.start()
    story.call("silence", "fraud", "--kind", "floor", "--for", "1w", "--reason", "known", day=0)
    assert story.day(0, caught=60) == []
    assert story.run(2) == ["pager opened no_data"]
    [silence] = story.site.list("silence", "--now", at(2))
    story.call("silence", "--lift", silence["id"], day=2)
    assert story.run(2, "07:00") == OPENED


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["ack"], "name an alert or a model"),
        (["ack", "frod"], "Did you mean 'fraud'?"),
        (["silence", "fraud", "--for", "4h"], "how long and why"),
        (["silence", "--for", "4h", "--reason", "x"], "--all"),
        (["silence", "fraud", "--for", "soon", "--reason", "x"], "not a duration"),
        (["silence", "fraud", "--for", "99999w", "--reason", "x"], "a year at most"),
        (["silence", "fraud", "--for", "4h", "--reason", " "], "give the reason"),
        (["silence", "--lift", "7"], "no silence 7"),
        (["alerts", "--model", "frod"], "Did you mean 'fraud'?"),
    ],
)
def test_a_wrong_on_call_command_says_how_to_put_it_right(story, arguments, said):
    assert said in story.call(*arguments, day=0, code=2).stderr


def test_a_resolve_goes_wherever_the_trigger_went(story):
    story.start()
    channels = ("pager", "team", "other")
    story.configure(channels, floors=[RECALL | {"notify": ["pager"]}], notify=["other"])
    assert story.day(0, caught=60) == OPENED
    story.configure(channels, floors=[RECALL | {"notify": ["team"]}], notify=["other"])
    assert story.run(1, "07:00") == ["team opened floor"]
    assert story.run(2) == ["other opened no_data", "team reminder floor"]
    assert story.day(2, caught=100) == ["other resolved no_data", *RESOLVED, "team resolved floor"]


def test_changing_or_removing_a_floor_closes_its_alert_and_says_why(story):
    story.day(0, caught=60)
    story.configure(floors=[RECALL | {"min": 0.9}])
    assert story.run(1, "07:00") == OPENED + RESOLVED
    story.configure()
    assert story.run(1, "08:00") == RESOLVED
    assert story.messages[0]["resolution"] == "its floor was changed or removed in the config"
    assert story.site.list("breaches") == []
    story.configure(floors=[RECALL])
    assert story.run(1, "09:00") == OPENED


def test_removing_a_model_closes_its_alerts_and_bringing_it_back_reopens_them(each_story):
    story = each_story
    story.day(0, caught=60)
    story.configure(top={"models": {"spam": {"predictions": [], "threshold": 0.5}}})
    assert story.run(1, "07:00") == RESOLVED
    assert story.site.list("alerts", "--model", "fraud")[0]["resolution"] == "its model was removed from the config"
    story.configure(floors=[RECALL])
    assert story.run(1, "08:00") == OPENED


def test_forgetting_a_bad_load_closes_its_alert(story):
    story.day(0, caught=60)
    story.call("forget", "fraud", "--yes", day=1)
    story.predict(0)
    assert story.run(1, "07:00") == RESOLVED
    assert story.site.list("breaches") == []


def test_a_clock_that_falls_behind_neither_resolves_nor_reopens(story):
    story.predict(0, 1)
    assert story.day(2, caught=60) == OPENED
    assert story.run(2) == story.run(-400) == story.run(3, "07:00") == []
    assert story.day(3, caught=100) == RESOLVED
    assert story.run(3) == story.run(4, "07:00") == []
    assert len(story.site.list("breaches")) == 1


def test_a_clock_that_ran_ahead_leaves_nothing_stuck_in_the_future(each_story):
    story = each_story
    assert story.day(0, caught=60) == OPENED
    assert story.run(900) == ["pager opened no_data", *REMINDER]
    assert story.day(1, caught=60) == ["pager resolved no_data"]
    assert story.day(2, caught=60) == REMINDER
    assert story.day(3, caught=100) == RESOLVED
    assert all(row["resolved_at"] < at(5) for row in story.site.list("alerts"))


def test_a_first_run_on_a_clock_that_ran_ahead_does_not_put_off_no_data(story):
    assert story.run(900) == story.day(0) == []
    assert story.run(3) == ["pager opened no_data"]


def test_an_alert_is_not_stored_without_its_notices(story, monkeypatch):
    def fail(*arguments):
        raise OSError("disk full")

    with monkeypatch.context() as patched:
        patched.setattr("monitor.alerts.notices.add_notice", fail)
        assert story.day(0, caught=60, code=1) == []
    assert story.alerts() == []
    assert story.run(1, "07:00") == OPENED


@pytest.mark.crashes("ZeroDivisionError")
def test_a_drop_that_cannot_be_explained_is_paged_all_the_same(story, monkeypatch):
    monkeypatch.setattr("monitor.investigate.explain.explain_drop", lambda *arguments: 1 / 0)
    assert story.day(0, caught=60, code=1) == OPENED


def test_corrected_labels_that_lift_the_day_resolve_its_alert(story):
    story.configure(floors=[RECALL], labels="labels/*.csv", maturity_days=0)
    missed = [row for row in story.predict(0, caught=60) if row["score"] == 0.2]
    assert story.run(1) == OPENED
    story.site.write("labels/a.csv", [{"id": row["id"], "label": 0} for row in missed])
    assert story.run(1, "09:00") == RESOLVED
    assert story.site.list("breaches") == []
