"""The replay benchmark, on a small simulated pair of files."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.replay import main

START, DAYS, DROP = pd.Timestamp("2026-01-05"), 63, 42
FILES = ["scores.csv", "frauds.csv", "--threshold", "0.5", "--every-row", "positive", "--columns", "timestamp=at"]


@pytest.fixture
def cases(site, monkeypatch):
    """Recall falls from 0.9 to 0.4. Catches are confirmed within a day, and misses within ten."""
    rng, day = np.random.default_rng(0), np.repeat(np.arange(DAYS), 100)
    fraud = rng.random(len(day)) < 0.4
    flagged = rng.random(len(day)) < np.where(fraud, np.where(day < DROP, 0.9, 0.4), 0.1)
    at = START + pd.to_timedelta(day + rng.random(len(day)), "D").floor("s")
    known = at + pd.to_timedelta(rng.random(len(day)) * np.where(flagged, 1, 10), "D").floor("s")
    score = (0.5 * flagged + 0.49 * rng.random(len(day))).round(4)
    cases = pd.DataFrame({"id": np.arange(len(day)), "at": at, "score": score, "day": day, "known": known})
    site.write("scores.csv", cases[["id", "at", "score"]])
    site.write("frauds.csv", cases.loc[fraud, ["id", "known"]])
    monkeypatch.chdir(site.folder)
    return cases[fraud].assign(caught=flagged[fraud])


def test_each_date_has_only_the_labels_known_by_then(cases, capsys):
    main([*FILES, "--label-columns", "labelled_at=known", "--days", "14", "--csv", "dates.csv"])
    dates, printed = pd.read_csv("dates.csv"), capsys.readouterr().out

    assert dates["day"].tolist() == list(range(14, DAYS + 1, 7))
    for date in dates.itertuples():
        period = cases[cases["day"].between(date.day - 14, date.day - 1)]
        assert date.final == pytest.approx(period["caught"].mean())
        known = period["known"] < START + pd.Timedelta(days=date.day)
        assert date.recall == pytest.approx(period["caught"][known].mean())
    estimated = dates.dropna(subset="recall_estimate")
    covered = estimated["final"].between(estimated["recall_estimate_low"], estimated["recall_estimate_high"])
    assert f"| Estimated | {(estimated['recall_estimate'] - estimated['final']).abs().mean():.4f} |" in printed
    assert f"held the final value on {covered.mean():.1%}" in printed
    assert f"Dates without an estimate: {len(dates) - len(estimated)} of {len(dates)}" in printed
    assert "1 alert at a floor of 0.8" in printed
    assert "| yes | Recall is " in printed


def test_a_model_of_a_config_is_replayed_and_its_database_left_alone(site, cases):
    predictions = {"path": "scores.csv", "columns": {"timestamp": "at"}}
    site.configure(
        predictions=predictions, labels={"path": "frauds.csv", "every_row": "positive"}, unlabelled="negative"
    )
    before = set(site.folder.iterdir())
    main(["--config", "monitor.yaml", "--delay", "7", "--days", "7", "--last-day", "14", "--csv", "dates.csv"])
    dates = pd.read_csv("dates.csv")

    assert dates["recall"].isna().all()
    assert dates["final"].tolist() == pytest.approx(cases.groupby(cases["day"] // 7)["caught"].mean()[:2].tolist())
    assert set(site.folder.iterdir()) - before == {site.folder / "dates.csv"}


def test_labels_without_a_date_are_refused(cases):
    with pytest.raises(SystemExit, match="some labels have no date"):
        main(FILES)
