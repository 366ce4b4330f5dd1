"""When a floor pages and resolves, for models whose labels come at once."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from benchmarks.alerting import falsely_green
from benchmarks.simulation import Pager, Prompt, confusion, model, morning, tallies
from monitor.alerts.floors import floor_key
from monitor.alerts.rules.floor.rule import judge_floor
from monitor.evaluate.plan import BY_DAY, BY_HOUR, NONE
from monitor.evaluate.tallies import Tallies
from tests.site import day_of_counts

GOOD, BAD = (90, 10, 10, 890), (60, 10, 40, 890)


def days_of(*counts, floor=None, **keys):
    return Prompt(model(floor, **keys), np.array(counts))


def first_look(world, day):
    return Pager().run(world.on(day), morning(day))


def verdict(*counts, floor=None, **keys):
    return first_look(days_of(*counts, floor=floor, **keys), len(counts)).verdict


def life(world, days):
    """The days on which each alert opened and resolved, with a run each morning."""
    pager = Pager()
    list(pager.daily(world, range(1, days + 1)))
    return [
        tuple(moment and (moment - morning(0)).days for moment in (alert.opened_at, alert.resolved_at))
        for alert in pager.alerts
    ]


def at_noon(world, day, counts, hour=11):
    known = world.on(day, counts)
    known.groupings[BY_HOUR] = tallies(np.full(4, day), np.arange(4), counts, np.full(4, hour))
    return Pager().run(known, morning(day) + timedelta(hours=12))


def test_one_miss_in_three_is_too_few_to_judge():
    found = first_look(days_of((2, 0, 1, 97)), 1)
    assert (found.verdict, found.facts["too_few"]) == ("unproven", True)
    assert found.summary == "Recall is 66.7% on 4 Oct 2024, against its floor of 80%; too few cases to judge."


@pytest.mark.parametrize("history", [0, 3, 60])
def test_thirty_misses_in_a_hundred_page_once_the_day_has_ended(history):
    past = confusion(np.random.default_rng(history), 100, np.full(history, 0.88))
    world = days_of(*past, (70, 10, 30, 890))
    assert at_noon(world, history, (70, 10, 30, 890)).verdict == "unproven"
    found = first_look(world, history + 1)
    assert (found.verdict, found.details) == ("failing", ["Caught 70 of 100; missed 30."])


def test_a_collapse_pages_within_the_day():
    found = at_noon(days_of(*[GOOD] * 9), 9, (2, 0, 10, 100))
    assert found.verdict == "failing"
    assert found.summary == "Recall is 16.7% so far on 13 Oct 2024, under its floor of 80%."


def test_rows_dated_later_than_now_are_not_judged():
    world = days_of(*[GOOD] * 9, BAD, BAD)
    assert at_noon(world, 9, (2, 0, 10, 100), hour=15).verdict == "unproven"
    assert Pager().run(world.on(11), morning(8)).verdict == "unproven"


def test_flags_that_await_the_evening_review_are_not_held_against_the_day():
    world = days_of(*[GOOD] * 9, floor={"metric": "precision", "min": 0.8}, unlabelled="negative")
    known = world.on(9)
    waiting = tallies(np.array([9]), np.array([0]), [50], label=np.array([NONE]))
    known.groupings[BY_DAY] = Tallies.joined([known.groupings[BY_DAY], waiting])
    assert Pager().run(known, morning(9) + timedelta(hours=12)).verdict == "unproven"
    assert Pager().run(replace(known), morning(10)).verdict == "failing"


def test_a_floor_missed_narrowly_over_28_days_alerts_given_so_many_cases_that_a_healthy_model_would_not():
    found = first_look(days_of(*[(16, 0, 4, 90)] * 27, (14, 0, 6, 90)), 28)
    assert found.summary == "Recall is 79.6% from 4 Oct 2024 to 31 Oct 2024, under its floor of 80%."
    assert verdict(*[(8, 0, 2, 90)] * 27, (7, 0, 3, 90)) == "unproven"


def test_a_floor_reads_as_met_only_on_evidence_and_names_its_days():
    near, clear = (first_look(days_of(*[day] * 28), 28) for day in ((5, 0, 1, 90), (19, 0, 1, 90)))
    assert (near.facts.too_few, clear.facts.too_few) == (True, False)
    assert clear.summary == "Recall is 95.0% since 4 Oct 2024, against its floor of 80%."
    longer = first_look(days_of(*[(5, 0, 1, 90)] * 90), 90)
    assert not longer.facts.too_few and longer.facts.figure.days[1] - longer.facts.figure.days[0] == 83


def test_a_model_that_is_steadily_under_its_floor_does_not_read_as_meeting_it_after_lucky_days():
    assert falsely_green(np.random.default_rng(1), 12) == "0 times in 12"


def test_a_ratio_exactly_at_its_floor_is_not_under_it():
    assert verdict(*[(80_000, 0, 20_000, 9)] * 40) == "unproven"
    assert verdict(*[(70, 0, 30, 9)] * 40, floor={"metric": "fnr", "max": 0.3}) == "unproven"


def test_an_incident_pages_once_and_resolves_once():
    assert life(days_of(*[GOOD] * 40, *[BAD] * 10, *[GOOD] * 60), 110) == [(41, 51)]


def test_a_second_incident_pages_again():
    assert life(days_of(GOOD, BAD, BAD, GOOD, GOOD, BAD, GOOD), 7) == [(2, 4), (6, 7)]


def test_missing_data_never_resolves():
    assert life(days_of(GOOD, BAD, *[(0, 0, 0, 900)] * 40), 150) == [(2, None)]


def test_a_model_that_settles_just_over_its_floor_resolves_in_the_end():
    assert life(days_of(BAD, *[(25, 0, 6, 900)] * 40), 41) == [(1, 29)]


def test_corrected_labels_resolve_the_alert_that_they_caused():
    pager = Pager()
    pager.run(days_of(GOOD, BAD).on(2), morning(2))
    found = pager.run(days_of(GOOD, GOOD).on(2), morning(2) + timedelta(hours=1))
    assert found.summary == "Recall now stands at 90.0% on 5 Oct 2024, which meets its floor of 80%."
    assert not pager.firing


@pytest.mark.parametrize("since", [2, 10, 25, 100])
def test_a_first_load_does_not_page_for_an_incident_that_is_over(since):
    usual, collapse = (26, 3, 4, 900), (3, 3, 27, 900)
    assert verdict(*[usual] * 60, *[collapse] * 5, *[usual] * since) == "unproven"


def test_a_file_that_ended_long_ago_is_judged_on_its_last_days():
    found = first_look(days_of(*[GOOD] * 30, BAD, BAD), 180)
    assert found.summary == "Recall is 60.0% from 3 Nov 2024 to 4 Nov 2024, under its floor of 80%."


def test_wobble_is_learned_and_earlier_incidents_do_not_add_to_it():
    rng = np.random.default_rng(4)
    shaky = confusion(rng, 2000, np.full(80, 0.85), wobble=0.03)
    steady = confusion(rng, 2000, np.repeat([0.95, 0.3, 0.85, 0.5, 0.85], [30, 5, 20, 1, 24]))
    dip = (1550, 0, 450, 9)
    assert (verdict(*shaky, dip), verdict(*steady, dip)) == ("unproven", "failing")
    assert verdict(*shaky, (1300, 0, 700, 9)) == "failing"


@pytest.mark.parametrize(
    ("floor", "summary"),
    [
        ({"metric": "precision", "min": 0.8}, "Precision is 50.0% on 5 Oct 2024, under its floor of 80%."),
        ({"metric": "f1", "min": 0.8}, "F1 is 54.5% on 5 Oct 2024, under its floor of 80%."),
        ({"metric": "accuracy", "min": 0.95}, "Accuracy is 90.0% on 5 Oct 2024, under its floor of 95%."),
        ({"metric": "fpr", "max": 0.02}, "False-positive rate is 6.7% on 5 Oct 2024, over its limit of 2%."),
        ({"metric": "fnr", "max": 0.2}, "False-negative rate is 40.0% on 5 Oct 2024, over its limit of 20%."),
    ],
)
def test_every_metric_pages_and_resolves(floor, summary):
    world = days_of(GOOD, (60, 60, 40, 840), GOOD, GOOD, floor=floor)
    assert first_look(world, 2).summary == summary
    assert [(opened, bool(resolved)) for opened, resolved in life(world, 4)] == [(2, True)]


def test_one_large_fraud_does_not_decide_recall_by_amount():
    def judged(missed):
        n = np.array([(45, 0, 5, 0)] * 20 + [(45, 0, len(missed), 0)], float)
        sums = np.stack([n, n, n, 100 * n, 100**2 * n, 0 * n, 0 * n], axis=-1)
        sums[-1, 2, 3:5] = sum(missed), sum(amount**2 for amount in missed)
        return first_look(Prompt(model({"metric": "amount_recall", "min": 0.8}), n, sums), 21).verdict

    assert judged([100] * 4 + [1_000_000]) == "unproven"
    assert judged([300] * 30) == "failing"


def test_a_day_without_a_holdout_case_is_not_a_recall_of_zero():
    def judged(*days):
        n, weight = np.array(days, float), np.array([100, 100, 1, 1])
        sums = np.stack([n, n * weight, n * weight**2, *[0 * n] * 4], axis=-1)
        config = model(holdout={"column": "let_through", "rate": 0.01})
        return first_look(Prompt(config, n, sums), len(days)).verdict

    usual, empty = (1, 0, 15, 900), (0, 0, 15, 900)
    assert judged(empty) == judged(*[usual] * 20, empty) == "unproven"
    assert judged(*[usual] * 20, (0, 0, 200, 900)) == "failing"


def countries(*days, **floor):
    return days_of(*days, floor={"metric": "recall", "min": 0.8} | floor, segments=["country"])


def test_each_lists_the_failing_values_worst_first_and_waits_for_them_all():
    worse, none = (40, 0, 60, 900), (0, 0, 0, 0)
    world = countries([GOOD, BAD, worse], [GOOD, GOOD, none], [GOOD] * 3, each="country")
    found = first_look(world, 1)
    assert [row["segment"] for row in found.facts["segments"]] == ["s02", "s01"]
    assert found.details[0] == "s02: 40.0% on 4 Oct 2024. Caught 40 of 100; missed 60."
    assert life(world, 3) == [(1, 3)]


def test_each_asks_for_more_evidence_the_more_values_there_are():
    day = [(70, 0, 30, 9), *[GOOD] * 19]
    assert first_look(countries(day, each="country"), 1).verdict == "unproven"
    assert first_look(countries(day, segment={"country": "S00"}), 1).verdict == "failing"


def test_a_retired_value_does_not_hold_an_alert_open_for_ever():
    assert life(countries([GOOD, BAD], *[[GOOD, (0, 0, 0, 0)]] * 40, each="country"), 41) == [(1, 29)]


def test_every_breach_pages_without_evidence():
    floor = {"metric": "recall", "min": 0.8, "page": "every_breach"}
    met, missed = (4, 0, 1, 9), (2, 0, 1, 9)
    assert life(days_of(met, missed, missed, met, missed, met, floor=floor), 6) == [(2, 4), (5, 6)]
    assert verdict(missed, met, floor=floor) == "unproven"


def test_a_model_without_predictions_is_not_judged():
    known = days_of(GOOD).on(0)
    found = judge_floor(known, known.model.floors[0], morning(0), None)
    assert (found.verdict, found.facts["value"]) == ("unproven", None)


def test_a_floors_key_follows_what_it_demands_and_not_whom_it_notifies():
    plain, routed, raised = (
        floor_key(model({"metric": "recall", "min": 0.8} | change).floors[0])
        for change in ({}, {"notify": ["team"]}, {"min": 0.9})
    )
    assert plain == routed != raised


def floor_alerts(site):
    site.run("2026-03-02T00:30")
    return [alert["summary"] for alert in site.list("alerts") if alert["kind"] == "floor"]


def test_a_floor_can_guard_a_threshold_other_than_the_live_one(site):
    site.write("predictions/day.csv", day_of_counts("2026-03-01", tp=50, fp=50, tn=100))
    site.configure(floors=[{"metric": "precision", "min": 0.8, "threshold": at} for at in (0.7, 0.85)])
    assert floor_alerts(site) == ["Precision at threshold 0.7 is 50.0% on 1 Mar 2026, under its floor of 80%."]


def test_a_floor_can_guard_one_class_or_all(site):
    answers = [("fire", "fire")] * 50 + [("water", "wind")] * 30 + [("wind", "wind")] * 20
    rows = [{"timestamp": "2026-03-01T12:00", "predicted": said, "label": truth} for said, truth in answers]
    site.write("predictions/day.csv", rows)
    floors = [{"metric": "recall", "min": 0.8, "class": name} for name in ("fire", "wind")]
    floors.append({"metric": "accuracy", "min": 0.9})
    site.configure(threshold=None, classes=["fire", "water", "wind"], floors=floors)
    assert sorted(floor_alerts(site)) == [
        "Accuracy is 70.0% on 1 Mar 2026, under its floor of 90%.",
        "Recall of wind is 40.0% on 1 Mar 2026, under its floor of 80%.",
    ]
