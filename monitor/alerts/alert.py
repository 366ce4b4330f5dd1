"""What rules find, and the alerts that findings open and resolve."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from typing import Any, Literal, Self, TypeVar

from monitor.alerts.facts import (
    Facts,
    FlagRateFacts,
    FloorFacts,
    IngestFacts,
    Json,
    NoDataFacts,
    NoLabelsFacts,
    SetupFacts,
)
from monitor.store.alerts import Silence

AlertKind = Literal["floor", "no_data", "no_labels", "ingest", "flag_rate", "setup", "config"]
FACTS: dict[AlertKind, type[Facts]] = {
    "floor": FloorFacts,
    "no_data": NoDataFacts,
    "no_labels": NoLabelsFacts,
    "ingest": IngestFacts,
    "flag_rate": FlagRateFacts,
    "setup": SetupFacts,
    "config": Facts,
}
F = TypeVar("F", bound=Facts)
# `failing` opens an alert and `recovered` resolves one. `unproven` changes nothing.
Conclusion = Literal["failing", "recovered", "unproven"]
# The key of a `flag_rate` alert about some segments, and the start of that of such a `no_data` alert.
SEGMENTS = "segments"

COLUMNS = (
    *("id", "model", "kind", "metric", "state", "opened_at", "resolved_at", "acked_at"),
    *("value", "bound", "summary", "resolution", "acked_by", "ack_reason"),
)


@dataclass(frozen=True)
class Finding:
    """What one rule makes of one model now."""

    kind: AlertKind
    key: str
    """Tells this rule from the model's others of its kind. A rule that changes gets another key."""
    verdict: Conclusion
    summary: str
    """One plain sentence, without the model's name."""
    details: list[str] = field(default_factory=list)
    """Further lines for a message: the counts, since when, the segments."""
    facts: Facts = field(default_factory=Facts)
    """The same for programs."""
    metric: str | None = None


@dataclass(frozen=True)
class Alert:
    id: str
    model: str
    kind: AlertKind
    key: str
    opened_at: datetime
    summary: str
    details: list[str] = field(default_factory=list)
    facts: Facts = field(default_factory=Facts)
    metric: str | None = None
    resolved_at: datetime | None = None
    resolution: str | None = None
    """Why it closed: the evidence of recovery, or the change to the config."""
    acked_at: datetime | None = None
    dismissed: bool = False
    """Closed by a change to the config, and so on no evidence."""
    told: list[str] = field(default_factory=list)
    """The channels that were sent its opening, and so are owed its end."""
    notified_at: datetime | None = None
    acked_by: str | None = None
    ack_reason: str | None = None
    opened_as: str | None = None
    """Its model's name when it opened, if that has changed since."""

    @classmethod
    def from_stored(cls, row: Mapping[Any, Any]) -> Self:
        columns: dict[str, Any] = {each.name: row[each.name] for each in fields(cls)}
        columns["facts"] = FACTS[row["kind"]].from_json(row["facts"])
        return cls(**columns)

    def to_stored(self) -> dict[str, Any]:
        return asdict(self) | {"facts": self.facts.to_json()}

    def facts_of(self, kind: type[F]) -> F:
        """For a caller that knows the alert's kind."""
        assert isinstance(self.facts, kind)
        return self.facts

    @property
    def evidence(self) -> list[str]:
        """The `details` that its rule gave, without the explanation that follows them in a floor's alert."""
        explanation = self.facts.explanation if isinstance(self.facts, FloorFacts) else None
        return self.details[: len(self.details) - len(explanation or [])]

    @property
    def state(self) -> str:
        return "resolved" if self.resolved_at else "firing"

    def is_silenced(self, silences: Iterable[Silence]) -> bool:
        return any(
            each.model in (None, self.model) and each.kind in (None, self.kind) and each.alert_id in (None, self.id)
            for each in silences
        )

    def to_json(self, runbook: str | None = None) -> Json:
        """What a notice holds."""
        given = {name: value for name, value in self.to_stored().items() if name not in ("told", "notified_at")}
        times = {name: value.isoformat() for name, value in given.items() if isinstance(value, datetime)}
        return given | times | {"state": self.state, "runbook": runbook}

    def to_row(self) -> dict[str, Any]:
        """Its row in `monitor alerts`."""
        stored = self.to_stored()
        given = fact_columns(stored["facts"]) | stored | {"state": self.state}
        return {name: given[name] for name in COLUMNS}


def fact_columns(facts: Json) -> Json:
    """COLUMNS, as far as the facts fill them. An end of the bounds would pass for the figure, so it is left out."""
    return {name: facts.get(name) for name in COLUMNS} | ({"value": None} if facts.get("bounded") else {})


# The last alert of each of a model's rules, by kind and key.
LatestAlerts = Mapping[tuple[AlertKind, str], Alert]
