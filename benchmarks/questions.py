"""How long each question takes, as a command and from Python, on a simulated year and on ten times its rows.

    python -m benchmarks.questions [--rows 200000] [WORD...]

A model and its shadow have three segments of 50 values, amounts, and chargebacks that come late. Commands are timed
whole, and Python calls with their imports done. Words choose the questions that contain them.
"""

import argparse
import json
import shutil
import sys
import time

from benchmarks import data
from benchmarks.timing import DATA, timed
from monitor import Monitor

NOW = "2027-01-01T01:00Z"
YEAR = {"start": "2026-01-01"}
FRAUD = {"model": "fraud"}
# Each is a method of the API, its arguments and its options.
QUESTIONS = (
    ("status", (), {}),
    ("metrics", (), FRAUD),
    ("metrics", (), FRAUD | {"by": "country"}),
    ("metrics", (), FRAUD | {"step": "hour"}),
    ("metrics", (), FRAUD | {"step": "week", "by": "country"}),
    ("metrics", (), FRAUD | {"as_of": "2026-10-01T12:00Z"}),
    ("metrics", (), FRAUD | {"threshold": 0.555}),
    ("segments", (), FRAUD),
    ("cases", (), FRAUD),
    ("cases", (), FRAUD | YEAR),
    ("thresholds", (), FRAUD),
    ("thresholds", (), FRAUD | {"segment": {"country": "country-17"}}),
    ("compare", (), FRAUD),
    ("compare", ("version-1", "version-2"), FRAUD | {"by": "version"}),
    ("compare", ("fraud", "shadow"), {"require": "recall>=-0.05"}),
    ("matrix", (), FRAUD),
    ("report", (), FRAUD),
    ("backtest", (), FRAUD),
    ("check", (), {}),
    ("sample", (), {"model": "shadow", "size": 200}),
)


def command_line(method, arguments, options):
    words = [method, *arguments]
    for name, value in options.items():
        words.append("--" + {"start": "from"}.get(name, name).replace("_", "-"))
        words += ["=".join(pair) for pair in value.items()] if isinstance(value, dict) else [str(value)]
    return words


def as_command(config, *question):
    command = sys.executable, "-m", "monitor", *command_line(*question), "--now", NOW
    return timed(*command, folder=config.parent, codes=(0, 3)).seconds


def from_python(config, method, arguments, options):
    start = time.perf_counter()
    with Monitor(config) as monitor:
        getattr(monitor, method)(*arguments, **options, now=NOW)
    return time.perf_counter() - start


def prepare(rows):
    """The config of a loaded history. It is a copy, since some questions change it."""
    folder, copy = DATA / f"questions-{rows}", DATA / "runs" / f"questions-{rows}"
    sql = data.predictions_sql(rows, 365, segments=True, labelled=False)
    sql = f"SELECT *, hash(id) % 50000 / 100 AS amount FROM ({sql})"
    shadow = f"SELECT * REPLACE (round(0.95 * score + hash(id, 1) % 500 / 10000, 4) AS score) FROM ({sql})"
    chargebacks = f"FROM ({data.chargebacks_sql(rows, 365)}) WHERE labelled_at < '{NOW[:10]}'"
    shared = {
        "labels": str(data.write(folder / "chargebacks.parquet", chargebacks)),
        "unlabelled": "negative",
        "threshold": 0.5,
        "thresholds": data.THRESHOLDS,
        "segments": data.SEGMENTS,
        "costs": {"fp": 5, "fn": "amount"},
        "floors": [{"metric": "recall", "min": 0.8}],
    }
    models = {
        name: shared | {"predictions": str(data.write(folder / f"{name}.parquet", scores))}
        for name, scores in (("fraud", sql), ("shadow", shadow))
    }
    (folder / "monitor.yaml").write_text(json.dumps({"models": models}))
    as_command(folder / "monitor.yaml", "run", (), {})
    shutil.rmtree(copy, ignore_errors=True)
    return shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("*.parquet")) / "monitor.yaml"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("words", nargs="*")
    options = parser.parse_args()
    sizes = options.rows, 10 * options.rows
    configs = [prepare(rows) for rows in sizes]
    print("Seconds for {:,} and {:,} rows, at best: the command, then Python.".format(*sizes))
    for question in QUESTIONS:
        line = " ".join(command_line(*question))
        if all(word in line for word in options.words):
            seconds = (
                min(way(config, *question) for _ in range(options.repeats))
                for way in (as_command, from_python)
                for config in configs
            )
            print(*(f"{each:6.2f}" for each in seconds), "", line, flush=True)


if __name__ == "__main__":
    main()
