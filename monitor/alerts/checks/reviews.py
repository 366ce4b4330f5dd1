"""Checks that a review sample is drawn from all the predictions that it is taken to stand for."""

from collections.abc import Iterator

import numpy as np

from monitor.alerts.checks.problem import Observed, Problem
from monitor.evaluate.counts import SCORE, WEIGHT, N
from monitor.evaluate.coverage import recent_days
from monitor.evaluate.plan import BY_BAND, REPRESENTED, UNSCORED
from monitor.evaluate.reviews.codes import Codes
from monitor.evaluate.reviews.design import sides
from monitor.formatting import score

_DAYS = 28
# Even at the sample's heaviest weight, so many verdicts should have fallen among the scores that have none.
_VERDICTS_DUE = 15


def scores_left_out(observed: Observed) -> Iterator[Problem]:
    tallied = observed.tallied
    if tallied.reviews is None:
        return
    counted = tallied.reviews.counted(BY_BAND, *recent_days(tallied, observed.now, _DAYS))
    # A replay leaves empty tallies.
    counted = counted[counted.sums[:, N] > 0]
    codes, side = Codes.of(counted.label), sides(tallied, counted)
    weighed = tallied.reviews.weighed(counted, BY_BAND)
    represented = weighed.label == REPRESENTED
    weights = np.maximum(counted.sums[:, WEIGHT], weighed.sums[:, WEIGHT]) / counted.sums[:, N]
    # A verdict that is awaited shows that its score is drawn from.
    sampled = codes.answered | codes.pending
    for own in (side == each for each in np.unique(side[represented])):
        heaviest = weights[own & sampled].max()
        drawn = np.unique(counted.band[own & sampled])
        others = counted[own & represented & ~np.isin(counted.band, drawn)]
        gaps = np.searchsorted(drawn, others.band)
        rows = np.bincount(gaps, others.sums[:, N], 1)
        if rows.max() >= _VERDICTS_DUE * heaviest:
            gap = others[gaps == rows.argmax()]
            means = tallied.plan.oriented((gap.sums[:, SCORE] / gap.sums[:, N])[gap.band != UNSCORED])
            which = f"score from about {score(means.min())} to {score(means.max())}" if len(means) else "have no score"
            yield Problem(
                "scores left out of the sample",
                "labels",
                f"the review sample has none of {rows.max():,.0f} predictions that {which}",
                "A `weight` on `labels` says that they are a random sample. Review some of every score, as "
                "`monitor sample` does, or stop reading the weights with `columns: {weight: none}`.",
            )
            return
