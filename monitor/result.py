"""What a run did, and what went wrong in it."""

from dataclasses import dataclass, field

from monitor.redaction import redact


@dataclass
class RunResult:
    notes: list[str] = field(default_factory=list)
    """What was done, a line each."""
    problems: list[str] = field(default_factory=list)
    """What failed or was rejected. The rest was done."""
    failed: bool = False
    """Whether any problem is worse than a few bad rows set aside."""
    broke_off: bool = False
    """Whether a step ended early, so that an alert may have gone unraised or unsent."""

    def note(self, text: str) -> None:
        self.notes.append(redact(text))

    def problem(self, text: object, bad_rows: bool = False) -> None:
        """Several steps may meet one fault, such as a database that is down. It is said once."""
        if (said := redact(text)) not in self.problems:
            self.problems.append(said)
        self.failed |= not bad_rows

    def extend(self, other: "RunResult") -> None:
        self.notes += other.notes
        self.problems += [problem for problem in other.problems if problem not in self.problems]
        self.failed |= other.failed
        self.broke_off |= other.broke_off

    @property
    def ok(self) -> bool:
        return not self.problems

    @property
    def failure(self) -> str | None:
        """In brief, if it failed."""
        return " ".join(self.problems[:3]) if self.failed else None
