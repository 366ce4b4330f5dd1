"""Learning how late labels come, and estimating the final figures from that."""

from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

from benchmarks.scenarios import Scenario
from benchmarks.simulation import FIRST, Late, Prompt, confusion, delays, late_model, model, morning
from monitor.evaluate.counts import FN
from monitor.evaluate.late.delay import delay_curves, learn_delay
from monitor.evaluate.late.estimates import estimate
from monitor.evaluate.late.hindsight import past_estimates
from monitor.evaluate.late.maturity import maturity_days
from monitor.evaluate.late.replay import as_known_on
from monitor.evaluate.plan import BY_DAY, BY_DELAY, NONE, UNKNOWN_DELAY, by_segment

DAYS = 200


def simulated(days=DAYS, **keys):
    rng = np.random.default_rng(7)
    counts = confusion(rng, 2000, np.full(days, 0.85))
    return late_model(**keys), counts, delays(rng, counts)


def delivered(labels, when):
    """The same labels, each known on `when(the day it was due)`."""
    day, side, delay = np.nonzero(labels)
    moved = np.zeros((len(labels), 2, 400))
    np.add.at(moved, (day, side, when(day + delay) - day), labels[day, side, delay])
    return moved


def latest(known, day, metric="recall"):
    return np.ravel(estimate(known, morning(day), FIRST + day - 28, FIRST + day - 1, metric, total=True))


def test_prompt_labels_need_no_estimate():
    known = Prompt(model(), np.array([(9, 1, 1, 90)] * 30)).on(30)
    assert maturity_days(known, morning(30)) == 0
    assert estimate(known, morning(30), FIRST, FIRST + 29, "recall") is None
    assert delay_curves(known, morning(30)) is None


def test_flagged_and_unflagged_delays_are_learned_apart():
    curves = delay_curves(Late(*simulated()).on(DAYS), morning(DAYS))
    assert curves.flagged[1] == pytest.approx(0.69, abs=0.02)
    assert curves.unflagged[20] == pytest.approx(0.53, abs=0.02)
    assert 78 <= curves.maturity_days <= 90
    assert curves.note is None


@pytest.mark.parametrize("metric", ["recall", "precision"])
def test_the_estimate_finds_the_final_figure_that_the_labels_so_far_miss(metric):
    known = Late(*simulated()).on(DAYS)
    value, low, high = latest(known, DAYS, metric)
    assert abs(known.daily(FIRST + DAYS - 28, FIRST + DAYS - 1).total().ratio(metric) - 0.85) > 0.03
    assert value == pytest.approx(0.85, abs=0.008)
    assert low < 0.85 < high < low + 0.03


def test_a_final_day_is_its_own_estimate_and_a_day_without_predictions_has_none():
    known = Late(*simulated()).on(DAYS)
    value, low, high = estimate(known, morning(DAYS), FIRST - 1, FIRST + DAYS, "recall")
    seen = known.daily(FIRST, FIRST + 99).ratio("recall")
    assert value[1:101].tolist() == low[1:101].tolist() == high[1:101].tolist() == seen.tolist()
    assert np.isnan(value[[0, -1]]).all()
    assert value[-2] == estimate(known, morning(DAYS), FIRST + DAYS - 1, FIRST + DAYS - 1, "recall").value[0]


FEEDS = {
    "weekly": lambda due: due + -due % 7,
    "monthly": lambda due: due + -due % 30,
    "closed at weekends": lambda due: due + np.array([0, 0, 0, 0, 0, 2, 1])[due % 7],
    "stalled": lambda due: np.where(due > 185, 300, due),
    "caught up after an outage": lambda due: np.where((due > 180) & (due < 190), 190, due),
}


@pytest.mark.parametrize("feed", FEEDS)
def test_the_estimate_holds_however_labels_are_delivered(feed):
    config, counts, labels = simulated()
    world = Late(config, counts, delivered(labels, FEEDS[feed]))
    for day in range(186, DAYS + 1):
        assert latest(world.on(day), day)[0] == pytest.approx(0.85, abs=0.015), day


def test_a_weekly_batch_on_top_of_a_daily_trickle_is_allowed_for():
    config, counts, labels = simulated()
    mixed = delivered(labels // 3, lambda due: due) + delivered(labels - labels // 3, FEEDS["weekly"])
    for day in range(DAYS - 7, DAYS):
        assert latest(Late(config, counts, mixed).on(day), day)[0] == pytest.approx(0.85, abs=0.015), day


def test_a_run_early_in_the_day_does_not_take_its_first_labels_for_all():
    config, counts, labels = simulated()
    day, _, delay = np.indices(labels.shape)
    known = Late(config, counts, np.where(day + delay == DAYS, labels // 20, labels)).on(DAYS + 1)
    yesterday = estimate(known, morning(DAYS) + timedelta(hours=1), *[FIRST + DAYS - 1] * 2, "precision")
    assert yesterday.value[0] == pytest.approx(0.85, abs=0.06)


def test_a_short_history_is_said_to_be_short():
    known = Late(*simulated(days=25)).on(25)
    curves = delay_curves(known, morning(25))
    assert (curves.unflagged, curves.maturity_days) == (None, 25)
    assert "too little history" in curves.note
    assert np.isnan(latest(known, 25)).all()
    assert latest(known, 25, "precision")[0] == pytest.approx(0.85, abs=0.01)


def test_a_bulk_load_of_old_labels_teaches_no_delay():
    config, counts, labels = simulated()
    known = Late(config, counts, delivered(labels, lambda due: np.where(due < DAYS, DAYS - 1, 390))).on(DAYS)
    assert maturity_days(known, morning(DAYS)) == 0
    assert estimate(known, morning(DAYS), FIRST, FIRST + DAYS, "recall") is None


def test_a_bulk_load_leaves_a_learned_delay_as_it_was():
    config, counts, labels = simulated()
    plain = delivered(labels, lambda due: due)
    loaded = plain.copy()
    loaded[np.arange(100), 1, 190 - np.arange(100)] += 100
    before, after = (maturity_days(Late(config, counts, each).on(DAYS), morning(DAYS)) for each in (plain, loaded))
    assert abs(after - before) <= 3


def test_after_an_undated_first_load_a_week_of_arrivals_teaches_the_delay():
    known = Late(*simulated()).on(DAYS)
    held = known.groupings[BY_DELAY]
    first_load = held.day + held.value < FIRST + DAYS - 8
    known.groupings[BY_DELAY] = replace(held, value=np.where(first_load, UNKNOWN_DELAY, held.value))
    assert latest(known, DAYS)[0] == pytest.approx(0.85, abs=0.015)


def test_labels_dated_after_now_are_not_known_yet():
    world = Late(*simulated())
    now = morning(169) + timedelta(hours=23)
    early, exact = (estimate(world.on(day), now, FIRST + 150, FIRST + 169, "recall") for day in (DAYS, 170))
    assert np.allclose(early, exact)


def test_reported_mistakes_are_estimated_where_silence_means_right():
    config, counts, labels = simulated(unlabelled="as_predicted")
    labels[:, 0] = 0
    known = Late(config, counts, labels).on(DAYS)
    final = counts[-28:, :2].sum() / counts[-28:, :3].sum()
    assert latest(known, DAYS)[0] == pytest.approx(final, abs=0.008)


def test_a_replay_holds_what_was_known_then_and_thins_segments_alike():
    world = Late(*simulated())
    whole = world.on(DAYS)
    whole.groupings[by_segment("country")] = whole.groupings[BY_DAY]
    then, days = as_known_on(whole, FIRST + 149), (FIRST, FIRST + DAYS)
    expected = world.on(150).daily(*days).sums
    assert then.span() == (FIRST, FIRST + 149)
    assert np.array_equal(then.daily(*days).sums, expected)
    assert np.allclose(then.split(by_segment("country"), *days)[1].sums[:, 0], expected)
    assert (then.tallies(BY_DELAY).value[then.tallies(BY_DELAY).label == NONE] == UNKNOWN_DELAY).all()


def test_past_estimates_stand_beside_the_final_figures():
    known = Late(*simulated(days=300)).on(300)
    past = past_estimates(known, morning(300))
    assert len(past) >= 4
    assert all(each.low < each.final < each.high < each.seen for each in past)
    assert past[-1].last < FIRST + 300 - learn_delay(known, morning(300)).maturity_days


@pytest.mark.parametrize(("clumps", "least", "most"), [("none", 1, 1.3), ("cards", 3.5, 7)])
def test_the_scatter_of_past_labels_gives_their_clump_size(clumps, least, most):
    known = Scenario(200, clumps).draw(np.random.default_rng(1), np.full(DAYS, 0.85)).on(DAYS)
    assert least <= learn_delay(known, morning(DAYS)).learned[FN].clump <= most


def test_each_feed_is_known_up_to_its_own_last_delivery():
    world = Scenario(2000, monthly_feed=True).draw(np.random.default_rng(1), np.full(DAYS, 0.85))
    for day in range(DAYS - 30, DAYS, 4):
        assert latest(world.on(day), day)[0] == pytest.approx(0.85, abs=0.012), day


def test_a_feed_that_takes_over_from_another_carries_on_its_curve():
    config, counts, labels = simulated()
    day, _, delay = np.indices(labels.shape)
    known = Late(config, counts, labels * (day + delay < DAYS - 10), labels * (day + delay >= DAYS - 10)).on(DAYS)
    assert latest(known, DAYS)[0] == pytest.approx(0.85, abs=0.008)


def test_a_clean_week_after_an_outage_and_a_rollback_is_estimated_as_clean():
    recall = np.repeat([0.9, 0.07, 0.9], [DAYS - 12, 2, 10])
    known = Scenario(200).draw(np.random.default_rng(1), recall).on(DAYS)
    week, outage = ((FIRST + DAYS - a, FIRST + DAYS - b) for a, b in ((7, 1), (12, 11)))
    assert estimate(known, morning(DAYS), *week, "recall", total=True).value[0] == pytest.approx(0.9, abs=0.03)
    assert estimate(known, morning(DAYS), *outage, "recall", total=True).value[0] < 0.15


def test_a_day_that_a_review_backlog_has_not_reached_is_not_estimated_as_imprecise():
    world = Scenario(200, backlog=True).draw(np.random.default_rng(1), np.full(210, 0.85))
    for day in range(196, 210, 3):
        week = estimate(world.on(day), morning(day), FIRST + day - 7, FIRST + day - 1, "precision", total=True)
        assert week.high[0] > 0.8, day


def test_the_interval_holds_a_drop_that_few_labels_have_yet_to_show():
    rng, held = np.random.default_rng(2), 0
    for _ in range(30):
        world = Scenario(30).draw(rng, np.repeat([0.85, 0.65], [110, 10]))
        (_, low, high), (tp, _, fn, _) = latest(world.on(120), 120), world.counts[-28:].sum(axis=0)
        held += low <= tp / (tp + fn) <= high
    assert held >= 28


def test_a_steep_drop_does_not_bend_the_curve():
    world = Scenario(200).draw(np.random.default_rng(2), np.repeat([0.93, 0.3], [130, 20]))
    (value, low, high), (tp, _, fn, _) = latest(world.on(150), 150), world.counts[-28:].sum(axis=0)
    assert low < tp / (tp + fn) < high and value == pytest.approx(tp / (tp + fn), abs=0.02)
