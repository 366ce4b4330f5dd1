"""What reported mistakes prove of the days on which a review sample has no verdicts."""

import numpy as np

from monitor.days import FIRST_DAY, LAST_DAY
from monitor.evaluate.counts import FN, FP
from monitor.evaluate.plan import BY_DAY, BY_HOUR
from monitor.evaluate.reviews.design import GAP_DAYS
from monitor.evaluate.reviews.weights import Reviews
from monitor.evaluate.tallies import Tallies, TallySource


def by_reports_alone(tallied: TallySource, last: int) -> TallySource | None:
    """The model as if every unreported decision were right. None unless one of the latest days lacks verdicts."""
    if tallied.reviews is None:
        return None
    design, days = tallied.reviews.design(np.arange(last - GAP_DAYS, last + 1))
    if not design.untold[days].any():
        return None
    alone = _ReportsAlone(tallied, tallied.reviews)
    # It is production's action that is taken to be right, which is no best case for a model that it overrules.
    recent = alone.tallies(BY_DAY, last - GAP_DAYS, last)
    assumed = alone.outcomes(recent)
    return None if (np.isin(assumed, (FP, FN)) & (assumed != tallied.outcomes(recent))).any() else alone


class _ReportsAlone(TallySource):
    def __init__(self, whole: TallySource, reviews: Reviews) -> None:
        self.name, self.plan, self._whole, self._reviews = whole.name, whole.plan, whole, reviews
        self.model = whole.model.model_copy(update={"unlabelled": "as_predicted"})

    def tallies(self, grouping: str, first: int = FIRST_DAY, last: int = LAST_DAY) -> Tallies:
        counted = self._reviews.counted(grouping, first, last)
        return counted if grouping == BY_HOUR else self._reviews.reports(counted)

    def span(self) -> tuple[int, int] | None:
        return self._whole.span()

    def unanswerable_days(self, grouping: str, threshold: float | None) -> list[int]:
        return self._whole.unanswerable_days(grouping, threshold)
