import json

import pandas as pd
import pytest

from monitor.config import load_config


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


def test_it_leaves_ambiguous_dates_to_the_user(site):
    site.config.unlink()
    path = site.write("my.csv", "date,score\n03/04/2026,0.5\n")
    assert "Set `date_format`" in site.call("init", path).stdout
    assert load_config(site.config).models["my"].predictions[0].date_format is None


@pytest.mark.parametrize(
    ("content", "message"), [(None, "no such file"), ("", "no rows"), ("a,b\nx,y\n", "looks like a timestamp")]
)
def test_a_file_that_cannot_be_fitted_writes_nothing(site, content, message):
    site.config.unlink()
    path = site.folder / "my.csv" if content is None else site.write("my.csv", content)
    assert message in site.call("init", path, code=1).stderr
    assert not site.config.exists()
