"""Which predictions were wrong."""

import subprocess
import sys
from functools import partial
from itertools import product

import pytest

from tests.site import Site, day_of_counts

NOW = "2026-04-01"
PREDICTIONS = """id,timestamp,score,amount,country,label
caught,2026-03-20T10:00Z,0.9,900,DE,
small-miss,2026-03-20T10:00Z,0.1,5,DE,
big-miss,2026-03-21T10:00Z,0.4,700,FR,
unscored-miss,2026-03-21T10:00Z,,,FR,1
wronged,2026-03-22T10:00Z,0.5,80,DE,0
overturned,2026-03-22T10:00Z,0.2,60,DE,1
unknown,2026-03-22T10:00Z,0.9,50,DE,
old-miss,2026-01-05T10:00Z,0.1,9000,DE,1
"""
LABELS = """id,label,labelled_at
caught,1,2026-03-25
small-miss,1,2026-03-25
small-miss,fraud,2026-03-26
big-miss,1,2026-03-25
unscored-miss,1,2026-03-25
overturned,0,2026-03-25
"""


def load(site, **model):
    site.configure(segments=["country"], labels="labels.csv", **model)
    site.write("predictions/a.csv", PREDICTIONS)
    site.write("labels.csv", LABELS)
    site.run(NOW)


def ids(site, *arguments):
    return [row["id"] for row in site.list("cases", "--now", NOW, *arguments)]


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("loaded"))
    load(site)
    return site


def test_recent_mistakes_are_listed_once_each_largest_amount_first(each_site):
    load(each_site)
    assert ids(each_site) == ["big-miss", "wronged", "small-miss", "unscored-miss"]
    first, second, *_ = each_site.list("cases", "--now", NOW)
    assert (first["kind"], first["amount"], first["country"], first["label"]) == ("missed", 700, "FR", "positive")
    assert (second["kind"], second["timestamp"]) == ("wrongly_flagged", "2026-03-22T10:00:00+00:00")


def test_the_list_can_be_narrowed(loaded):
    assert ids(loaded, "--from", "2026-01-01", "--limit", 2) == ["old-miss", "big-miss"]
    assert ids(loaded, "--to", "2026-01-31") == ["old-miss"]
    assert ids(loaded, "--kind", "missed", "--segment", "country=DE") == ["small-miss"]
    assert ids(loaded, "--threshold", 0.15) == ["wronged", "overturned", "small-miss", "unscored-miss"]
    shown = loaded.call("cases", "--now", NOW, "--limit", 1).stdout
    assert "3 missed and 1 wrongly flagged" in shown and "These are the first 1." in shown


def test_a_flag_that_no_label_confirms_is_listed_without_one(site):
    load(site, unlabelled="negative")
    labels = {row["id"]: row["label"] for row in site.list("cases", "--kind", "wrongly_flagged")}
    assert labels == {"wronged": "negative", "unknown": None}


def test_days_are_those_of_the_configs_zone(site):
    site.configure(top={"timezone": "Asia/Tokyo"})
    site.write("predictions/a.csv", "id,timestamp,score,label\na,2026-03-01T14:59Z,0,1\nb,2026-03-01T15:00Z,0,1\n")
    site.run(NOW)
    assert ids(site, "--from", "2026-03-02") == ["b"]


def test_users_text_stays_text_and_never_replaces_a_column(site):
    site.configure(segments=["kind"])
    site.write("predictions/a.csv", "id,timestamp,score,label,kind\n=1+1,2026-03-01,0,1,card\n")
    site.run(NOW)
    (row,) = site.list("cases")
    assert (row["kind"], row["segment_kind"]) == ("missed", "card")
    assert ",'=1+1," in site.call("cases", "--format", "csv").stdout


def test_no_mistakes_is_an_empty_listing(site):
    site.write("predictions/a.csv", day_of_counts("2026-03-01", tn=3))
    site.run(NOW)
    assert ids(site) == []
    assert site.call("cases", "--format", "csv").stdout.startswith("model,id,kind,")


@pytest.mark.parametrize("arguments", [("--limit", 0), ("--segment", "DE"), ("--segment", "land=DE"), ("--class", "a")])
def test_a_wrong_option_is_a_usage_error(loaded, arguments):
    assert "Error" in loaded.call("cases", *arguments, code=2).stderr


def test_only_cases_needs_duckdb_and_nothing_needs_pandas(loaded):
    program = (
        "import sys; from monitor.cli import main\n"
        "for name in ('segments', 'thresholds', 'matrix', 'metrics', 'cases'):\n"
        "    main([name], standalone_mode=False)\n"
        "    print('imported', sorted({'duckdb', 'pandas'} & set(sys.modules)))"
    )
    shown = subprocess.run(
        [sys.executable, "-c", program], cwd=loaded.folder, capture_output=True, text=True, check=True
    )
    imported = [line for line in shown.stdout.splitlines() if line.startswith("imported")]
    assert imported == [*["imported []"] * 4, "imported ['duckdb']"]


def test_the_python_api_gives_the_same_answers(loaded):
    with loaded.open() as monitor:
        assert monitor.cases(kind="missed", limit=1, now=NOW).id.tolist() == ["big-miss"]
        assert monitor.matrix(now=NOW)["count"].tolist() == [1, 4, 1, 1]
        assert monitor.tiers(now=NOW).tier.tolist() == ["allow", "block"]
        assert set(monitor.segments(now=NOW).segment) == {"DE", "FR"}
        assert monitor.compare("DE", "FR", by="country", now=NOW).side.tolist()[:3] == ["DE", "FR", "difference"]
        curve = monitor.thresholds(now=NOW)
        assert len(curve) == 125 and curve.attrs["notes"][1].startswith("As run: ")


def test_a_limit_finds_mistakes_that_lie_under_thousands_of_larger_catches(each_site):
    rows = day_of_counts("2026-03-01", tp=2500, amount=100) + day_of_counts("2026-03-01", fn=2500, amount=1)
    each_site.write("predictions/a.csv", rows)
    each_site.run(NOW)
    assert ids(each_site, "--limit", 2) == [rows[-1]["id"], rows[-2]["id"]]


@pytest.mark.parametrize("unlabelled", ["negative", "as_predicted"])
def test_a_filter_or_a_limit_only_picks_from_the_whole_list(site, unlabelled):
    rows = [row for country in ("DE", "ÅX") for row in day_of_counts("2026-03-01", 3, 4, 3, 2, country=country)]
    site.write("predictions/a.csv", [row | {"label": None} if n % 2 else row for n, row in enumerate(rows)])
    site.configure(segments=["country"], thresholds=[0.85], unlabelled=unlabelled)
    site.run(NOW, code=None)
    with site.open() as monitor:
        for threshold, kind in product((0.15, 0.85), ("missed", "wrongly_flagged")):
            find = partial(monitor.cases, now=NOW, threshold=threshold)
            whole = find().query(f"kind == '{kind}'")
            assert list(find(kind=kind, limit=5).id) == list(whole.id[:5])
            assert list(find(kind=kind, segment={"country": "åx"}).id) == list(whole.id[whole.country == "ÅX"])
