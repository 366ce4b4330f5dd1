"""A DuckDB that is used again must show nothing of its last use."""

from pathlib import Path

import pytest

from monitor.evaluate.sql import duck as engine
from monitor.evaluate.sql.duck import first_row, make_table, open_duck

SETTINGS = "SELECT name, value FROM duckdb_settings() WHERE name <> 'temp_directory' ORDER BY name"
SPILLED = "SELECT md5(range::VARCHAR) || repeat('x', 200) FROM range(200000)"


def contents(duck):
    return duck.execute("SHOW ALL TABLES").fetchall(), duck.execute(SETTINGS).fetchall()


@pytest.mark.parametrize(
    ("reusable", "setting"),
    [(True, "SET threads = 1; SET enable_external_file_cache = false"), (False, "SET parquet_metadata_cache = true")],
)
def test_no_rows_or_settings_are_left_for_the_next_use(reusable, setting):
    with open_duck(reusable) as duck:
        fresh = contents(duck)
        make_table(duck, "seen_by_cursors", "SELECT 1", streamed=True)
        make_table(duck, "temporary_rows", "SELECT 1")
        duck.execute(f"CREATE VIEW a_view AS SELECT 1; {setting}")
    with open_duck() as duck:
        assert contents(duck) == fresh and fresh[0] == []


def test_two_that_are_open_together_share_nothing():
    with open_duck() as outer:
        make_table(outer, "staged", "SELECT 1", streamed=True)
        with open_duck() as inner:
            make_table(inner, "staged", "SELECT 2", streamed=True)
        assert first_row(outer, "FROM staged") == (1,)


def test_each_use_spills_to_its_own_folder(monkeypatch):
    monkeypatch.setattr(engine, "MEMORY_LIMIT", "24MB")
    for _ in range(2):
        with open_duck() as duck:
            make_table(duck, "large", SPILLED, streamed=True)
            folder = Path(first_row(duck, "SELECT current_setting('temp_directory')")[0])
            assert any(folder.glob("*.tmp"))
        assert not folder.exists()
