import csv
import io

from tests.reports.reading import FLOORS, days_of_counts, drawn, hovers, section, source, text, words
from tests.site import day_of_counts

HEALTHY = {"tp": 45, "fp": 5, "fn": 5, "tn": 45}


def test_the_page_leads_with_the_verdict_then_a_plain_sentence(site):
    site.configure(floors=FLOORS, runbook="https://wiki.example.com/fraud")
    site.write("predictions/a.csv", day_of_counts("2026-03-01", tp=70, fp=10, fn=30, tn=890))
    site.run("2026-03-02T06:00")
    page = text(site)
    order = ["Recall is under its floor", "Caught 70 of 100 frauds; 10 of 80 flags were wrong.", "Trend by day"]
    assert sorted(order, key=page.index) == order
    assert "Recall, 1 day 70.0%" in page and "Precision, 1 day 87.5%" in page
    assert 'href="https://wiki.example.com/fraud"' in source(site)


def test_the_matrix_has_actual_classes_as_rows_and_accuracy_has_its_baseline(site):
    site.write("predictions/a.csv", day_of_counts("2026-03-01", tp=6, fp=2, fn=4, tn=988))
    site.run("2026-03-02T06:00")
    shown = words(section(site, "confusion"))
    assert "Predicted positive Predicted negative Actual positive 6 caught, 60.0% 4 missed, 40.0%" in shown
    assert "Actual negative 2 wrongly flagged, 0.20% 988 rightly passed" in shown
    assert "commoner class scores 99.0%. 99.40%" in shown


def test_three_classes_get_the_whole_matrix_and_figures_by_class(site):
    classes, predicted = (["fire", "water", "wind"], {"fire": (21, 6, 3), "water": (3, 28, 9), "wind": (5, 1, 24)})
    rows = [
        {"timestamp": "2026-03-01", "predicted": guess, "label": actual}
        for guess, counts in predicted.items()
        for actual, count in zip(classes, counts, strict=True)
        for _ in range(count)
    ]
    site.configure(threshold=None, classes=classes)
    site.write("predictions/a.csv", rows)
    site.run("2026-03-02T06:00")
    page = text(site)
    assert "Right on 73 of 100" in page and "commonest class scores 36.0%" in page
    assert "Actual wind 3 8.3% 9 25.0% 24 66.7%" in page
    assert "wind 36 66.7% 80.0% 72.7%" in page
    assert section(site, "thresholds") is None


def test_a_trend_draws_the_floor_breaches_gaps_and_threshold_changes(site):
    site.configure(floors=FLOORS, threshold={"2026-01-01": 0.5, "2026-03-07": 0.6})
    bad_day = day_of_counts("2026-03-04", tp=7, fn=3, tn=5)
    site.write("predictions/a.csv", days_of_counts("2026-03-01", 3, **HEALTHY) + bad_day)
    site.write("predictions/b.csv", days_of_counts("2026-03-06", 3, **HEALTHY))
    site.run("2026-03-09T06:00")
    trends = section(site, "trends")
    assert drawn(trends) == {"final", "interval", "floor", "breach", "gap", "change"}
    assert hovers(trends)[3:5] == ["Wed 4 Mar: 70.0%, 7 of 10 (39.7–89.2%)", "Thu 5 Mar: no predictions"]
    assert "Threshold 0.6" in words(trends)
    assert "4 Mar 2026 Recall 70.0% 80%" in words(section(site, "alerts"))


def test_a_day_without_positives_is_a_gap_in_the_line_and_not_a_zero(site):
    quiet = day_of_counts("2026-03-03", tn=20)
    site.write("predictions/a.csv", days_of_counts("2026-03-01", 2, **HEALTHY) + quiet)
    site.write("predictions/b.csv", days_of_counts("2026-03-04", 2, **HEALTHY))
    site.run("2026-03-06T06:00")
    trends = section(site, "trends")
    assert hovers(trends)[2] == "Tue 3 Mar: no cases"
    assert trends.partition('<path class="final" d="')[2].partition('"')[0].count("M") == 2


def test_sections_without_data_are_left_out(site):
    site.configure(threshold=None)
    site.write("predictions/a.csv", "timestamp,predicted\n2026-03-01,1\n2026-03-02,0\n")
    site.run("2026-03-02T06:00")
    sections = ("trends", "drop", "delay", "confusion", "thresholds", "segments", "money", "volume", "alerts")
    assert [each for each in sections if section(site, each)] == ["volume"]
    assert "Made 2 predictions, none of which has a label yet." in text(site)


def test_money_and_the_cost_of_mistakes(site):
    site.configure(costs={"fp": 5, "fn": "amount"})
    site.write("predictions/a.csv", day_of_counts("2026-03-01", tp=3, fp=2, fn=1, tn=4, amount=200))
    site.run("2026-03-02T06:00")
    shown = words(section(site, "money"))
    assert "Caught 600 Missed 200 Wrongly flagged 400" in shown
    assert "A wrong flag costs 5, and a miss its amount. 210" in shown


def test_the_segment_behind_a_drop_is_named_first(site):
    site.configure(floors=FLOORS, segments=["country"])
    rows = [row for each in ("DE", "FR") for row in days_of_counts("2026-03-01", 12, **HEALTHY, country=each)]
    rows += days_of_counts("2026-03-01", 10, **HEALTHY, country="BR")
    rows += days_of_counts("2026-03-11", 2, tp=5, fp=5, fn=45, tn=45, country="BR")
    site.write("predictions/a.csv", rows)
    site.run("2026-03-13T06:00")
    assert "Share of cases country BR Stands out 100%" in words(section(site, "drop"))
    assert "Precision Recall, 11 Mar – 12 Mar BR 1,200 140 76.7% 88.5% 10.0%" in words(section(site, "segments"))
    assert "Recall is 63.3% since 11 Mar 2026" in text(site) and "Recall, 12 days 85.6% floor 80%" in text(site)
    assert "alerting" in drawn(section(site, "trends"))


def test_threshold_advice_and_the_live_threshold(site):
    site.configure(floors=FLOORS, thresholds=[0.85])
    site.write("predictions/a.csv", days_of_counts("2026-03-01", 2, tp=30, fp=10, fn=20, tn=40))
    site.run("2026-03-03T06:00")
    thresholds = section(site, "thresholds")
    assert "Live 0.5" in words(thresholds) and "Meets the floors 0.2 100% 83.3% 60" in words(thresholds)
    assert "0.5 (live) 60.0% 75.0%" in words(thresholds) and "0.85 60.0% 100%" in words(thresholds)
    assert "0.9 to 0.92: 60 positives, 0 negatives" in hovers(thresholds)


def test_where_users_report_only_mistakes_every_ratio_is_a_bound(site):
    site.configure(unlabelled="as_predicted")
    reported = day_of_counts("2026-03-01", fp=1, fn=2)
    silent = [row | {"label": ""} for row in day_of_counts("2026-03-01", tp=8, tn=9, at="13:00")]
    site.write("predictions/a.csv", reported + silent)
    site.run("2026-03-02T06:00")
    page = text(site)
    assert "Recall, 1 day ≤ 80.0%" in page and "if every mistake was reported" in page
    assert "≥ 10.0%" in page and "Recall, 1 day ≤ 80.0%" in text(site, "index.html")


def test_precision_is_withheld_where_flags_never_get_a_label(site):
    site.configure(unlabelled="negative")
    blocked = [row | {"label": ""} for row in day_of_counts("2026-03-01", tp=60, tn=100)]
    site.write("predictions/a.csv", blocked + day_of_counts("2026-03-01", fn=10, at="13:00"))
    site.run("2026-03-02T06:00")
    page = text(site)
    assert "Precision, 1 day n/a" in page and "almost never get a label" in page
    assert "flags were wrong" not in page


def test_a_thin_history_is_grouped_by_week_from_summed_counts(site):
    rows = days_of_counts("2026-03-02", 27, tp=1, tn=3) + day_of_counts("2026-03-29", tp=1, fn=9)
    site.write("predictions/a.csv", rows)
    site.run("2026-03-30T06:00")
    # The mean of that week's daily ratios would be 87%.
    assert hovers(section(site, "trends"))[3].startswith("23 Mar – 29 Mar 2026: 43.8%, 7 of 16")


def test_the_period_is_the_latest_90_days_with_data_or_any_on_request(site):
    days = ("2024-01-01", "2026-01-01", "2026-03-31", "2026-11-01", "2026-12-31", "2028-01-01")
    site.write("predictions/a.csv", [row for day in days for row in day_of_counts(day, tp=9, fn=1)])
    site.run("2027-06-01")
    for asked, period, step in (
        ((), "3 Oct – 31 Dec 2026", "day"),
        (("--to", "2026-03-31"), "1 Jan – 31 Mar 2026", "day"),
        (("--from", "2026-01-01"), "1 Jan – 31 Dec 2026", "week"),
        (("--from", "2020-01-01"), "1 Jan 2024 – 31 Dec 2026", "month"),
    ):
        site.call("report", "--now", "2027-06-01", *asked)
        assert f"fraud {period}" in text(site) and f"Trend by {step}" in text(site)
    site.call("report", "--now", "2027-06-01", "--to", "2023-01-31")
    assert "No predictions in the period asked for." in text(site)


def test_the_csv_has_the_rows_of_metrics_and_no_formula(site):
    model = {"predictions": {"path": "predictions/*.csv"}, "threshold": 0.5}
    site.configure(top={"models": {"=1+1": model}})
    site.write("predictions/a.csv", days_of_counts("2026-03-01", 2, **HEALTHY))
    site.run("2026-03-03")
    (saved,) = (site.folder / "reports").glob("*.csv")
    assert saved.read_text() == site.call("metrics", "--format", "csv", "--now", "2026-03-03").stdout
    assert {row["model"] for row in csv.DictReader(io.StringIO(saved.read_text()))} == {"'=1+1"}


def test_a_crowded_report_stays_small_and_keeps_the_tooltips_of_its_trends(site):
    columns = [f"column_{n}" for n in range(6)]
    rows = days_of_counts("2025-11-01", 120, tp=6, fp=6, fn=9, tn=4, amount=1234)
    for n, row in enumerate(rows):
        row |= dict.fromkeys(columns, f"a long name of a merchant category, {n % 23}") | {"score": (n * 7 % 101) / 101}
    floors = [{"metric": each, "min": 0.9} for each in ("recall", "precision", "f1", "accuracy")]
    site.configure(segments=columns, floors=floors, costs={"fp": 2, "fn": "amount"})
    site.write("predictions/a.csv", rows)
    site.run("2026-03-01T06:00")
    site.call("report", "--now", "2026-03-01T06:00", "--from", "2025-11-01")
    assert len(source(site).encode()) <= 150_000
    assert len(hovers(section(site, "trends"))) == 4 * 120 and len(hovers(section(site, "volume"))) < 2 * (120 + 48)


def test_a_report_with_very_many_open_alerts_stays_small_and_says_what_it_leaves_out(site):
    site.configure(floors=[{"metric": "recall", "min": 0.8 + n / 1000} for n in range(70)], segments=["country"])
    site.write("predictions/a.csv", day_of_counts("2026-03-01", tp=30, fp=5, fn=70, tn=40, country="DE"))
    site.run("2026-03-02T06:00")
    assert len(source(site).encode()) <= 100_000
    now = words(section(site, "now"))
    assert "and 69 more alerts" in now and now.count("monitor ack ") == 6
    assert "And 54 more: monitor status --model fraud" in now
    assert "And 40 more: monitor status --model fraud" in words(section(site, "alerts"))
