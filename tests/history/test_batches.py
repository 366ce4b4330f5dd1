"""A history that takes many batches to read and store gives the same result as one that fits in one."""

import random
import threading
from contextlib import closing
from datetime import datetime, timedelta

import pyarrow as pa
import pytest
import sqlalchemy as sa

from monitor.ingest.formats import dispatch
from monitor.ingest.load import staging
from monitor.store import bulk, schema
from monitor.store import rows as stored_rows
from tests.history.test_any_order import NOW, ZONES, assert_equals_recount, simulate
from tests.site import Site, day_of_counts
from tests.stores import on_alternate_stores

FILE = "predictions/all.csv"


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    """Reads and stores a few rows at a time."""

    def in_pieces(*arguments):
        return (table.slice(start, 15) for table in read(*arguments) for start in range(0, len(table), 15))

    read = dispatch.read_file
    monkeypatch.setattr(dispatch, "read_file", in_pieces)
    monkeypatch.setattr(staging, "GATHER_ROWS", 15)
    monkeypatch.setattr(stored_rows, "BATCH_ROWS", 45)


def ten_days():
    return [row for day in range(1, 11) for row in day_of_counts(f"2026-03-{day:02}", tp=8, fn=2, tn=10)]


def stored(site):
    with site.open() as monitor, monitor.database.read() as connection:
        tables = schema.predictions, schema.labels, schema.days, schema.arrivals, schema.sources, schema.rejects
        return [sorted(map(repr, connection.execute(sa.select(table)))) for table in tables]


@on_alternate_stores(("seed", "zone"), enumerate(ZONES))
def test_it_stores_what_a_whole_reading_stores(each_site, tmp_path_factory, monkeypatch, seed, zone):
    rng = random.Random(seed)
    predictions, labels = simulate(rng, zone)
    rows = sorted(predictions + rng.sample(predictions, 20), key=lambda row: row["timestamp"])
    for late in rng.sample(rows[:60], 4):
        rows.insert(rng.randrange(80, len(rows)), late | {"score": rng.random()})
    rows.insert(rng.randrange(40, 100), rows[0] | {"score": "high"})

    def load(site):
        site.configure({"timezone": zone}, labels="labels/*.csv", segments=["country"])
        if seed % 2:
            site.write("labels/first.csv", labels)
            site.run(NOW)
        for start, end in ((0, 5), (5, 70), (70, None)):
            site.write(f"predictions/{start:02}.csv", rows[start:end])
        said = site.run(NOW, code=1).output
        assert_equals_recount(site)
        return stored(site), [line for line in said.splitlines() if "Wrote" not in line]

    as_read = load(each_site)
    monkeypatch.setattr(staging, "GATHER_ROWS", 10_000)
    monkeypatch.setattr(stored_rows, "BATCH_ROWS", 10_000)
    assert as_read == load(Site(tmp_path_factory.mktemp("whole")))


def test_a_file_that_goes_bad_near_its_end_leaves_nothing(each_site):
    rows = ten_days()
    each_site.write(FILE, rows[:-20] + [row | {"label": "maybe"} for row in rows[-20:]])
    each_site.write("predictions/a.csv", day_of_counts("2026-02-28", tp=3))
    assert "20 of 200 rows are bad" in each_site.run(NOW, code=1).output
    assert each_site.counts() == {"2026-02-28": (3, 0, 0, 0)}


def test_a_batch_of_nothing_but_bad_rows_is_set_aside(site):
    rows = ten_days()[:195]
    site.write(FILE, [*rows, rows[0] | {"score": "high"}])
    assert "set aside 1 bad row" in site.run(NOW, code=1).output
    assert sum(map(sum, site.counts().values())) == 195


def test_rows_without_ids_that_share_a_time_stay_apart(site):
    rows = [{"timestamp": row["timestamp"][:10], "score": 0.9, "label": 1} for row in ten_days()]
    site.write(FILE, rows + rows[:5])
    site.run(NOW)
    assert [tp for tp, *_ in site.counts().values()] == [25] + [20] * 9


def test_a_later_file_may_bring_another_column(site):
    site.write("predictions/a.csv", ten_days()[:5])
    site.write(FILE, ten_days()[5:])
    site.write("predictions/next.csv", [row | {"amount": 2} for row in day_of_counts("2026-03-11", tp=40)])
    site.run(NOW)
    (total,) = site.list("metrics", "--total")
    assert (total["tp"], total["amount_caught"]) == (120, 80)


def test_rows_in_another_order_are_all_counted(site):
    start = datetime(2025, 1, 1)
    rows = [{"id": n, "timestamp": start + timedelta(days=n), "score": 0.9, "label": 1} for n in range(400)]
    site.write(FILE, rows[::-1])
    site.run(NOW)
    assert len(site.counts()) == 400


def test_large_files_that_may_cover_the_same_days_are_sorted_together(site):
    site.write("predictions/even.csv", ten_days()[::2])
    site.write("predictions/odd.csv", ten_days()[1::2])
    site.run(NOW)
    assert list(site.counts().values()) == [(8, 0, 2, 10)] * 10


def test_nothing_more_is_written_once_a_write_has_failed(each_site, monkeypatch):
    insert, calls = bulk.insert, []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise OSError("no space left")
        insert(*arguments)

    monkeypatch.setattr(bulk, "insert", failing)
    each_site.write(FILE, ten_days())
    assert "no space left" in each_site.run(NOW, code=1).output
    assert (len(calls), each_site.counts()) == (2, {})
    each_site.run(NOW)
    assert len(each_site.counts()) == 10


def test_a_pause_waits_for_one_slice_and_the_others_follow_in_order(monkeypatch):
    begun, awaited, written = threading.Event(), threading.Event(), []

    def slow(connection, table, rows, conflict):
        begun.set()
        assert awaited.wait(60)
        written.extend(rows["id"].to_pylist())

    monkeypatch.setattr(bulk, "insert", slow)
    monkeypatch.setattr(bulk, "ROWS_PER_SLICE", 2)
    with closing(bulk.Writer(None)) as writer:
        wait = writer.wait
        writer.wait = lambda: (awaited.set(), wait())
        writer.put(schema.labels, pa.table({"id": range(7)}), "fail")
        assert begun.wait(60)
        with writer.paused():
            assert written == [0, 1]
        writer.wait()
    assert written == list(range(7))


@pytest.mark.parametrize(
    ("first", "last", "said"),
    [("1.500", "2,25", 1500), ("2.25", "1,500", 2.25), ("1.5", "2,25", 1.5)],
)
def test_every_batch_tells_of_the_decimal_mark(site, first, last, said):
    rows = [row | {"score": round(row["score"])} for row in ten_days()]
    site.write(FILE, [row | {"amount": first if place < 195 else last} for place, row in enumerate(rows)])
    site.run(NOW)
    assert {row["amount_caught"] for row in site.list("metrics")} == {8 * said}
