"""A database that the last release wrote opens whole, and carries on. `released/story.py` says what is in it."""

import gzip
import json
import re
import sqlite3
from contextlib import closing

import psycopg
import pytest
import sqlalchemy as sa

from monitor.evaluate.plan import BY_BAND, BY_DELAY
from tests.store.released.story import HERE, LISTINGS, ROWS, TODAY, at, write_files

# Wording and estimates may improve from one release to the next, and with them the days that are provisional.
FREE_TO_CHANGE = re.compile("summary|resolution|reason|provisional|.*_(estimate|low|high)")
READ = re.compile(r"^(\w+): .*\b(?:read|counted) ([\d,]+) (predictions|labels)", re.MULTILINE)


def unpacked(name):
    return gzip.decompress((HERE / name).read_bytes()).decode()


@pytest.fixture
def upgraded(each_site, bot, monkeypatch):
    """The user's folder and database, as the release left them."""
    write_files(each_site.folder, TODAY)
    monkeypatch.setenv("DATABASE_URL", each_site.database or "sqlite:///monitor.db")
    monkeypatch.setenv("RECEIVER", bot.url)
    if each_site.database:
        with psycopg.connect(each_site.database) as connection:
            connection.execute(unpacked("postgresql.sql.gz"))
    else:
        with closing(sqlite3.connect(each_site.folder / "monitor.db")) as connection:
            connection.executescript(unpacked("sqlite.sql.gz"))
    return each_site


@pytest.fixture
def released(each_site):
    """What the release listed, and the messages that it sent."""
    return json.loads(unpacked("postgresql.json.gz" if each_site.database else "sqlite.json.gz"))


def assert_listed_alike(site, released, names):
    for name in names:
        listed = site.list(*LISTINGS[name])
        assert len(listed) == len(released[name]) > 0, name
        for row, old in zip(listed, released[name], strict=True):
            kept = {column: value for column, value in old.items() if not FREE_TO_CHANGE.fullmatch(column)}
            assert {column: row[column] for column in kept} == pytest.approx(kept), name


def life_cycles(alerts):
    return [[alert[name] for name in ("id", "state", "opened_at", "resolved_at", "acked_at")] for alert in alerts]


def notices(site, state):
    with site.open() as monitor, monitor.database.read() as connection:
        query = sa.text("SELECT channel, event, alert_id FROM notices WHERE state = :state")
        return sorted(map(list, connection.execute(query, {"state": state})))


def read_by_run(site, now, *options):
    return sorted(READ.findall(site.call("run", "--now", now, *options).stdout))


def test_it_lists_what_the_release_listed(upgraded, released):
    assert_listed_alike(upgraded, released, LISTINGS)
    alerts = upgraded.list("alerts")
    assert [(a["model"], a["kind"], a["state"], bool(a["acked_at"])) for a in alerts] == [
        ("logins", "floor", "resolved", False),
        ("cards", "floor", "firing", True),
        ("spam", "flag_rate", "firing", False),
    ]
    assert upgraded.list(*LISTINGS["silences"])[0]["reason"] == "new login form"
    assert sorted(row["event"] for row in upgraded.list("log")) == ["ack", "silence"]
    assert notices(upgraded, "sent") == sorted(released["sent"])
    assert notices(upgraded, "unsent") == [["chat", "opened", alerts[2]["id"]]]
    status = upgraded.call("status", "--now", at(TODAY), code=3).stdout
    assert alerts[1]["id"] in status and alerts[2]["id"] in status
    upgraded.call("report", "--now", at(TODAY))


def test_the_next_run_reads_nothing_again_and_sends_only_what_was_owed(upgraded, released, bot):
    said = upgraded.call("run", "--now", at(TODAY, 7)).stdout
    # Only the model that is counted in place has no stored rows to count again.
    assert READ.findall(said) == [("logins", f"{ROWS * (TODAY - 1):,}", "predictions")]
    assert said.count("this release counts in more detail") == 3 and "config changed" not in said
    assert_listed_alike(upgraded, released, LISTINGS.keys() - {"alerts"})
    assert life_cycles(upgraded.list("alerts")) == life_cycles(released["alerts"])
    sent = [(request.path, request.json["event"], request.json["id"]) for request in bot.accepted]
    assert sent == [("/chat", "opened", released["alerts"][2]["id"])]

    write_files(upgraded.folder, TODAY + 1)
    new_predictions = [(model, str(ROWS), "predictions") for model in ("cards", "logins", "spam")]
    assert read_by_run(upgraded, at(TODAY + 1)) == sorted([*new_predictions, ("cards", "30", "labels")])
    volumes = [row["volume"] for row in upgraded.list("metrics") if row["live"]]
    assert volumes == [ROWS] * 3 * (TODAY + 1)
    assert life_cycles(upgraded.list("alerts")) == life_cycles(released["alerts"])


def test_rows_that_come_again_are_known_and_frozen_days_keep_their_counts(upgraded, released):
    # Of the first days of spam only the counts are left, and the first file of logins is gone.
    for name in ("cards/39", "chargebacks/39", "spam/39", "spam/01"):
        header, *rows = (upgraded.folder / f"{name}.csv").read_text("utf-8").splitlines(keepends=True)
        (upgraded.folder / f"{name}-again.csv").write_text("".join([header, *reversed(rows)]), "utf-8")
    read = read_by_run(upgraded, at(TODAY, 7), "--recount-from", "2026-01-05")
    assert [model for model, _, _ in read] == ["cards", "cards", "logins", "spam"]
    assert_listed_alike(upgraded, released, ["metrics", "countries", "untracked", "cases"])


def test_frozen_days_answer_only_what_the_release_counted(upgraded):
    finer = ("metrics", "--model", "spam", "--threshold", "0.975", "--now", at(TODAY))
    upgraded.run(at(TODAY, 7), code=None)
    assert "Ask for days from" in upgraded.call(*finer, code=1).output
    assert {row["flagged"] for row in upgraded.list(*finer, "--from", "2026-02-05")} == {0}
    with upgraded.open() as monitor, monitor.histories() as histories:
        left_out = {each.name: len(each.unanswerable_days(BY_DELAY, None)) for each in histories}
    # The labels of spam are all in its own rows. Of logins, only the first day is no longer in the source.
    assert left_out == {"cards": 0, "spam": 0, "logins": 1}


def test_an_id_that_is_forgotten_before_the_first_run_leaves_the_old_counts_whole(upgraded):
    upgraded.call("forget", "--model", "cards", "--id", "20-3")
    with upgraded.open() as monitor, monitor.histories("cards") as (history,):
        sums = [history.tallies(by).sums[:, 0] for by in (BY_BAND, BY_DELAY)]
    assert [(each.sum(), each.min() > 0) for each in sums] == [(ROWS * TODAY - 1, True)] * 2


def test_only_a_model_that_has_stored_refunds_is_marked_to_be_counted_again(upgraded):
    refund = "UPDATE predictions SET amount = -5 WHERE id = '20-3' AND amount IS NOT NULL"
    with (
        psycopg.connect(upgraded.database)
        if upgraded.database
        else sqlite3.connect(upgraded.folder / "monitor.db") as db
    ):
        db.execute(refund)
    db.close()
    with upgraded.open() as monitor, monitor.histories() as histories:
        assert [each.name for each in histories if each.plan.signed_amounts and not each.stale] == ["cards"]
    upgraded.run(at(TODAY, 7))
    with upgraded.open() as monitor, monitor.histories() as histories:
        assert not any(each.plan.signed_amounts for each in histories)
