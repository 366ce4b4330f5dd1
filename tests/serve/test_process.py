"""`monitor serve` as a real process."""

import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx
from filelock import FileLock

from tests.site import day_of_counts


@contextmanager
def serving(site):
    command = [sys.executable, "-m", "monitor", "serve", "-c", site.config, "--port", "0", "--now", "2026-03-06T06:10"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(base_url=server.stdout.readline().split()[-1], trust_env=False) as web:
                yield server, web
        finally:
            server.kill()


def log_until(server, words):
    assert any(words in line for line in server.stderr), f"the server ended without saying '{words}'"


def test_it_runs_serves_runs_again_on_sighup_and_stops_on_sigterm(site):
    with serving(site) as (server, web):
        assert web.base_url.host == "127.0.0.1"
        log_until(server, "Run finished. The next is due at 2026-03-06T07:00")
        assert web.get("/healthz").text == "ok\n"
        assert "Caught 225 of 250" in web.get("/fraud.html").text
        proxied = {"X-Forwarded-For": "192.0.2.1"}
        assert [web.get("/fraud/cases.csv", headers=each).status_code for each in ({}, proxied)] == [200, 403]
        site.write("predictions/b.csv", day_of_counts("2026-03-05", tp=10, at="13:00"))
        server.send_signal(signal.SIGHUP)
        log_until(server, "Run finished.")
        assert "Caught 235 of 260" in web.get("/fraud.html").text
        server.terminate()
        assert server.wait(30) == 0
        assert server.stderr.read() == "Stopping.\n"


def test_a_sighup_during_a_run_brings_one_more_after_it(site):
    with FileLock(site.folder / "monitor.db.lock") as lock, serving(site) as (server, _):
        log_until(server, "Waiting for another run")
        server.send_signal(signal.SIGHUP)
        lock.release()
        log_until(server, "Run finished.")
        assert "started." in server.stderr.readline()
        log_until(server, "Run finished.")


def test_a_sighup_while_it_starts_does_not_end_it(site):
    # Python names each module as it is imported, which shows how far the start has come.
    command = [sys.executable, "-X", "importtime", "-m", "monitor", "serve", "-c", site.config, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            log_until(server, "click")
            server.send_signal(signal.SIGHUP)
            log_until(server, "Run finished.")
            server.terminate()
            assert server.wait(30) == 0
        finally:
            server.kill()


def test_systemd_restarts_it_however_it_ends():
    assert "\nRestart=always\n" in (Path(__file__).parents[2] / "config/monitor.service").read_text()


def test_sigterm_ends_a_run_that_is_stuck_and_leaves_no_process(site):
    with FileLock(site.folder / "monitor.db.lock"), serving(site) as (server, web):
        log_until(server, "Waiting for another run")
        assert web.get("/").status_code == 200
        server.terminate()
        # The pipe ends only once the run's process has gone too.
        _, log = server.communicate(timeout=30)
        assert server.returncode == 0 and "The run was stopped." in log


def test_a_busy_port_is_a_clear_error(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        said = site.call("serve", "--port", taken.getsockname()[1], code=1).stderr
    assert "Address already in use. Choose another with --port" in said
