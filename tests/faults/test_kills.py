"""SIGKILL at random moments of each stage."""

import os
import random
import time
from collections import Counter

import pytest

from monitor.store.revisions import REVISIONS
from tests import servers
from tests.faults import incident
from tests.faults.campaign import SEED, size
from tests.faults.children import STAGES, Child
from tests.site import Site

AIMS = STAGES[1:-1]
KILLS_PER_STAGE = size(1, 20)


def repeats(bot):
    heard = {channel: incident.heard(bot, channel) for channel in incident.CHANNELS}
    return Counter({channel: len(notices) - len(set(notices)) for channel, notices in heard.items()})


@pytest.mark.parametrize("store", ["sqlite", "postgresql"])
def test_after_a_kill_the_next_run_leaves_what_an_undisturbed_one_would(
    store, request, tmp_path_factory, bot, recovers, capsys
):
    def new_site():
        server = request.getfixturevalue("postgres_server") if store == "postgresql" else None
        site = Site(tmp_path_factory.mktemp("killed"), server and servers.new_database(server))
        incident.configure(site, bot)
        bot.accepted.clear()
        return site

    incident.write_act(site := new_site(), 0)
    timed = Child(site, "run", "--now", incident.NOW[0])
    assert timed.result().code == 0
    seconds = {stage: timed.seconds_in(stage) for stage in AIMS}
    draw, kills, repeated = random.Random(SEED), Counter(), 0

    def wanting(stages):
        return [stage for stage in stages if kills[stage] < KILLS_PER_STAGE]

    while wanting(AIMS):
        site = new_site()
        if revision := draw.choice([None, draw.choice(REVISIONS[:-1])]):
            with site.open() as earlier_release:
                earlier_release.database.migrate(revision)
        for act, stages in enumerate([AIMS, AIMS[1:]]):
            if not wanting(stages):
                break
            incident.write_act(site, act)
            aim, before = draw.choice(wanting(stages)), repeats(bot)
            child = Child(site, "run", "--now", incident.NOW[act])
            child.reach(aim)
            time.sleep(draw.uniform(0, seconds[aim]))
            kills[landed := child.kill()] += 1
            assert child.process.exitcode in (0, -9)
            if landed != aim:
                seconds[aim] *= 0.8
            assert incident.pages_are_whole(site)
            recovers(site, act)
            again = repeats(bot) - before
            assert max(again.values(), default=0) <= (landed == "delivery")
            repeated += again.total()
    with capsys.disabled():
        counts = ", ".join(f"{stage} {kills[stage]}" for stage in STAGES)
        print(f"\nKills on {store}: {counts}. Notices repeated: {repeated}.")


def test_the_folders_of_killed_runs_are_cleared_and_those_of_live_ones_spared(site, bot, monkeypatch):
    from monitor.evaluate.sql.duck import open_duck

    incident.configure(site, bot)
    incident.write_act(site, 0)
    child, temporary = Child(site, "run", "--now", incident.NOW[0]), site.folder / "tmp"
    while not any(temporary.glob("monitor-*")) and child.process.is_alive():
        time.sleep(0.001)
    child.kill()
    (left,) = temporary.glob("monitor-*")
    (temporary / "monitor-notes").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    with open_duck():
        present = set(temporary.glob("monitor-*"))
        for folder in present:
            os.utime(folder, (0, 0))
        assert Child(site, "run", "--now", incident.NOW[0]).result().code == 0
        assert set(temporary.glob("monitor-*")) == present - {left}
