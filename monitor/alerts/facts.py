"""The evidence behind each kind of alert.

It is stored, sent to webhooks and read by templates as JSON, so the keys must stay. A field that is at its default has
no key there.
"""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, dataclass_transform

from pydantic import GetPydanticSchema, model_validator
from pydantic_core import core_schema

from monitor.days import to_day

if TYPE_CHECKING:
    from pydantic import TypeAdapter

Json = dict[str, Any]
# Whole numbers stay whole on their way through the database.
Number = int | float
# Written with +00:00 and not Z. pydantic's PlainSerializer would say so too, but is slow to import.
_ISO = core_schema.datetime_schema(serialization=core_schema.plain_serializer_function_ser_schema(datetime.isoformat))
Moment = Annotated[datetime, GetPydanticSchema(lambda *_: _ISO.copy())]


def _new_adapter(kind: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


_adapter: Callable[[type], "TypeAdapter[Any]"] = cache(_new_adapter)


@dataclass_transform(kw_only_default=True, frozen_default=True)
class _Record:
    """Makes each subclass a dataclass. They share these methods, which every command would wait to have generated."""

    def __init_subclass__(cls) -> None:
        dataclass(cls, kw_only=True, eq=False, repr=False)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and other.__dict__ == self.__dict__

    def __hash__(self) -> int:
        return hash(frozenset(self.__dict__.items()))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.__dict__})"


class Facts(_Record):
    """Give each subclass a docstring: `dataclass` is slow to make one up."""

    recovery: "Facts | None" = None
    """What resolved the alert."""

    @classmethod
    def from_json(cls, stored: Json) -> Self:
        facts: Self = _adapter(cls).validate_python(stored)
        return facts

    def to_json(self) -> Json:
        return dict(_adapter(type(self)).dump_python(self, mode="json", exclude_defaults=True))

    def __getitem__(self, key: str) -> Any:
        """The templates of pages use the same keys as those of messages."""
        return self.to_json()[key]


class IngestFacts(Facts):
    """The source that cannot be read."""

    source: str
    role: str
    recovery: "IngestFacts | None" = None


class SegmentName(_Record):
    """One value of a segment column."""

    column: str
    segment: str


class StoppedSegment(SegmentName):
    """One whose rows have stopped."""

    since: date
    usual: int
    """Its predictions a day until then."""


class NoDataFacts(Facts):
    """The newest prediction, and how old it may be."""

    newest: Moment | None
    stale_after_hours: float
    segments: list[StoppedSegment] | None = None
    """Where only these have stopped. `newest` is then None."""
    recovery: "NoDataFacts | None" = None


class NoLabelsFacts(Facts):
    """The label feed that is quiet."""

    source: str
    newest: Moment | None
    stale_after_hours: float | None
    recovery: "NoLabelsFacts | Facts | None" = None
    """Empty if other sources have taken over."""


class SetupFacts(Facts):
    """The key that the data contradicts."""

    config_key: str
    voids: list[str]
    """The metrics that cannot be told meanwhile."""


class FlagRateRecovery(Facts):
    """What the end of a `flag_rate` alert leaves behind."""

    left_out: tuple[int, int]
    """The hours, from and until, that later hours are not compared with."""


class FlagRateFacts(Facts):
    """What is unusual in the latest hours."""

    signal: str
    """`stuck`, `bunched`, or the name of a share."""
    value: Number | None = None
    usual: Number | None = None
    factor: float | None = None
    score: float | None = None
    """The one that is stuck."""
    band: float | None = None
    """Where the scores are bunched."""
    since: str
    first_hour: int
    seen_by_hour: int
    """Only hours from this one on can show recovery."""
    segments: list[SegmentName] | None = None
    """Those that fail while the rest do not."""
    recovery: FlagRateRecovery | None = None


class Window(_Record):
    """A floor's metric over some days."""

    since: date
    until: date
    value: Number
    cases: Number
    """The effective sample size."""

    @property
    def days(self) -> tuple[int, int]:
        return to_day(self.since), to_day(self.until)


class FloorFigure(Window):
    """What a finding shows of the whole model, or of one segment."""

    segment: str | None
    reason: Literal["run", "long", "breach", "withdrawn", "latest"]
    """The part of the rule that chose these days."""
    estimated: bool
    unsure: bool
    """Whether labels are still due whose delay is not known."""
    tp: Number
    fp: Number
    fn: Number
    tn: Number
    seen: Number | None
    """The value by the labels so far: hits / (hits + rest)."""
    hits: Number
    rest: Number
    low: Number | None = None
    high: Number | None = None
    bounded: Literal["best", "worst", "undecided"] | None = None
    """Where blocking leaves only `low` and `high`: which case `value` is. If neither settles the floor, the best."""
    began: date | None = None
    """The first day of the drop, while an alert is about it."""
    evidence: Window | None = None
    """The days that the rule found under the floor, while an alert is about it."""


class LastFailing(_Record):
    """What an alert said before it began to wait for recovery."""

    summary: str
    value: Number


_NO_FIGURE = {"value": None, "estimated": False, "since": None, "until": None}
_NO_COUNTS = dict.fromkeys(("cases", "tp", "fp", "fn", "tn"), 0)


class FloorFacts(Facts):
    """How the model, or each segment, stands against one floor."""

    bound: float
    too_few: bool
    fresh_from: date
    """The first day that may open the floor's next alert."""
    figure: FloorFigure | None
    """The worst one, or None without cases. In JSON its keys lie among these."""
    segments: list[FloorFigure] | None = None
    """Under `each`, all the figures, worst first."""
    opened_on: date | None = None
    """The last day of the alert's first evidence. Days may be loaded long after they have ended."""
    unrecovered: list[FloorFigure] | None = None
    """Other segments that the alert has named, and still waits for."""
    waiting: bool = False
    """Whether the alert is open only for want of evidence of recovery."""
    last_failing: LastFailing | None = None
    explanation: list[str] | None = None
    """The last lines of the alert's details, which say where the drop is."""
    recovery: "FloorFacts | None" = None

    @model_validator(mode="before")
    @classmethod
    def _gather_figure(cls, stored: Json) -> Json:
        return stored | {"figure": stored if stored["since"] else None}

    def to_json(self) -> Json:
        keys = super().to_json() | ({"recovery": self.recovery.to_json()} if self.recovery else {})
        figure = keys.pop("figure") or _NO_FIGURE | _NO_COUNTS
        return {**keys, **figure}
