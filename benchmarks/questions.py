"""How long each question takes on a year of simulated history with three 50-value segments.

    python -m benchmarks.questions [--rows 5000000]

Start-up is the time of the same program asked about one day's total, and is taken off the others.
"""

import argparse
import json
import resource
import subprocess
import sys
import time
from pathlib import Path

from benchmarks import data

NOW = "2027-01-01T01:00Z"
YEAR = ("--from", "2026-01-01")
START_UP = ("metrics", "--total", "--from", "2026-12-31")
QUESTIONS = (
    ("metrics",),
    ("metrics", "--total", "--by", "country"),
    ("metrics", "--by", "country", "--format", "csv"),
    ("metrics", "--step", "hour"),
    ("metrics", "--step", "week"),
    ("metrics", "--step", "week", "--by", "country", "--format", "csv"),
    ("metrics", "--as-of", "2026-10-01T12:00Z"),
    ("segments",),
    ("segments", "--from", "2026-07-01"),
    ("cases",),
    ("cases", "--format", "csv"),
    ("cases", *YEAR),
    ("thresholds",),
    ("thresholds", *YEAR),
    ("thresholds", "--tiers"),
    ("compare",),
    ("compare", "2026-01-01..2026-06-30", "2026-07-01..2026-12-31"),
    ("compare", "--by", "version", "version-1", "version-2"),
    ("matrix",),
)


def timed(config, arguments):
    """Wall and CPU seconds."""
    cpu, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    command = [sys.executable, "-m", "monitor", *arguments, "-c", config, "--now", NOW]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    return time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu


def best(config, arguments, repeats):
    return [min(times) for times in zip(*(timed(config, arguments) for _ in range(repeats)), strict=True)]


def prepare(folder, rows):
    sql = data.predictions_sql(rows, 365, segments=True)
    data.write(folder / "year.parquet", f"SELECT *, hash(id) % 50000 / 100 AS amount FROM ({sql})")
    model = {
        "predictions": "year.parquet",
        "threshold": 0.5,
        "thresholds": data.THRESHOLDS,
        "segments": data.SEGMENTS,
        "costs": {"fp": 5, "fn": "amount"},
        "floors": [{"metric": "recall", "min": 0.8}],
    }
    config = folder / "monitor.yaml"
    config.write_text(json.dumps({"models": {"fraud": model}}))
    timed(config, ["run"])
    return config


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path(".cache/bench"))
    options = parser.parse_args()
    config = prepare(options.folder / f"questions-{options.rows}", options.rows)
    start_up = best(config, START_UP, options.repeats)
    print(f"{options.rows:,} rows. Start-up: {start_up[0]:.2f} s ({start_up[1]:.2f} s of CPU). Beyond it:")
    print("wall s   CPU s   start-ups")
    for arguments in QUESTIONS:
        wall, cpu = (took - base for took, base in zip(best(config, arguments, options.repeats), start_up, strict=True))
        print(f"{wall:6.2f}  {cpu:6.2f}  {cpu / start_up[1]:6.1f}      monitor {' '.join(arguments)}", flush=True)


if __name__ == "__main__":
    main()
