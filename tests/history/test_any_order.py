"""However the same predictions and labels are split, ordered, repeated and corrected, the counts are the same."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix

from monitor.evaluate.sql import counter as batch
from monitor.ingest.load.recount import recount
from monitor.store import rows as stored_rows
from monitor.store.models import stored_model
from monitor.store.schema import tallies
from tests.stores import on_alternate_stores

NOW = "2026-06-01T00:00Z"
THRESHOLDS = (0.29, 0.5, 0.575)
# Each with the days around a change of its clocks.
ZONES = {
    "UTC": "2026-03-01",
    "America/New_York": "2026-03-06",
    "Europe/London": "2025-10-24",
    "Australia/Lord_Howe": "2026-04-02",
    "America/Santiago": "2026-04-02",
    "Asia/Kathmandu": "2026-03-01",
}


def simulate(rng, zone):
    """Predictions with reused ids, repeats and ties, and labels that are early, late, corrected or stray."""
    start = datetime.fromisoformat(ZONES[zone]).replace(tzinfo=UTC)
    minutes = rng.sample(range(0, 5 * 24 * 60, 15), 120)
    predictions = [
        {
            "id": str(rng.randrange(45)),
            "timestamp": start + timedelta(minutes=minute),
            "score": rng.choice([0, 0.28, 0.29, 0.5, 0.57, 0.575, 0.58, 1, None, round(rng.random(), 3)]),
            "label": rng.choice([None, None, None, 0, 1]),
            "amount": rng.randrange(1, 50_000) / 100,
            "weight": rng.choice([1, 1, 2.5, 50]),
            "country": rng.choice(["DE", "FR", "NA"]),
        }
        for minute in minutes
    ]
    labels = [
        {"id": str(rng.randrange(50)), "labelled_at": start + timedelta(minutes=minute), "label": rng.randrange(2)}
        for minute in rng.sample(range(-24 * 60, 8 * 24 * 60), 70)
    ]
    return predictions, labels


def clean_join(predictions, labels, zone):
    """The rules of identity and labelling, in plain Python."""

    def local_day(moment):
        return moment.astimezone(ZoneInfo(zone)).date()

    kept = {}
    for row in sorted(predictions, key=lambda row: row["timestamp"]):
        key = row["id"], row["timestamp"].date()
        label = kept[key]["label"] if row["label"] is None and key in kept else row["label"]
        kept[key] = row | {"label": label, "day": str(local_day(row["timestamp"]))}
    for label in sorted(labels, key=lambda label: label["labelled_at"]):
        same = sorted((row for row in kept.values() if row["id"] == label["id"]), key=lambda row: row["timestamp"])
        earlier = [row for row in same if local_day(row["timestamp"]) <= local_day(label["labelled_at"])]
        if same:
            (earlier[-1] if earlier else same[0])["label"] = label["label"]
    return list(kept.values())


def sklearn_counts(rows, threshold, weights):
    known = [row for row in rows if row["label"] is not None]
    if not known:
        return [0, 0, 0, 0]
    flagged = [int(row["score"] is not None and row["score"] >= threshold) for row in known]
    matrix = confusion_matrix(
        [row["label"] for row in known], flagged, labels=[0, 1], sample_weight=list(map(weights, known))
    )
    tn, fp, fn, tp = matrix.ravel()
    return [tp, fp, fn, tn]


def deliver(site, rng, predictions, labels):
    files = []
    for folder, rows in (("predictions", predictions), ("labels", labels)):
        rows = rows + rng.sample(rows, 25)
        rng.shuffle(rows)
        cuts = [0, *sorted(rng.sample(range(1, len(rows)), 3)), len(rows)]
        files += [(f"{folder}/{n}.csv", rows[cuts[n] : cuts[n + 1]]) for n in range(4)]
    rng.shuffle(files)
    for name, rows in files:
        site.write(name, rows)
        if rng.random() < 0.7:
            site.run(NOW)
    site.run(NOW)


def assert_equals_recount(site):
    with site.open() as monitor, monitor.database.write() as connection:
        in_order = tallies.select().order_by(*tallies.primary_key)
        before = connection.execute(in_order).all()
        recount(connection, stored_model(connection, "fraud"))
        after = connection.execute(in_order).all()
    assert [row[:8] for row in before] == [row[:8] for row in after]
    np.testing.assert_allclose([row[8:] for row in before], [row[8:] for row in after], rtol=1e-7, atol=1e-7)


@on_alternate_stores(("seed", "zone"), enumerate(ZONES))
def test_any_split_gives_sklearns_counts_and_the_tallies_of_a_recount(each_site, monkeypatch, seed, zone):
    rng = random.Random(seed)
    monkeypatch.setattr(stored_rows, "BATCH_ROWS", rng.choice([60, 1000]))
    monkeypatch.setattr(stored_rows, "PROBES_PER_STATEMENT", (0, 20, 500)[seed % 3])
    monkeypatch.setattr(batch, "DEFERRED_ROWS", 30 if seed % 2 else 1000)
    each_site.configure({"timezone": zone}, labels="labels/*.csv", thresholds=THRESHOLDS, segments=["country"])
    predictions, labels = simulate(rng, zone)
    deliver(each_site, rng, predictions, labels)

    joined = clean_join(predictions, labels, zone)
    for arguments in ([], ["--by", "country"], ["--threshold", 0.123], ["--total"]):
        listed = each_site.list("metrics", *arguments)
        for threshold in {row["threshold"] for row in listed}:
            assert sum(row["volume"] for row in listed if row["threshold"] == threshold) == len(joined)
        for row in listed:
            rows = [r for r in joined if row["day"] in (None, r["day"]) and row["segment"] in (None, r["country"])]
            counts = [row[cell] for cell in ("tp", "fp", "fn", "tn")]
            assert counts == pytest.approx(sklearn_counts(rows, row["threshold"], lambda r: r["weight"]))
            assert row["unlabelled"] == sum(r["label"] is None for r in rows)
            caught, wrong, missed, _ = sklearn_counts(rows, row["threshold"], lambda r: r["weight"] * r["amount"])
            amounts = [row[f"amount_{name}"] for name in ("caught", "wrongly_flagged", "missed")]
            assert amounts == pytest.approx([caught, wrong, missed], abs=1e-5)
    assert_equals_recount(each_site)


def corrected(rng, rows, time, freely):
    """An export with rows dropped, mended, moved earlier and unlabelled. Unless `freely`, it keeps its two ends."""

    def mended(row):
        changes = [{}, {}, {"label": rng.randrange(2)}]
        if time:
            changes += [{time: row[time] - timedelta(minutes=rng.randrange(1, 300))}]
        if "score" in row:
            changes += [{"score": round(rng.random(), 3)}, {"label": None}]
        return row | rng.choice(changes)

    if freely:
        kept = [mended(row) for row in rows[1:] if rng.random() < 0.7] or rows
        return rng.sample(kept, len(kept))
    inner = [mended(row) for row in rows[3:-1] if rng.random() < 0.85]
    return [*rows[:3], *(row for row in inner if not time or row[time] > rows[2][time]), rows[-1]]


@pytest.mark.parametrize(
    ("seed", "ids", "dated", "holds"),
    [(1, True, True, None), (2, True, False, None), (3, False, True, None), (4, True, True, "all"),
     (5, True, False, "all"), (6, False, True, "all")],
)  # fmt: skip
def test_rewritten_and_replaced_files_give_the_counts_of_what_they_finally_say(
    site, monkeypatch, seed, ids, dated, holds
):
    rng, start = random.Random(seed), datetime(2026, 3, 1, tzinfo=UTC)
    monkeypatch.setattr(stored_rows, "BATCH_ROWS", rng.choice([60, 1000]))
    site.configure(
        predictions={"path": "predictions/*.csv", "holds": holds}, labels={"path": "labels/*.csv", "holds": holds}
    )
    predictions = [
        {"id": str(n), "timestamp": start + timedelta(minutes=minute), "score": round(rng.random(), 3)}
        | {"label": rng.choice([None, 0, 1])}
        for n, minute in enumerate(sorted(rng.sample(range(5 * 24 * 60), 150)))
    ]
    labels = [
        {"id": row["id"], "label": rng.randrange(2)} | {"labelled_at": row["timestamp"] + timedelta(days=7)}
        for row in predictions[::2] * ids
    ]
    files, clock = {}, iter(datetime(2026, 4, 1, tzinfo=UTC) + timedelta(hours=hour) for hour in range(99))

    def export(name, rows):
        files[name] = rows
        hidden = {"id"} if not ids else set() if dated else {"labelled_at"}
        site.write(name, [{key: row[key] for key in row if key not in hidden} for row in rows])

    def run():
        site.run(next(clock).isoformat())

    for folder, rows in (("predictions", predictions), ("labels", labels)):
        for n in range(2 * bool(rows)):
            export(f"{folder}/{n}.csv", rows[n * len(rows) // 2 : (n + 1) * len(rows) // 2])
    run()
    for step in range(4):
        for name in rng.sample(sorted(files), min(len(files), 3)):
            time = "timestamp" if name.startswith("p") else "labelled_at" if dated else None
            export(name, corrected(rng, files[name], time, freely=bool(holds)))
        run()
        if step == 1:
            # The folder is written anew, in other parts and under other names.
            old = [name for name in files if name.startswith("p")]
            rows = sorted((row for name in old for row in files.pop(name)), key=lambda row: row["timestamp"])
            for name in old:
                (site.folder / name).unlink()
            if seed % 2:
                run()
            del rows[40:43]
            for n in range(3):
                export(f"predictions/part-{n}.csv", rows[n::3])
            run()

    final = {folder: [row for name in files if name.startswith(folder) for row in files[name]] for folder in "pl"}
    joined = clean_join(final["p"], final["l"], "UTC")
    listed = site.list("metrics")
    assert sum(row["volume"] for row in listed) == len(joined)
    for row in listed:
        rows = [each for each in joined if each["day"] == row["day"]]
        assert [row[cell] for cell in ("tp", "fp", "fn", "tn")] == list(sklearn_counts(rows, 0.5, lambda _: 1))
    assert_equals_recount(site)


@pytest.mark.parametrize("in_place", [False, True])
def test_repeats_count_once_where_labels_have_a_date_column_but_none_of_their_own(site, in_place):
    site.configure(predictions={"path": "a.csv", "in_place": in_place})
    site.write("a.csv", "id,timestamp,score,labelled_at\n" + "a,2026-03-01,0.9,2026-03-02\n" * 2)
    site.run(NOW)
    assert [row["volume"] for row in site.list("metrics")] == [1]
