"""Every count and ratio of `monitor metrics`, on seeded random data, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics as sk

NOW = "2026-04-01"
DAYS = ["2026-03-01", "2026-03-02", "2026-03-03", "2026-03-04"]
SCALES = {"unit": (0, 1), "points": (0, 999), "logits": (-10, 10)}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:sklearn")


def random_rows(rng, low=0, high=1, size=240):
    """Scores on a coarse grid, so that many tie with a threshold. The last two days have one class each."""
    day = rng.choice(DAYS, size)
    score = (low + (high - low) * rng.integers(-1, 22, size) / 20).round(2)
    return pd.DataFrame(
        {
            "id": np.arange(size),
            "timestamp": day,
            "score": np.where(rng.random(size) < 0.05, np.nan, score),
            "label": np.select([day == DAYS[2], day == DAYS[3]], [0, 1], rng.integers(0, 2, size)).astype(float),
            "amount": rng.lognormal(3, 1.5, size).round(2),
            "country": rng.choice(["DE", "FR", "NO", ""], size, p=[0.6, 0.3, 0.02, 0.08]),
        }
    )


def expected_figures(rows):
    """From the columns truth (NaN if unknown), flagged, weight and amount."""
    known = rows[rows.truth.notna()]
    figures = {"volume": len(rows), "flagged": rows.flagged.sum(), "unlabelled": len(rows) - len(known)}
    if known.empty:
        return figures | {"tp": 0, "fp": 0, "fn": 0, "tn": 0, "recall": None, "accuracy": None}
    pair = known.truth.astype(int), known.flagged.astype(int)
    weighted = {"sample_weight": known.weight, "labels": [0, 1]}
    tn, fp, fn, tp = sk.confusion_matrix(*pair, **weighted).ravel()
    precision, recall, f1, _ = sk.precision_recall_fscore_support(*pair, **weighted, zero_division=np.nan)
    worth = sk.confusion_matrix(*pair, sample_weight=known.weight * known.amount, labels=[0, 1])
    figures |= {
        **{"tp": tp, "fp": fp, "fn": fn, "tn": tn, "precision": precision[1], "recall": recall[1], "f1": f1[1]},
        **{"fpr": 1 - recall[0], "fnr": 1 - recall[1]},
        "accuracy": sk.accuracy_score(*pair, sample_weight=known.weight),
        "baseline_accuracy": known.groupby("truth").weight.sum().max() / known.weight.sum(),
        **{"amount_caught": worth[1, 1], "amount_missed": worth[1, 0], "amount_wrongly_flagged": worth[0, 1]},
        "amount_recall": worth[1, 1] / worth[1].sum() if worth[1].sum() else None,
        "cost": 5 * fp + worth[1, 0],
    }
    return {name: None if value != value else value for name, value in figures.items()}


def rows_behind(listed, rows):
    for name, column in (("day", "timestamp"), ("segment", "country")):
        rows = rows if listed[name] is None else rows[rows[column] == listed[name]]
    return rows


def check(site, rows, *arguments):
    """`rows.live` is what production decided."""
    listing = site.list("metrics", *arguments)
    assert sum(row["volume"] for row in listing if row["live"] or "--threshold" in arguments) == len(rows)
    for listed in listing:
        part = rows_behind(listed, rows)
        flagged = part.live if listed["threshold"] is None else part.score >= listed["threshold"]
        expected = expected_figures(part.assign(flagged=flagged))
        assert {name: listed[name] for name in expected} == approx(expected, abs=1e-6), (arguments, listed)
        assert listed["unscored"] == part.score.isna().sum()
        assert not listed["live"] or flagged.equals(part.live)


@pytest.mark.parametrize(
    ("seed", "scale", "unlabelled", "weights", "live", "holdout"),
    [
        (1, "unit", "unknown", (), "plain", False),
        (2, "points", "negative", ("predictions",), "dated", False),
        (3, "logits", "unknown", ("labels",), "recorded", False),
        (4, "unit", "negative", (), "plain", True),
        (5, "points", "unknown", ("predictions", "labels"), "recorded", True),
        (6, "logits", "as_predicted", (), "dated", True),
    ],
)
def test_two_classes(site, seed, scale, unlabelled, weights, live, holdout):
    rng, (low, high) = np.random.default_rng(seed), SCALES[scale]
    rows = random_rows(rng, low, high)
    size, (first, second, edge) = len(rows), (round(low + (high - low) * at, 2) for at in (0.55, 0.3, 0.7))
    rows.loc[rng.random(size) < 0.2, "label"] = np.nan
    model = {"threshold": first, "score_range": [low, high], "unlabelled": unlabelled, "segments": ["country"]}
    in_force = first
    if live == "dated":
        model["threshold"] = {DAYS[0]: first, DAYS[1]: second}
        in_force = np.where(rows.timestamp == DAYS[0], first, second)
    decided, weight = rows.score >= in_force, np.ones(size)
    if live == "recorded":
        model["flagged"] = ["block", "review"]
        rows["predicted"] = rng.choice(["block", "Review", "allow", ""], size)
        decided = decided.where(rows.predicted == "", rows.predicted != "allow")
    truth = rows.label.fillna({"unknown": np.nan, "negative": 0, "as_predicted": decided * 1.0}[unlabelled])
    if "predictions" in weights:
        rows["weight"] = weight = rng.choice([0.5, 1, 20], size)
    if holdout:
        model["holdout"] = {"column": "let_through", "rate": 0.25}
        blocked = decided
        if live == "recorded":
            model["blocked"], blocked = model["flagged"], decided & (rows.predicted != "")
        rows["let_through"] = blocked & (rng.random(size) < 0.25)
        truth, weight = truth.mask(blocked & ~rows.let_through), weight * np.where(blocked, 4, 1)
    logged = rows
    if "labels" in weights:
        model["labels"], label_weight = "labels.csv", rng.choice([1.5, 2.5, 50], size)
        site.write("labels.csv", rows[["id", "label"]].assign(weight=label_weight).dropna())
        logged, weight = rows.drop(columns="label"), weight * np.where(rows.label.notna(), label_weight, 1)
    site.configure(costs={"fp": 5, "fn": "amount"}, **model)
    site.write("predictions/a.csv", logged.sample(frac=1, random_state=seed))
    site.run(NOW)

    rows = rows.assign(truth=truth, live=decided, weight=weight)
    check(site, rows)
    check(site, rows, "--total")
    check(site, rows, "--by", "country", "--total")
    check(site, rows, "--threshold", edge)
    check(site, rows, "--threshold", edge + 0.0007, "--total")
    check(site, rows, "--threshold", edge, "--by", "country", "--total")
    check(site, rows[rows.timestamp == DAYS[1]], "--by", "country", "--from", DAYS[1], "--to", DAYS[1])
    for listed in site.list("thresholds", "--now", NOW)[::20]:
        expected = expected_figures(rows.assign(flagged=rows.score >= listed["threshold"]))
        assert {name: listed[name] for name in expected} == approx(expected, abs=1e-6)
    mistaken = rows[rows.truth.notna() & (rows.truth != rows.live)].sort_values("amount", ascending=False)
    assert [int(case["id"]) for case in site.list("cases", "--now", NOW)] == mistaken.id.tolist()


@pytest.mark.parametrize(("seed", "weighted"), [(1, False), (2, True)])
def test_many_classes(site, seed, weighted):
    rng, classes = np.random.default_rng(seed), ["billing", "fraud", "other", "rare"]
    rows = random_rows(rng).drop(columns="score")
    for column in ("label", "predicted"):
        rows[column] = rng.choice(classes, len(rows), p=[0.5, 0.3, 0.18, 0.02])
    rows["weight"] = rng.choice([0.5, 1, 20], len(rows)) if weighted else 1
    site.configure(threshold=None, classes=classes, segments=["country"])
    site.write("predictions/a.csv", rows)
    site.run(NOW)

    for arguments in ((), ("--total",), ("--by", "country", "--total")):
        for listed in site.list("metrics", *arguments):
            part = rows_behind(listed, rows)
            one = part.assign(truth=part.label == listed["class"], flagged=part.predicted == listed["class"])
            expected = expected_figures(one)
            del expected["cost"]
            given = {"y_true": part.label, "y_pred": part.predicted, "sample_weight": part.weight}
            expected["overall_accuracy"] = sk.accuracy_score(**given)
            for kind in ("macro", "micro", "weighted") if listed["class"] == classes[0] else ():
                found = sk.precision_recall_fscore_support(**given, labels=classes, average=kind, zero_division=np.nan)
                expected |= dict(zip((f"{kind}_precision", f"{kind}_recall", f"{kind}_f1"), found[:3], strict=True))
            assert {name: listed[name] for name in expected} == approx(expected, abs=1e-6), listed
    matrix = sk.confusion_matrix(rows.label, rows.predicted, labels=classes, sample_weight=rows.weight)
    assert [cell["count"] for cell in site.list("matrix")] == approx(matrix.ravel().tolist())
    assert {int(case["id"]) for case in site.list("cases")} == set(rows.id[rows.label != rows.predicted])
