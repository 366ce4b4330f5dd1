"""A day's run does as much work in the database however many old rows it holds."""

import pandas as pd
import pytest
import sqlalchemy as sa

from tests.site import Site, day_of_counts

FLOORS = [{"metric": "recall", "min": 0.8}]


def add_day(site, day, size):
    rows = pd.DataFrame(day_of_counts(day, tp=size, fn=size // 10, tn=size, country="DE"))
    site.write(f"predictions/{day}.csv", rows.drop(columns="label"))
    site.write(f"labels/{day}.csv", rows[["id", "label"]].assign(labelled_at=f"{day}T23:00"))


def steps_of_a_run(site, old_rows, keep_days):
    """Hundreds of instructions of SQLite's virtual machine, which unlike seconds are the same every time."""
    site.configure(labels="labels/*.csv", segments=["country"], floors=FLOORS, keep_days=keep_days, maturity_days=2)
    for day, size in (("2025-01-01", old_rows), ("2026-03-01", 100), ("2026-03-02", 100)):
        add_day(site, day, size)
    # This one passes `keep_days` between the two runs.
    add_day(site, "2023-06-07", 100)
    site.run("2026-03-03")
    add_day(site, "2026-03-04", 100)
    steps = []

    def count_steps(sqlite, *_):
        sqlite.set_progress_handler(lambda: steps.append(1), 100)

    with site.open() as monitor:
        sa.event.listen(monitor.database.engine, "checkout", count_steps)
        result = monitor.run("2026-03-05")
    assert result.ok and any("dropped" in note for note in result.notes) == bool(keep_days)
    return len(steps)


@pytest.mark.parametrize("keep_days", [None, 1000])
def test_old_predictions_and_labels_add_nothing(tmp_path_factory, keep_days):
    few, many = (steps_of_a_run(Site(tmp_path_factory.mktemp("site")), rows, keep_days) for rows in (100, 5000))
    assert 0 < many <= few + 20
