"""What a run did, and what went wrong in it."""

from dataclasses import dataclass, field

from monitor.redaction import redact


@dataclass
class Outcome:
    notes: list[str] = field(default_factory=list)
    """What was done, a line each."""
    problems: list[str] = field(default_factory=list)
    """What failed or was rejected. The rest was done."""

    def note(self, text: str) -> None:
        self.notes.append(redact(text))

    def problem(self, text: object) -> None:
        self.problems.append(redact(text))

    @property
    def ok(self) -> bool:
        return not self.problems
