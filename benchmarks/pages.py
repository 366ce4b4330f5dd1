"""The size and speed of the pages: `python -m benchmarks.pages`. All data is simulated."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path

import httpx

from benchmarks import data
from benchmarks.timing import DATA, Setup, alternate, timed

MONITOR = Path(sys.executable).with_name("monitor")
YEAR_LATER = (data.START + timedelta(days=365)).isoformat()


def demo():
    folder = DATA / "runs" / "pages-demo"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    timed(MONITOR, "demo", folder)
    size = (folder / "reports" / "card-fraud.html").stat().st_size
    print(f"A 90-day page with every section: {size / 1000:.0f} KB (target: at most 150)")
    return folder


def fifty_models(title, file, **model):
    one, fifty = (Setup(f"pages-{file.stem}-{n}", {"path": str(file)}, models=n, **model) for n in (1, 50))
    for setup in (one, fifty):
        setup.call("run", "--now", YEAR_LATER)
    single, many = alternate(*(lambda _, s=s: s.call("report", "--now", YEAR_LATER) for s in (one, fifty)))
    print(
        f"`report` on a year of {title}: 1 model {single.seconds:.2f} s, 50 models {many.seconds:.2f} s, "
        f"{many.seconds / single.seconds:.1f} times (target: at most 5)"
    )


def with_late_labels(file):
    """Only positives get a label: flagged ones the next day, the others within 60."""
    wait = "to_days(CASE WHEN score >= 0.5 THEN 1 ELSE 5 + (hash(id) % 8 * (hash(id) // 8 % 8))::INTEGER END)"
    known = f"CASE WHEN label = 1 AND timestamp + {wait} < '{YEAR_LATER[:10]}' THEN timestamp + {wait} END"
    sql = f"SELECT id, timestamp, score, {known} AS labelled_at, CASE WHEN labelled_at IS NOT NULL THEN 1 END AS label"
    return data.write(file.with_stem(f"{file.stem}-late"), f"{sql} FROM '{file}'")


def served_during_an_ingest(folder):
    """The demo's pages, while the server's own run loads 5M rows of another model into the same database."""
    file = data.write_predictions(DATA / "5m.parquet", 5_000_000)
    with (folder / "monitor.yaml").open("a") as config:
        config.write(f"  large: {json.dumps({'predictions': {'path': str(file)}, 'threshold': 0.5})}\n")
    command = [MONITOR, "serve", "--port", "0"]
    waits = {"index.html": [], "card-fraud.html": [], "spam.html": []}
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(base_url=re.search(r"http\S+", server.stdout.readline())[0], trust_env=False) as web:
                while not (folder / "reports" / "large.html").exists():
                    for page, each in waits.items():
                        start = time.perf_counter()
                        web.get(page).raise_for_status()
                        each.append(1000 * (time.perf_counter() - start))
                    web.get("healthz").raise_for_status()
        finally:
            server.terminate()
    for page, each in waits.items():
        print(
            f"Served during an ingest, {page}: {len(each)} requests, median {statistics.median(each):.0f} ms, "
            f"95th percentile {statistics.quantiles(each, n=20, method='inclusive')[-1]:.0f} ms (target: under 200)"
        )


if __name__ == "__main__":
    served_during_an_ingest(demo())
    year = data.write_predictions(DATA / "year-1000.parquet", 365 * 1000, days=365)
    fifty_models("prompt labels", year)
    fifty_models("late labels", with_late_labels(year), unlabelled="negative")
