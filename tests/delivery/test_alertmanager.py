"""Against a real Alertmanager."""

import shutil
import subprocess
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.servers import free_port
from tests.site import day_of_counts


@contextmanager
def alertmanager(folder, port):
    program = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
    if program is None:
        pytest.skip("Alertmanager is not installed")
    (folder / "alertmanager.yml").write_text("{route: {receiver: nobody}, receivers: [{name: nobody}]}")
    options = [f"--web.listen-address=127.0.0.1:{port}", "--cluster.listen-address="]
    options += [f"--config.file={folder}/alertmanager.yml", f"--storage.path={folder}/alertmanager"]
    with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL) as process:
        try:
            for _ in range(400):
                with suppress(httpx.TransportError):
                    httpx.get(f"http://127.0.0.1:{port}/-/ready")
                    break
                time.sleep(0.05)
            yield lambda: httpx.get(f"http://127.0.0.1:{port}/api/v2/alerts").json()
        finally:
            process.kill()


def test_an_alert_outlasts_the_next_run_survives_a_restart_and_resolves(each_site):
    site, port = each_site, free_port()
    channels = {"am": {"type": "alertmanager", "url": f"http://127.0.0.1:{port}/"}}
    site.configure(
        {"channels": channels, "schedule": "0 6 1 * *", "report_url": "https://monitor.example.com"},
        floors=[{"metric": "recall", "min": 0.8}],
        runbook="https://wiki.example.com/fraud",
    )
    site.write("predictions/1.csv", day_of_counts("2026-03-01", tp=50, fn=50, tn=100))
    with alertmanager(site.folder, port) as firing:
        site.run("2026-03-02T06:00")
        [alert] = firing()
    assert alert["labels"] == {
        "alertname": "MonitorFloor",
        "alert_id": site.list("alerts")[0]["id"],
        "model": "fraud",
        "kind": "floor",
        "metric": "recall",
        "severity": "critical",
    }
    assert alert["annotations"]["runbook_url"] == "https://wiki.example.com/fraud"
    assert alert["generatorURL"] == "https://monitor.example.com/fraud.html"
    now = datetime.now(UTC)
    assert datetime.fromisoformat(alert["endsAt"]) > (now.replace(day=1) + timedelta(days=31)).replace(day=2)

    assert "open alerts were not posted again" in site.run("2026-03-02T07:00", code=1).stderr
    with alertmanager(site.folder, port) as firing:
        assert firing() == []
        site.run("2026-03-02T08:00")
        assert [again["fingerprint"] for again in firing()] == [alert["fingerprint"]]
        for day in (2, 3):
            site.write(f"predictions/{day}.csv", day_of_counts(f"2026-03-0{day}", tp=99, fn=1, tn=100))
            site.run(f"2026-03-0{day + 1}T06:00")
        assert firing() == []

        site.call("notify-test")
        [test] = firing()
        assert datetime.fromisoformat(test["endsAt"]) < now + timedelta(minutes=10)
