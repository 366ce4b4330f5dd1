"""Plays simulated businesses through the commands, and sets what their teams are told against the hidden truth.

python -m benchmarks.truth [--seed N] [--businesses N] [--every DAYS] [--only TRAIT,TRAIT]
"""

import argparse
import json
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml
from click.testing import CliRunner

from benchmarks.business import INCIDENTS, Business, date, random_traits
from benchmarks.simulation import table
from monitor.cli import main

WINDOW = 14
REVIEWS_A_DAY = 150
METRICS = ("recall", "precision", "amount_recall", "amount_missed")


class Figure(NamedTuple):
    """`kind` is estimate, weighted, exact or bounds. One that cannot be told has none, and no interval."""

    metric: str
    country: str | None
    kind: str | None
    low: float | None
    high: float | None
    truth: float

    @property
    def holds(self) -> bool:
        return self.low - 1e-6 <= self.truth <= self.high + 1e-6


@dataclass
class Team:
    """It runs monitor on its business's files, and keeps what it is told."""

    business: Business
    folder: Path
    figures: list[Figure] = field(default_factory=list)
    states: list[str] = field(default_factory=list)
    day: int = 0

    def __post_init__(self) -> None:
        config = yaml.safe_dump({"models": {"model": json.loads(json.dumps(self.business.model()))}})
        (self.folder / "monitor.yaml").write_text(config)

    def call(self, *arguments, codes=(0,)) -> str:
        options = ["--now", f"{date(self.day)}T00:30", "-c", self.folder / "monitor.yaml"]
        result = CliRunner().invoke(main, [*map(str, [*arguments, *options])], catch_exceptions=False)
        assert result.exit_code in codes, f"{sorted(self.business.traits)} on day {self.day}: {result.output}"
        return result.stdout

    def rows(self, *arguments, codes=(0,)) -> list[dict]:
        return json.loads(self.call(*arguments, "--format", "json", codes=codes))

    def play(self, every: int = 1) -> "Team":
        for day in range(self.business.history, self.business.days + 1, every):
            self.run_on(day)
            self.look(day - WINDOW, day - 1)
            self.states.append(self.rows("status", codes=(0, 3))[0]["state"])
        # These days' labels have all come.
        self.look(0, WINDOW - 1)
        return self

    def run_on(self, day: int) -> None:
        first, self.day = self.day, day
        self.business.deliver(self.folder, first, day)
        if self.business.has("monitor sample"):
            (self.folder / "reviews").mkdir(exist_ok=True)
            (self.folder / "reviews/none.csv").write_text("id,label\n")
        self.call("run")
        if self.business.has("monitor sample"):
            self._review(first, day - 1)
            self.call("run")

    def _review(self, first: int, last: int) -> None:
        """A tenth of the verdicts never return."""
        size, days = REVIEWS_A_DAY * (last - first + 1), ("--from", date(first), "--to", date(last))
        drawn = [row["id"] for row in self.rows("sample", "--model", "model", "--size", size, *days)]
        verdicts = self.business.verdicts(self.business.rows.loc[drawn]).sample(frac=0.9, random_state=last)
        verdicts[["id", "label"]].to_csv(self.folder / f"reviews/{date(last)}.csv", index=False)

    def look(self, first: int, last: int) -> None:
        period = ("metrics", "--total", "--from", date(first), "--to", date(last))
        for row in (*self.rows(*period), *self.rows(*period, "--by", "country")):
            if row["live"]:
                truth = self.business.truth(first, last, row["segment"])
                self.figures += [
                    Figure(metric, row["segment"], *told, truth[metric])
                    for metric in METRICS
                    if not np.isnan(truth[metric]) and (told := _told(row, metric, self.business.has("review")))
                ]

    def alerts(self) -> list[dict]:
        return self.rows("alerts")


def _told(row: dict, metric: str, all_seen: bool) -> tuple[str | None, float | None, float | None] | None:
    """None for a figure that comes with no interval, as a final sum of weighted amounts does."""
    name = f"{metric}_estimate" if row["provisional"] and f"{metric}_estimate" in row else metric
    if name == metric and all_seen and row[name] is not None:
        return "exact", row[name], row[name]
    if f"{name}_low" not in row:
        return None
    if row[f"{name}_low"] is None:
        return None, None, None
    kind = "bounds" if row[name] is None else "weighted" if name == metric else "estimate"
    return kind, row[f"{name}_low"], row[f"{name}_high"]


def coverage(teams: list[Team]) -> list[list[str]]:
    groups: dict[tuple[str, str], list[Figure]] = {}
    for figure in (figure for team in teams for figure in team.figures):
        groups.setdefault((figure.metric, figure.kind or "cannot be told"), []).append(figure)
    return [[metric, kind, f"{len(figures):,}", *_held(figures)] for (metric, kind), figures in sorted(groups.items())]


def _held(figures: list[Figure]) -> list[str]:
    if not (told := [each for each in figures if each.kind]):
        return ["", ""]
    widths = [each.high - each.low for each in told if each.metric != "amount_missed"]
    return [f"{np.mean([each.holds for each in told]):.1%}", f"{np.mean(widths):.3f}" if widths else ""]


def _alerts(team: Team) -> str:
    return ", ".join(f"{alert['kind']} on {alert['opened_at'][:10]}" for alert in team.alerts()) or "none"


def report() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--businesses", type=int, default=24)
    parser.add_argument("--every", type=int, default=1, help="The days between runs.")
    parser.add_argument("--only", help="Give every business these traits, in place of random ones.")
    given, teams = parser.parse_args(), []

    def played(folder: str):
        for number, seed in enumerate(range(given.seed, given.seed + given.businesses)):
            # Every third business has an incident.
            incident = {INCIDENTS[number // 3 % len(INCIDENTS)]} if number % 3 == 2 else set()
            traits = frozenset(given.only.split(",")) if given.only else random_traits(seed) | incident
            Path(folder, str(seed)).mkdir()
            teams.append(team := Team(Business(traits, seed), Path(folder, str(seed))).play(given.every))
            states = ", ".join(f"{state} {count}" for state, count in Counter(team.states).items())
            yield [str(seed), ", ".join(sorted(traits)), *_held(team.figures), _alerts(team), states]

    with tempfile.TemporaryDirectory() as folder:
        title = f"Businesses (an incident starts on {date(Business.incident_day)})"
        table(title, ["Seed", "Traits", "Intervals that hold", "Width", "Alerts", "States"], played(folder))
    table("Figures", ["Metric", "Kind", "Figures", "Hold the truth", "Mean width"], coverage(teams))


if __name__ == "__main__":
    report()
