"""What a check of the set-up is given, and what it finds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from monitor.alerts.alert import Finding
from monitor.alerts.checks.records import Records
from monitor.alerts.facts import SetupFacts
from monitor.evaluate.counts import Counts
from monitor.evaluate.coverage import LOOK_BACK_DAYS, recent_days
from monitor.evaluate.tallies import TallySource
from monitor.metrics import METRICS

# Fewer rows than this raise not even a suspicion.
MIN_ROWS = 10


@dataclass(frozen=True)
class Problem:
    name: str
    """Tells it from the model's other problems. It is the key of its alert, so it must not vary with the data."""
    config_key: str
    """The key of the model to change, such as `predictions.columns.id`."""
    summary: str
    """What the data shows, as one clause."""
    fix: str
    """Full sentences, which name the key."""
    proven: bool = True
    """Otherwise chance may explain it. The run then only mentions it, and it neither opens nor resolves an alert."""
    voids: tuple[str, ...] = tuple(METRICS)
    """The metrics that it makes meaningless. Their floors are neither judged nor resolved."""
    lacks_labels: bool = False
    """Whether it keeps labels from counting. Missing data resolves nothing, even before it is proven."""

    @property
    def suspicion(self) -> str:
        return f"{self.summary}, though that is no proof of a fault yet. {self.fix}"

    @property
    def finding(self) -> Finding:
        facts = SetupFacts(config_key=self.config_key, voids=list(self.voids))
        return Finding("setup", self.name, "failing" if self.proven else "unproven", self.summary, [self.fix], facts)


@dataclass(frozen=True)
class Observed:
    tallied: TallySource
    now: datetime
    records: Records = field(default_factory=Records)

    @cached_property
    def days(self) -> tuple[int, int]:
        """A long period, so that a set-up which has worked is not blamed when the model breaks."""
        return recent_days(self.tallied, self.now, LOOK_BACK_DAYS)

    @cached_property
    def counts(self) -> Counts:
        """Of those days, at the live operating point."""
        return self.tallied.daily(*self.days).total()


Check = Callable[[Observed], Iterable[Problem]]
