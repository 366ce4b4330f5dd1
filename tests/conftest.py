import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.site import Site

_databases = itertools.count()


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
    """A throwaway server on loopback, from the PostgreSQL programs installed here."""
    from tests.servers import free_port

    installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (installed[-1] if installed else None)
    if initdb is None:
        pytest.skip("PostgreSQL's server is not installed")
    # It refuses to run as root.
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="monitor-postgres-") as folder:
        if user:
            shutil.chown(folder, user)

        def call(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        call("initdb", "-U", "monitor", "-A", "trust", "-E", "UTF8", "--no-sync", "--no-locale")
        options = f"-p {port} -k {folder} -c listen_addresses=127.0.0.1 -c fsync=off -c timezone=Asia/Tokyo"
        call("pg_ctl", "-o", options, "-l", f"{folder}/log", "-w", "start")
        yield f"postgresql://monitor@127.0.0.1:{port}"
        call("pg_ctl", "-m", "immediate", "stop")


@pytest.fixture
def postgres_url(postgres_server):
    """A new, empty database."""
    name = f"test_{next(_databases)}"
    admin = postgres_server.replace("postgresql:", "postgresql+psycopg:") + "/postgres"
    with sa.create_engine(admin, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool).connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
    return f"{postgres_server}/{name}"


@pytest.fixture
def site(tmp_path):
    """A user's folder, storing in SQLite."""
    return Site(tmp_path)


@pytest.fixture(params=["sqlite", "postgresql"])
def each_site(request, tmp_path):
    """The same, once for each store."""
    return Site(tmp_path, request.getfixturevalue("postgres_url") if request.param == "postgresql" else None)
