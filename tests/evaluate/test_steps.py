"""Figures by hour, week and month."""

from datetime import UTC, date, datetime

import pytest

from monitor.evaluate.hours import latest_hours
from tests.site import day_of_counts


def test_the_latest_hours_follow_the_zone_and_include_empty_ones(site):
    site.configure({"timezone": "Asia/Tokyo"})
    site.write("predictions/a.csv", day_of_counts("2026-03-01", 2, 1, 1, 6, at="23:00"))
    site.write("predictions/b.csv", day_of_counts("2026-03-02", tn=5, at="01:00"))
    site.run("2026-03-03")
    with site.open() as monitor, monitor.histories() as (history,):
        starts, counts = latest_hours(history, datetime(2026, 3, 1, 16, 30, tzinfo=UTC), 4)
    assert [f"{start:%d %H}" for start in starts] == ["01 22", "01 23", "02 00", "02 01"]
    assert (counts.volume.tolist(), counts.flagged.tolist()) == ([0, 10, 0, 5], [0, 3, 0, 0])


def cells(rows, *names):
    return [tuple(row[name] for name in names) for row in rows if row["live"]]


def test_a_three_hour_wave_shows_by_hour_with_its_late_labels_and_by_segment(site):
    site.configure({"timezone": "Europe/Berlin"}, labels="labels/*.csv", segments=["domain"])
    rows = [row for h in range(8, 14) for row in day_of_counts("2026-03-02", 9, 0, 1, 5, f"{h:02d}:00", domain="a")]
    rows += [row for h in (10, 11, 12) for row in day_of_counts("2026-03-02", fn=20, at=f"{h}:30", domain="wave")]
    site.write("labels/a.csv", [{"id": r["id"], "label": r.pop("label"), "labelled_at": "2026-03-04"} for r in rows])
    site.write("predictions/a.csv", rows)
    site.run("2026-03-05")
    hours = site.list("metrics", "--step", "hour")
    assert cells(hours, "day", "hour", "segment", "recall") == [
        ("2026-03-02", hour, None, 0.3 if hour in (10, 11, 12) else 0.9) for hour in range(8, 14)
    ]
    with site.open() as monitor:
        frame = monitor.metrics(step="hour", by="domain", threshold=0.15)
    assert frame[frame.hour == 10][["segment", "tp", "fn", "tn"]].values.tolist() == [
        ["a", 10, 0, 5],
        ["wave", 20, 0, 0],
    ]


def test_weeks_and_months_sum_their_days_and_say_which(site):
    for day in ("2026-02-27", "2026-03-01", "2026-03-02", "2026-03-17"):
        site.write(f"predictions/{day}.csv", day_of_counts(day, tp=3, fn=1))
    site.run("2026-03-18")
    assert cells(site.list("metrics", "--step", "week"), "day", "to", "tp") == [
        ("2026-02-27", "2026-03-01", 6),
        ("2026-03-02", "2026-03-08", 3),
        ("2026-03-16", "2026-03-17", 3),
    ]
    with site.open() as monitor:
        months = monitor.rows.metrics(step="month").rows
    assert cells(months, "day", "fn") == [(date(2026, 2, 27), 1), (date(2026, 3, 1), 3)]
    assert cells(site.list("metrics", "--step", "hour"), "day") == [("2026-03-17",)]
    assert len(site.list("metrics", "--step", "hour", "--from", "2026-03-01")) == 3


def test_hours_of_a_model_with_classes(site):
    site.configure(classes=["a", "b"], threshold=None)
    site.write("predictions/a.csv", "timestamp,predicted,label\n2026-03-01T05:00,a,b\n2026-03-01T06:00,b,b\n")
    site.run("2026-03-02")
    rows = [row for row in site.list("metrics", "--step", "hour") if row["class"] == "b"]
    assert cells(rows, "hour", "recall") == [(5, 0), (6, 1)]


@pytest.mark.parametrize(("options", "said"), [(["weak"], "week"), (["week", "--total"], "not both")])
def test_a_wrong_step_is_refused(site, options, said):
    assert said in site.call("metrics", "--step", *options, code=2).stderr


def test_hours_need_rows(site):
    site.configure(keep_days=2, maturity_days=0)
    for day in ("2026-03-01", "2026-03-06"):
        site.write(f"predictions/{day}.csv", day_of_counts(day, tp=3))
    site.run("2026-03-07")
    assert "a count by hour needs the rows that `keep_days`" in site.call("metrics", "--step", "hour", code=1).stderr
