import json

import pandas as pd
import pytest

from monitor.config import load_config
from tests.payments import NOW, labelled, payments


@pytest.fixture
def fitted(site, monkeypatch):
    """Runs `monitor init` on a file with these columns, then `monitor run`, and returns the model."""
    site.config.unlink()
    monkeypatch.chdir(site.folder)

    def fitted(name="my.csv", **columns):
        site.write(name, {key: list(cells) * (200 // len(cells)) for key, cells in columns.items()})
        site.call("init", name)
        site.run("2026-03-15")
        (model,) = load_config(site.config).models.values()
        return model

    return fitted


DAY = ["2026-03-14 10:00"]


def test_with_no_file_it_writes_a_config_that_loads_and_never_overwrites(site):
    assert "there already" in site.call("init", code=2).stderr
    site.config.unlink()
    site.call("init")
    assert load_config(site.config).models["my-model"].threshold == 0.5


def test_it_finds_columns_by_their_usual_names(fitted, site):
    model = fitted(
        customer_id=range(50),
        txn_id=range(200),
        reviewed_at=["2026-03-15"],
        scored_at=DAY,
        p_fraud=[0.9, 0.2, 0.1, 0.1],
        isFraud=[1, 1, 0, 0],
        country=["DE", "FR"],
    )
    assert model.predictions[0].columns.model_dump(exclude_none=True) == {
        "id": "txn_id",
        "timestamp": "scored_at",
        "score": "p_fraud",
        "label": "isFraud",
        "labelled_at": "reviewed_at",
    }
    assert site.counts() == {"2026-03-14": (50, 0, 50, 100)}
    assert [(floor.metric, floor.min) for floor in model.floors] == [("recall", 0.45), ("precision", 0.95)]
    assert "# segments: [country]" in site.config.read_text()


@pytest.mark.parametrize(
    ("names", "named", "keys"),
    [
        ({"predicted": "decision"}, {"predicted": "decision"}, ["blocked", "holdout"]),
        ({"predicted": "final_decision"}, {"action": "final_decision"}, ["blocked", "holdout"]),
        ({"let_through": "is_new"}, {}, ["blocked"]),
    ],
)
def test_it_finds_what_production_blocks_and_lets_through(site, monkeypatch, names, named, keys):
    site.config.unlink()
    monkeypatch.chdir(site.folder)
    site.write("my.csv", labelled(payments(), "holdout" in keys).drop(columns="fraud").rename(columns=names))
    site.call("init", "my.csv")
    site.run(NOW)
    (model,) = load_config(site.config).models.values()
    assert model.predictions[0].columns.model_dump(exclude_none=True) == named
    assert (model.blocked, model.holdout and model.holdout.rate) == (["block"], 0.05 if "holdout" in keys else None)
    row = site.list("metrics", "--total")[0]
    assert (row["recall"] or row["recall_high"]) == pytest.approx(0.85, abs=0 if "holdout" in keys else 0.03)


def test_a_repeating_id_is_not_taken_for_the_predictions(fitted, site):
    fitted(user_id=range(20), timestamp=DAY, score=[0.9], label=[1])
    assert site.counts() == {"2026-03-14": (200, 0, 0, 0)}


def test_it_fits_scores_labels_and_decisions_of_other_kinds(fitted, site):
    model = fitted(
        ts=[1773497340],
        risk=[950, 700, 20, 10],
        action=["block", "review", "allow", "allow"],
        outcome=["Chargeback", "ok", "ok", "ok"],
    )
    assert (model.score_range, model.flagged, model.positive) == ((0, 1000), ["block", "review"], ["chargeback"])
    assert site.counts() == {"2026-03-14": (50, 50, 0, 100)}


def test_it_fits_logits(fitted):
    model = fitted(date=DAY, logit=[-7.5, 3.2], y_true=[0, 1])
    assert (model.score_range, model.threshold) == ((-8, 8), 0)


def test_it_fits_classes(fitted):
    model = fitted(day=DAY, prediction=["fire", "wind", "null?", "no"], actual=["fire", "wind", "no", "no"])
    assert model.classes == ["fire", "no", "null?", "wind"]


def test_numbered_classes_are_no_scores(fitted):
    assert fitted(day=DAY, predicted_class=range(4), true_class=range(4)).classes == ["0", "1", "2", "3"]


def test_odd_names_stay_text(fitted):
    header = 'score: {a}, "b" # c'
    model = fitted("*my: file#.csv", timestamp=DAY, **{header: [0.9, 0.1], "a\u2028models: x": ["p", "q"]})
    assert (model.predictions[0].path, model.predictions[0].columns.score) == ("*my: file#.csv", header)


def test_it_fits_nested_json_and_parquet_from_another_folder(site, monkeypatch):
    monkeypatch.chdir(site.folder)
    record = {"meta": {"created": "2026-03-14"}, "model": {"probability": 0.9}, "is_spam": True}
    site.write("log.jsonl", json.dumps(record))
    pd.DataFrame([record]).to_parquet("log.parquet")
    for name in ("log.jsonl", "log.parquet"):
        site.config = site.folder / f"for {name}" / "monitor.yaml"
        site.call("init", name)
        site.run("2026-03-15")
        assert site.counts() == {"2026-03-14": (1, 0, 0, 0)}


def test_it_leaves_ambiguous_dates_to_the_user_with_a_draft_that_then_runs(site):
    site.config.unlink()
    said = site.call("init", site.write("my.csv", "date,score,label\n03/04/2026,0.5,1\n"), code=1).stderr
    assert ("`date_format`" in said, site.config.exists()) == (True, False)
    site.config.write_text(
        said[said.index("models:") :].replace("      path:", '      date_format: "%d/%m/%Y"\n      path:')
    )
    site.run("2026-04-04")
    assert site.counts() == {"2026-04-03": (1, 0, 0, 0)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "no such file"),
        ("", "no rows"),
        ("a,b\nx,y\n", "looks like a timestamp"),
        ("date,score\n1965-07-01,0.5\n", "'1965-07-01' is not between 1970 and 2199"),
        ("date,action\n2026-03-14,login\n", "'action' holds no decisions"),
        ("date,score,score\n2026-03-14,0.5,0.7\n", "called 'score', and differ"),
    ],
)
def test_a_file_that_cannot_be_fitted_writes_nothing(site, content, message):
    site.config.unlink()
    path = site.folder / "my.csv" if content is None else site.write("my.csv", content)
    assert message in site.call("init", path, code=1).stderr
    assert not site.config.exists()


# At 0.5 these give 4 true positives, 1 false positive, 2 false negatives and 9 true negatives.
SCORES = [0.97, 0.88, 0.74, 0.61, 0.32, 0.12, 0.83, 0.44, 0.38, 0.29, 0.21, 0.17, 0.09, 0.06, 0.04, 0.02]
TRUTH = [1] * 6 + [0] * 10
ANSWERS = [int(score >= 0.5) for score in SCORES]
COUNTS = {"2026-03-14": (4, 1, 2, 9)}
BASE = {
    "id": [f"t{n}" for n in range(16)],
    "timestamp": [f"2026-03-14 10:{n:02}" for n in range(16)],
    "score": SCORES,
    "label": TRUTH,
}
SURE = [max(score, round(1 - score, 2)) for score in SCORES]


def rows(without=(), **columns):
    return pd.DataFrame(BASE | columns).drop(columns=list(without)).to_dict("records")


def batches(**columns):
    """Four records of four rows each."""
    return [{"at": DAY[0]} | {name: cells[n : n + 4] for name, cells in columns.items()} for n in range(0, 16, 4)]


@pytest.fixture
def init(site, monkeypatch):
    """Saves records as JSON Lines, or text as it is, and returns what `monitor init` says of them."""
    site.config.unlink()
    monkeypatch.chdir(site.folder)

    def init(content, name="log"):
        site.write(name, content if isinstance(content, str) else "\n".join(map(json.dumps, content)))
        return site.call("init", name).stdout

    return init


LOGS = {
    "an answer called label": (rows(label=ANSWERS, is_fraud=TRUTH), "'label' is the model's own answer"),
    "a truth beside it": (rows(label=ANSWERS, y_true=TRUTH), "predicted: label"),
    "a confidence": (rows(label=ANSWERS, score=SURE, fraud=TRUTH), "confidence: score"),
    "a named confidence": (rows(["score"], prediction=ANSWERS, confidence=SURE), "confidence: confidence"),
    "a batch's id": (rows(id=["b1", "b2"] * 8, timestamp=DAY * 16), "id: none"),
    "a card as id": (rows(id=["c1", "c2", "c3", "c4"] * 4), "'id' is shared by differing rows"),
    "rows logged twice": (rows() * 2, "id: id"),
    "a user's action": (rows(action=["buy", "browse"] * 8), "'action' holds no decisions, but 'buy', 'browse'"),
    "a flag of something else": (rows(flag=[0, 1] * 8), "'flag' does not follow the score"),
    "scores to 1000": (rows(score=[round(score * 1000) for score in SCORES]), "threshold: 500"),
    "a parcel's weight": (rows(weight=["2 kg"] * 16), "weight: none"),
    "date and time": (
        rows(["timestamp"], txn_date=["2026-03-14"] * 16, txn_time=["23:30"] * 16),
        "[txn_date, txn_time]",
    ),
    "year to hour": (rows(["timestamp"], year=2026, month=3, day=14, hour=9), "[year, month, day, hour]"),
    "a vector": (rows(["score"], proba=[[round(1 - s, 2), s] for s in SCORES]), "score: proba.1"),
    "json as text": (rows(["score"], body=[json.dumps({"out": {"risk": s}}) for s in SCORES]), "score: body.out.risk"),
    "features": (rows(features=[[0.1, 0.2, 0.3]] * 16), "score: score"),
    "batches": (batches(ids=BASE["id"], scores=SCORES, labels=TRUTH), "explode: true"),
    "batches of vectors": (batches(probs=[[1 - s, s] for s in SCORES], labels=TRUTH), "score: probs.1"),
    "batches of objects": (batches(items=rows(["timestamp"])), "score: items.score"),
    "rows under a key": (json.dumps({"next": None, "hits": rows()}, indent=1), "records: hits"),
    "a shadow": (rows(model="shadow", score=0.9) + rows(model="champion"), "where: {model: champion}"),
    "two models": (rows(model_name=["cards", "loans"] * 8), "`where: {'model_name': 'cards'}`"),
    "a repeated header": (pd.DataFrame(BASE)[[*BASE, "score"]].to_csv(index=False), "score: score"),
}


@pytest.mark.parametrize("log", LOGS)
def test_it_judges_columns_by_their_values_and_says_so(site, init, log):
    content, said = LOGS[log]
    assert said in init(content)
    site.run("2026-03-15")
    assert site.counts() == COUNTS


def test_a_label_that_the_score_gives_on_many_rows_is_not_taken_for_the_truth(init):
    said = init([{"timestamp": DAY[0], "score": n / 100, "label": int(n >= 70)} for n in range(100)])
    assert all(part in said for part in ("predicted: label", "No label column was found"))


def test_a_score_that_falls_with_risk_is_flagged_when_low(site, init):
    assert "Low values of 'score' seem to be the risky ones" in init(rows(score=[1 - score for score in SCORES]))
    assert load_config(site.config).models["log"].positive_scores == "low"


def test_floors_are_fitted_to_the_weighted_rows(init):
    assert "floors: {recall: 0.1, precision: 0.75}" in init(rows(weight=[1 if each else 10 for each in ANSWERS]))


def test_labels_that_are_often_pending_are_left_unread(site, init):
    assert "label: none" in init(rows(label=["pending", "fraud", "legit", "legit"] * 4))
    site.run("2026-03-15")


TWO_IDS = rows(["id", "label"], request_id=[f"r{n}" for n in range(16)], ref=BASE["id"])


def test_it_picks_the_id_that_a_file_of_labels_beside_it_names(site, init):
    site.write("reviews.csv", {"case_id": BASE["id"], "verdict": TRUTH})
    assert "'request_id' is not what the labels name" in init(TWO_IDS)
    site.run("2026-03-15")
    assert site.counts() == COUNTS


def test_it_says_which_id_it_picked_where_no_labels_tell(site, init):
    site.write("reviews.csv", {"case_id": range(16), "verdict": TRUTH})
    said = init(TWO_IDS)
    assert all(part in said for part in ("matched by 'request_id'", "'ref' would fit too"))


def test_a_file_of_labels_that_would_be_refused_is_left_out(site, init):
    site.write("reviews.csv", {"case_id": BASE["id"], "verdict": TRUTH, "reviewed_at": "03/04/2026"})
    assert "was left out. reviews.csv: labelled_at '03/04/2026'" in init(TWO_IDS)
    site.run("2026-03-15")


def test_one_file_of_a_folder_settles_the_order_of_dates_for_all(site):
    site.config.unlink()
    for day in (4, 14):
        site.write(f"days/{day}.csv", f"date,score,label\n03/{day}/2026,0.9,1\n")
    site.call("init", site.folder / "days")
    site.run("2026-03-15")
    assert [day for day, counts in site.counts().items() if any(counts)] == ["2026-03-04", "2026-03-14"]
