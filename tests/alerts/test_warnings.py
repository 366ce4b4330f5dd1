"""What `status` says of data that would otherwise look fine."""

from datetime import date, timedelta

from tests.site import day_of_counts

NOW = "2026-03-24T06:00Z"
DAYS = [date(2026, 3, 2) + timedelta(days=n) for n in range(22)]


def status(site):
    site.run(NOW)
    return site.call("status", "--now", NOW, code=None).stdout


def test_a_missing_day_is_named_and_a_usual_weekend_is_not(site):
    days = [day for day in DAYS if day.weekday() < 5 and day != date(2026, 3, 19)]
    site.write("predictions/a.csv", [row for day in days for row in day_of_counts(day, tp=2, tn=2)])
    assert "No predictions on 19 Mar 2026. " in status(site)


def test_a_mistyped_flagged_value_is_named(site):
    site.configure(flagged=["blocked"])
    rows = day_of_counts(DAYS[-1], tp=2, predicted="stop") + day_of_counts(DAYS[-1], tn=98, predicted="allow")
    site.write("predictions/a.csv", rows)
    assert "No recent decision is one of `flagged` (blocked)" in status(site)
    site.configure(flagged=["stop"])
    assert "No recent decision" not in status(site)


def test_a_model_without_floors_is_not_called_ok(site):
    site.write("predictions/a.csv", day_of_counts(DAYS[-1], tp=2))
    assert "fraud: ok" not in status(site)
