import pandas as pd
import pytest
import sqlalchemy as sa

from monitor import MonitorError
from tests.site import day_of_counts

DAY = "2026-03-02"


@pytest.mark.parametrize("dropped", [[], ["id"]])
def test_ingesting_a_frame_twice_counts_it_once(each_site, dropped):
    frame = pd.DataFrame(day_of_counts(DAY, 70, 10, 30, 890)).drop(columns=dropped)
    with each_site.open() as monitor:
        assert monitor.ingest("fraud", frame).ok
        assert monitor.ingest("fraud", frame).ok
        [row] = monitor.metrics().to_dict("records")
    assert (row["tp"], row["fp"], row["fn"], row["tn"], row["precision"], row["recall"]) == (
        70,
        10,
        30,
        890,
        0.875,
        0.7,
    )


def test_frames_without_ids_add_up_where_they_differ(site):
    with site.open() as monitor:
        for score in (0.9, 0.1):
            monitor.ingest("fraud", pd.DataFrame({"timestamp": [DAY], "score": [score], "label": [1]}))
    assert site.counts() == {DAY: (1, 0, 1, 0)}


def test_a_frame_may_use_the_sources_column_names_and_labels_may_follow(site):
    site.configure(predictions={"path": "predictions/*.csv", "columns": {"id": "txn", "score": "p"}})
    with site.open() as monitor:
        monitor.ingest("fraud", pd.DataFrame({"txn": [7], "timestamp": [pd.Timestamp(DAY)], "p": [0.9]}))
        assert monitor.metrics()["recall"].isna().all()
        monitor.ingest("fraud", pd.DataFrame({"id": ["7"], "label": [True]}), role="labels")
        assert monitor.metrics(total=True)["recall"].tolist() == [1]


def test_wrong_calls_raise_one_kind_of_error(site):
    with site.open() as monitor:
        with pytest.raises(MonitorError, match="Did you mean 'fraud'"):
            monitor.ingest("frod", pd.DataFrame())
        with pytest.raises(MonitorError, match="timestamp"):
            monitor.ingest("fraud", pd.DataFrame({"score": [0.5]}))
        with pytest.raises(MonitorError, match="not a day"):
            monitor.metrics(start="yesterday")


def test_other_programs_read_the_same_numbers_from_daily_metrics(each_site):
    each_site.configure(maturity_days=2, thresholds=[0.85])
    each_site.write("predictions/a.csv", day_of_counts(DAY, 70, 10, 30, 890))
    query = sa.text("SELECT threshold, tp, fp, recall, provisional FROM daily_metrics ORDER BY threshold")
    for now, provisional in (("2026-03-04T23:00Z", True), ("2026-03-05T00:00Z", False)):
        with each_site.open() as monitor:
            monitor.run(now)
            with monitor.database.read() as connection:
                assert connection.execute(query).all() == [
                    (0.5, 70, 10, 0.7, provisional),
                    (0.85, 70, 0, 0.7, provisional),
                ]
