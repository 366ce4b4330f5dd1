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


def fifty_models():
    file = data.write_predictions(DATA / "year.parquet", 365 * 300, days=365)
    one, fifty = (Setup(f"pages-{n}", {"path": str(file)}, models=n) for n in (1, 50))
    for setup in (one, fifty):
        setup.call("run", "--now", YEAR_LATER)
    single, many = alternate(*(lambda _, s=s: s.call("report", "--now", YEAR_LATER) for s in (one, fifty)))
    print(
        f"`report` on a year of history: 1 model {single.seconds:.2f} s, 50 models {many.seconds:.2f} s, "
        f"{many.seconds / single.seconds:.1f} times (target: at most 5)"
    )


def served_during_an_ingest(folder):
    """The demo's pages, while the server's own run loads 5M rows of another model into the same database."""
    file = data.write_predictions(DATA / "5m.parquet", 5_000_000)
    with (folder / "monitor.yaml").open("a") as config:
        config.write(f"  large: {json.dumps({'predictions': {'path': str(file)}, 'threshold': 0.5})}\n")
    command = [MONITOR, "serve", "--port", "0"]
    waits = {"index.html": [], "card-fraud.html": [], "spam.html": []}
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            with httpx.Client(
                base_url=re.search(r"http\S+", server.stdout.readline())[0], trust_env=False
            ) as web:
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
    fifty_models()
