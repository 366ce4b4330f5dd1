"""`keep_days` and `monitor forget`."""

import pytest
import sqlalchemy as sa

from monitor.store import schema
from tests.alerts.timeline import unlabelled
from tests.history.test_any_order import assert_equals_recount
from tests.site import day_of_counts
from tests.stores import on_alternate_stores

OLD, NEW = "2026-01-05", "2026-03-02"
NOW = "2026-03-03T06:00Z"
BOTH = {OLD: (3, 2, 1, 4), NEW: (5, 0, 0, 5)}


@pytest.fixture
def site(each_site):
    each_site.write("predictions/a.csv", day_of_counts(OLD, *BOTH[OLD]) + day_of_counts(NEW, *BOTH[NEW]))
    return each_site


def stored(site, table):
    with site.open() as monitor, monitor.database.read() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_old_rows_are_dropped_and_their_counts_kept(site):
    site.configure(keep_days=30, maturity_days=0)
    site.run(NOW)
    assert stored(site, schema.predictions) == 10
    site.write("predictions/again.csv", day_of_counts(OLD, *BOTH[OLD]))
    assert "skipped 10 predictions" in site.run(NOW).stdout
    assert site.counts() == BOTH


def test_a_frozen_day_answers_exactly_or_not_at_all(site):
    site.configure(keep_days=30, maturity_days=0)
    site.run(NOW)
    assert site.list("metrics", "--threshold", 0.85)[0]["fp"] == 0
    assert "from 2026-01-06 on" in site.call("metrics", "--threshold", 0.855, code=1).stderr
    site.configure(keep_days=30, maturity_days=0, thresholds=[0.85, 0.855])
    assert "have no rows left" in site.run(NOW).stdout
    assert [row["threshold"] for row in site.list("metrics") if row["day"] == OLD] == [0.5, 0.85]
    assert [row["threshold"] for row in site.list("metrics", "--total")] == [0.5, 0.85]


def test_a_new_zone_neither_loses_nor_doubles_rows_beside_a_frozen_day(site):
    site.write("predictions/a.csv", "id,timestamp,score,label\n1,2026-01-31T12:00Z,0.9,1\n2,2026-02-01T01:00Z,0.9,1\n")
    site.configure(keep_days=30, maturity_days=0)
    site.run(NOW)
    for thresholds in ([], [0.7]):
        site.configure({"timezone": "America/New_York"}, keep_days=30, maturity_days=0, thresholds=thresholds)
        site.run(NOW)
        assert site.counts() == {"2026-01-31": (2, 0, 0, 0)}


def test_forgotten_days_are_reloaded_with_their_labels(site):
    site.configure(labels="labels.csv")
    site.write("labels.csv", f"id,label\n{OLD}-12:00-0,0\n")
    site.run(NOW)
    site.call("forget", "--model", "fraud", "--to", "2026-01-31")
    assert site.counts() == {NEW: BOTH[NEW]}
    assert stored(site, schema.daily_metrics) == 1
    site.run(NOW)
    assert site.counts() == BOTH | {OLD: (2, 3, 1, 4)}
    assert_equals_recount(site)


@on_alternate_stores(["dated"], [[True], [False]])
def test_frozen_days_that_are_forgotten_are_reloaded_with_their_labels(site, dated):
    site.write("predictions/a.csv", unlabelled(day_of_counts(OLD, *BOTH[OLD]) + day_of_counts(NEW, *BOTH[NEW])))
    frauds = [(OLD, 0), (OLD, 1), (OLD, 2), (OLD, 5), *((NEW, n) for n in range(5))]
    site.write(
        "frauds.csv", [{"id": f"{day}-12:00-{n}"} | ({"labelled_at": day} if dated else {}) for day, n in frauds]
    )
    site.configure(
        keep_days=30, maturity_days=0, unlabelled="negative", labels={"path": "frauds.csv", "every_row": "positive"}
    )
    site.run(NOW)
    assert stored(site, schema.predictions) == 10
    site.call("forget", "fraud", "--to", OLD)
    site.run(NOW)
    assert site.counts() == BOTH
    assert site.list("status", "--now", NOW)[0]["unmatched_labels"] == 0


@on_alternate_stores(["keep_days"], [[None], [30]])
def test_days_that_no_source_can_restore_are_forgotten_only_when_confirmed_and_are_counted(site, keep_days):
    site.configure(keep_days=keep_days, maturity_days=0)
    site.run(NOW)
    site.write("predictions/a.csv", day_of_counts(NEW, *BOTH[NEW]))
    refusal = site.call("forget", "fraud", "--from", "2026-01-01", code=2).stderr
    assert "1 day (5 Jan 2026), with 10 predictions" in refusal and "--yes" in refusal
    assert site.counts() == BOTH
    assert "removed 2 days with 20 predictions" in site.call("forget", "fraud", "--from", "2026-01-01", "--yes").stdout


def test_frozen_days_whose_labels_have_left_their_source_are_not_forgotten_unasked(site):
    site.write("predictions/a.csv", unlabelled(day_of_counts(OLD, *BOTH[OLD]) + day_of_counts(NEW, *BOTH[NEW])))
    labels = site.write("labels/a.csv", f"id,label,labelled_at\n{OLD}-12:00-0,1,{OLD}\n")
    site.configure(keep_days=30, maturity_days=0, labels="labels/*.csv")
    site.run(NOW)
    labels.unlink()
    assert "gone for good" in site.call("forget", "fraud", "--to", OLD, code=2).stderr
    assert site.counts()[OLD] == (1, 0, 0, 0)


def test_forgotten_ids_stay_gone(site):
    site.configure(labels="labels.csv")
    site.write("labels.csv", f"id,label\n{OLD}-12:00-0,0\n")
    site.run(NOW)
    assert "erased 1 prediction and 1 label" in site.call("forget", "fraud", "--id", f"{OLD}-12:00-0").stdout
    site.run(NOW)
    assert site.counts() == BOTH | {OLD: (2, 2, 1, 4)}
    assert stored(site, schema.labels) == 0
    assert_equals_recount(site)


def test_a_forgotten_model_leaves_no_rows(site):
    site.run(NOW)
    site.call("forget", "fraud")
    assert [stored(site, t) for t in (schema.predictions, schema.tallies, schema.files, schema.daily_metrics)] == [
        0
    ] * 4
    site.run(NOW)
    assert site.counts() == BOTH


def test_labels_of_a_source_that_left_the_config_are_named_until_they_are_forgotten(site):
    both = f"id,label,labelled_at\n{NEW}-12:00-0,0,{NEW}\n"
    site.write("wrong.csv", f"{both}{NEW}-12:00-1,0,{NEW}\n")
    site.write("right.csv", both)
    site.configure(labels=["wrong.csv", "right.csv"])
    assert "read 1 label from right.csv, 0 of them new" in site.run(NOW).stdout
    site.configure(labels="right.csv")
    site.run(NOW)
    assert "2 labels from wrong.csv still count" in site.call("status", "--now", NOW).stdout
    site.call("forget", "fraud", "--labels", "wrong.csv")
    site.run(NOW)
    assert site.counts()[NEW] == (4, 1, 0, 5)
    assert "wrong.csv" not in site.call("status", "--now", NOW).stdout
