"""GROUP BY for columns in memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.evaluate.counts import Floats, N
from monitor.evaluate.tallies import Ints, Tallies


def distinct_rows(*keys: NDArray[Any]) -> tuple[Ints, Ints]:
    """For columns of whole numbers: the first row of each combination, in their order, and each row's combination."""
    combined = np.zeros(len(keys[0]), np.int64)
    for key in keys if len(combined) else ():
        least = int(key.min())
        span = int(key.max()) - least + 1
        if (int(combined.max()) + 1) * span > np.iinfo(np.int64).max:
            combined = np.unique(combined, return_inverse=True)[1]
        combined = combined * span + (key - least)
    _, first, places = np.unique(combined, return_index=True, return_inverse=True)
    return first, places


def summed(rows: Floats, bins: Ints, size: int) -> Floats:
    """Each row added to its bin, over the first axis."""
    columns = rows.reshape(len(rows), int(np.prod(rows.shape[1:]))).T
    sums = np.stack([np.bincount(bins, column, size) for column in columns], axis=-1)
    return sums.astype(np.float64).reshape(size, *rows.shape[1:])


def rows_by_day(tallies: Tallies, places: Ints, first: int, shape: tuple[int, int]) -> Floats:
    """Their numbers of predictions, shaped (day from `first`, place)."""
    return summed(tallies.sums[:, N], (tallies.day - first) * shape[1] + places, shape[0] * shape[1]).reshape(shape)
