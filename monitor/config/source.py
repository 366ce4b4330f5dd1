"""Where a model's predictions or labels come from."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PrivateAttr, create_model, field_validator, model_validator

from monitor.columns import COLUMNS
from monitor.columns import Role as Role
from monitor.config.first_rows import FirstRows
from monitor.config.values import DatabaseUrl, Duration, KeyProblem, OneOrMore, Section, Term, Text, Zone
from monitor.errors import SourceError
from monitor.redaction import mask_url

# The name of the source behind `Monitor.ingest`.
API_SOURCE = "Python API"
# That of the rows which are pushed to `monitor serve`.
HTTP_SOURCE = "HTTP API"
HANDED_SOURCES = (API_SOURCE, HTTP_SOURCE)
# Under `columns`, says that the source has no such column, whatever its headers are called.
NO_COLUMN = "none"
STALE_AFTER = timedelta(hours=36)
Holds = Literal["all", "window", "new"]
_SERVERS = ("postgres", "postgresql", "postgresql+psycopg", "trino")


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"unknown encoding '{name}'. Write one such as utf-8, cp1251 or shift_jis.") from None
    return name


def _date_format(pattern: str) -> str:
    # strptime takes no %-d, and reads unpadded numbers without it.
    pattern, moment = pattern.replace("%-", "%"), datetime(2026, 3, 4, tzinfo=UTC)
    try:
        if datetime.strptime(moment.strftime(pattern), pattern).date() == moment.date():
            return pattern
    except (ValueError, re.error):
        pass
    raise ValueError(f"'{pattern}' does not give a year, month and day. Write one such as \"%d/%m/%Y %H:%M\".")


_TimeParts = Annotated[list[Text], Field(min_length=2, max_length=7)]
_HEADERS: dict[str, Any] = {
    name: (Text | _TimeParts | None if column.kind == "time" else Text | None, None)
    for name, column in COLUMNS.items()
    if column.roles
}


class Columns(create_model("Headers", __base__=Section, **_HEADERS)):  # type: ignore[misc]
    """The source's own name for each column, where it differs from ours. `none` leaves a column unread."""

    confidence: Text | None = None
    """In place of `score`: the model's confidence in `predicted`."""

    @model_validator(mode="after")
    def _one_score(self) -> Self:
        if self.confidence and self.score:
            raise KeyProblem("this stands in place of `score`. Keep one.", "confidence")
        return self


class AnyBut(Section):
    not_: OneOrMore[Text] = Field(alias="not", min_length=1)
    """The values to leave out. A row with no value is kept."""


class Source(Section):
    path: Text | None = None
    """A file, folder or glob, or a Delta table: local, or on s3://, gs:// or abfs://."""
    url: DatabaseUrl | None = None
    """A SQLAlchemy URL, with `table` or `query`."""
    table: Text | None = None
    query: Text | None = None
    cursor: Text | None = None
    """A column that grows as rows are added, so that only new rows are read."""
    partition: Text | None = None
    """With `in_place`: a date column that a table is partitioned by, beside its timestamp."""
    timeout: Duration = timedelta(minutes=10)
    """How long a database may take over one answer."""
    columns: Columns = Columns.model_construct()
    where: dict[Text, Text | Annotated[list[Text], Field(min_length=1)] | AnyBut] = Field({})
    """Keeps only the rows that have, in each of these columns, the value, one of a list, or none of {not: [...]}."""
    timezone: Zone | None = None
    """The zone of times written without one. Default: the config's."""
    date_format: Annotated[Text, AfterValidator(_date_format)] | None = None
    """How times are written, such as %d/%m/%Y, where that is ambiguous."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, where the numbers leave it open, as 1,234 does."""
    encoding: Annotated[Text, AfterValidator(_encoding)] | None = None
    """For text that is not in UTF-8 and has no byte-order mark, such as cp1252."""
    sheet: Text | None = None
    """The sheet to read, where a workbook has several that fit."""
    records: Text | None = None
    """The key of a JSON object under which the rows lie."""
    explode: bool = False
    """Lists of equal length in one record are a batch of rows."""
    every_row: Term | None = None
    """The label of every row, for a list with no label column: positive, negative or a class."""
    holds: Holds | None = None
    """What it holds when it is rewritten: all rows, a recent window, or only new ones. Default: told from the rows."""
    stale_after: Duration | None = None
    """How long the source may be quiet. Default: 36h for predictions, learned for labels."""
    in_place: bool = False
    """Counts the source where it lies, and stores only tallies."""
    unique_ids: bool = False
    """States that the source has no repeats, and skips the search for them."""
    moved_from: OneOrMore[Text] = Field([], exclude=True)
    """Its earlier `path`, `url` or `table`, whose history and alerts it takes over."""

    _unset: str | None = PrivateAttr(None)
    _known_as: str | None = PrivateAttr(None)
    _limit: FirstRows | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @field_validator("where", mode="wrap")
    @classmethod
    def _values_by_column(cls, given: Any, check: Any) -> Any:
        try:
            return check(given)
        except ValueError:
            raise ValueError(
                "give each column a value, a list or `not`: {model: fraud, reason: [a, b], status: {not: [void]}}."
            ) from None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("give either `path` (files) or `url` (a database).")
        if self.url and (self.table is None) == (self.query is None):
            raise KeyProblem("give either `table` or `query` beside it.", "url")
        if self.url and self.records:
            raise KeyProblem("this is for JSON files. For a column of JSON, use `explode` and paths.", "records")
        for key in ("table", "query", "cursor", "partition"):
            if self.path and getattr(self, key):
                raise KeyProblem("this goes with `url`, not with `path`. Remove it.", key)
        return self

    @property
    def name(self) -> str:
        """What messages and tables call this source. It holds no secret."""
        if self._known_as:
            return self._known_as
        if self.url is None:
            return mask_url(str(self.path))
        return f"{mask_url(self.url.get_secret_value())} {self.table or ' '.join(str(self.query).split())}"

    @property
    def unset(self) -> str | None:
        """Why it cannot be reached, if a variable in its address is not set."""
        return self._unset

    def mark_unset(self, why: str, known_as: str | None) -> None:
        """What is stored of it can still be read, under the name that the last run knew it by."""
        self._unset, self._known_as = why, known_as

    @property
    def limit(self) -> FirstRows | None:
        return self._limit

    def limited(self, limit: FirstRows) -> Self:
        source = self.model_copy()
        source._limit = limit
        return source

    def require_address(self) -> None:
        if self._unset:
            raise SourceError(self._unset)


def check_in_place(predictions: Sequence[Source], labels: Sequence[Source]) -> None:
    """One query joins them all, so they lie on one engine. Labels there need no `in_place` of their own."""
    if not any(source.in_place for source in (*predictions, *labels)):
        return
    if not predictions:
        raise KeyProblem("labels are counted in place only with their predictions. Remove it.", "labels")
    for role, sources in (("predictions", predictions), ("labels", labels)):
        for place, source in enumerate(sources):
            if fault := _in_place_fault(source, predictions[0], role == "labels"):
                raise KeyProblem(fault, role, place)


def _in_place_fault(source: Source, first: Source, is_labels: bool) -> str | None:
    if not source.in_place and (not is_labels or "in_place" in source.model_fields_set):
        return (
            "a model is either stored or counted in place. "
            "Give every source `in_place: true`, or remove it from the others."
        )
    if source.url and source.url.get_secret_value().partition("://")[0] not in _SERVERS:
        return "`in_place` counts on files, postgresql:// and trino://. Remove it to store this source's rows."
    if source.url != first.url:
        return (
            "sources that are counted in place are joined where they lie, so all need a `path`, or all the "
            "same `url` (on Trino, `table` can name another catalog). Move this one, or remove `in_place`."
        )
    if source.sheet:
        return "`in_place` reads Parquet and CSV, so it takes no `sheet`. Convert the files, or remove `in_place`."
    return None
