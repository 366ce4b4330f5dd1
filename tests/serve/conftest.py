import pytest

from monitor.clock import moment
from monitor.serve.app import create_app
from monitor.serve.runner import Runner
from tests.reports.reading import FLOORS, days_of_counts


class Clock:
    def __init__(self):
        self.set("2026-03-06T06:10")

    def set(self, time):
        self.now = moment(time, "UTC")

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def site(site):
    site.configure(floors=FLOORS)
    site.write("predictions/a.csv", days_of_counts("2026-03-01", 5, tp=45, fp=5, fn=5, tn=45))
    return site


@pytest.fixture
def start(site, clock):
    """Makes the runner, as a server that starts now would."""
    runners = []

    def started():
        runners.append(Runner(site.config, None, clock))
        runners[-1].resume()
        return runners[-1]

    yield started
    for runner in runners:
        runner.setup.database.close()


@pytest.fixture
def visit(site, start):
    def client():
        site.run("2026-03-06T06:00", code=None)
        return create_app(start()).test_client()

    return client
