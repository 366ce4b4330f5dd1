"""Files in place: formats, folders, refusals, and no query for what has not changed."""

import gzip

import pandas as pd
import pyarrow.parquet as pq
import pytest

from monitor.ingest.in_place.duck import DuckDB
from tests.in_place.comparing import assert_same_tallies, at, predictions_on, run, volumes
from tests.in_place.warehouses import as_table
from tests.servers import free_port


@pytest.fixture
def queries(monkeypatch):
    """The SQL of each query."""
    from monitor.ingest.in_place import duck

    sent, compiled = [], duck.duck_sql
    monkeypatch.setattr(duck, "duck_sql", lambda query: sent.append(compiled(query)) or sent[-1])
    return sent


def test_only_the_files_of_a_changed_day_are_read_however_old_it_is(site, files, queries):
    rows = predictions_on(range(1, 21))
    site.configure(predictions=files.put("scores", rows), maturity_days=10)
    run(site, 20)
    queries.clear()
    run(site, 21)
    assert queries == []

    files.put("scores", [*rows, {"id": "late", "timestamp": at(2), "score": 0.5}])
    run(site, 21)
    assert volumes(site)[2] == 5
    assert queries
    assert all(sql.count(".parquet") == sql.count("2026-03-02.parquet") for sql in queries)


def test_compacted_files_are_not_doubled_and_a_deleted_one_is_not_forgotten(site):
    rows = predictions_on([1], 6)
    for n in range(3):
        site.write(f"scores/{n}.csv", rows[2 * n : 2 * n + 2])
    site.configure(predictions={"path": "scores", "in_place": True, "unique_ids": True})
    run(site, 1)
    for n in (0, 1):
        (site.folder / f"scores/{n}.csv").unlink()
    site.write("scores/compacted.csv", rows[:4])
    run(site, 1)
    assert volumes(site) == {1: 6}
    (site.folder / "scores/2.csv").unlink()
    run(site, 1, "--recount-from", "2026-03-01")
    assert volumes(site) == {1: 6}


def test_csv_folders_and_nested_columns_give_what_storing_gives(site, twin):
    for each, in_place in ((site, True), (twin, False)):
        each.write(
            "log/version=v1/a[1].csv",
            "\ufeffID;Timestamp;Out.Score;Label\r\n007;2026-03-08T23:30:00-05:00;0.29;Spam\r\n"
            "7;2026-03-08 23:30;;\r\n8;1773000000;NA;0\r\n9;2026-03-09T01:00Z;0.5;1.0\r\n",
        )
        folder = each.folder / "log/version=it's"
        folder.mkdir()
        (folder / "b.csv.gz").write_bytes(gzip.compress(b"id,timestamp,out.score\n10,2026-03-09,1\n"))
        nested = as_table([{"id": 11, "timestamp": at(9, 2), "out": {"score": 0.7}}], {})
        pq.write_table(nested, folder / "spark.parquet", use_deprecated_int96_timestamps=True)
        source = {"path": "log", "columns": {"score": "out.score"}, "in_place": in_place}
        each.configure({"timezone": "America/New_York"}, predictions=source, threshold=0.29, segments=["version"])
        run(each, 9)
    assert_same_tallies(site, twin)
    assert volumes(site) == {8: 4, 9: 2}


def test_date_format_says_how_a_csv_writes_its_times(site):
    site.write("a.csv", "timestamp,score\n02/03/2026 23:30,0.9\n")
    source = {"path": "a.csv", "in_place": True, "timezone": "America/New_York"}
    site.configure(predictions=source)
    assert "is ambiguous. Set the source's `date_format`" in run(site, 3, code=1)
    site.configure(predictions=source | {"date_format": "%d/%m/%Y %H:%M"})
    run(site, 3)
    assert volumes(site) == {3: 1}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("2.parquet", "PAR1 half written", "export it again"),
        ("2.jsonl", '{"timestamp": "2026-03-02", "score": 1}', "reads Parquet, and CSV"),
        ("2.csv", "timestamp,p\n2026-03-02,1\n", "no column 'score'"),
        ("2.csv", "timestamp,score\n2026-03-02,high\n2026-03-02,1\n", "1 of 2 rows are bad"),
        ("2.csv", "timestamp,score\n2026-03-02,1,1\n", "the header has 2 cells, and this row 3"),
    ],
)
def test_a_refused_file_opens_an_alert_and_the_others_are_counted(site, name, content, cause):
    for day in (1, 3):
        site.write(f"scores/{day}.csv", predictions_on([day]))
    broken = site.write(f"scores/{name}", content)
    site.configure(predictions={"path": "scores", "in_place": True})
    for _ in range(2):
        output = run(site, 3, code=1)
        assert f"scores/{name}: " in output
        assert cause in output
    assert volumes(site) == {1: 4, 3: 4}
    assert [(alert["kind"], alert["state"]) for alert in site.list("alerts")] == [("ingest", "firing")]
    broken.unlink()
    run(site, 3)
    assert [alert["state"] for alert in site.list("alerts")] == ["resolved"]


def test_a_missing_file_is_an_error_and_an_empty_folder_is_not(site):
    site.configure(predictions={"path": "scores.parquet", "in_place": True})
    assert "no such file" in run(site, 1, code=1)
    site.configure(predictions={"path": "scores/*.parquet", "in_place": True}, labels="verdicts/*.csv")
    site.write("verdicts/1.csv", "id,label\n1-0,1\n")
    assert "no file matches" in run(site, 1)
    (site.folder / "scores").mkdir()
    pq.write_table(as_table(predictions_on([1]), {}), site.folder / "scores/1.parquet")
    run(site, 1)
    assert site.counts() == {"2026-03-01": (1, 0, 0, 0)}


def test_a_query_past_its_timeout_is_stopped(site, files, monkeypatch):
    endless = "(SELECT 1e9 + i % 2 AS timestamp, 0.5 AS score FROM range(1000000000000) t(i))"
    table = DuckDB.table
    monkeypatch.setattr(DuckDB, "table", lambda *given: type(found := table(*given))(endless, found.columns))
    site.configure(predictions=files.put("scores", [{"timestamp": 1e9, "score": 0.5}]) | {"timeout": "1s"})
    assert "Raise its `timeout`" in run(site, 1, code=1)


def test_files_on_s3_are_counted_in_place(site, monkeypatch):
    import s3fs
    from moto.server import ThreadedMotoServer

    port = free_port()
    settings = {"ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy", "EC2_METADATA_DISABLED": "true"}
    for name, value in (settings | {"ENDPOINT_URL": f"http://127.0.0.1:{port}"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    s3fs.S3FileSystem.clear_instance_cache()
    try:
        store = s3fs.S3FileSystem()
        store.mkdir("in-place")
        store.pipe("in-place/day=1/a.parquet", pd.DataFrame(predictions_on([1])).to_parquet())
        store.pipe("in-place/day=2/b.csv", pd.DataFrame(predictions_on([2])).to_csv(index=False).encode())
        site.configure(predictions={"path": "s3://in-place/", "in_place": True})
        run(site, 2)
    finally:
        s3fs.S3FileSystem.clear_instance_cache()
        server.stop()
    assert volumes(site) == {1: 4, 2: 4}


@pytest.mark.parametrize("in_place", [False, True])
def test_ten_refused_files_are_named_and_the_alert_ends_when_they_are_gone(site, in_place):
    site.configure(predictions={"path": "predictions/*.csv", "in_place": in_place})
    refused = [site.write(f"predictions/{n:02}.csv", f"id,score\n{n},0.5\n") for n in range(11)]
    said = site.run("2026-03-03T06:00Z", code=1).stderr
    assert [path.name in said for path in refused] == [True] * 10 + [False]
    assert "1 more file was refused" in said
    for path in refused:
        path.unlink()
    site.run("2026-03-03T07:00Z")
    assert [(alert["kind"], alert["state"]) for alert in site.list("alerts")] == [("ingest", "resolved")]
