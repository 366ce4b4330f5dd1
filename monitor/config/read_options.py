"""How a source's cells become rows: every setting that bears on it, and nothing else.

A reading is stored with each file. When it changes, the file is read again.
"""

import hashlib
from typing import Self

from pydantic import BaseModel, ConfigDict

from monitor.config import Config, Model, Source
from monitor.config.source import HTTP_SOURCE, Role
from monitor.config.values import as_list


class ReadOptions(BaseModel):
    model_config = ConfigDict(frozen=True)

    role: Role
    columns: dict[str, str | list[str]]
    """Our name to the source's, for the columns that the config names. A time may have several parts."""
    where: dict[str, str | list[str] | dict[str, list[str]]]
    timezone: str
    date_format: str | None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    every_row: str | None
    """The term to store as every row's label."""
    labels: list[str]
    """The accepted label terms. With none, any is accepted."""
    any_decision: bool
    """With `flagged` set any decision is accepted; otherwise only the label terms are."""
    has_threshold: bool
    """Scores without recorded decisions cannot be counted unless the model has a threshold."""
    segments: list[str]
    holdout: str | None
    records: str | None = None
    explode: bool = False
    flagged_terms: list[str] = []
    """With a `confidence` column, the decisions whose confidence is the score itself."""
    score_range: tuple[float, float] = (0.0, 1.0)
    """With a `confidence` column, the range in which that of any other decision is mirrored."""
    has_rates: bool = False
    """Setting `rates` has files read again, since an earlier release left their currency unread."""

    @property
    def conditions(self) -> list[tuple[list[str], bool]]:
        """For each column of `where`: its values, and whether those are the ones to leave out."""
        return [
            (each["not"], True) if isinstance(each, dict) else (as_list(each), False) for each in self.where.values()
        ]

    @classmethod
    def of(cls, config: Config, model: Model, role: Role, source: Source) -> Self:
        predictions = role == "predictions"
        options = cls(
            role=role,
            columns=source.columns.model_dump(exclude_none=True),
            where=source.model_dump(include={"where"}, by_alias=True)["where"],
            timezone=source.timezone or config.timezone,
            date_format=source.date_format,
            decimal=source.decimal,
            encoding=source.encoding,
            sheet=source.sheet,
            every_row=model.label_of(source),
            labels=sorted(model.label_codes),
            any_decision=predictions and model.flagged is not None,
            has_threshold=predictions and model.threshold is not None,
            segments=model.segments if predictions else [],
            holdout=model.holdout.column if model.holdout and predictions else None,
            records=source.records,
            explode=source.explode,
            has_rates=predictions and model.rates is not None,
        )
        if not source.columns.confidence:
            return options
        flagged = model.flagged or [word for word, code in model.label_codes.items() if code or model.classes]
        return options.model_copy(update={"flagged_terms": sorted(flagged), "score_range": model.score_range})

    @classmethod
    def of_parsed(cls, config: Config, model: Model, role: Role) -> Self:
        """For rows that were checked when they were pushed, and bear our names."""
        options = cls.of(config, model, role, Source(path=HTTP_SOURCE))
        return options.model_copy(update={"labels": []})


def digest_of(reading: ReadOptions) -> str:
    # Without defaults, so that a setting added in a later release has no file read again.
    return hashlib.sha256(reading.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:16]


def reading_digests(config: Config, model: Model) -> dict[str, list[str]]:
    """How each source is read. Several may share a name, and differ by `where`."""
    digests: dict[str, list[str]] = {}
    for role, source in model.sources:
        digest = digest_of(ReadOptions.of(config, model, role, source))
        digests.setdefault(f"{role}: {source.name}", []).append(digest)
    return digests
