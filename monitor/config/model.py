"""A watched model: its sources, what its values mean, its thresholds and its floors."""

from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from monitor.config.source import HANDED_SOURCES, NO_COLUMN, STALE_AFTER, Role, Source, check_in_place
from monitor.config.values import KeyProblem, OneOrMore, Section, Term, Text, as_list, as_text, suggest, term
from monitor.metrics import ERROR_RATES, METRICS

MAX_THRESHOLDS = 200
MAX_SEGMENT_COLUMNS = 20
MAX_CLASSES = 200
VERSION_COLUMNS = ("version", "model_version")

POSITIVE = ("1", "true", "t", "yes", "y", "positive", "pos", "fraud", "fraudulent", "spam", "junk")
NEGATIVE = (
    *("0", "false", "f", "no", "n", "negative", "neg", "ham", "legit", "legitimate", "genuine"),
    *(f"{no}{gap}{word}" for no in ("not", "non", "no") for gap in (" ", "_", "-", "") for word in ("fraud", "spam")),
)
# What `every_row` stores, so that its meaning outlasts a change of `positive` or `negative`.
EVERY_ROW = {"negative": "(negative)", "positive": "(positive)"}

if TYPE_CHECKING:
    Metric = str
else:
    Metric = Literal[*METRICS]


def _no_percentage(value: Any) -> Any:
    with suppress(InvalidOperation):
        number = Decimal(str(value).removesuffix("%"))
        if 0 <= number <= 100 and (number > 1 or str(value).endswith("%")):
            raise ValueError(f"this is a share from 0 to 1. For {number}%, write {number / 100}.")
    return value


Share = Annotated[float, Field(ge=0, le=1), BeforeValidator(_no_percentage)]


class Floor(Section):
    metric: Annotated[Metric, BeforeValidator(lambda name: str(name).lower())]
    min: Share | None = None
    max: Share | None = None
    """In place of `min`, for the error rates fpr and fnr."""
    threshold: float | None = None
    """Default: the live operating point."""
    class_: Text | None = Field(None, alias="class")
    segment: dict[Text, Text] | None = Field(None, min_length=1, max_length=1)
    """One value of one segment column, such as {country: DE}."""
    each: Text | None = None
    """A segment column, every value of which must meet the floor."""
    notify: OneOrMore[Text] | None = None
    """Default: the model's."""
    page: Literal["on_evidence", "every_breach"] = "on_evidence"

    @model_validator(mode="after")
    def _one_bound(self) -> Self:
        wanted, other = ("max", "min") if self.metric in ERROR_RATES else ("min", "max")
        if getattr(self, wanted) is None or getattr(self, other) is not None:
            raise ValueError(f"a floor on {self.metric} takes `{wanted}` (from 0 to 1), and no `{other}`.")
        if self.segment and self.each:
            raise ValueError("give `segment` or `each`, not both.")
        return self

    @property
    def bound(self) -> float:
        return self.min if self.min is not None else self.max or 0.0

    @property
    def column(self) -> str | None:
        """The segment column that this floor looks at."""
        return next(iter(self.segment)) if self.segment else self.each


class Holdout(Section):
    column: Text
    """True for the predictions that were to be blocked, and were let through all the same."""
    rate: float = Field(gt=0, le=1)
    """Their share of all that were to be blocked."""


class Costs(Section):
    """What one mistake costs: a number, or `amount` for the money at stake."""

    fp: Annotated[float, Field(ge=0)] | Literal["amount"] = 0
    fn: Annotated[float, Field(ge=0)] | Literal["amount"] = 0


class Model(Section):
    predictions: OneOrMore[Source]
    """One source or several; an empty list for a model fed only through the Python API."""
    labels: OneOrMore[Source] = []
    threshold: float | dict[date, float] | None = None
    """The live threshold, or several by the day from which each was live."""
    thresholds: OneOrMore[float] = Field([], max_length=MAX_THRESHOLDS)
    """Other thresholds to track."""
    score_range: tuple[float, float] = (0.0, 1.0)
    positive_scores: Literal["high", "low"] = "high"
    """Which scores mean a positive. With `low`, flagged means score <= threshold."""
    positive: OneOrMore[Term] | None = None
    negative: OneOrMore[Term] | None = None
    flagged: OneOrMore[Term] | None = None
    """The recorded decisions that count as flagged. Default: as for labels."""
    blocked: float | OneOrMore[Term] | None = None
    """The actions that hide the outcome, or the score from which production blocks."""
    classes: list[Text] | None = Field(None, min_length=2, max_length=MAX_CLASSES)
    unlabelled: Literal["unknown", "negative", "as_predicted"] = "unknown"
    maturity_days: int | None = Field(None, ge=0, le=3650)
    """How long labels keep arriving. Default: learned from them."""
    keep_days: int | None = Field(None, ge=1, le=36500)
    """How long raw rows are kept. Default: for ever."""
    rescored: bool = False
    """Whether an id is meant to come again with a new score, as when an account is scored daily."""
    segments: OneOrMore[Text] = Field([], max_length=MAX_SEGMENT_COLUMNS)
    version: Text | None = None
    """The column that names the model's version; a segment too. Default: a segment `version` or `model_version`."""
    holdout: Holdout | None = None
    rates: dict[Term, Annotated[float, Field(gt=0, le=1e12)]] | None = Field(None, min_length=1)
    """What one unit of each currency is worth, such as {EUR: 1, JPY: 0.0062}."""
    costs: Costs | None = None
    floors: OneOrMore[Floor] = []
    runbook: Text | None = None
    notify: OneOrMore[Text] | None = None
    """The channels for its alerts. Default: all but those in another team's included file."""
    renamed_from: Text | None = Field(None, exclude=True)
    """Its earlier name, whose history and alerts it takes over."""

    @model_validator(mode="before")
    @classmethod
    def _version_is_a_segment(cls, given: Any) -> Any:
        version = as_text(given.get("version")) if isinstance(given, dict) else None
        if not isinstance(version, str) or version in ("", NO_COLUMN):
            return given
        segments = [] if given.get("segments") is None else as_list(given["segments"])
        return given if term(version) in map(term, map(str, segments)) else given | {"segments": [*segments, version]}

    @field_validator("threshold", mode="wrap")
    @classmethod
    def _number_or_dated(cls, given: Any, check: Any) -> Any:
        try:
            if given != {} and not isinstance(given, bool):
                return check(given)
        except ValueError:
            pass
        raise ValueError("write a number such as 0.8, or dates and numbers: {2026-01-01: 0.8, 2026-06-01: 0.7}.")

    @field_validator("blocked", mode="wrap")
    @classmethod
    def _actions_or_score(cls, given: Any, check: Any) -> Any:
        try:
            return check([given] if isinstance(given, bool) else given)
        except ValueError:
            raise ValueError("write actions such as [block], or the score from which production blocks.") from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.score_range[0] >= self.score_range[1]:
            raise KeyProblem("write the lowest score, then the highest, such as [0, 999].", "score_range")
        if self.keep_days is not None and self.keep_days <= (self.maturity_days or 0):
            raise KeyProblem("this must exceed `maturity_days`, or late labels would be lost.", "keep_days")
        if both := set(self.positive or ()) & set(self.negative or ()):
            raise KeyProblem(f"'{min(both)}' is under `positive` too. Keep one.", "negative")
        if len({term(column) for column in self.segments}) < len(self.segments):
            raise KeyProblem("a column is listed twice. Keep one.", "segments")
        if self.positive_scores == "low" and (self.classes or any(s.columns.confidence for s in self.predictions)):
            raise KeyProblem("`low` does not apply with `classes` or a `confidence`. Remove it.", "positive_scores")
        check_in_place(self.predictions, self.labels)
        self._check_classes()
        self._check_blocked()
        self._check_every_row()
        for place, floor in enumerate(self.floors):
            self._check_floor(floor, "floors", place)
        return self

    def _check_classes(self) -> None:
        if not self.classes:
            return
        if len(self.label_codes) < len(self.classes):
            raise KeyProblem("a class is listed twice. Keep one.", "classes")
        for key in ("threshold", "thresholds", "positive", "negative", "flagged", "blocked", "holdout", "costs"):
            if getattr(self, key) not in (None, []):
                raise KeyProblem("this is for two-class models. Remove it, or remove `classes`.", key)
        for column in filter(self.names_column, ("threshold", "action")):
            raise KeyProblem(f"the `{column}` column is for two-class models. Remove it.", "predictions")
        if self.unlabelled == "negative":
            raise KeyProblem("with `classes` no class is the negative one. Use unknown.", "unlabelled")

    def _check_blocked(self) -> None:
        if self.holdout and (self.blocked == [] or (self.blocked is None and len(self.flagged or ()) > 1)):
            example = f"blocked: [{(self.flagged or ['block'])[-1]}]"
            raise KeyProblem(f"say which actions it is a share of, such as `{example}`.", "holdout")
        if self.names_column("action"):
            if isinstance(self.blocked, float):
                raise KeyProblem("with an `action` column, list its values that block, such as [block].", "blocked")
            if self.blocked and self.flagged is None and not set(self.blocked) <= self.label_codes.keys():
                # A review would pass for an approval, and its prompt verdicts for early chargebacks.
                raise KeyProblem(
                    "with an `action` column, also list each action or decision that is no approval, such as "
                    f"`flagged: [review, {self.blocked[0]}]`.",
                    "blocked",
                )
        elif isinstance(self.blocked, list):
            flags = self.flagged or [word for word, code in self.label_codes.items() if code]
            if stray := set(self.blocked) - set(flags):
                raise KeyProblem(
                    f"'{min(stray)}' is not under `flagged`. Add it there. If it is production's action and not the "
                    "model's decision, name its column as `action` under `columns`.",
                    "blocked",
                )

    def _check_every_row(self) -> None:
        for place, source in enumerate(self.predictions):
            if source.every_row:
                raise KeyProblem("this is for a source under `labels`.", "predictions", place, "every_row")
        for place, source in enumerate(self.labels):
            if source.every_row and self.label_of(source) not in self.label_codes:
                advice = suggest(source.every_row, self.classes or EVERY_ROW)
                raise KeyProblem(f"'{source.every_row}' is no label. {advice}", "labels", place, "every_row")

    def _check_floor(self, floor: Floor, *path: str | int) -> None:
        if floor.column and floor.column not in self.segments:
            raise KeyProblem(f"add '{floor.column}' to this model's `segments`.", *path)
        if floor.class_ and not self.classes:
            raise KeyProblem("this needs `classes` on the model.", *path, "class")
        if self.classes and floor.threshold is not None:
            raise KeyProblem("a model with `classes` has no thresholds. Remove it.", *path, "threshold")
        if self.classes and floor.class_ and term(floor.class_) not in self.label_codes:
            raise KeyProblem(f"unknown class. {suggest(floor.class_, self.classes)}", *path, "class")
        if self.classes and not floor.class_ and floor.metric != "accuracy":
            raise KeyProblem(f"name the `class` whose {floor.metric} this floor guards.", *path)

    @property
    def sources(self) -> list[tuple[Role, Source]]:
        """Predictions first, so that labels seldom have to wait."""
        roles: dict[Role, list[Source]] = {"predictions": self.predictions, "labels": self.labels}
        return [(role, source) for role, sources in roles.items() for source in sources]

    def source_names(self, role: Role) -> set[str]:
        """Those in use. Rows that are pushed, or given through the Python API, need no entry in the config."""
        return {*HANDED_SOURCES, *(source.name for its_role, source in self.sources if its_role == role)}

    def names_column(self, name: str) -> bool:
        """Whether a source of predictions names this column under `columns`."""
        return any(getattr(source.columns, name) not in (None, NO_COLUMN) for source in self.predictions)

    @property
    def in_place(self) -> bool:
        return any(source.in_place for source in self.predictions)

    @property
    def version_column(self) -> str | None:
        """The one of `segments` that names the model's version."""
        wanted = [term(self.version)] if self.version else VERSION_COLUMNS
        return next((column for name in wanted for column in self.segments if term(column) == name), None)

    def bounds(self, metric: str) -> list[float]:
        """The values of all its floors on a metric, none of which a figure may be rounded across."""
        return [floor.bound for floor in self.floors if floor.metric == metric]

    @property
    def stale_after(self) -> timedelta:
        return min((source.stale_after for source in self.predictions if source.stale_after), default=STALE_AFTER)

    @property
    def label_codes(self) -> dict[str, int]:
        """Each accepted label and its class: 0 negative and 1 positive, or its place in `classes`."""
        if self.classes:
            return {term(name): code for code, name in enumerate(self.classes)}
        usual = dict.fromkeys(() if self.negative else NEGATIVE, 0) | dict.fromkeys(
            () if self.positive else POSITIVE, 1
        )
        given = dict.fromkeys(self.negative or (), 0) | dict.fromkeys(self.positive or (), 1)
        return usual | given | {EVERY_ROW["negative"]: 0, EVERY_ROW["positive"]: 1}

    def class_code(self, name: str | None) -> int | None:
        return None if name is None else self.label_codes[term(name)]

    def label_of(self, source: Source) -> str | None:
        """The label that `every_row` gives to a source's rows."""
        if source.every_row is None or self.classes:
            return source.every_row
        return EVERY_ROW.get(source.every_row, source.every_row)
