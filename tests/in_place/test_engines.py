"""Every engine gives the tallies that stored rows give, and scikit-learn's counts."""

import random
from datetime import timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pytest

from tests.history.test_any_order import NOW, THRESHOLDS, ZONES, clean_join, simulate, sklearn_counts
from tests.in_place.comparing import at, predictions_on

# Trino takes seconds over the smallest join, so it gets a third of the zones.
CASES = [(engine, *case) for engine in ("duckdb", "postgresql") for case in enumerate(ZONES)]
CASES += [("trino", 1, "America/New_York"), ("trino", 3, "Australia/Lord_Howe")]


@pytest.mark.parametrize(("warehouse", "seed", "zone"), CASES, indirect=["warehouse"])
def test_messy_rows_give_sklearns_counts_and_the_stored_tallies(pair, seed, zone):
    rng = random.Random(seed)
    predictions, labels = simulate(rng, zone)
    pair.put("scores", predictions + rng.sample(predictions, 25))
    pair.put("verdicts", labels + rng.sample(labels, 25))
    pair.configure({"scores": {}}, {"verdicts": {}}, {"timezone": zone}, thresholds=THRESHOLDS, segments=["country"])
    pair.check(NOW)

    joined = clean_join(predictions, labels, zone)
    listed = pair.site.list("metrics") + pair.site.list("metrics", "--by", "country")
    assert {row["day"] for row in listed} == {row["day"] for row in joined}
    for row in listed:
        rows = [r for r in joined if row["day"] == r["day"] and row["segment"] in (None, r["country"])]
        counts = [row[cell] for cell in ("tp", "fp", "fn", "tn")]
        assert counts == pytest.approx(sklearn_counts(rows, row["threshold"], lambda r: r["weight"]))


def test_every_type_of_time_is_read_as_it_is_when_stored(pair):
    # Around the hour that New York skips, and a microsecond either side of its midnight.
    moments = [at(8, 6.5), at(8, 7.5), at(9, 4), at(9, 4) - timedelta(microseconds=1), at(10, 1)]
    spellings = {
        "zoned": lambda moment: moment,
        "clock": lambda moment: moment.astimezone(ZoneInfo("America/New_York")).replace(tzinfo=None),
        "dated": lambda moment: moment.date(),
        "seconds": lambda moment: int(moment.timestamp()),
        "millis": lambda moment: int(moment.timestamp() * 1000),
        "nanos": lambda moment: int(moment.timestamp()) * 10**9,
        "fractions": lambda moment: moment.timestamp(),
    }
    for name, spell in spellings.items():
        pair.put(name, [{"timestamp": spell(moment), "score": 0.7, "kind": name} for moment in moments])
    pair.configure({name: {} for name in spellings}, top={"timezone": "America/New_York"}, segments=["kind"])
    pair.check("2026-03-10T12:00Z")
    # The second run filters each type's raw column.
    pair.check("2026-03-10T13:00Z")
    assert sum(row["volume"] for row in pair.site.list("metrics")) == 35


def test_scores_on_an_edge_are_flagged_whatever_their_type(pair):
    written = [f"{n / 100}" for n in range(-1, 102)] + ["0.575", "0.7312346", "0.7312345", "0.28999999"]
    written += ["0.0001", "0.0007", "0.007", "0.015", "0.975", "0.9985", "0.9999"]
    narrow = np.array(written, np.float32)
    around = [*narrow, *np.nextafter(narrow, np.float32(2)), *np.nextafter(narrow, np.float32(-2)), np.nan]
    wide = np.array(written, float)
    tables = {
        "narrow": (list(map(float, around)), pa.float32()),
        "wide": ([*wide, *np.nextafter(wide, 2), *np.nextafter(wide, -2), 1e-200, np.nan, None], pa.float64()),
        "fixed": (list(map(Decimal, written)), pa.decimal128(30, 20)),
        "whole": ([0, 1, None], pa.int32()),
    }
    for name, (scores, kind) in tables.items():
        pair.put(name, [{"timestamp": at(2), "score": score, "kind": name} for score in scores], score=kind)
    pair.configure({name: {} for name in tables}, threshold=0.7, thresholds=[0.29, 0.575, 0.7312346], segments=["kind"])
    pair.check(NOW)
    flagged = {r["segment"]: r["flagged"] for r in pair.site.list("metrics", "--by", "kind") if r["live"]}
    assert flagged["fixed"] == 37


def test_sources_with_their_own_names_and_types_are_joined_where_they_lie(pair):
    log = [
        {"Txn ID": n, "Scored_At": at(2, n), "P": n / 20, "Model": model, "Shard": n % 2, "Tier": n % 3}
        for n in range(20)
        for model in (" Card", "other")
    ]
    pair.put("log", log)
    pair.put("unnamed", [{"timestamp": at(3), "score": 0.6, "label": 1.0, "tier": None}] * 3, tier=pa.string())
    pair.put(
        "reviews", [{"id": f" {n}.0", "label": n > 15, "labelled_at": at(3), "weight": 2.0} for n in range(12, 20)]
    )
    pair.put("reports", [{"id": str(n), "verdict": word} for n, word in enumerate(["Spam ", "HAM", "1.0", "", "n/a"])])
    pair.put("chargebacks", [{"id": float(n), "labelled_at": at(20)} for n in (6, 12, 99)])
    columns = {"id": "txn_id", "timestamp": "scored_at", "score": "p"}
    pair.configure(
        {"log": {"columns": columns, "where": {"model": "card", "shard": 0}}, "unnamed": {}},
        {"reviews": {}, "reports": {"columns": {"label": "verdict"}}, "chargebacks": {"every_row": "positive"}},
        segments=["tier"],
    )
    pair.check(NOW)
    # Of five flags one is charged back, and three weighted reviews stand for the other four.
    assert pair.site.counts() == {"2026-03-02": (3.666667, 1.333333, 3, 0), "2026-03-03": (3, 0, 0, 0)}


@pytest.mark.parametrize(
    ("columns", "keys"),
    [
        ({}, {"flagged": ["block", "review"], "blocked": ["block"], "holdout": {"column": "let_through", "rate": 0.1}}),
        ({"action": "done", "threshold": "cut"}, {"flagged": ["block", "review"]}),
        (
            {"action": "done", "threshold": "cut", "predicted": "label"},
            {"blocked": "block", "flagged": ["true", "block"]},
        ),
        ({"predicted": "none"}, {"blocked": 0.9}),
    ],
    ids=["holdout", "shadow", "blocked action", "blocked score"],
)
def test_decisions_actions_and_labels_in_the_row_come_out_as_when_stored(pair, columns, keys):
    rng = random.Random(1)
    rows = [
        row
        | {
            "predicted": rng.choice(["Block", "review", "allow", None, ""]),
            "let_through": rng.choice([True, False, None]),
            "done": rng.choice(["Block", "review", "allow", None]),
            "cut": rng.choice([0.1, 0.9, 0.95, None]),
            "label": rng.choice([True, False, None]),
            "labelled_at": rng.choice([None, at(5), at(19)]),
            "amount": rng.choice([19.99, 5, None]),
        }
        for row in predictions_on([2, 3, 4], 40)
    ]
    # Repeats at the very same time, which only the order of their values can settle.
    rows += [row | {"predicted": rng.choice(["block", "allow", "zero"]), "amount": 7} for row in rows[::3]]
    pair.put("scores", rows, amount=pa.float32(), score=pa.float32(), cut=pa.float32())
    pair.configure({"scores": {"columns": columns}}, threshold={"2026-01-01": 0.95, "2026-03-03": 0.5}, **keys)
    assert "share an id and a time with a different one" in pair.check(NOW, code=1)


def test_classes_come_out_as_when_stored(pair):
    rng = random.Random(2)
    kinds = ["fire", "Water", "wind"]
    rows = [{"timestamp": at(2), "predicted": rng.choice(kinds), "label": rng.choice(kinds)} for _ in range(50)]
    pair.put("scores", rows)
    pair.configure({"scores": {}}, threshold=None, classes=kinds)
    pair.check(NOW)


def test_bad_rows_are_left_out_as_when_stored_and_reported_once(pair):
    rows = predictions_on([2, 3], 100, label="fraud", weight=1.0)
    faults = [{"label": "maybe"}, {"label": "it's 50%"}, {"id": " "}, {"timestamp": None}, {"score": float("inf")}]
    for row, fault in zip(rows[::20], [*faults, {"weight": -1.0}], strict=False):
        row |= fault
    pair.put("scores", rows)
    pair.configure({"scores": {}})
    assert "left out" in pair.check("2026-03-03T23:00Z", code=1)
    assert sum(row["volume"] for row in pair.site.list("metrics")) == 194
    pair.site.run("2026-03-03T23:30Z")


def test_currencies_and_refunds_are_counted_as_when_stored(pair):
    sums = [(2000.0, "JPY"), (-90.0, "eur "), (None, "XXX"), (7.0, None)]
    rows = predictions_on([1, 2], label=1)
    pair.put("scores", [row | {"amount": a, "ccy": c} for row, (a, c) in zip(rows, sums * 2, strict=True)])
    source = {"scores": {"columns": {"currency": "ccy"}}}
    pair.configure(source)
    assert "amounts are in EUR, JPY" in pair.check(at(2, 23).isoformat(), code=1)
    pair.configure(source, rates={"EUR": 1, "JPY": 0.005, "(empty)": 2})
    pair.check(at(2, 23).isoformat())
    [total] = pair.site.list("metrics", "--total")
    assert (total["amount_caught"], total["amount_missed"]) == (200, 28)


def test_where_takes_lists_and_not_and_keeps_empty_cells_under_not(pair):
    cells = [(4837, "open"), (10, None), (10, " Withdrawn"), (13, "open"), (None, "open"), (4837, "won")]
    rows = predictions_on([1], each=6)
    pair.put("scores", [row | {"reason": r, "status": s} for row, (r, s) in zip(rows, cells, strict=True)])
    where = {"reason": [10, "4837", "other"], "status": {"not": ["withdrawn", "won"]}, "score": {"not": "high"}}
    pair.configure({"scores": {"where": where}})
    pair.check(at(1, 23).isoformat())
    assert [(row["volume"], row["flagged"]) for row in pair.site.list("metrics")] == [(2, 2)]
