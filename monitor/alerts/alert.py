"""What rules find, and the alerts that findings open and resolve."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Kind = Literal["floor", "no_data", "no_labels", "ingest", "flag_rate"]


@dataclass(frozen=True)
class Finding:
    """What one rule makes of one model now."""

    kind: Kind
    key: str
    """Tells this rule from the model's others of its kind. A rule that changes gets another key."""
    verdict: Literal["failing", "recovered", "unproven"]
    """`failing` opens an alert and `recovered` resolves one. `unproven` changes nothing."""
    summary: str
    """One plain sentence, without the model's name."""
    details: list[str] = field(default_factory=list)
    """Further lines for a message: the counts, since when, the segments."""
    facts: dict[str, Any] = field(default_factory=dict)
    """The same for programs, as JSON values."""
    metric: str | None = None
    notify: list[str] | None = None
    """None means every channel."""


@dataclass(frozen=True)
class Alert:
    id: str
    model: str
    kind: Kind
    key: str
    opened_at: datetime
    summary: str
    details: list[str] = field(default_factory=list)
    facts: dict[str, Any] = field(default_factory=dict)
    metric: str | None = None
    resolved_at: datetime | None = None
    resolution: str | None = None
    """Why it closed: the evidence of recovery, or the change to the config."""
    acked_at: datetime | None = None

    @property
    def state(self) -> str:
        return "resolved" if self.resolved_at else "firing"
