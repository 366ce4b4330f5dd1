"""`monitor log` says who did what, and what each change of the config did to the record."""

import shutil

import pytest

from monitor import MonitorError
from tests.alerts.timeline import RECALL, at, on
from tests.site import Site


def logged(site, *options):
    return [(row["model"], row["event"], row["by"], row["text"]) for row in site.list("log", *options)]


def test_an_incident_leaves_who_did_what_and_why(each_story, monkeypatch):
    story, site = each_story, each_story.site
    monkeypatch.setenv("LOGNAME", "root-cause")
    story.day(0, caught=30)
    (alert,) = site.list("alerts")
    assert logged(site) == []
    story.call("ack", "fraud", "--by", "Ana", "--reason", "rolling\nback", day=1)
    story.call("ack", "fraud", "--by", "Bo", day=1, time="06:35")
    story.call("silence", "--all", "--for", "4h", "--reason", "migration", "--by", "Bo", day=1, time="07:00")
    status = story.call("status", day=1, time="07:30", code=3).stdout
    assert "Ana: rolling back" in status and "migration (Bo)" in status
    story.call("silence", "--lift", 1, "--reason", "done early", day=1, time="08:00")
    story.call("note", "fraud", "deployed v2", "--at", at(0, "09:00"), "--by", "Cy", day=2)
    assert logged(site) == [
        ("fraud", "note", "Cy", "deployed v2"),
        ("fraud", "ack", "Ana", f"Acknowledged {alert['id']} ({alert['summary'].rstrip('.')}): rolling back"),
        (
            None,
            "silence",
            "Bo",
            "Silence 1 holds back all alerts of every model until 3 Mar 2026, 11:00 UTC: migration",
        ),
        (None, "lift", "root-cause", "Lifted silence 1: done early"),
    ]
    (note,) = site.list("log", "--model", "fraud", "--to", on(0))
    assert (note["at"][:16], note["recorded_at"][:16]) == (at(0, "09:00"), at(2, "06:30"))
    assert [(row["acked_by"], row["ack_reason"]) for row in site.list("alerts")] == [("Ana", "rolling back")]
    assert site.call("log").stdout.split()[:5] == ["at", "model", "event", "by", "text"]


def test_a_lowered_floor_is_logged_once_with_the_breaches_that_it_withdrew(each_story):
    story = each_story
    for day, caught in enumerate([70, 75, 50, 95, 70]):
        story.predict(day, caught=caught)
    story.run(5)
    story.configure(floors=[RECALL | {"min": 0.6}], runbook="https://wiki.example.com/fraud")
    story.run(5, "07:00")
    story.run(5, "08:00")
    assert [text for *_, text in logged(story.site)] == [
        'floors[0].min: 0.8 -> 0.6; runbook: (not set) -> "https://wiki.example.com/fraud". '
        "Withdrew 3 breaches of recall >= 80%: 2 Mar – 3 Mar 2026, 6 Mar 2026."
    ]


def test_a_breach_that_new_labels_lift_is_not_blamed_on_the_config(story):
    story.predict(0, caught=70)
    story.run(1)
    story.predict(0, caught=95)
    story.configure(floors=[RECALL], runbook="wiki")
    story.run(1, "07:00")
    assert story.site.list("breaches") == []
    assert logged(story.site) == [("fraud", "config", None, "runbook: (not set) -> wiki.")]


def test_a_restated_threshold_names_the_breaches_that_it_withdrew(story):
    story.day(0, caught=70)
    story.configure(floors=[RECALL], threshold={"2020-01-01": 0.15})
    story.run(1, "07:00")
    assert logged(story.site)[0][3] == (
        "threshold: 0.5 -> {2020-01-01: 0.15}. Withdrew 1 breach of recall >= 80%: 2 Mar 2026."
    )


def test_models_and_channels_that_come_and_go_are_logged_without_secrets(site):
    site.run(at(0))
    hook = {"type": "webhook", "url": "http://127.0.0.1:9/hook-s3cret", "token": "t0ken-s3cret"}
    spam = {"predictions": {"path": "spam/*.csv", "stale_after": "90m"}}
    site.configure({"channels": {"ops": hook}, "models": {"spam": spam}, "serve": {"password": "pass-s3cret"}})
    site.run(at(0, "07:00"))
    top, added, removed = logged(site)
    assert top[3] == (
        "channels: (not set) -> {ops: {type: webhook, url: ***, token: ***}}; serve: (not set) -> {password: ***}."
    )
    assert added == (
        "spam",
        "config",
        None,
        "Added to the config: {predictions: [{path: spam/*.csv, stale_after: 90m}]}.",
    )
    assert removed[3] == "Removed from the config: {predictions: [{path: predictions/*.csv}], threshold: 0.5}."
    assert logged(site, "--model", "fraud") == [top, removed]
    assert b"s3cret" not in b"".join(path.read_bytes() for path in site.folder.glob("monitor.db*"))


def test_a_source_that_moves_to_another_database_is_logged_without_its_password(site):
    for hour, name in (("06:00", "old"), ("07:00", "new")):
        site.configure(predictions={"url": f"sqlite:///{name}.db?password={name}-s3cret", "table": "scores"})
        site.run(at(0, hour), code=1)
    ((*_, text),) = logged(site)
    assert text == 'predictions[0].url: "sqlite:///old.db?password=***" -> "sqlite:///new.db?password=***".'
    assert b"s3cret" not in b"".join(path.read_bytes() for path in site.folder.glob("monitor.db*"))


def test_the_same_config_in_another_folder_is_no_change(site, tmp_path_factory):
    site.run(at(0))
    moved = Site(shutil.copytree(site.folder, tmp_path_factory.mktemp("moved") / "site"))
    moved.run(at(0, "07:00"))
    assert logged(moved) == []


def test_removals_are_logged_without_the_ids_and_outlive_the_model(story):
    erased = story.predict(0, 1)[0]["id"]
    story.run(2)
    story.call("forget", "fraud", "--id", erased, "--by", "Ana", day=2)
    story.call("forget", "fraud", "--from", on(1), "--by", "Bo", day=2)
    story.call("forget", "fraud", "--by", "Cy", day=2)
    assert [entry[1:] for entry in logged(story.site)] == [
        ("forget", "Ana", "Erased 1 prediction and 0 labels, by id."),
        ("forget", "Bo", "Removed 1 day with 210 predictions: 3 Mar 2026."),
        ("forget", "Cy", "Removed its whole history."),
    ]


def test_the_python_api_takes_names_and_refuses_what_it_cannot_log(story):
    story.day(0, caught=30)
    with story.site.open() as monitor:
        monitor.ack("fraud", at(1), by="Ana", reason="looking")
        monitor.ack("fraud", at(1, "07:00"), by="Bo", reason="taking over")
        silence = monitor.silence("fraud", "1h", "deploy", now=at(1, "08:00"), by="Bo")
        monitor.lift(silence.id, at(1, "08:30"), by="Cy")
        monitor.note("fraud", "nul\0 and \udcff", by="Di", now=at(1, "09:00"))
        for model, text, why in [
            ("fruad", "x", "Did you mean"),
            ("fraud", " ", "empty"),
            ("fraud", "x" * 2001, "limit"),
        ]:
            with pytest.raises(MonitorError, match=why):
                monitor.note(model, text)
        log = monitor.log("fraud")
        assert monitor.alerts()["acked_by"].tolist() == ["Bo"]
    assert log["by"].tolist() == ["Ana", "Bo", "Bo", "Cy", "Di"]
    assert log["text"].iloc[-1] == "nul  and ?"
