from pathlib import Path

from click.testing import CliRunner

from monitor import Monitor
from monitor.cli import main

NOW = "2026-09-15T10:00Z"


def test_the_demo_pages_on_recall_while_recall_as_seen_still_looks_fine(tmp_path):
    result = CliRunner().invoke(main, ["demo", str(tmp_path), "--now", NOW], catch_exceptions=False)
    assert result.exit_code == 0
    assert "card-fraud" in Path(result.stdout.splitlines()[-1]).read_text()
    with Monitor(tmp_path / "monitor.yaml") as monitor:
        [alert] = monitor.alerts().to_dict("records")
        [lately] = monitor.metrics("card-fraud", "2026-08-26", threshold=0.7, total=True, now=NOW).to_dict("records")
    assert (alert["model"], alert["kind"], alert["metric"]) == ("card-fraud", "floor", "recall")
    assert lately["recall_estimate"] < 0.8 < lately["recall"]


def test_the_demo_overwrites_nothing_of_the_users(site, monkeypatch):
    monkeypatch.setattr("monitor.scaffold.demo.DAYS", 2)
    before = site.config.read_text()
    assert CliRunner().invoke(main, ["demo", str(site.folder)]).exit_code == 2
    assert site.config.read_text() == before


def test_the_demo_runs_again_in_its_own_folder_until_a_file_there_is_edited(tmp_path, monkeypatch):
    monkeypatch.setattr("monitor.scaffold.demo.DAYS", 2)
    demo = ["demo", str(tmp_path), "--now", NOW]
    assert [CliRunner().invoke(main, demo).exit_code for _ in range(2)] == [0, 0]
    edited = (tmp_path / "monitor.yaml").read_text() + "# Mine now.\n"
    (tmp_path / "monitor.yaml").write_text(edited)
    assert "would overwrite" in CliRunner().invoke(main, demo).stderr
    assert (tmp_path / "monitor.yaml").read_text() == edited and (tmp_path / "monitor.db").exists()
