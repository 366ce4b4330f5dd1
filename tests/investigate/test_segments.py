"""Where a ratio dropped."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from monitor.alerts.listings import open_alerts
from monitor.config import Model
from monitor.days import day_start
from monitor.evaluate.plan import BY_DAY, LOWEST, NONE, Plan, by_segment
from monitor.evaluate.tallies import MemoryTallies, Tallies
from monitor.investigate.drop import find_drop
from monitor.investigate.explain import drop_lines
from tests.site import day_of_counts

MODEL = Model(predictions=[], threshold=0.5, segments=["country"], maturity_days=0)
BEFORE, DURING = 20_000, 20_028
NOW = day_start(DURING + 1, "UTC")
# Twenty segments, the largest with 28% of the cases and the smallest with 1.4%.
SIZES = 1 / np.arange(1, 21) / (1 / np.arange(1, 21)).sum()


def drop_of(before, during, metric="recall", miss_weight=1, **question):
    """From each period's (caught, missed) for each country."""
    rows = [
        (day, country, band, NONE, 1, n, n * weight, n * weight**2, 0, 0, 0, 0)
        for day, counts in ((BEFORE, before), (DURING, during))
        for country, pair in counts.items()
        for band, n, weight in zip((0.5, LOWEST), pair, (1, miss_weight), strict=True)
        if n
    ]
    groupings = {name: Tallies.from_rows(name, rows) for name in (BY_DAY, by_segment("country"))}
    tallied = MemoryTallies("fraud", MODEL, Plan.of(MODEL, "UTC"), groupings)
    return find_drop(tallied, NOW, DURING, DURING, metric, **question)


def simulated(rng, positives, recalls, miss_weight=1):
    caught, missed = (rng.poisson(positives * SIZES * rate) for rate in (recalls, (1 - recalls) / miss_weight))
    return {f"c{place}": pair for place, pair in enumerate(zip(caught, missed, strict=True))}


def explanations(site):
    with site.open() as monitor, monitor.database.read() as connection:
        return {a.model: a.facts["explanation"] for a in open_alerts(connection) if a.kind == "floor"}


def test_one_degraded_segment_of_twenty_is_named_first():
    rng, named = np.random.default_rng(0), []
    for _ in range(200):
        healthy = rng.uniform(0.78, 0.92, 20)
        culprit, degraded = rng.integers(20), healthy.copy()
        degraded[culprit] = 0.35
        drop = drop_of(simulated(rng, 5600, healthy), simulated(rng, 1400, degraded), bound=0.8)
        named.append(bool(drop.leading) and drop.leading[0].value == f"c{culprit}")
    assert np.mean(named) >= 0.9


@pytest.mark.parametrize(("positives", "miss_weight"), [(100, 1), (1400, 1), (200_000, 1), (5000, 50)])
def test_a_drop_that_is_the_same_everywhere_seldom_blames_a_segment(positives, miss_weight):
    rng, blamed = np.random.default_rng(1), 0
    for _ in range(200):
        healthy = rng.uniform(0.8, 0.9, 20)
        periods = (simulated(rng, positives * days, healthy - fall, miss_weight) for days, fall in ((4, 0), (1, 0.15)))
        blamed += bool(drop_of(*periods, miss_weight=miss_weight).leading)
    assert blamed / 200 <= 0.07


def test_the_parts_add_up_to_the_drop():
    drop = drop_of({"DE": (90, 10), "FR": (40, 10), "gone": (20, 0)}, {"DE": (50, 30), "FR": (70, 20), "new": (1, 4)})
    assert sum(part.part for part in drop.parts) == approx(150 / 170 - 121 / 175)
    assert sum(part.share for part in drop.parts) == approx(1)


def test_a_segment_that_was_always_weak_is_not_blamed_for_another_ones_fall():
    steady = {"weak": (250, 250), "FR": (1900, 100)}
    drop = drop_of(steady | {"DE": (950, 50)}, steady | {"DE": (750, 250)})
    assert drop_lines(drop) == [
        "country DE accounts for all of the drop: recall 75.0% (was 95.0%), on 28.6% of the cases."
    ]


def test_a_weak_segment_that_grew_is_named_as_a_shift_in_the_mix():
    drop = drop_of({"DE": (810, 90), "BR": (50, 50)}, {"DE": (540, 60), "BR": (200, 200)})
    assert [(part.value, part.cause) for part in drop.leading] == [("BR", "mix")]
    assert "went from 10.0% to 40.0% of the cases, with recall 50.0% (was 50.0%)" in drop_lines(drop)[0]


@pytest.mark.parametrize("old_version", [(450, 50), (0, 0)])
def test_a_new_value_is_named_even_if_it_replaced_all_others(old_version):
    drop = drop_of({"v1": (900, 100)}, {"v1": old_version, "v2": (300, 200)})
    assert [(part.value, part.cause) for part in drop.leading] == [("v2", "new")]


@pytest.mark.parametrize("before", [{}, {"DE": (8730, 970), "MT": (270, 30)}])
def test_a_segment_that_is_nearly_all_of_the_traffic_explains_nothing(before):
    drop = drop_of(before, {"DE": (5820, 3880), "MT": (270, 30)}, bound=0.8)
    assert drop_lines(drop) == ["No value of country stands out from the rest."]


def test_two_misses_in_a_tiny_segment_are_chance():
    before, during = ({f"c{place}": pair for place in range(19)} for pair in ((90, 10), (9, 1)))
    drop = drop_of(before | {"MT": (9, 1)}, during | {"MT": (0, 2)})
    assert drop_lines(drop) == ["No value of country stands out from the rest."]


@pytest.mark.parametrize("before", [{}, {"DE": (850, 150), "BR": (100, 200)}])
def test_without_a_healthy_period_before_the_floor_is_the_reference(before):
    drop = drop_of(before, {"DE": (850, 150), "BR": (100, 200)}, bound=0.8)
    assert (drop.before, drop.reference) == (None, 0.8)
    assert drop_lines(drop)[0].startswith("country BR accounts for all of the gap to the floor")


def test_an_error_rate_drops_by_rising():
    drop = drop_of({"DE": (90, 10), "FR": (90, 10)}, {"DE": (90, 10), "FR": (40, 60)}, "fnr", bound=0.2)
    assert [(part.value, part.ratio) for part in drop.leading] == [("FR", 0.6)]


def test_no_drop_has_nothing_to_explain():
    assert drop_lines(drop_of({"DE": (80, 20), "FR": (90, 10)}, {"DE": (95, 5), "FR": (90, 10)})) == []


def test_the_alert_and_the_command_name_the_segment_and_the_restoring_threshold(each_site):
    each_site.configure(segments=["country"], floors=[{"metric": "recall", "min": 0.8}])
    rows = []
    for day in range(1, 15):
        for country in ("DE", "FR", "BR"):
            counts = (3, 2, 37, 20) if (day, country) == (14, "BR") else (36, 2, 4, 20)
            rows += day_of_counts(f"2026-03-{day:02}", *counts, country=country)
    each_site.write("predictions/a.csv", rows)
    each_site.run("2026-03-15T01:00")

    ((where, what),) = explanations(each_site).values()
    assert where == "country BR accounts for all of the drop: recall 7.5% (was 90.0%), on 33.3% of the cases."
    assert what.endswith(
        "a threshold of 0.2 would restore recall to 100%, with precision 95.2% (now 92.6%) "
        "and 126 flagged a day (now 81)."
    )
    first, *others = each_site.list("segments", "--now", "2026-03-15T01:00", "--from", "2026-03-14")
    assert (first["segment"], first["stands_out"], first["drop_share"]) == ("BR", True, approx(1))
    assert not any(row["stands_out"] for row in others)
    by_accuracy = each_site.list("segments", "--metric", "accuracy", "--from", "2026-03-14")
    assert by_accuracy[0]["baseline_accuracy"] == approx(40 / 62)


def test_a_segment_that_collapsed_is_named_even_if_the_others_made_up_for_it():
    drop = drop_of({"DE": (800, 200), "BR": (45, 5)}, {"DE": (850, 150), "BR": (10, 40)})
    assert drop_lines(drop) == [
        "country BR got worse, unlike the whole: recall 20.0% (was 90.0%), on 4.8% of the cases."
    ]


def test_nine_alerts_in_ten_name_the_degraded_segment_first(site):
    rng, culprits, floor = np.random.default_rng(0), {}, {"metric": "recall", "min": 0.8}
    for name in (f"model-{number}" for number in range(10)):
        day, country = rng.integers(0, 35, 14_000), rng.integers(0, 20, 14_000)
        culprits[name] = rng.integers(20)
        recall = np.where((country == culprits[name]) & (day >= 21), 0.05, 0.81)
        when = pd.Timestamp("2026-03-01") + pd.to_timedelta(day, "D")
        rows = {"timestamp": when, "score": (rng.random(len(day)) < recall) * 0.9, "label": 1, "country": country}
        pd.DataFrame(rows).to_parquet(site.folder / f"{name}.parquet")
    model = {"threshold": 0.5, "segments": ["country"], "floors": [floor]}
    site.configure(top={"models": {name: {"predictions": f"{name}.parquet"} | model for name in culprits}})
    site.run("2026-04-05T01:00")

    first_lines = {name: lines[0] for name, lines in explanations(site).items()}
    named = [line.startswith(f"country {culprits[name]} accounts") for name, line in first_lines.items()]
    assert len(named) >= 8 and np.mean(named) >= 0.9
