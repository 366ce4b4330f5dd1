"""How long the server takes over cases, a segment and a form, on a simulated year and on ten times its rows.

python -m benchmarks.served [--rows 200000]
"""

import argparse
import time

from benchmarks.questions import NOW, prepare
from monitor.clock import moment
from monitor.serve.app import create_app
from monitor.serve.runner import Runner

SEGMENT = "column=country&value=country-17"
REQUESTS = (
    "GET /fraud.html",
    f"GET /fraud/segment.html?{SEGMENT}",
    "GET /fraud/cases.html",
    "GET /fraud/cases.html?days=90",
    "GET /fraud/cases.html?days=90&kind=missed&page=20",
    f"GET /fraud/cases.html?days=90&{SEGMENT}",
    "GET /fraud/cases.html?days=90&threshold=0.7",
    "GET /fraud/cases.csv?days=90",
    "GET /metrics",
    "POST /fraud/ack",
)


def milliseconds(web, request):
    """Of CPU, at best of three."""
    (method, path), times = request.split(), []
    form = {"data": {"by": "Ana", "reason": "timing"}, "headers": {"Sec-Fetch-Site": "same-origin"}}
    for _ in range(3):
        start = time.process_time()
        answer = web.open(path, method=method, **(form if method == "POST" else {}))
        times.append(1000 * (time.process_time() - start))
        if answer.status_code not in (200, 303):
            raise SystemExit(f"{request}: {answer.status}")
    return min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    sizes = [parser.parse_args().rows * times for times in (1, 10)]
    configs = [prepare(rows) for rows in sizes]
    clients = [create_app(Runner(config, None, lambda: moment(NOW, "UTC"))).test_client() for config in configs]
    print(f"{sizes[0]:>10,} {sizes[1]:>10,} rows: ms of CPU")
    for request in REQUESTS:
        print(*(f"{milliseconds(web, request):10.0f}" for web in clients), request, flush=True)


if __name__ == "__main__":
    main()
