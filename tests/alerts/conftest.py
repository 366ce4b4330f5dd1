import pytest

from tests.alerts.timeline import Timeline
from tests.delivery.receivers import Endpoint


@pytest.fixture(scope="module")
def receiver():
    with Endpoint().serving() as endpoint:
        yield endpoint


@pytest.fixture(autouse=True)
def _no_pages(no_pages):
    """For every test here."""


@pytest.fixture
def story(site, receiver):
    return Timeline(site, receiver)


@pytest.fixture
def each_story(each_site, receiver):
    return Timeline(each_site, receiver)
