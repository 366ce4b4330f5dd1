"""A disk that is full, and folders that may not be written."""

import random

import pytest

from tests.faults import incident
from tests.faults.campaign import SEED, size
from tests.faults.children import Child

ROOM = [0, 100_000, *random.Random(SEED).sample(range(30_000, 700_000), size(1, 12))]


def start(site, bot, act):
    incident.configure(site, bot)
    for earlier in range(act):
        incident.write_act(site, earlier)
        site.run(incident.NOW[earlier])
    incident.write_act(site, act)
    bot.requests.clear()


@pytest.mark.parametrize("act", size([1], [0, 1]))
@pytest.mark.parametrize("room", ROOM)
def test_a_full_database_is_said_and_on_call_can_learn_of_it(site, bot, recovers, room, act):
    start(site, bot, act)
    result = Child(site, "run", "--now", incident.NOW[act], file_bytes=room).result()
    if result.code:
        assert result.code == 1 and "free space" in result.output
        assert "unexpected" not in result.output
        assert not incident.beats(bot) or incident.heard(bot, "first", "ingest"), result.output
    else:
        assert room > 100_000
    # The alerts rightly stayed open while the recovery could not be loaded.
    recovers(site, act, reminded=True)


def test_a_full_disk_leaves_the_old_pages_whole_and_holds_up_no_notice(site, postgres_url, bot, recovers):
    site.database = postgres_url
    start(site, bot, 1)
    result = Child(site, "run", "--now", incident.NOW[1], file_bytes=5000).result()
    assert result.code == 1 and "cannot write the reports" in result.output
    assert incident.pages_are_whole(site)
    assert len(incident.heard(bot, "first")) == 4
    recovers(site, 1)


def test_a_load_that_cannot_spill_stores_nothing_and_raises_an_alert(site, postgres_url, bot):
    site.database = postgres_url
    incident.configure(site, bot, labels=[], segments=[])
    rows = (f"{n:0200},2026-03-03T12:00,0.9,1\n" for n in range(150_000))
    site.write("predictions/a.csv", "id,timestamp,score,label\n" + "".join(rows))
    result = Child(site, "run", "--now", incident.NOW[0], file_bytes=200_000, memory="24MB").result()
    assert result.code == 1 and f"Free space in {site.folder / 'tmp'}" in result.output
    assert site.counts() == {} and not any(site.folder.glob("tmp/monitor-*"))
    site.run(incident.NOW[0])
    assert site.counts() == {"2026-03-03": (150_000, 0, 0, 0)}
    assert [event for event, _ in incident.heard(bot, "first", "ingest")] == ["opened", "resolved"]


@pytest.mark.parametrize(
    ("name", "mode", "said", "beats"),
    [
        (".", 0o555, "writable", 0),
        ("monitor.db", 0o444, "writable", 0),
        ("monitor.db.lock", 0o444, "writable", 0),
        ("reports", 0o555, "cannot write the reports", 1),
        ("tmp", 0o555, "TMPDIR", 1),
        ("predictions", 0o000, "cannot be listed", 1),
        ("labels/5.csv", 0o000, "the right to read it", 1),
    ],
)
def test_missing_rights_are_named(site, bot, recovers, name, mode, said, beats):
    start(site, bot, 1)
    (site.folder / "tmp").mkdir()
    (path := site.folder / name).touch()
    path.chmod(mode)
    result = Child(site, "run", "--now", incident.NOW[1], privileged=False).result()
    for each in (path, *site.folder.glob("monitor.db*")):
        each.chmod(0o755)
    assert result.code == 1 and said in result.output, result.output
    assert incident.beats(bot) == beats
    site.run(incident.NOW[1])
    # Labels that come out of order count as late, so the incident's own alerts wait for more days to resolve.
    assert incident.results(site)["open"] == (["floor", "floor"] if name == "labels/5.csv" else [])
    assert site.counts()["2026-03-05"] == (100, 10, 0, 190)
