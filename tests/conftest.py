import gc
import os
import re

import pytest

from monitor.__main__ import tune_process

# As in the command, and before NumPy is imported.
tune_process()
# Without bytecode, each process that a test starts would spend a second compiling.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

from tests import servers  # noqa: E402
from tests.delivery.receivers import Endpoint, Mailbox  # noqa: E402
from tests.site import Site  # noqa: E402


def pytest_collection_finish():
    """The tests and their imports last to the end, so they need not be searched for garbage again and again."""
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI starts every server, so there a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("MONITOR_TEST_ALL"):
        report.outcome = "failed"
        report.longrepr = f"This test must not skip in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def crash_log(tmp_path_factory):
    """Where monitor notes each exception that it did not foresee, in this process and in those that it starts."""
    path = tmp_path_factory.mktemp("crashes") / "log"
    path.touch()
    os.environ["MONITOR_CRASH_LOG"] = str(path)
    return path


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A crash ends in exit 1, as bad input does. So it fails every test but one marked `crashes("ItsName")`."""
    log = item.funcargs["crash_log"]
    try:
        outcome = yield
    finally:
        crashes = log.read_text()
        log.write_text("")
        item.add_report_section("call", "crashes", crashes)
    planted = {name for mark in item.iter_markers("crashes") for name in mark.args}
    # Each traceback ends with its exception's name, on the first line that is not indented.
    seen = set(re.findall(r"^Traceback .*\n(?: .*\n)+([\w.]+)", crashes, re.MULTILINE))
    if seen != planted or (crashes and not planted):
        pytest.fail(f"Crashes expected: {sorted(planted)}. Seen:\n{crashes}", pytrace=False)
    return outcome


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


@pytest.fixture(scope="session")
def mariadb_server():
    if servers.find_daemon("mariadbd") is None:
        pytest.skip("MariaDB's server is not installed")
    with servers.mariadb("--default-time-zone=+09:00") as port:
        yield port


@pytest.fixture
def mariadb_url(mariadb_server):
    """A new, empty database, on a server that is not in UTC."""
    return servers.new_mariadb_database(mariadb_server)


@pytest.fixture
def site(tmp_path):
    """A user's folder, storing in SQLite."""
    return Site(tmp_path)


@pytest.fixture(params=["sqlite", "postgresql"])
def each_site(request, tmp_path):
    """The same, once for each store."""
    return Site(tmp_path, request.getfixturevalue("postgres_url") if request.param == "postgresql" else None)


@pytest.fixture
def no_pages(monkeypatch):
    """Runs write no reports, which are much of a small run's cost. `monitor report` still does."""
    monkeypatch.setattr("monitor.pipeline.write_pages", lambda *_: None)


@pytest.fixture
def bot():
    """A webhook's receiver."""
    with Endpoint().serving() as endpoint:
        yield endpoint


@pytest.fixture
def mailbox():
    with Mailbox().serving() as server:
        yield server
