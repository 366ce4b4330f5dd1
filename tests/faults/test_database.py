"""A PostgreSQL server that restarts or drops a session, and runs that meet."""

import random
import time

import psycopg
import pytest

from monitor import pipeline
from monitor.ingest.load.loader import Loader
from tests import servers
from tests.faults import incident
from tests.faults.campaign import SEED, size
from tests.faults.children import STAGES, Child

_END_THE_TURN = (
    "SELECT pg_terminate_backend(pid, 5000) FROM pg_locks WHERE locktype = 'advisory' AND mode = 'ExclusiveLock'"
)


@pytest.fixture(scope="module")
def server(postgres_server):
    """One of our own, to stop and start."""
    with servers.postgres("-c fsync=off") as server:
        yield server


@pytest.fixture
def site(site, server, bot):
    site.database = servers.new_database(server.url)
    incident.configure(site, bot)
    incident.write_act(site, 0)
    return site


def restart(server):
    server.stop()
    server.start()


def before_first(monkeypatch, owner, name, action):
    work = getattr(owner, name)

    def interrupted(*arguments):
        monkeypatch.setattr(owner, name, work)
        action()
        return work(*arguments)

    monkeypatch.setattr(owner, name, interrupted)


@pytest.mark.parametrize("stage", size(["ingest"], STAGES[1:-1] * 2))
def test_a_restart_in_the_middle_of_a_run_loses_nothing(site, server, recovers, stage, request):
    child = Child(site, "run", "--now", incident.NOW[0])
    child.reach(stage)
    time.sleep(random.Random(f"{SEED} {request.node.name}").uniform(0, 0.03))
    restart(server)
    result = child.result()
    assert result.code == 0 or (result.code == 1 and "Error: " in result.output and "database" in result.output)
    assert "fault in monitor" not in result.output
    recovers(site, 0)


def test_a_run_whose_turn_ended_with_a_restart_writes_nothing_more(site, server, bot, monkeypatch):
    def overtake():
        restart(server)
        incident.write_act(site, 1)
        site.run(incident.NOW[0])
        overtaken.append(incident.tables(site))

    overtaken = []
    before_first(monkeypatch, Loader, "load", overtake)
    said = site.run(incident.NOW[0], code=1).stderr
    assert "lost its lock" in said
    assert [incident.tables(site)] == overtaken
    assert incident.beats(bot) == 1


def test_a_run_waits_for_the_last_write_of_one_whose_session_was_ended(site, bot, recovers, monkeypatch):
    def overtake():
        with psycopg.connect(site.database, autocommit=True) as admin:
            admin.execute(_END_THE_TURN)
            children.append(Child(site, "run", "--now", incident.NOW[0]))
            while not admin.execute("SELECT 1 FROM pg_locks WHERE NOT granted").fetchall():
                assert children[0].process.is_alive()
                time.sleep(0.01)

    children = []
    before_first(monkeypatch, Loader, "store", overtake)
    site.run(incident.NOW[0], code=1)
    assert children[0].result().code == 0
    recovers(site, 0)
    assert len(incident.heard(bot, "first")) == 2


def test_a_server_that_ends_idle_sessions_leaves_the_turn_alone(site, recovers, monkeypatch):
    with psycopg.connect(site.database, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET idle_session_timeout = '1s'")
    before_first(monkeypatch, Loader, "load", lambda: time.sleep(1.2))
    recovers(site, 0)


def test_while_the_server_is_down_no_heartbeat_goes(site, server, bot, recovers):
    server.stop()
    try:
        for command in ("run", "status", "metrics", "report"):
            assert "reachable" in site.call(command, code=1).stderr
    finally:
        server.start()
    assert incident.beats(bot) == 0
    recovers(site, 0)


@pytest.mark.crashes("ZeroDivisionError")
def test_no_heartbeat_goes_after_a_run_that_could_not_judge(site, bot, recovers, monkeypatch):
    before_first(monkeypatch, pipeline, "judge_and_record", lambda: 1 / 0)
    said = site.run(incident.NOW[0], code=1).output
    assert "unexpected ZeroDivisionError" in said and "heartbeat: withheld" in said
    assert incident.beats(bot) == 0
    recovers(site, 0)
    assert incident.beats(bot) == 1
