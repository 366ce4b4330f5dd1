"""Whatever happens to a table between runs, a cursor ends with the counts of what the table has said."""

import random
from collections import Counter
from datetime import datetime, timedelta

import pytest

from monitor.ingest.sources import cursors
from tests.ingest.warehouse import Warehouse

pytestmark = pytest.mark.usefixtures("no_pages")

START = datetime(2026, 3, 1)
CREATE = "CREATE TABLE scores (id varchar(20), made {time}, score real, label int, seq bigint)"


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def db(request, tmp_path, monkeypatch):
    monkeypatch.setattr(cursors, "OVERLAP_ROWS", 3)
    url = "sqlite:///source.db" if request.param == "sqlite" else request.getfixturevalue(f"{request.param}_url")
    db = Warehouse(url, tmp_path)
    db.run(CREATE.format(time="timestamp" if request.param == "postgres" else "datetime"))
    return db


def row(number, day, seq=None, score=0.9, label=0):
    made = str(START + timedelta(days=day, seconds=number))
    return {"id": f"t{number}", "made": made, "score": score, "label": label, "seq": number if seq is None else seq}


def source(db):
    return {"url": db.url, "table": "scores", "cursor": "seq", "columns": {"timestamp": "made"}}


def run(site, day):
    """Returns how many rows were read."""
    said = site.run((START + timedelta(days=day, hours=23)).isoformat()).output
    return int(said.partition(" read ")[2].split()[0].replace(",", ""))


def recount(rows):
    cells = Counter((row["made"][:10], row["score"] >= 0.5, row["label"]) for row in rows)
    order = ((True, 1), (True, 0), (False, 1), (False, 0))
    return {day: tuple(cells[day, *cell] for cell in order) for day, _, _ in cells}


def counts(site):
    return {day: cells for day, cells in site.counts().items() if any(cells)}


def test_a_late_commit_is_read_though_a_purge_took_as_many_rows(db, site):
    site.configure(predictions=source(db))
    db.insert("scores", [row(n, 0) for n in range(300) if n != 150])
    run(site, 0)
    db.run("DELETE FROM scores WHERE seq = 0")
    db.insert("scores", [row(150, 0)])
    assert run(site, 1) < 10
    assert counts(site) == {"2026-03-01": (0, 300, 0, 0)}


def test_a_table_made_anew_is_read_from_its_start(db, site, monkeypatch):
    monkeypatch.setattr(cursors, "WATCHED_ROWS", 10)
    site.configure(predictions=source(db) | {"query": "SELECT id, made, score, seq FROM scores", "table": None})
    for day, size in enumerate([200, 50, 400]):
        db.run("DELETE FROM scores")
        db.insert("scores", [row(n, day) for n in range(size)])
        run(site, day)
    assert [day["volume"] for day in site.list("metrics")] == [200, 50, 400]


@pytest.mark.parametrize(("model", "oldest_seen"), [({}, 100), ({"maturity_days": 30}, 175)])
def test_a_changed_label_is_seen_while_its_day_is_watched_and_costs_few_rows(db, site, monkeypatch, model, oldest_seen):
    monkeypatch.setattr(cursors, "WATCHED_ROWS", 10)
    site.configure(predictions=source(db), **model)
    db.insert("scores", [row(n, n // 5) for n in range(1000)])
    run(site, 199)
    db.run("UPDATE scores SET label = 1 WHERE seq IN (100, 500, 875)")
    assert run(site, 200) < 15
    seen = [(datetime.fromisoformat(day) - START).days for day, cells in counts(site).items() if cells[0]]
    assert seen == [day for day in (100, 175) if day >= oldest_seen]


@pytest.mark.parametrize("db", ["sqlite"], indirect=True)
def test_a_database_with_no_known_checksum_still_shows_a_changed_label(db, site, monkeypatch):
    monkeypatch.setattr(cursors, "checksum", lambda *_: None)
    site.configure(predictions=source(db))
    db.insert("scores", [row(n, 0) for n in range(300)])
    run(site, 0)
    db.run("UPDATE scores SET label = 1 WHERE seq = 100")
    assert run(site, 1) < 15
    assert counts(site) == {"2026-03-01": (1, 299, 0, 0)}


@pytest.mark.parametrize(
    ("db", "seed", "has_ids"),
    [("sqlite", 0, True), ("sqlite", 1, False), ("postgres", 2, True), ("mariadb", 3, True)],
    indirect=["db"],
)
def test_purges_late_commits_updates_and_a_new_table_leave_the_counts_of_a_recount(
    db, site, monkeypatch, seed, has_ids
):
    # So few that many changes share a bucket, where they could cancel out.
    monkeypatch.setattr(cursors, "BLOCKS", 3)
    monkeypatch.setattr(cursors, "BUCKETS", 2)
    rng, said, table, uncommitted, seq = random.Random(seed), {}, [], [], 0
    query = f"SELECT {'id, ' * has_ids}made, score, label, seq FROM scores"
    site.configure(predictions=source(db) | {"query": query, "table": None})
    made_anew = rng.randrange(2, 6)
    for day in range(8):
        if day == made_anew:
            table, uncommitted, seq = [], [], 0
        late, uncommitted = uncommitted, []
        # As many old rows are purged as commit late.
        table = sorted(table, key=lambda each: each["made"])[len(late) :] + late
        for each in rng.sample(table, min(len(table), 4)):
            each |= rng.choice([{"label": 1 - each["label"]}, {"score": 1 - each["score"]}])
            if rng.random() < 0.3:
                each["seq"] = seq = seq + 1
        for number in range(day * 100, day * 100 + rng.randrange(20, 60)):
            seq += 1
            new = row(number, day, seq, rng.choice([0.25, 0.75]), rng.randrange(2))
            (uncommitted if rng.random() < 0.15 else table).append(new)
        db.run("DELETE FROM scores")
        db.insert("scores", table)
        said |= {each["id"]: each for each in table}
        run(site, day)
        assert counts(site) == recount(said.values())
