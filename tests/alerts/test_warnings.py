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


def test_a_recall_that_rests_on_lost_labels_is_not_called_met(site):
    feed = {"path": "misses.csv", "holds": "all"}
    site.configure(labels=feed, maturity_days=0, floors=[{"metric": "recall", "min": 0.8}])
    rows = day_of_counts(DAYS[-1], tp=300, fp=20, fn=100, tn=200)
    misses = [row["id"] for row in rows[320:420]]
    site.write("predictions/a.csv", [row | {"label": ""} if row["id"] in misses else row for row in rows])
    garbled = [id_ if place < 20 else f"psp-{id_}" for place, id_ in enumerate(misses)]
    site.write("misses.csv", [{"id": id_, "label": 1} for id_ in garbled])
    assert "cannot tell: Recall cannot be judged against its floor of 80%: 80 of 100 labels from" in status(site)
    site.write("misses.csv", [{"id": id_, "label": 1} for id_ in misses])
    assert "Recall is 75.0%" in status(site)
