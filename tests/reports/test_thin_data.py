"""Where data is lacking or only bounds a figure, reports and mails say so, and say what to do."""

import csv
import json
import re
from contextlib import closing
from sqlite3 import connect

import pytest

from monitor.delivery.report_mail import report_mail
from monitor.result import RunResult
from tests.alerts.timeline import unlabelled
from tests.delivery.receivers import html_of, text_of
from tests.payments import NOW, THREE_WAYS, labelled, payments
from tests.reports.reading import FLOORS, days_of_counts, drawn, hovers, section, text, words

DAY, LATER = {"tp": 45, "fp": 5, "fn": 5, "tn": 45}, "2026-03-14T06:00"
WEEK = days_of_counts("2026-03-04", 7, **DAY)


def weekly(site, now=NOW):
    with site.open() as monitor:
        return report_mail(monitor.config, monitor.database, 7, monitor.moment(now), RunResult()).wording


def pictured(mail):
    return re.findall(r'<img [^>]*alt="([^"]*)"', mail.html)


@pytest.mark.parametrize("floors", [[], FLOORS])
def test_a_file_without_labels_is_told_to_add_labels(site, floors):
    site.configure(floors=floors)
    site.write("predictions/a.csv", unlabelled(WEEK))
    site.run(NOW)
    mail = weekly(site)
    for said in (text(site), text(site, "index.html"), words(mail.html), site.call("status", "--now", NOW).stdout):
        assert "add a source under labels" in said.replace("`", "") and "Add floors" not in said.replace("`", "")
    assert pictured(mail) == ["Predictions by day, 4 Mar – 10 Mar 2026"]


def test_a_path_that_matches_nothing_is_not_called_read(site):
    site.configure(labels="chargebaks/*.csv")
    site.run(NOW)
    assert "Nothing has come from predictions/*.csv: check" in text(site, "index.html")
    site.run(LATER)
    assert re.search("No predictions have come .* Nothing has come from predictions/", text(site, "index.html"))
    site.write("predictions/a.csv", unlabelled(days_of_counts("2026-03-12", 2, **DAY)))
    site.run(LATER)
    assert "Nothing has come from chargebaks/*.csv: check" in words(section(site, "now"))
    assert re.search(r"predictions/\*.csv Predictions Read chargebaks.* Nothing read", words(section(site, "health")))


def test_a_report_says_what_its_period_leaves_out(site):
    site.write("predictions/a.csv", days_of_counts("2022-01-05", 1, tp=1) + WEEK)
    site.run(NOW)
    assert "11 Dec 2025 – 10 Mar 2026, of a history that starts on 5 Jan 2022" in text(site)
    assert "whole period" not in text(site)
    site.call("report", "--now", NOW, "--from", "2024-01-01", "--to", "2024-01-31")
    for name in ("index.html", "fraud.html"):
        assert "No predictions in the period asked for. Its history covers 5 Jan 2022 – 10 Mar 2026." in text(
            site, name
        )


def test_the_mail_draws_the_gap_when_predictions_stop(site):
    site.write("predictions/a.csv", WEEK)
    site.run(NOW)
    site.run(LATER)
    assert pictured(weekly(site, LATER))[0] == "Recall by day, 7 Mar – 13 Mar 2026"


def test_the_mail_draws_no_ratio_that_cannot_be_measured(site):
    site.configure(unlabelled="negative")
    site.write("predictions/a.csv", [row | {"label": ""} if row["score"] > 0.5 else row for row in WEEK])
    site.run(NOW, code=None)
    mail = weekly(site)
    assert pictured(mail) == ["Predictions by day, 4 Mar – 10 Mar 2026"]
    assert " 0%" not in mail.text


@pytest.mark.parametrize("rule", ["unknown", "negative"])
def test_labels_that_have_stopped_give_no_figure_and_no_empty_chart(site, rule):
    site.configure(floors=FLOORS, unlabelled=rule)
    site.write("predictions/a.csv", days_of_counts("2026-02-01", 30, **DAY))
    site.run("2026-03-03T06:00")
    site.write("predictions/b.csv", unlabelled(days_of_counts("2026-03-03", 8, **DAY)))
    site.run(NOW)
    mail = weekly(site)
    assert "Labels have stopped" in mail.text and pictured(mail) == ["Predictions by day, 4 Mar – 10 Mar 2026"]
    assert "under its floor" not in mail.text + words(section(site, "now")) and "Precision 0%" not in mail.text
    status = site.call("status", "--now", NOW, "--format", "json", code=None)
    assert "under" not in {row["floor_state"] for row in json.loads(status.stdout)}
    assert "Recall" in words(section(site, "trends")) and "cannot be judged" not in section(site, "now")
    assert (section(site, "confusion") is section(site, "thresholds") is None) == (rule == "negative")
    site.call("report", "--now", NOW, "--to", "2026-02-20")
    assert "Met its floors" in section(site, "period") and "Precision, 20 days 90.0%" in text(site)


@pytest.mark.parametrize(("rule", "precision"), [("unknown", 1), ("negative", None)])
def test_listings_withhold_the_ratios_of_a_stopped_feed_until_it_is_back(site, rule, precision):
    def told():
        listed = site.list("metrics", "--now", NOW)
        with (site.folder / "reports/fraud.csv").open() as sheet, closing(connect(site.folder / "monitor.db")) as db:
            written = [tuple(float(row[n]) if row[n] else None for n in names) for row in csv.DictReader(sheet)]
            stored = db.execute("SELECT recall, precision FROM daily_metrics ORDER BY day").fetchall()
        assert [tuple(row[name] for name in names) for row in listed] == written == stored
        return stored[0], stored[-1]

    names, rows = ("recall", "precision"), days_of_counts("2026-02-01", 38, **DAY)
    # A second feed goes on confirming some flags, so that recall would read 100%.
    labels = [{"id": row["id"], "label": row["label"], "labelled_at": row["timestamp"]} for row in rows]
    feeds = [{"path": "main/*.csv", "stale_after": "2d"}, "side/*.csv"]
    site.configure(floors=FLOORS, unlabelled=rule, labels=feeds, maturity_days=1)
    for name, part, now in (("a", slice(3000), "2026-03-03T06:00"), ("b", slice(3000, None), NOW)):
        site.write(f"predictions/{name}.csv", unlabelled(rows[part]))
        site.write(f"side/{name}.csv", labels[part][::100])
        if name == "a":
            site.write("main/a.csv", labels[part])
        site.run(now)
    assert told() == ((0.9, 0.9), (None, precision))
    assert "no labels from main/*.csv" in site.call("metrics", "--now", NOW).output
    for last, recall in (("2026-02-20", 0.9), ("2026-03-10", None)):
        assert site.list("metrics", "--total", "--to", last, "--now", NOW)[0]["recall"] == recall
    assert site.list("breaches", "--now", NOW) == []
    if rule == "negative":
        assert "precision cannot be told" in site.call("thresholds", "--now", NOW, code=1).output
    site.write("main/b.csv", labels[3000:])
    site.run(NOW)
    assert told() == ((0.9, 0.9), (0.9, 0.9))


def test_mails_show_no_backquotes(site, mailbox):
    channels = {"team": {"type": "email", "to": "ann@example.com"}}
    site.configure({"smtp": mailbox.smtp, "channels": channels, "reports": [{"schedule": "0 0 1 1 *", "to": "team"}]})
    site.write("predictions/a.csv", WEEK)
    site.write("predictions/b.csv", "no,such\ncolumns,here\n")
    site.run(NOW, code=1)
    site.call("report", "--send", "--now", NOW)
    alert, report = mailbox.take()
    assert "<code>" in html_of(alert)
    for mail in (alert, report):
        assert "`" not in mail["Subject"] + text_of(mail) + html_of(mail)


def test_a_figure_that_blocking_only_bounds_is_shown_as_its_bounds(site):
    site.configure(
        **THREE_WAYS, blocked=["block"], floors=FLOORS[0], segments=["country"], costs={"fp": 1, "fn": "amount"}
    )
    site.write("predictions/a.csv", labelled(payments(), holdout=False))
    site.run(NOW)
    for name in ("index.html", "fraud.html"):
        assert "Recall, 10 days 75.0% to 85.0% floor 80%" in text(site, name)
    assert (
        "bounds" in drawn(section(site, "trends")) and hovers(section(site, "trends"))[0] == "Sun 1 Mar: 75.0% to 85.0%"
    )
    assert "Caught Blocked predictions show no outcome. 4,500 to 8,500 Missed 1,500" in words(section(site, "money"))
    assert "n/a" not in text(site) and "%" not in words(section(site, "confusion")).partition("F1")[0]
    mail = weekly(site)
    assert "Recall between 75.0% and 85.0%" in mail.text and "10 Mar 2026: Cannot be judged" in mail.text
    assert len(pictured(mail)) == 2
