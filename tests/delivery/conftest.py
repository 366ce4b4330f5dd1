import pytest

from tests.delivery.receivers import Endpoint, PagerDuty, Slack


@pytest.fixture
def other_bot():
    with Endpoint().serving() as endpoint:
        yield endpoint


@pytest.fixture
def pagerduty():
    with PagerDuty().serving() as endpoint:
        yield endpoint


@pytest.fixture
def slack():
    with Slack().serving() as endpoint:
        yield endpoint
