"""Simulated predictions and labels for the speed benchmarks, the same on every run."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb

START = datetime(2026, 1, 1, tzinfo=UTC)
THRESHOLDS = (0.3, 0.5, 0.7)
SEGMENTS = ("country", "product", "version")
_FORMATS = {
    ".parquet": "FORMAT parquet",
    ".csv": "FORMAT csv",
    ".jsonl": "FORMAT json",
    ".gz": "FORMAT csv, COMPRESSION gzip",
}


def _chance(salt):
    """SQL for a number from 0 to 1 that depends only on the row's number, `i`."""
    return f"(hash(i * 16 + {salt}) % 1000003 / 1000003)"


def predictions_sql(rows, days=90, first_day=0, segments=False, labelled=True):
    """Rows evenly spread in time, with random 32-character ids. One in 20 is positive."""
    a_day = rows // days
    start = first_day * a_day
    extra = "".join(f", '{name}-' || (hash(i * 16 + {n + 8}) % 50) AS {name}" for n, name in enumerate(SEGMENTS))
    return f"""
        SELECT * {"" if labelled else "EXCLUDE (label)"} FROM (
            SELECT md5(i::VARCHAR) AS id,
                make_timestamp({int(START.timestamp())}000000 + i * {days * 86_400_000_000 // rows}) AS timestamp,
                round(CASE WHEN {_chance(1)} < 0.05 THEN {_chance(2)} ** 0.35 ELSE {_chance(2)} ** 8 END, 4) AS score,
                ({_chance(1)} < 0.05)::INTEGER AS label {extra if segments else ""}
            FROM range({start}, {start + rows}) t(i))
    """


def _wait():
    """SQL for a label's delay in days: log-normal, with a median of 20 and at most 89."""
    normal = f"sqrt(-2 * ln(1 - {_chance(3)})) * cos(2 * pi() * {_chance(4)})"
    return f"least(20 * exp(0.6 * {normal}), 89)"


def chargebacks_sql(rows, days):
    """A late label for each positive among the predictions with these arguments."""
    return f"""
        SELECT id, label, timestamp + to_seconds(86400 * {_wait()}) AS labelled_at
        FROM (SELECT *, hash(id) >> 8 AS i FROM ({predictions_sql(rows, days)})) WHERE label = 1
    """


def late_labels_sql(rows_a_day, today, count=10_000):
    """Labels that come on day `today`, for earlier predictions."""
    number = f"(({today} - {_wait()}) * {rows_a_day})::BIGINT + i % 1000"
    return f"""
        SELECT md5(({number})::VARCHAR) AS id, 1 AS label,
            TIMESTAMP '{START + timedelta(days=today, hours=12):%Y-%m-%d %H:%M:%S}' AS labelled_at
        FROM range({today * count}, {(today + 1) * count}) t(i)
    """


def write(path, sql):
    """Save a query's rows in the format that the name says, unless the file is there already."""
    path = Path(path)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_name(f".{path.name}")
        with duckdb.connect() as duck:
            duck.execute("SET enable_progress_bar = false")
            duck.execute(f"COPY ({sql}) TO '{partial}' ({_FORMATS[path.suffix]})")
        partial.rename(path)
    return path


def write_predictions(path, rows, days=90, **options):
    return write(path, predictions_sql(rows, days, **options))
