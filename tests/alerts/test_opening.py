import pytest

from tests.site import day_of_counts


@pytest.mark.parametrize("step", ["monitor.alerts.lifecycle.onset", "monitor.investigate.explain.explain_drop"])
def test_a_database_that_fails_while_an_alert_opens_is_named_and_the_next_run_opens_it(site, monkeypatch, step):
    site.configure(floors=[{"metric": "recall", "min": 0.8}])
    site.write("predictions/a.csv", day_of_counts("2026-03-01", tp=40, fn=60, tn=100))
    with monkeypatch.context() as patch:
        patch.setattr(step, lambda history, *_: history.connection.exec_driver_sql("SELECT * FROM nonesuch"))
        assert "The unfinished step was undone" in site.run("2026-03-02", code=1).stderr
    site.run("2026-03-02T01:00")
    assert [alert["kind"] for alert in site.list("alerts")] == ["floor"]
