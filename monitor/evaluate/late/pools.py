"""Predictions pooled by what production did with them, since that settles which labels come, and how late.

Each pool has two streams of labels: the positive ones, then the negative ones. Those of the first two pools have the
numbers of TP, FP, FN and TN, which is what they show where production follows the model.
"""

import numpy as np

from monitor.evaluate.plan import NONE, WITHHELD, Route
from monitor.evaluate.tallies import Ints, Tallies, TallySource

# No label is awaited for the CLOSED ones, which are blocked.
ACTED_ON, APPROVED, LET_THROUGH, CLOSED = range(4)
LET_THROUGH_POSITIVE, LET_THROUGH_NEGATIVE = 2 * LET_THROUGH, 2 * LET_THROUGH + 1


def is_positive(stream: int) -> bool:
    return stream % 2 == 0


def pools_of(tallied: TallySource, tallies: Tallies) -> Ints:
    """For a model without `classes`."""
    route = tallies.route
    closed = (tallies.label == WITHHELD) | (route == Route.HIDDEN) | (route == Route.BLOCKED)
    pools = np.where(tallied.acted_on(tallies), ACTED_ON, APPROVED)
    pools[route == Route.LET_THROUGH] = LET_THROUGH
    pools[closed] = CLOSED
    return pools


def in_pool(tallied: TallySource, tallies: Tallies, stream: int) -> np.ndarray:
    """The tallies of the predictions that such a label can come for."""
    return np.ones(len(tallies), bool) if tallied.model.classes else pools_of(tallied, tallies) == stream // 2


def streams_of(tallied: TallySource, tallies: Tallies) -> Ints:
    """The stream of each tally's label, or NONE. With `classes`, TP is right and FN wrong."""
    if tallied.model.classes:
        return np.where(tallies.label >= 0, tallied.outcomes(tallies), NONE)
    pools = pools_of(tallied, tallies)
    return np.where((tallies.label >= 0) & (pools != CLOSED), 2 * pools + (tallies.label == 0), NONE)
