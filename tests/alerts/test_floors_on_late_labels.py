"""When a floor pages and resolves, for models whose labels come late."""

import re
from datetime import date, timedelta

import numpy as np
import pytest

from benchmarks.scenarios import Scenario
from benchmarks.simulation import FIRST, Late, Pager, confusion, delays, late_model, log_normal, morning
from monitor.evaluate.late.estimates import estimate
from monitor.evaluate.plan import BY_DAY, by_segment
from tests.site import day_of_counts


def simulated(recall, floor=None, precision=0.9, **keys):
    rng = np.random.default_rng(3)
    counts = confusion(rng, 300, recall, precision=precision)
    return Late(late_model(floor, **keys), counts, delays(rng, counts))


def alerts(world, first, last):
    pager = Pager()
    list(pager.daily(world, range(first, last)))
    return pager.alerts


def test_a_drop_pages_weeks_before_its_chargebacks_are_in_and_says_it_is_an_estimate():
    (alert,) = alerts(simulated(np.repeat([0.88, 0.6, 0.88], [150, 30, 40])), 140, 220)
    assert morning(150) < alert.opened_at <= morning(160)
    assert morning(180) < alert.resolved_at
    assert re.match(r"Recall is an estimated \d\d\.\d%", alert.summary)
    assert re.search(r"The labels so far give 9\d\.\d%", alert.details[1])


def test_an_alert_does_not_resolve_because_misses_have_stopped_coming():
    world = simulated(np.repeat([0.88, 0.6], [150, 70]))
    came = world.labelled.day + world.labelled.value - world.labelled.day[0]
    world.labelled = world.labelled[(world.labelled.band > 0) | (came < 165)]
    assert [alert.resolved_at for alert in alerts(world, 150, 220)] == [None]


@pytest.mark.parametrize(
    "floor",
    [
        {"metric": "precision", "min": 0.8},
        {"metric": "precision", "min": 0.8, "page": "every_breach"},
        {"metric": "f1", "min": 0.8},
        {"metric": "fpr", "max": 0.002},
        {"metric": "accuracy", "min": 0.996},
    ],
)
def test_confirmations_on_their_way_page_nobody_and_wrong_flags_do(floor):
    assert alerts(simulated(np.full(30, 0.88), floor, precision=0.95), 1, 30) == []
    assert len(alerts(simulated(np.full(30, 0.88), floor, precision=0.5), 25, 30)) == 1


def test_with_too_little_history_only_what_is_proven_pages():
    found = Pager().run(simulated(np.full(20, 0.7)).on(20), morning(20))
    assert (found.verdict, found.facts["estimated"], found.facts["too_few"]) == ("unproven", False, True)
    assert "too little history" in found.details[1]
    assert Pager().run(simulated(np.full(20, 0.2)).on(20), morning(20)).verdict == "failing"


def test_a_segment_is_judged_with_its_models_delay():
    floor = {"metric": "recall", "min": 0.8, "each": "country"}
    known = simulated(np.repeat([0.88, 0.6], [150, 14]), floor, segments=["country"]).on(164)
    known.groupings[by_segment("country")] = known.groupings[BY_DAY]
    found = Pager().run(known, morning(164))
    assert (found.verdict, found.facts["estimated"]) == ("failing", True)


def test_a_late_feed_pages_while_recall_as_seen_is_still_over_the_floor(site):
    """Each day has 100 frauds. Catches are confirmed the next day, and misses come back over 20."""
    start, predictions, labels = date(2026, 1, 1), [], []
    for age in range(70):
        day, missed = start + timedelta(age), 10 if age < 62 else 45
        for n in range(110):
            caught = missed <= n < 100
            predictions.append({"id": f"{age}-{n}", "timestamp": f"{day}T12:00", "score": 0.9 * caught})
            known = day + timedelta(1 if caught else 1 + (7 * n + age) % 20)
            if n < 100 and known < start + timedelta(70):
                labels.append({"id": f"{age}-{n}", "labelled_at": f"{known}T13:00"})
    site.write("predictions/all.csv", predictions)
    site.write("labels/all.csv", labels)
    feed = {"path": "labels/*.csv", "every_row": "positive"}
    floors = [{"metric": "recall", "min": 0.8}, {"metric": "precision", "min": 0.9}]
    site.configure(labels=feed, unlabelled="negative", floors=floors)
    now = ("--now", "2026-03-12T00:30")
    site.call("run", *now)

    (total,) = site.list("metrics", "--from", "2026-03-04", "--total", *now)
    assert total["recall"] > 0.8 > total["recall_estimate"]
    (alert,) = (alert for alert in site.list("alerts") if alert["kind"] == "floor")
    assert re.match(r"Recall is an estimated 5\d\.\d%", alert["summary"])
    assert [row["provisional"] for row in site.list("metrics", *now)].count(True) == 20


def test_days_that_no_label_has_reached_do_not_hide_a_labelled_drop(site):
    labelled = day_of_counts("2026-03-01", tp=40, fp=10, fn=60, tn=100, labelled_at="2026-03-06")
    waiting = [
        row | {"label": None} for day in range(2, 9) for row in day_of_counts(f"2026-03-0{day}", 90, 10, 10, 100)
    ]
    site.write("predictions/all.csv", labelled + waiting)
    site.configure(floors=[{"metric": "recall", "min": 0.8}])
    site.run("2026-03-09T00:30")
    assert [alert["summary"] for alert in site.list("alerts") if alert["kind"] == "floor"] == [
        "Recall is 40.0% on 1 Mar 2026, under its floor of 80%."
    ]


@pytest.mark.parametrize("spread", [0.8, 0.01])
def test_daily_runs_after_a_first_load_do_not_page_for_reading_confirmations_a_day_later(spread):
    rng = np.random.default_rng(5)
    counts = confusion(rng, 2000, np.full(180, 0.88), precision=0.88)
    labels = delays(rng, counts)
    labels[:, 0, :91] = rng.multinomial(counts[:, 0], log_normal(1, spread))
    day, _, delay = np.indices(labels.shape)
    # A run at 06:00 dates by its own day the labels of the 18 hours before midnight.
    later = rng.binomial(labels.astype(int), 0.75 * (day + delay >= 150))
    world = Late(late_model({"metric": "precision", "min": 0.8}), counts, labels - later + np.roll(later, 1, axis=2))
    pager = Pager()
    for today in range(150, 180):
        pager.run(world.on(today + 1), morning(today) + timedelta(hours=6))
    assert pager.alerts == []


@pytest.mark.parametrize(
    "scenario",
    [
        Scenario(200, holiday=True),
        Scenario(200, backlog=True),
        Scenario(200, backlog=True, metric="precision"),
        Scenario(200, peak=True),
        Scenario(200, monthly_feed=True),
        Scenario(200, "cards"),
    ],
    ids=["holiday", "backlog", "backlog and precision", "peak", "monthly feed", "cards"],
)
def test_a_healthy_model_stays_quiet_through_a_disruption(scenario):
    assert alerts(scenario.draw(np.random.default_rng(1), np.full(235, 0.87)), 185, 235) == []


def test_a_drop_that_ended_months_ago_opens_no_alert_when_its_last_labels_come():
    world = Scenario(10).draw(np.random.default_rng(1), np.repeat([0.85, 0.6, 0.85], [150, 28, 100]))
    assert alerts(world, 245, 278) == []


def reviewed(right, slow=0.0, by=0, flags=200, same_day=False):
    """From day 60, `right` of a day's `flags` are fraud. For two weeks a `slow` share is reviewed `by` days later."""
    rng, after = np.random.default_rng(4), np.arange(90) >= 60
    counts = confusion(rng, 200, np.full(90, 0.85))
    counts[:, 0] = rng.binomial(size := np.where(after, flags, 200), np.where(after, right, 0.85))
    counts[:, 1] = size - counts[:, 0]
    labels = delays(rng, counts)
    if same_day:
        labels[:, 0] = np.outer(counts[:, 0], np.arange(91) == 0)
    held = rng.binomial(labels[60:74, 0].astype(int), slow)
    labels[60:74, 0] += np.roll(held, by, axis=1) - held
    return Late(late_model({"metric": "precision", "min": 0.8}), counts, labels)


@pytest.mark.parametrize(("slow", "by", "same_day"), [(0.5, 6, False), (0.9, 3, False), (0.5, 4, True)])
def test_reviews_that_slow_down_page_nobody_and_the_estimate_allows_for_them(slow, by, same_day):
    world, pager = reviewed(0.85, slow, by, same_day=same_day), Pager()
    for day in pager.daily(world, range(62, 90, 2)):
        week = estimate(world.on(day), morning(day), FIRST + day - 7, FIRST + day - 1, "precision", total=True)
        final = world.counts[day - 7 : day, 0].sum() / 1400
        assert week.low[0] - 1e-9 <= final <= week.high[0] or (same_day and np.isnan(week.value[0])), day
    assert pager.alerts == []


def test_fewer_confirmations_page_after_a_week_and_more_flags_sooner():
    fewer = reviewed(0.55)
    found = Pager().run(fewer.on(66), morning(66))
    assert found.summary.endswith("; confirmations are overdue."), found.summary
    assert [alert.opened_at for alert in alerts(fewer, 62, 72)] == [morning(68)]
    assert alerts(reviewed(0.5, flags=340), 62, 66)
    # The wait goes by the calendar, even if the predictions stop.
    fewer.counts, fewer.labelled = fewer.counts[:65], fewer.labelled[fewer.labelled.day < FIRST + 65]
    assert alerts(fewer, 66, 72)
