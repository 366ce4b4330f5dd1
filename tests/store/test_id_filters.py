"""The filters of each day's ids speed up the search for a label's prediction, and must never hide one."""

import pytest
import sqlalchemy as sa

from monitor.store import id_filters, schema
from monitor.store import rows as stored_rows
from monitor.store.id_filters import IdFilters, hashed
from monitor.store.models import stored_models

NOW, FIRST = "2026-03-04", 20_513
ODD_IDS = ["two\nlines", "ü", "日本"]


def made(day, ids):
    return [{"id": each, "timestamp": f"2026-03-0{day} 09:00", "score": 0.9} for each in ids]


def filtered_days(site):
    with site.open() as monitor, monitor.database.read() as connection:
        return sorted(day - FIRST + 1 for day in connection.scalars(sa.select(schema.id_filters.c.utc_day)))


@pytest.fixture
def site(each_site, monkeypatch):
    """Three days, of which the two earlier ones have filters."""
    monkeypatch.setattr(stored_rows, "PROBES_PER_STATEMENT", 0)
    monkeypatch.setattr(id_filters, "IDS_AT_A_TIME", 70)
    each_site.configure(labels="labels/*.csv")
    rows = [row for day in (1, 2, 3) for row in made(day, [f"{n}-{day}" for n in range(200)])]
    each_site.write("predictions/a.csv", rows + made(1, ODD_IDS))
    each_site.write("labels/a.csv", [{"id": each, "label": 1} for each in ["1-1", "5-2", *ODD_IDS]])
    each_site.run(NOW)
    assert filtered_days(each_site) == [1, 2]
    return each_site


def test_a_filter_lets_through_its_days_ids_and_few_others(site):
    assert [tp for tp, *_ in site.counts().values()] == [4, 1, 0]
    with site.open() as monitor, monitor.database.write() as connection:
        filters = IdFilters(connection, stored_models(connection)["fraud"].id)
        assert filters.may_hold(FIRST, hashed([*ODD_IDS, *(f"{n}-1" for n in range(200))])).all()
        assert filters.may_hold(FIRST, hashed(f"{n}-2" for n in range(5000))).mean() < 0.03


def test_a_label_finds_a_prediction_that_joined_its_day_after_the_filter_was_made(site):
    site.write("predictions/b.csv", made(2, ["0-late", "9-late"]))
    site.write("labels/b.csv", [{"id": each, "label": 1} for each in ("0-late", "9-late")])
    site.run(NOW)
    assert [tp for tp, *_ in site.counts().values()] == [4, 3, 0]


def test_no_filter_outlasts_an_id_that_is_erased(site):
    with site.open() as monitor:
        monitor.forget("fraud", ids=["7-2"])
    assert filtered_days(site) == [1]


def test_filters_go_with_the_rows_that_keep_days_drops(site):
    site.configure(labels="labels/*.csv", keep_days=30, maturity_days=0)
    site.write("predictions/b.csv", [{"id": "new", "timestamp": "2026-04-20 09:00", "score": 0.9}])
    for now in ("2026-04-21", "2026-04-22"):
        site.call("run", "--now", now)
    assert filtered_days(site) == []
