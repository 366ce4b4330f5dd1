import os

import pytest

from tests import servers
from tests.site import Site


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI starts every server, so there a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("MONITOR_TEST_ALL"):
        report.outcome = "failed"
        report.longrepr = f"This test must not skip in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session")
def postgres_server():
    if servers.find_initdb() is None:
        pytest.skip("PostgreSQL's server is not installed")
    # Not in UTC, so that any dependence on the server's zone shows.
    with servers.postgres("-c fsync=off -c timezone=Asia/Tokyo") as server:
        yield server.url


@pytest.fixture
def postgres_url(postgres_server):
    """A new, empty database."""
    return servers.new_database(postgres_server)


@pytest.fixture
def site(tmp_path):
    """A user's folder, storing in SQLite."""
    return Site(tmp_path)


@pytest.fixture(params=["sqlite", "postgresql"])
def each_site(request, tmp_path):
    """The same, once for each store."""
    return Site(tmp_path, request.getfixturevalue("postgres_url") if request.param == "postgresql" else None)
