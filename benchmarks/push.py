"""Pushes to a real `monitor serve`: rows a second in batches, and the wait for one row while a run loads.

python -m benchmarks.push [DATABASE_URL]
"""

import http.client
import json
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.timing import Setup

BATCH, BATCHES = 1000, 1000
TOKEN = "benchmark-token"


def body(first, count):
    rows = (
        {"id": f"txn-{n}", "timestamp": f"2026-03-01T{n % 24:02}:{n % 59:02}:00Z", "score": n * 7919 % 1000 / 1000}
        | {"label": int(n % 50 == 0), "amount": n % 500 + 0.99, "country": ("DE", "FR", "US")[n % 3]}
        for n in range(first, first + count)
    )
    return json.dumps(list(rows)).encode()


def post(connection, content):
    """The seconds that it took."""
    start = time.perf_counter()
    connection.request("POST", "/v1/models/model-0/predictions", content, {"Authorization": f"Bearer {TOKEN}"})
    answer = connection.getresponse()
    text = answer.read()
    if answer.status != 202:
        raise SystemExit(f"{answer.status}: {text}")
    return time.perf_counter() - start


def main(database=None):
    top = {"database": database, "schedule": "0 0 1 1 *", "serve": {"token": TOKEN}}
    setup = Setup("push", [], top=top, segments=["country"])
    now = ("--now", "2026-03-02T06:00")
    setup.call("run", *now, codes=(0, 1))
    command = [Path(sys.executable).with_name("monitor"), "serve", "--port", "0", *now]
    bodies = [body(number * BATCH, BATCH) for number in range(BATCHES)]
    with subprocess.Popen(command, cwd=setup.folder, stdout=subprocess.PIPE, text=True) as server:
        try:
            connection = http.client.HTTPConnection(server.stdout.readline().split("/")[2])
            post(connection, bodies[0])
            rate = BATCH * BATCHES / sum(post(connection, each) for each in bodies)
            print(f"One client, batches of {BATCH:,}: {rate:,.0f} rows a second.")
            waits = []
            with ThreadPoolExecutor(1) as pool:
                run = pool.submit(setup.call, "run", *now, codes=(0, 1))
                while not run.done():
                    waits.append(post(connection, body(BATCH * BATCHES + len(waits), 1)))
        finally:
            server.terminate()
    centiles = statistics.quantiles(waits, n=100)
    print(
        f"{len(waits):,} single rows during the {run.result().seconds:.1f} s in which a run loaded those: median "
        f"{centiles[49] * 1000:.1f} ms, 95th percentile {centiles[94] * 1000:.1f} ms, most {max(waits) * 1000:.0f} ms."
    )
    setup.call("run", *now, codes=(0, 1))
    counted = {row["volume"] for row in json.loads(setup.call("metrics", "--format", "json").output)}
    if counted != {BATCH * BATCHES + len(waits)}:
        raise SystemExit(f"{BATCH * BATCHES + len(waits):,} rows were accepted, and {counted} counted.")


if __name__ == "__main__":
    main(*sys.argv[1:])
