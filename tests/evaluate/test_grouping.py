import numpy as np
import pytest

from monitor.evaluate.grouping import distinct_rows, summed


@pytest.mark.parametrize(("rows", "step"), [(0, 1), (500, 1), (500, 10**9)])
def test_rows_are_grouped_and_summed_however_far_apart_their_keys_lie(rows, step):
    rng = np.random.default_rng(1)
    keys, values = rng.integers(-2, 2, (4, rows)) * step, rng.random((rows, 2, 3))
    first, places = distinct_rows(*keys, keys[0] > 0)
    _, their_first, their_places = np.unique(keys.T, axis=0, return_index=True, return_inverse=True)
    assert (first.tolist(), places.tolist()) == (their_first.tolist(), their_places.ravel().tolist())
    sums = summed(values, places, len(first))
    assert sums.shape == (len(first), 2, 3)
    assert all(np.allclose(sums[place], values[places == place].sum(axis=0)) for place in range(len(first)))
