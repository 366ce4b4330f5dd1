"""The one list of the columns that a row can have.

The keys of a source's `columns`, header matching, parsing, staging and counting in place all follow it.
A new column is an entry here, and a migration that adds it to the `predictions` table.
"""

from typing import Any, Literal, NamedTuple

import sqlalchemy as sa

Role = Literal["predictions", "labels"]
ValueKind = Literal["id", "time", "number", "weight", "label", "decision", "action", "boolean", "text"]

_TYPES: dict[ValueKind, Any] = {"time": sa.BigInteger, "number": sa.Double, "weight": sa.Double, "boolean": sa.Boolean}


class Column(NamedTuple):
    name: str
    kind: ValueKind
    """How its cells are read."""
    roles: tuple[Role, ...] = ("predictions",)
    """The sources in which a header of this name is looked for."""
    only_if_named: bool = False
    """Whether it is read only where `columns` names it, since a header of this name often means something else."""

    @property
    def type(self) -> Any:
        """The SQLAlchemy type of its values. A time is in microseconds."""
        return _TYPES.get(self.kind, sa.String)

    @property
    def sql_type(self) -> str:
        return str(self.type())


_BOTH: tuple[Role, ...] = ("predictions", "labels")

# Add at the end: the order is part of the digest that decides whether files are read again.
COLUMNS = {
    column.name: column
    for column in (
        Column("id", "id", _BOTH),
        Column("timestamp", "time"),
        Column("score", "number"),
        Column("predicted", "decision"),
        Column("label", "label", _BOTH),
        Column("labelled_at", "time", _BOTH),
        Column("amount", "number"),
        Column("weight", "weight", _BOTH),
        Column("let_through", "boolean", ()),  # The model's `holdout` names its header.
        Column("threshold", "number", only_if_named=True),
        Column("action", "action", only_if_named=True),
        Column("currency", "text"),
    )
}

# What a prediction says of itself, in the order that settles a tie between repeats.
VALUE_COLUMNS = tuple(name for name in COLUMNS if name not in ("id", "timestamp", "label", "labelled_at"))
OPTIONAL_COLUMNS = (*VALUE_COLUMNS, "label", "labelled_at")


def kind_of(name: str) -> ValueKind | None:
    """Segments go by `segment_0` and so on. None for a name that holds no value of the row, such as `line`."""
    if name in COLUMNS:
        return COLUMNS[name].kind
    return "text" if name.startswith("segment_") else None
