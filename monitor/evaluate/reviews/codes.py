"""How a tally's label says that its predictions are in a review sample.

With a verdict it is SAMPLED * (1 + stratum + STRATA * source) + class, and without one -SAMPLED * (1 + stratum).
A drawn prediction that has labels from several sources, or one in its own row, has source 0.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from monitor.evaluate.plan import NONE

SAMPLED = 1000
# Stratum 0 holds the labels that bring their own weight. `monitor sample` draws in the others.
STRATA = 5
# A drawn prediction is stored as a label with one of these terms, which name no class, and with its weight.
DRAWN = {f"(drawn {stratum})": stratum for stratum in range(1, STRATA)}
# The source that those labels are stored under.
DRAW_ROLE, DRAW_SOURCE = "draws", "monitor sample"
# Two sources that give the same label for the same instant are stored as one row. Where one of them may be a sample's
# verdict, the row has this in place of a weight, since the other is a report.
REPORTED_TOO = -1
# Among a model's filled columns: that it has weighted labels or draws, and that its tallies have these codes.
WEIGHTED_LABELS, CODED = "label_weight", "sample_codes"

_Ints = NDArray[np.int64]


class Codes(NamedTuple):
    answered: NDArray[np.bool_]
    pending: NDArray[np.bool_]
    stratum: _Ints
    source: _Ints
    label: _Ints
    """As it would be outside a sample."""

    @classmethod
    def of(cls, labels: _Ints) -> Self:
        answered, pending = labels >= SAMPLED, labels <= -SAMPLED
        source, stratum = np.divmod(np.maximum(abs(labels) // SAMPLED - 1, 0), STRATA)
        return cls(answered, pending, stratum, source, np.select([answered, pending], [labels % SAMPLED, NONE], labels))

    @property
    def drawn(self) -> NDArray[np.bool_]:
        return self.stratum > 0


def before_labelling(labels: _Ints) -> _Ints:
    before, answered = np.full(len(labels), NONE), labels >= SAMPLED
    if answered.any():
        before[answered] = -SAMPLED * (1 + Codes.of(labels[answered]).stratum)
    return before
