import pytest

from tests.delivery.receivers import Endpoint
from tests.faults import incident
from tests.site import Site


@pytest.fixture(scope="session")
def undisturbed(tmp_path_factory):
    """The results after each act of the incident, and what a channel has heard by then."""
    site, acts = Site(tmp_path_factory.mktemp("undisturbed")), []
    with Endpoint().serving() as bot:
        incident.configure(site, bot)
        for act, now in enumerate(incident.NOW):
            incident.write_act(site, act)
            site.run(now)
            acts.append((incident.results(site), incident.heard(bot, "first")))
    assert [event for event, _ in acts[1][1]] == ["opened", "opened", "resolved", "resolved"]
    return acts


@pytest.fixture
def recovers(bot, undisturbed):
    """Checks that the next run leaves no trace of a fault."""

    def check(site, act, reminded=False):
        site.run(incident.NOW[act])
        results, heard = undisturbed[act]
        assert incident.results(site) == results
        for channel in incident.CHANNELS:
            notices = dict.fromkeys(incident.heard(bot, channel))
            assert [each for each in notices if not (reminded and each[0] == "reminder")] == heard
        assert incident.pages_are_whole(site)

    return check
