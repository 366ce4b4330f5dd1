"""95% intervals: equal to SciPy's without weights, and as honest with them."""

import numpy as np
import pytest
from pytest import approx
from scipy.stats import binomtest

from monitor.evaluate.counts import MEASURES, OUTCOMES, WEIGHT, WEIGHT2, Counts, N


def counts_of(cases, weights=1):
    """From the numbers of tp, fp, fn and tn along the last axis, and what each weighs."""
    cases, weights = np.asarray(cases), np.asarray(weights)
    sums = np.zeros((*cases.shape[:-1], OUTCOMES, MEASURES))
    for power, measure in enumerate((N, WEIGHT, WEIGHT2)):
        sums[..., :4, measure] = cases * weights**power
    return Counts(sums)


@pytest.mark.parametrize(("tp", "fn"), [(70, 30), (1, 2), (0, 5), (9, 0), (99_990, 10)])
@pytest.mark.parametrize("weight", [1, 50])
def test_even_weights_give_the_wilson_interval_of_the_cases(tp, fn, weight):
    expected = binomtest(tp, tp + fn).proportion_ci(method="wilson")
    assert counts_of([tp, 3, fn, 40], weight).interval("recall") == approx(tuple(expected))


def test_precision_of_fully_reviewed_flags_is_not_widened_by_a_sample_of_the_rest():
    expected = binomtest(40, 40).proportion_ci(method="wilson")
    assert counts_of([40, 0, 2, 30], [1, 1, 50, 50]).interval("precision") == approx(tuple(expected))


def test_no_miss_in_a_thin_sample_of_unflagged_rows_is_little_evidence():
    low, _ = counts_of([200, 10, 0, 40], [1, 1, 50, 50]).interval("recall")
    assert low < 0.6


@pytest.mark.parametrize("metric", ["precision", "recall", "f1", "accuracy", "fpr"])
@pytest.mark.parametrize("weights", [(1, 1, 1, 1), (1, 1, 50, 50), (100, 100, 1, 1), (10, 10, 50, 50)])
@pytest.mark.parametrize("scale", [1, 10])
def test_intervals_cover_the_truth_under_sampling(metric, weights, scale):
    population = np.array([850, 300, 150, 20_000]) * scale
    rng = np.random.default_rng(0)
    low, high = counts_of(rng.poisson(population / weights, (4000, 4)), weights).interval(metric)
    truth, defined = counts_of(population).ratio(metric), ~np.isnan(low)
    assert 0.93 <= ((low <= truth) & (truth <= high))[defined].mean() <= 0.985
