"""A clock that is wrong for a while, in either direction."""

import pytest

from tests.faults import incident
from tests.faults.campaign import size

JUMPS = ["2062-03-04T06:00", "1970-01-01T00:00"]
JUMPS += size([], ["2026-03-20T06:00", "2199-12-31T23:59", "2026-03-02T06:00", "2025-03-04T06:00"])


@pytest.mark.parametrize("wrong", JUMPS)
@pytest.mark.parametrize("loads", [False, True], ids=["idle", "loading"])
def test_a_jump_resolves_nothing_falsely_and_leaves_no_trace(site, bot, undisturbed, wrong, loads):
    incident.configure(site, bot)
    incident.write_act(site, 0)
    site.run(incident.NOW[0])
    counts = site.counts()
    if loads:
        incident.write_act(site, 1)
        # Only data that comes after the jump can show which of the two clocks was wrong.
        for folder in ("predictions", "labels"):
            (site.folder / folder / "6.csv").unlink()
    site.run(wrong)
    if not loads:
        assert "resolved" not in dict(incident.heard(bot, "first"))
        site.call("status", "--now", wrong, code=3)
    incident.write_act(site, 1)
    site.run(incident.NOW[1])
    after, expected = incident.results(site), undisturbed[1][0]
    assert counts.items() < site.counts().items()
    for part in ("rows", "alerts", "open", "breaches", "daily_metrics"):
        assert after[part] == expected[part]
    told = [notice for notice in incident.heard(bot, "first") if notice[0] != "reminder"]
    assert told == undisturbed[1][1]


@pytest.mark.parametrize("wrong", JUMPS)
def test_a_drop_is_paged_after_a_first_run_with_a_wrong_clock(site, bot, undisturbed, wrong):
    incident.configure(site, bot)
    site.run(wrong)
    incident.write_act(site, 0)
    site.run(incident.NOW[0])
    assert incident.heard(bot, "first") == undisturbed[0][1]
    site.run("2026-03-07T06:00")
    assert incident.results(site)["open"] == ["floor", "floor", "no_data"]


@pytest.mark.parametrize("wrong", JUMPS)
def test_one_run_with_a_wrong_clock_drops_no_rows_that_keep_days_keeps(site, bot, undisturbed, wrong):
    incident.configure(site, bot, keep_days=30, maturity_days=1)
    incident.write_act(site, 0)
    for now in (incident.NOW[0], wrong, incident.NOW[0]):
        site.run(now)
    assert incident.results(site)["rows"] == undisturbed[0][0]["rows"]
    for now in ("2026-05-01T06:00", "2026-05-01T07:00"):
        site.run(now)
    assert incident.results(site)["rows"] < undisturbed[0][0]["rows"]
