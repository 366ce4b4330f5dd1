"""Speed against peers, against the script that a team would write, and against itself.

Usage: python -m benchmarks.speed [CASE...]. Prints a Markdown table. Needs about 20 GB of disk.
"""

import shutil
import sys

import pandas as pd

from benchmarks.data import (
    SEGMENTS,
    THRESHOLDS,
    predictions_sql,
    write,
    write_predictions,
)
from benchmarks.histories import A_DAY, ROWS, Daily, Hourly, LateLabels, now
from benchmarks.timing import DATA, PEERS, RIVALS, Setup, alternate, peer, timed
from monitor import Monitor
from tests import servers


def report(work, ours, against, theirs, target=""):
    ratio = theirs.seconds / ours.seconds
    verdict = f"{ratio:.1f} times as fast" if ratio >= 1 else f"{1 / ratio:.2f} times as long"
    cells = (
        work,
        f"{ours.seconds:.2f} s",
        f"{ours.megabytes:.0f} MB",
        against,
        f"{theirs.seconds:.2f} s",
        verdict,
        target,
    )
    print("|", " | ".join(cells), "|", flush=True)


def five_million():
    return write_predictions(DATA / "5m.parquet", ROWS)


def first_load(source, day=90, **options):
    """A side that loads a source into a new database each round."""
    return lambda _: Setup("load", source, **options).call("run", *now(day))


def faster_peer(results):
    return min(zip(PEERS, results, strict=True), key=lambda pair: pair[1].seconds)


def load():
    file = five_million()

    def script(_):
        (DATA / "script.db").unlink(missing_ok=True)
        return timed(sys.executable, RIVALS / "with_pandas.py", file, *THRESHOLDS)

    def bare(_):
        folder = Setup("bare", []).folder
        with Monitor(folder / "monitor.yaml") as monitor:
            monitor.database.migrate()
        return timed(sys.executable, RIVALS / "with_sqlite.py", keyed, folder / "monitor.db")

    micros = "epoch_us(timestamp)"
    keyed = write(
        DATA / "keyed.parquet",
        f"SELECT {micros} // 86400000000 AS day, id, {micros} AS ts, score, label::VARCHAR AS label "
        f"FROM '{file}' ORDER BY day, id",
    )
    ours, theirs, floor = alternate(first_load(file), script, bare)
    checked = Setup("load", file)
    checked.call("run", *now())
    checked.agree(theirs)
    report("First load of 5M rows", ours, "pandas `to_sql` script", theirs, "3.5 times as fast")
    report("First load of 5M rows", ours, "bare `INSERT` of sorted rows", floor, "within 1.2 times")


def daily():
    side = Daily(90)
    ours, *peers = alternate(side, *(lambda n, name=name: peer(name, side.joined(n)) for name in PEERS))
    side.setup.agree(*peers)
    report("Daily run with reports, 5M rows stored", ours, *faster_peer(peers), "5 times as fast")


def history():
    long, short = alternate(Daily(900), Daily(90), rounds=5)
    report("Daily run, 50M rows stored", long, "5M stored", short, "within 1.3 times")


def in_place():
    for rows, target in ((ROWS, 5), (4 * ROWS, 8)):
        file = write_predictions(DATA / f"{rows // 10**6}m.parquet", rows)
        source = {"path": file, "in_place": True, "unique_ids": True}
        searched = first_load(source | {"unique_ids": False})
        rivals = (lambda _, n=name, f=file: peer(n, f) for name in PEERS)
        ours, by_default, *peers = alternate(first_load(source), searched, *rivals)
        checked = Setup("load", source)
        checked.call("run", *now())
        checked.agree(*peers)
        report(f"In place, {rows // 10**6}M rows", ours, *faster_peer(peers), f"{target} times as fast")
        report("The same with the search for repeats", by_default, *faster_peer(peers))


def large():
    one = write_predictions(DATA / "history-900.parquet", A_DAY * 900, 900)
    for day in range(0, 900, 3):
        write_predictions(DATA / f"many/{day:03}.parquet", A_DAY * 3, 3, first_day=day)
    [small] = alternate(first_load(five_million()))
    small.seconds *= 10
    for shape, source in (("one file", one), ("300 files", DATA / "many")):
        ours = first_load(source, 900)(0)
        report(f"First load of 50M rows, {shape}", ours, "10 loads of 5M", small, "within 1.3 times, under 1 GB")


def feed():
    labels = f"SELECT id, label, timestamp + INTERVAL 1 DAY AS labelled_at FROM ({predictions_sql(ROWS)})"
    bare = write_predictions(DATA / "bare.parquet", ROWS, labelled=False)
    apart = first_load(bare, labels=write(DATA / "labels.parquet", labels))
    ours, plain = alternate(apart, first_load(five_million()), rounds=1)
    report("First load of 5M rows, every label in a feed", ours, "one Parquet file", plain, "within 2.5 times")


def models():
    [one], [many] = alternate(LateLabels(1)), alternate(LateLabels(50), rounds=1)
    report("A day's run of 50 models with late labels", many, "one model", one, "within 6 times")


def backtest():
    side = LateLabels(1)
    day, ours = alternate(side, lambda n: side.setup.call("backtest", *now(side.YEAR + n + 1)))
    report("`backtest` of a year with late labels", ours, "a day's run", day, "within 3 times")


def hourly():
    year, months = alternate(Hourly(365), Hourly(120), rounds=5)
    report("A run after a year of hourly files", year, "after four months", months, "within 1.2 times")


def start_up():
    setup = Daily(90).setup
    status, helped, theirs = alternate(
        lambda _: setup.call("status", *now(), codes=(0, 3)),
        lambda _: setup.call("--help"),
        lambda _: timed(sys.executable, "-c", "import pandas"),
        rounds=11,
    )
    report("`monitor status`", status, "`import pandas`", theirs, "within 1.5 times")
    report("`monitor --help`", helped, "`import pandas`", theirs, "2 times as fast")


def idle():
    file = write_predictions(DATA / "small.parquet", 90_000)
    setups = [Setup(f"idle-{models}", file, models) for models in (200, 1)]
    for setup in setups:
        setup.call("run", *now())
    many, one = alternate(*(lambda _, s=setup: s.call("run", *now()) for setup in setups), rounds=7)
    report("A run over 200 models with nothing new", many, "one model", one, "within 3 times")


def shapes():
    rows = predictions_sql(ROWS)
    if not (DATA / "small-files").exists():
        frame = pd.read_parquet(five_million())
        (DATA / "small-files").mkdir()
        for start in range(0, ROWS, 500):
            frame[start : start + 500].to_parquet(DATA / f"small-files/{start:07}.parquet", index=False)
    segmented = write_predictions(DATA / "segments.parquet", ROWS, segments=True)
    repeats = f"{rows} UNION ALL FROM ({rows}) WHERE hash(id) % 100 = 0 ORDER BY timestamp"
    for part in range(4):
        write(DATA / f"overlapping/{part}.parquet", f"{rows} WHERE hash(id) % 4 = {part}")
    api = f"import monitor, pandas; monitor.Monitor().ingest('model-0', pandas.read_parquet('{five_million()}'))"
    sides = {
        ("CSV", "within 1.5 times"): first_load(write(DATA / "5m.csv", rows)),
        ("gzipped CSV", ""): first_load(write(DATA / "5m.csv.gz", rows)),
        ("JSON Lines", ""): first_load(write(DATA / "5m.jsonl", rows)),
        ("three segments of 50 values", "within 1.5 times"): first_load(segmented, segments=SEGMENTS),
        ("shuffled", ""): first_load(write(DATA / "shuffled.parquet", f"{rows} ORDER BY id")),
        ("1% repeats", ""): first_load(write(DATA / "1-percent-repeats.parquet", repeats)),
        ("four files that each cover every day", ""): first_load(DATA / "overlapping"),
        ("no ids", ""): first_load(write(DATA / "no-ids.parquet", f"SELECT * EXCLUDE (id) FROM ({rows})")),
        ("10,000 files", ""): first_load(DATA / "small-files"),
        ("Python API", ""): lambda _: timed(sys.executable, "-c", api, folder=Setup("load", []).folder),
    }
    plain, *others = alternate(first_load(five_million()), *sides.values())
    for (shape, target), ours in zip(sides, others, strict=True):
        report(f"First load of 5M rows: {shape}", ours, "one Parquet file", plain, target)


def workbook():
    file, book = write_predictions(DATA / "small.parquet", 90_000), DATA / "small.xlsx"
    if not book.exists():
        pd.read_parquet(file).to_excel(book, index=False)
    ours, plain = alternate(first_load(book), first_load(file))
    report("First load of 90,000 rows: xlsx", ours, "Parquet", plain)


def postgresql():
    file = five_million()
    keyed = write(DATA / "keyed.csv", f"SELECT timestamp::DATE AS day, * FROM '{file}' ORDER BY day, id")
    with servers.postgres() as server:
        warehouse = servers.new_database(server.url)
        timed(sys.executable, RIVALS / "with_copy.py", keyed, warehouse)
        ours, bare, read, plain = alternate(
            lambda n: first_load(file, top={"database": servers.new_database(server.url)})(n),
            lambda _: timed(sys.executable, RIVALS / "with_copy.py", keyed, servers.new_database(server.url)),
            first_load({"url": warehouse, "table": "predictions", "columns": {"timestamp": "ts"}}),
            first_load(file),
        )
    report("First load of 5M rows into PostgreSQL", ours, "bare `COPY` of sorted CSV", bare, "within 2 times")
    report("First load of 5M rows from PostgreSQL", read, "one Parquet file", plain)


def replay():
    setup = Setup("year", write_predictions(DATA / "year.parquet", 1_825_000, 365))
    setup.call("run", *now(365))
    questions = {"`backtest` of a year": ["backtest"], "`metrics` for a year": ["metrics", "--format", "csv"]}
    questions["`metrics` for a year at a new threshold, from 1.8M stored rows"] = ["metrics", "--threshold", 0.555]
    base, *others = alternate(
        lambda _: setup.call("status", *now(365), codes=(0, 3)),
        *(lambda _, words=words: setup.call(*words, *now(365)) for words in questions.values()),
    )
    for work, ours in zip(questions, others, strict=True):
        report(work, ours, "`status`", base)


CASES = (
    load,
    daily,
    in_place,
    feed,
    models,
    hourly,
    backtest,
    history,
    large,
    start_up,
    idle,
    shapes,
    workbook,
    postgresql,
    replay,
)

if __name__ == "__main__":
    by_name = {case.__name__: case for case in CASES}
    if unknown := set(sys.argv[1:]) - set(by_name):
        raise SystemExit(f"No such case: {', '.join(unknown)}. Choose from: {', '.join(by_name)}.")
    DATA.mkdir(parents=True, exist_ok=True)
    print("| Work | Time | Memory | Against | Its time | Ratio | Target |\n|---|---|---|---|---|---|---|")
    for name in sys.argv[1:] or by_name:
        by_name[name]()
        shutil.rmtree(DATA / "runs", ignore_errors=True)
