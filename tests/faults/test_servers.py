"""Two `monitor serve` processes on one database, and a config that breaks under them."""

import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import httpx
import pytest

from tests.faults import incident
from tests.faults.campaign import size


@contextmanager
def serving(site):
    command = [sys.executable, "-m", "monitor", "serve", "-c", site.config, "--port", "0"]
    command += ["--now", incident.NOW[0]]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield server
        finally:
            server.terminate()


def log_of_a_run(server):
    lines = []
    for line in server.stderr:
        lines.append(line)
        if "Run finished" in line:
            break
    assert "Run finished" in lines[-1] and "Traceback" not in "".join(lines), lines
    return "".join(lines)


@pytest.mark.parametrize("store", size(["sqlite"], ["sqlite", "postgresql"]))
def test_two_servers_count_and_page_once_and_outlast_a_broken_config(site, store, request, bot, undisturbed):
    site.database = request.getfixturevalue("postgres_url") if store == "postgresql" else None
    incident.configure(site, bot)
    incident.write_act(site, 0)
    with ExitStack() as stack:
        first, second = both = [stack.enter_context(serving(site)) for _ in range(2)]
        web = stack.enter_context(httpx.Client(base_url=first.stdout.readline().split()[-1], trust_env=False))
        second.stdout.readline()
        logs = "".join(map(log_of_a_run, both))
        assert "Error" not in logs and logs.count("read 900 predictions") == 1
        assert (incident.results(site), incident.heard(bot, "first")) == undisturbed[0]

        site.config.write_text("serve: {password: PLANTED\n")
        first.send_signal(signal.SIGHUP)
        log, health = log_of_a_run(first), web.get("/healthz")
        assert "last good config" in log and health.status_code == 503
        assert "PLANTED" not in log + health.text + web.get("/").text

        incident.configure(site, bot)
        first.send_signal(signal.SIGHUP)
        assert "Error" not in log_of_a_run(first)
        assert web.get("/healthz").status_code == 200
    assert [server.returncode for server in both] == [0, 0]
    assert incident.heard(bot, "first") == undisturbed[0][1]
