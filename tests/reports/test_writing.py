import gc
import re
import struct
import unicodedata
import weakref
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.reports import files
from monitor.reports.charts.pictures import report_pictures
from monitor.reports.names import page_name, page_names
from monitor.reports.period import choose_period
from monitor.reports.summary import summarise
from tests.reports.reading import FLOORS, days_of_counts, section, source, text
from tests.site import day_of_counts


@pytest.fixture
def site(site):
    site.write("predictions/a.csv", days_of_counts("2026-03-01", 2, tp=9, fp=1, fn=1, tn=9))
    return site


def written_at(site, name="fraud.html"):
    return re.search(r"Written by monitor on \d+ Mar 2026, (\S+)", text(site, name))[1]


def test_a_run_keeps_a_page_that_is_still_true_and_dates_the_overview(each_site):
    each_site.write("predictions/a.csv", day_of_counts("2026-03-02", tp=9, fn=1))
    each_site.run("2026-03-03T01:00")
    each_site.run("2026-03-03T02:00")
    assert (written_at(each_site), written_at(each_site, "index.html")) == ("01:00", "02:00")
    assert "Recall, 1 day 90.0%" in text(each_site, "index.html")


CHANGES = {
    "a new prediction": lambda site: site.write("predictions/b.csv", day_of_counts("2026-03-01", fn=1, at="01:00")),
    "a new floor": lambda site: site.configure(floors=FLOORS),
    "a file that is refused": lambda site: site.write("predictions/b.csv", "no,such\ncolumns,here\n"),
    "a deleted page": lambda site: (site.folder / "reports/fraud.html").unlink(),
    "a deleted CSV": lambda site: (site.folder / "reports/fraud.csv").unlink(),
    "a damaged record": lambda site: site.write("reports/.pages.json", '{"fraud.html": [1'),
    "a report of other days": lambda site: site.call("report", "--model", "fraud", "--to", "2026-03-01"),
    "a new template": lambda site: (
        site.write("mine/model/money.html", "Ours."),
        site.configure(top={"templates": "mine"}),
    ),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_page_is_written_again_after(site, change):
    site.run("2026-03-03T01:00")
    CHANGES[change](site)
    site.run("2026-03-03T02:00", code=None)
    assert written_at(site) == "02:00"


@pytest.mark.parametrize("now", ["2026-03-03T00:30", "2026-03-04T00:00"])
def test_a_page_is_written_again_on_another_day_or_if_the_clock_goes_back(site, now):
    site.run("2026-03-03T01:00")
    site.run(now)
    assert written_at(site) == now[-5:]


def test_a_removed_models_page_goes_and_other_files_stay(site):
    site.run("2026-03-03")
    site.write("reports/notes.html", "Mine.")
    site.configure(top={"models": {"spam": {"predictions": "predictions/a.csv", "threshold": 0.5}}})
    site.run("2026-03-03T01:00")
    left = {path.name for path in (site.folder / "reports").glob("[!.]*")}
    assert left == {"index.html", "notes.html", "spam.html", "spam.csv"}


@pytest.mark.parametrize(
    ("name", "runs_before"), [("fraud.csv", 0), ("fraud.html", 0), ("fraud.html", 1), ("index.html", 1)]
)
def test_a_file_that_monitor_did_not_write_is_never_replaced_or_removed(site, name, runs_before):
    for _ in range(runs_before):
        site.run("2026-03-03")
    mine = site.write(f"reports/{name}", "Mine.")
    assert f"{mine} was not written by monitor" in site.run("2026-03-04", code=1).stderr
    assert f"{mine} was not written by monitor" in site.call("report", code=1).stderr
    site.configure(top={"models": {"spam": {"predictions": "predictions/a.csv", "threshold": 0.5}}})
    site.run("2026-03-05", code=None)
    assert mine.read_text() == "Mine."


def test_init_keeps_reports_apart_from_predictions_that_lie_in_a_folder_of_that_name(site, monkeypatch):
    site.config.unlink()
    monkeypatch.chdir(site.folder)
    before = site.write("reports/spam.csv", day_of_counts("2026-03-02", tp=9, fn=1, tn=5)).read_text()
    site.call("init", "reports/spam.csv")
    site.run("2026-03-03")
    assert (site.folder / "reports/spam.csv").read_text() == before
    assert (site.folder / "monitor-reports/spam.html").exists()


def test_the_pages_of_release_0_1_are_taken_over(site):
    site.run("2026-03-03T01:00")
    (site.folder / "reports/.written").unlink()
    site.run("2026-03-04T02:00")
    assert written_at(site) == "02:00"


def test_a_page_is_replaced_whole_or_not_at_all(site, monkeypatch):
    site.run("2026-03-03")
    before, write = source(site), Path.write_bytes

    def disk_fills(path, data):
        write(path, data[:100] if b"<html" in data else data)
        if b"<html" in data:
            raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", disk_fills)
    assert "No space left on device" in site.call("report", code=1).stderr
    assert source(site) == before and not (site.folder / "reports/.partial").exists()


def test_an_output_that_cannot_be_written_is_reported_and_the_rest_is_done(site):
    site.write("reports", "A file is in the way.")
    assert "output: cannot write the reports in" in site.run("2026-03-03", code=1).stderr
    assert len(site.counts()) == 2


def test_a_users_template_replaces_or_extends_ours(site):
    site.configure(top={"templates": "mine"})
    site.write("mine/model/volume.html", "<p>{{ page.total.volume | count }} payments of {{ '<b>' }}</p>")
    site.write("mine/base.html", '{% extends "builtin/base.html" %}{% block footer %}Risk team{% endblock %}')
    site.run("2026-03-03")
    assert "40 payments of &lt;b&gt;" in source(site) and text(site).endswith("Risk team")


@pytest.mark.parametrize("fault", ["{% if %}", "{{ page.nothing }}", "{{ 1 / 0 }}", '{% include "gone.html" %}'])
def test_a_broken_template_is_named_by_file_and_line_and_the_overview_is_still_written(site, fault):
    site.configure(top={"templates": "mine"})
    site.write("mine/model/money.html", f"Fine.\n{fault}")
    for now in ("2026-03-03T01:00", "2026-03-03T02:00"):
        assert "money.html, line 2" in site.run(now, code=1).stderr
    assert written_at(site, "index.html") == "02:00"
    site.write("mine/model/money.html", "Mended.")
    site.run("2026-03-03T03:00")
    assert "Mended." in text(site)


@pytest.mark.crashes("KeyError")
def test_a_model_whose_figures_fail_loses_its_healthy_row_and_holds_up_no_other(site, monkeypatch):
    model = {"predictions": "predictions/a.csv", "threshold": 0.5}
    site.configure(top={"models": {"fraud": model, "spam": model}})
    site.run("2026-03-03T01:00")
    monkeypatch.setattr("monitor.reports.sections.totals.positive_noun", lambda history: {"spam": "x"}[history.name])
    assert "fraud.html: unexpected KeyError" in site.run("2026-03-04T02:00", code=1).stderr
    assert "fraud Cannot be shown" in text(site, "index.html") and written_at(site, "spam.html") == "02:00"


def test_a_missing_folder_of_templates_is_an_error(site):
    site.configure(top={"templates": "mistyped"})
    assert "mistyped is not a folder" in site.call("report", code=1).stderr


def test_report_refuses_an_unknown_model(site):
    assert "Did you mean 'fraud'?" in site.call("report", "--model", "frod", code=2).stderr


@pytest.mark.parametrize("model", ["card-fraud", "CardFraud", "spam_v2.1", "détection", "card fraud", "7"])
def test_an_ordinary_name_is_the_name_of_its_page(model):
    assert page_name(model) == f"{model}.html"


AWKWARD = ["index", "Index", "fraud", "Fraud", "../up", "a/b", "a\\b", "a-b", "CON", "nul.x", ".", "é", "e\u0301"]


@settings(max_examples=200, derandomize=True, database=None)
@given(st.sets(st.sampled_from([*AWKWARD, "x" * 300]) | st.text(min_size=1)))
def test_any_names_give_safe_files_that_differ_on_any_disk(models):
    names = page_names(models).values()
    assert len({unicodedata.normalize("NFD", name).casefold() for name in [*names, "index.html"]}) == len(models) + 1
    for name in names:
        assert not re.search(r'[\x00-\x1f/\\:*?"<>|]|^[.-]|^(con|nul)\.', name.lower()) and len(name.encode()) < 200


def test_trends_become_pictures_for_mail(site):
    site.run("2026-03-03")
    with site.open() as monitor, monitor.histories() as (history,):
        now = monitor.moment("2026-03-03")
        pictures = report_pictures(history, now, summarise(history, now, choose_period(history, now)))
    assert [each.title for each in pictures] == ["Recall", "Precision"]
    assert {struct.unpack(">4sI", each.png[12:20]) for each in pictures} == {(b"IHDR", 1050)}


@pytest.mark.parametrize(("pattern", "in_place"), [("reports/*.csv", False), ("reports", False), ("reports/*", True)])
def test_a_source_in_the_report_folder_reads_only_the_users_files(site, pattern, in_place):
    now = "2026-03-11T06:00"
    rows = days_of_counts("2026-03-09", 2, tp=9, fn=1, tn=10)
    site.configure(predictions={"path": "predictions/*.csv", "in_place": in_place}, labels=pattern)
    site.write("predictions/a.csv", [row | {"label": ""} for row in rows])
    site.write("reports/spam.csv", [{"id": row["id"], "label": row["label"]} for row in rows])
    site.run(now)
    site.call("report", "--now", now, "--output", site.folder / "reports/kept")
    site.run(now)
    site.call("check", "--now", now)
    assert site.list("rejects") == [] and site.counts("--now", now)["2026-03-09"] == (9, 0, 1, 10)
    theirs = site.write("reports/fraud.csv", f"id,label\n{rows[0]['id']},0\n")
    assert "was not written by monitor" in site.run(now, code=1).output
    assert theirs.read_text().startswith("id,label")
    assert in_place or site.counts("--now", now)["2026-03-09"] == (8, 1, 1, 10)


@pytest.mark.parametrize("sampled", [False, True])
def test_a_model_is_let_go_once_its_report_is_written(site, monkeypatch, sampled):
    """Or a run's memory would grow by each model's tallies and estimates."""
    rows, earlier, held = day_of_counts("2026-03-02", tp=40, fp=10, fn=60, tn=30, amount=5), weakref.WeakSet(), []
    model = {"predictions": "a.csv", "threshold": 0.5, "floors": FLOORS, "costs": {"fp": 1, "fn": "amount"}}
    if sampled:
        site.write("verdicts.csv", [{"id": row["id"], "label": row["label"], "weight": 2} for row in rows[::2]])
        rows, model = [row | {"label": None} for row in rows], model | {"labels": ["verdicts.csv"]}
    site.configure({"models": dict.fromkeys("abc", model)})
    site.write("a.csv", rows)

    def write_model(history, *rest, real=files._write_model):
        held.append((len(earlier), bool(history.reviews)))
        earlier.add(history)
        return real(history, *rest)

    monkeypatch.setattr(files, "_write_model", write_model)
    # The command seldom collects garbage, so what a reference cycle holds stays.
    gc.disable()
    try:
        site.run("2026-03-03")
    finally:
        gc.enable()
    assert held == [(0, sampled)] * 3
    assert section(site, "money", "a.html")
