"""A plan is every setting that tallies depend on. When it changes, they are counted again."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from decimal import Decimal
from functools import cached_property
from typing import Any, Self, TypeVar, cast

from monitor.config import Model
from monitor.days import FIRST_DAY, to_day

BANDS = 100
# Scores of rare events crowd at one end of `score_range`, so each end has further edges, about even in log-odds.
# They lie so many parts in FINEST from the end.
FINEST, END_EDGES = 10_000, (1, 2, 3, 5, 10, 15, 20, 30, 50, 70, 150, 250)

# What tallies are grouped by, beside the day. Only BY_BAND has the fine bands; the others
# are cut at tracked thresholds alone. BY_HOUR leaves labels out.
BY_DAY, BY_BAND, BY_DELAY, BY_HOUR = "day", "band", "delay", "hour"
# Only predictions with an amount are in this one, and without `rates` only those with a currency, in lower case.
BY_CURRENCY, NO_CURRENCY = "currency", "(empty)"
# On a day with more values of a segment column, those with under one in so many of its predictions count as OTHER.
MAX_SEGMENT_VALUES, OTHER = 1000, "(other)"

# A band is named by its lower edge. These two lie under every threshold.
LOWEST, UNSCORED = -1e300, -2e300
# A decision or label is a class: 0 negative and 1 positive, or a place in `classes`. Otherwise:
NONE = -1
WITHHELD = -2  # blocked outside the holdout, so its truth can never be seen
# Where a review sample is weighed: no label, with verdicts to stand for it; or on a day that the sample leaves out.
# The WEIGHT2 of a REPRESENTED tally is its number of rows times what a mistake among those verdicts weighs.
REPRESENTED, UNTOLD = -3, -4
# A tally's decision is the model's own, plus ROUTE_STEP times its Route, plus TERM_STEP times the number of its action
# where the plan `tells_actions_apart`.
ROUTE_STEP, TERM_STEP = 1000, 10_000
UNKNOWN_DELAY = -1
# A BY_DELAY tally's value is its delay in days, plus this times its feed: the id of the source that first gave the
# label, or 0 for a label in the prediction's own row. An unknown delay has no feed, except that it is
# subtracted where the model has a review sample.
FEED_STEP = 100_000
# The way of counting. Tallies of version 1, which release 0.1.0 stored, name no feed and have no END_EDGES.
VERSION = 2
# Version 3 differs only for a holdout or several flagged decisions, so no other model is counted again for it.
VERSION_WITH_ROUTES = 3

Scores = TypeVar("Scores")


class Route:
    """What production did with a prediction, which settles the labels that it can get.

    Plain numbers, since NumPy takes longer to inspect an enum than to compare a day's tallies with it.
    """

    AS_DECIDED = 0
    """What the model decided."""
    PASSED = 1
    FLAGGED = 2
    """But not blocked, as when it goes to review."""
    HIDDEN = 3
    """Blocked with no holdout, so that nothing stands for it unless it has a label."""
    BLOCKED = 4
    """Those that were let through stand for it."""
    LET_THROUGH = 5
    STRAY = 6
    """As decided. The holdout's column marks it, though it was not to be blocked."""


def by_segment(column: str) -> str:
    return f"segment:{column}"


def at_hour(grouping: str, hour: int) -> str:
    """The part of a grouping that lies in one hour of the day. It is never stored."""
    return f"{hour} {grouping}"


def equal_steps(score_range: Sequence[float]) -> list[float]:
    return _edges_at(score_range, range(0, FINEST + 1, FINEST // BANDS))


def _edges_at(score_range: Sequence[float], parts: Iterable[int]) -> list[float]:
    """Decimal steps make each the very number that someone would write, such as 0.29."""
    low, high = (Decimal(repr(end)) for end in score_range)
    return [float(low + (high - low) * part / FINEST) for part in parts]


@dataclass(frozen=True)
class Plan:
    """Its range and thresholds are `oriented`, as is every score and threshold that meets a tally."""

    zone: str
    score_range: list[float]
    tracked: list[float]
    live_days: list[int]
    """The days from which each of `live_thresholds` was live. The first reaches back for ever."""
    live_thresholds: list[float]
    label_codes: dict[str, int]
    flagged: list[str] | None
    segments: list[str]
    holdout_rate: float | None
    version: int = 1
    positive_scores: str = "high"
    blocked: list[str] | None = None
    blocked_from: float | None = None
    """The score from which production blocks, where no actions are listed."""
    floor_segments: list[list[str]] = field(default_factory=list)
    """Each column and value that a floor names, which never counts as OTHER."""
    rates: dict[str, float] | None = None
    signed_amounts: bool = False
    """Marks tallies in which an earlier release summed refunds as negative."""
    as_of: int | None = None
    made_by: int | None = None
    later_runs: list[list[int]] | None = None
    """For a question about the past: the microseconds after which no label and no prediction counts, and the first
    and last of each series of runs whose labels do not."""

    @classmethod
    def of(cls, model: Model, zone: str, earlier: "Plan | None" = None, changed_on: int | None = None) -> Self:
        """The config's plan. A plain threshold that is new since `earlier` is live from `changed_on`, if given."""
        # Thresholds that flagged the other side say nothing of what was live.
        live = _live(
            model, earlier if earlier and earlier.positive_scores == model.positive_scores else None, changed_on
        )
        floors = (floor.threshold for floor in model.floors if floor.threshold is not None)
        written = cls(
            zone=zone,
            score_range=list(model.score_range),
            tracked=sorted({*live.values(), *model.thresholds, *floors}),
            live_days=list(live),
            live_thresholds=list(live.values()),
            label_codes=model.label_codes,
            flagged=model.flagged and sorted(model.flagged),
            segments=sorted(model.segments),
            holdout_rate=model.holdout.rate if model.holdout else None,
            version=VERSION_WITH_ROUTES if model.holdout or len(model.flagged or ()) > 1 else VERSION,
            positive_scores=model.positive_scores,
            rates=model.rates,
            blocked=sorted(model.blocked) if isinstance(model.blocked, list) else None,
            floor_segments=sorted(
                map(list, {pair for floor in model.floors for pair in (floor.segment or {}).items()})
            ),
        )
        return replace(
            written,
            score_range=sorted(map(written.oriented, written.score_range)),
            tracked=sorted(map(written.oriented, written.tracked)),
            live_thresholds=list(map(written.oriented, written.live_thresholds)),
            blocked_from=None if isinstance(model.blocked, list) else written.oriented(model.blocked),
        )

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(**stored)

    def to_json(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def has_settings_of(self, other: "Plan") -> bool:
        """Whether the same config gave both, if perhaps in different releases or with other floors."""
        return (
            replace(
                self, version=other.version, floor_segments=other.floor_segments, signed_amounts=other.signed_amounts
            )
            == other
        )

    @property
    def flags_low(self) -> bool:
        return self.positive_scores == "low"

    def oriented(self, scores: Scores) -> Scores:
        """A user's score or threshold as tallies have it, or the reverse. It may be an array, or None.

        Where low scores are positive they are negated, which is exact, so that flagged always means score >= threshold.
        """
        # Subtracted, since a negated zero would show as -0.
        return cast(Scores, 0 - cast(Any, scores)) if self.flags_low and scores is not None else scores

    @property
    def blocks(self) -> bool:
        """Whether `blocked` names anything."""
        return bool(self.blocked) or self.blocked_from is not None

    @property
    def flags(self) -> list[str]:
        """The decisions that count as flagged."""
        return self.flagged or [word for word, code in self.label_codes.items() if code == 1]

    @cached_property
    def action_codes(self) -> dict[str, int]:
        """A number from 1 for each action that is a flag or a block."""
        return {word: code for code, word in enumerate(sorted({*self.flags, *(self.blocked or ())}), 1)}

    @property
    def tells_actions_apart(self) -> bool:
        """Where the config does not say which of several flags is a block, their labels have to show it."""
        return len(self.flagged or ()) > 1 and self.blocked is None and self.blocked_from is None

    @property
    def has_feeds(self) -> bool:
        return self.version > 1

    @cached_property
    def range_parts(self) -> list[int]:
        """How many parts in FINEST each of `range_edges` lies from the start of the range."""
        ends = (*END_EDGES, *(FINEST - part for part in END_EDGES)) if self.version > 1 else ()
        return sorted({*range(0, FINEST + 1, FINEST // BANDS), *ends})

    @cached_property
    def range_edges(self) -> list[float]:
        """The band edges that `score_range` gives."""
        return sorted(set(_edges_at(self.score_range, self.range_parts)))

    @cached_property
    def edges(self) -> list[float]:
        return sorted({*self.range_edges, *self.tracked})

    def live_on(self, day: int) -> float | None:
        since = [t for start, t in zip(self.live_days, self.live_thresholds, strict=True) if start <= day]
        return since[-1] if since else None


def _live(model: Model, earlier: Plan | None, changed_on: int | None) -> dict[int, float]:
    if model.threshold is None:
        return {}
    if isinstance(model.threshold, dict):
        dated = sorted(model.threshold.items())
        return {FIRST_DAY: dated[0][1]} | {to_day(when): threshold for when, threshold in dated[1:]}
    known = dict(zip(earlier.live_days, map(earlier.oriented, earlier.live_thresholds), strict=True)) if earlier else {}
    if known and known[max(known)] != model.threshold:
        known = {day: threshold for day, threshold in known.items() if changed_on and day < changed_on}
    if not known:
        return {FIRST_DAY: model.threshold}
    return known if known[max(known)] == model.threshold else known | {changed_on or FIRST_DAY: model.threshold}
