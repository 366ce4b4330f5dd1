"""Where a model's predictions or labels come from."""

from datetime import timedelta
from typing import Any, Literal, Self

from pydantic import model_validator

from monitor.config.values import DatabaseUrl, Duration, KeyProblem, Section, Term, Text, Zone
from monitor.redaction import mask_url

Role = Literal["predictions", "labels"]
STALE_AFTER = timedelta(hours=36)


class Columns(Section):
    """The source's own name for each column, where it differs from ours."""

    id: Text | None = None
    timestamp: Text | None = None
    score: Text | None = None
    predicted: Text | None = None
    label: Text | None = None
    labelled_at: Text | None = None
    amount: Text | None = None
    weight: Text | None = None


class Source(Section):
    path: Text | None = None
    """A file, folder or glob, local or on s3://."""
    url: DatabaseUrl | None = None
    """A SQLAlchemy URL, with `table` or `query`."""
    table: Text | None = None
    query: Text | None = None
    cursor: Text | None = None
    """A column that grows as rows are added, so that only new rows are read."""
    columns: Columns = Columns.model_construct()
    where: dict[Text, Text] = {}
    """Keeps only the rows with these values, for a log that holds several models."""
    timezone: Zone | None = None
    """The zone of times written without one. Default: the config's."""
    date_format: Text | None = None
    """How times are written, such as %d/%m/%Y, where that is ambiguous."""
    every_row: Term | None = None
    """The label of every row, for a list with no label column: positive, negative or a class."""
    stale_after: Duration | None = None
    """How long the source may be quiet. Default: 36h for predictions, learned for labels."""
    in_place: bool = False
    """Counts the source where it lies, and stores only tallies."""
    unique_ids: bool = False
    """States that the source has no repeats, and skips the search for them."""

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, given: Any) -> Any:
        return {"path": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.path is None) == (self.url is None):
            raise ValueError("give either `path` (files) or `url` (a database).")
        if self.url and (self.table is None) == (self.query is None):
            raise KeyProblem("give either `table` or `query` beside it.", "url")
        for key in ("table", "query", "cursor"):
            if self.path and getattr(self, key):
                raise KeyProblem("this goes with `url`, not with `path`. Remove it.", key)
        return self

    @property
    def name(self) -> str:
        """What messages and tables call this source. It holds no secret."""
        if self.url is None:
            return mask_url(str(self.path))
        return f"{mask_url(self.url.get_secret_value())} {self.table or ' '.join(str(self.query).split())}"
