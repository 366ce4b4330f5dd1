"""Figures by hour, week and month."""

from datetime import UTC, datetime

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
