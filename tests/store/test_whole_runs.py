"""In the middle of a run, readers see a model as it was before, and on-call does not wait."""

import shutil

import pytest
import sqlalchemy as sa

from monitor import pipeline
from monitor.ingest.load.loader import Loader
from tests.site import day_of_counts

BEFORE, DURING = "2026-03-03T06:00", "2026-03-04T06:00"


def write_day(site, day, **counts):
    rows = day_of_counts(day, **counts)
    labels = [{"id": row["id"], "label": 1, "labelled_at": row["timestamp"]} for row in rows if row.pop("label")]
    site.write(f"predictions/{day}.csv", rows)
    site.write(f"labels/{day}.csv", labels)


def start(site):
    """An alert is open, and another day waits to be loaded. Without its labels, its precision would be 0."""
    site.configure(labels="labels/*.csv", unlabelled="negative", floors={"metric": "recall", "min": 0.8})
    write_day(site, "2026-03-02", tp=30, fp=10, fn=70, tn=50)
    site.run(BEFORE)
    write_day(site, "2026-03-03", tp=40, fp=10, fn=60, tn=50)
    return site


def after_each(monkeypatch, owner, name, action):
    work = getattr(owner, name)

    def followed(*arguments):
        done = work(*arguments)
        action()
        return done

    monkeypatch.setattr(owner, name, followed)


def seen(site):
    with site.open() as monitor, monitor.database.read() as connection:
        published = connection.execute(sa.text("SELECT day, tp, fp FROM daily_metrics ORDER BY day")).all()
    commands = ("metrics", "status", "breaches", "alerts", "cases")
    return [published, *(site.call(each, "--now", DURING, "--format", "csv", code=None).stdout for each in commands)]


def test_no_reader_sees_predictions_before_their_labels_or_figures_before_their_alerts(each_site, monkeypatch):
    site, views = start(each_site), []
    before = seen(site)
    after_each(monkeypatch, Loader, "load", lambda: views.append(seen(site)))
    after_each(monkeypatch, pipeline, "judge_and_record", lambda: views.append(seen(site)))
    site.run(DURING)
    assert views == [before] * 3
    assert all(old != new for old, new in zip(before, seen(site), strict=True))


@pytest.mark.crashes("ZeroDivisionError")
def test_a_load_that_fails_halfway_is_undone_alone(each_site, monkeypatch):
    site, loads = start(each_site), iter([0, 1])
    after_each(monkeypatch, Loader, "store", lambda: 1 / next(loads))
    site.run(DURING, code=1)
    assert list(site.counts()) == ["2026-03-02"]
    assert [row["kind"] for row in site.list("alerts")][:2] == ["floor", "ingest"]
    monkeypatch.undo()
    assert "read 100 labels" not in site.run(DURING).stdout
    assert site.counts()["2026-03-03"] == (40, 10, 60, 50)


def act(monitor):
    monitor.ack("fraud", DURING, by="Ana", reason="on it")
    first, second = (monitor.silence("fraud", "4h", reason, now=DURING, by="Bo") for reason in ("typo", "deploy"))
    monitor.lift(first.id, DURING, by="Cy")
    monitor.note("fraud", "rolled back", by="Di", now=DURING)
    return second


def assert_acted(monitor, silence):
    assert monitor.log()["by"].tolist() == ["Ana", "Bo", "Bo", "Cy", "Di"]
    assert monitor.silences(DURING)[["id", "reason"]].values.tolist() == [[silence.id, "deploy"]]
    assert monitor.alerts()["ack_reason"].tolist() == ["on it"]


def test_on_call_acts_in_the_middle_of_a_load_and_that_run_heeds_it(each_site, monkeypatch):
    site, silences = start(each_site), []

    def in_the_middle():
        if not silences:
            silences.append(act(monitor))
        assert_acted(monitor, silences[0])

    with site.open() as monitor:
        after_each(monkeypatch, Loader, "store", in_the_middle)
        assert "is still firing (acknowledged)" in site.run(DURING).stdout
        assert_acted(monitor, silences[0])
        assert monitor.silence("fraud", "1h", "later", now=DURING).id == silences[0].id + 1
    assert not (site.folder / "monitor.db.actions").exists()


def test_what_on_call_did_outlives_a_run_that_dies_and_is_stored_once(site):
    queue = start(site).folder / "monitor.db.actions"
    with site.open() as monitor, site.open() as dying:
        with pytest.raises(KeyboardInterrupt), dying.database.together():
            silence = act(monitor)
            with dying.database.write():
                raise KeyboardInterrupt
        assert_acted(monitor, silence)
        kept = shutil.copy(queue, site.folder / "kept")
        site.run(DURING)
        assert not queue.exists()
        # As a kill between the commit and the file's removal would leave it.
        shutil.copy(kept, queue)
        assert_acted(monitor, silence)
        site.run(DURING)
        assert_acted(monitor, silence)
    assert not queue.exists()
