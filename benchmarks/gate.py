"""How often `compare --require` passes a simulated challenger whose true difference from the champion is known.

python -m benchmarks.gate [--seed N] [--scale X] [--only TEXT]
The trials go through the product's own interval and verdict, on tallies in memory. `--only time` times the command.
"""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.simulation import FIRST, HEALTHY, LONGEST_DELAY, arguments, morning, table
from monitor.config import Model
from monitor.evaluate.plan import BY_DAY, BY_DELAY, LOWEST, NONE, ROUTE_STEP, UNKNOWN_DELAY, WITHHELD, Plan, Route
from monitor.evaluate.tallies import MemoryTallies, Tallies
from monitor.investigate.difference import Difference, Measured, difference, joint_squares
from monitor.investigate.gate import Requirement
from monitor.investigate.sides import Side

LIMIT = -0.01
NAMES = ("champion", "challenger")
HOLDOUT = 0.1
# For each fraud, the good payments that neither model flags, the challenger alone, the champion alone, and both.
GOOD = (4, 0.05, 0.05, 0.1)


@dataclass(frozen=True)
class Setting:
    frauds: int = 200
    """A day."""
    days: int = 28
    swapped: float = 0.03
    """The share of the frauds that each model alone catches, when both are as good."""
    clumps: str | None = None
    """`cards` have a geometric size with mean 3, and `rings` a Zipf size with exponent 2.2, cut at 60."""
    lasting: int = 1
    """The days over which a clump is spread."""
    late: bool = False
    """Chargebacks take about 20 days, and the latest days are compared."""
    holdout: bool = False
    """Half of what the champion flags is blocked, and a tenth of that let through."""
    action: bool = True
    """Whether the challenger's config names what production did."""
    paired: bool = True
    metric: str = "recall"


SETTINGS = {
    "Labels at once": Setting(),
    "The same, unpaired as in place": Setting(paired=False),
    "20 frauds a day": Setting(frauds=20),
    "Nearly the same model": Setting(frauds=20, swapped=0.0),
    "3 days": Setting(days=3),
    "Cards": Setting(clumps="cards"),
    "Cards, unpaired": Setting(clumps="cards", paired=False, swapped=0.12),
    "Cards, 7 days": Setting(clumps="cards", days=7),
    "Cards used over 3 days": Setting(clumps="cards", lasting=3),
    "Rings": Setting(clumps="rings"),
    "Rings, nearly the same model": Setting(clumps="rings", frauds=50, swapped=0.0),
    "Holdout": Setting(holdout=True),
    "Holdout and cards": Setting(holdout=True, clumps="cards"),
    "Recall by amount, cards": Setting(clumps="cards", metric="amount_recall"),
    "Late labels": Setting(late=True),
    "Late labels, no action": Setting(late=True, action=False),
    "Late labels, unpaired": Setting(late=True, paired=False),
    "Late labels and cards": Setting(late=True, clumps="cards"),
    "Late labels, cards and holdout": Setting(late=True, clumps="cards", holdout=True),
}


class Trial:
    """A champion in production and a challenger in its shadow, whose recall is truly `change` higher."""

    def __init__(self, setting: Setting, change: float, rng: np.random.Generator) -> None:
        self.setting, self.today = setting, setting.days + (LONGEST_DELAY if setting.late else 0)
        self.now, self.days = morning(self.today), (FIRST + self.today - setting.days, FIRST + self.today - 1)
        sizes = _clump_sizes(setting.clumps)
        cards = rng.poisson(setting.frauds * (self.today + setting.lasting - 1) / (sizes @ np.arange(len(sizes))))
        gained, lost = setting.swapped + max(change, 0), setting.swapped + max(-change, 0)
        caught = rng.choice(4, cards, p=[1 - HEALTHY - gained, gained, lost, HEALTHY - lost])
        card = np.repeat(np.arange(cards), rng.choice(len(sizes), cards, p=sizes))
        day = rng.integers(1 - setting.lasting, self.today, cards)[card] + rng.integers(setting.lasting, size=len(card))
        card, day = (each[(day >= 0) & (day < self.today)] for each in (card, day))
        good = np.repeat(np.arange(4), rng.poisson(np.array(GOOD) * setting.frauds * self.today))

        self.fraud = np.repeat([True, False], [len(card), len(good)])
        self.day = np.append(day, rng.integers(self.today, size=len(good)))
        self.flags = np.divmod(np.append(caught[card], good), 2)
        self.amount = np.append(rng.lognormal(4, 1, cards)[card], np.full(len(good), 50.0))
        self.blocked = (self.flags[0] == 1) & (rng.random(len(self.day)) < 0.5 * setting.holdout)
        self.let_through = self.blocked & (rng.random(len(self.day)) < HOLDOUT)
        self.reviewed = (self.flags[0] == 1) & ~self.blocked
        waits = np.minimum(rng.lognormal(np.log(20), 0.6, cards), LONGEST_DELAY - 10).astype(int) * setting.late
        self.delay = np.append(waits[card], 0 * good) * ~self.reviewed
        self.known = self.fraud & (self.day + self.delay < self.today) & (~self.blocked | self.let_through)

    def config(self, name: str) -> dict:
        columns = {"score": name} | ({"action": "action"} if self.setting.action else {})
        model = {"predictions": {"path": "log.parquet", "columns": columns}, "threshold": 0.5, "unlabelled": "negative"}
        model |= {"labels": {"path": "frauds.parquet", "every_row": "positive"}}
        model |= {"flagged": ["review", "block"]} if self.setting.action else {}
        held = {"blocked": ["block"], "holdout": {"column": "let_through", "rate": HOLDOUT}}
        return model | (held if self.setting.holdout else {})

    def write(self, folder: Path, **keys) -> None:
        """The files and the config that its team would have."""
        made = pd.Timestamp(morning(0)) + pd.to_timedelta(24 * self.day + 12, "h")
        action = np.select([self.blocked, self.reviewed], ["block", "review"], "approve")
        log = pd.DataFrame({"id": np.arange(len(made)), "timestamp": made, "amount": self.amount, "action": action})
        scores = {name: 0.1 + 0.8 * flags for name, flags in zip(NAMES, self.flags, strict=True)}
        log.assign(let_through=self.let_through, **scores).to_parquet(folder / "log.parquet")
        labels = log[["id"]].assign(labelled_at=made + pd.to_timedelta(self.delay, "D"))
        labels[self.known].to_parquet(folder / "frauds.parquet")
        (folder / "monitor.yaml").write_text(json.dumps({"models": {n: self.config(n) | keys for n in NAMES}}))

    def _rows(self, flags: np.ndarray) -> Tallies:
        weight = np.where(self.let_through, 1 / HOLDOUT, 1)
        worth = weight * self.amount
        sums = np.stack([weight**0, weight, weight**2, worth, worth**2, 0 * weight, 0 * weight], axis=1)
        routes = [Route.LET_THROUGH, Route.BLOCKED, Route.FLAGGED]
        route = np.select([self.let_through, self.blocked, self.reviewed], routes, Route.PASSED) * self.setting.action
        label = np.select([self.blocked & ~self.let_through, self.known], [WITHHELD, 1], NONE)
        delay = np.where(self.known, self.delay, UNKNOWN_DELAY)
        return Tallies(FIRST + self.day, delay, np.where(flags, 0.5, LOWEST), NONE + route * ROUTE_STEP, label, sums)

    def difference(self) -> Difference | None:
        sides, outcomes, sums = [], [], []
        for name, flags in zip(NAMES, self.flags, strict=True):
            model, rows = Model.model_validate(self.config(name)), self._rows(flags)
            by_delay = _summed(rows)
            held = {BY_DELAY: by_delay, BY_DAY: _summed(replace(by_delay, value=0 * by_delay.day)).of_no_value()}
            tallied = MemoryTallies(name, model, Plan.of(model, "UTC"), held)
            sides.append(Measured.of(Side(name, tallied, self.days), self.now))
            rows = rows[self.fraud & (rows.day >= self.days[0])]
            outcomes.append(tallied.outcomes(rows))
            sums.append(rows.sums)
        return difference(*sides, self.setting.metric, joint_squares(outcomes, sums) if self.setting.paired else None)


def _clump_sizes(kind: str | None) -> np.ndarray:
    """The chance of each size from 0."""
    sizes = np.arange(1, 61)
    chances = {None: sizes == 1, "cards": (2 / 3) ** sizes, "rings": sizes**-2.2}[kind]
    return np.append(0, chances / chances.sum())


def _summed(rows: Tallies) -> Tallies:
    keys = [each - each.min() for each in (rows.day, rows.value, (rows.band > 0) * 1, rows.decision, rows.label)]
    key = np.ravel_multi_index(keys, [each.max() + 1 for each in keys])
    _, first, place = np.unique(key, return_index=True, return_inverse=True)
    return replace(rows[first], sums=np.stack([np.bincount(place, each) for each in rows.sums.T], axis=1))


def outcomes(setting: Setting, change: float, trials: int, seed: int) -> tuple[float, float]:
    """The share of the trials that pass, and the mean width of their intervals."""
    rng = np.random.default_rng([seed, round(1000 + 1000 * change)])
    requirement = Requirement(setting.metric, ">=", LIMIT)
    found = [Trial(setting, change, rng).difference() for _ in range(trials)]
    widths = [each.high - each.low for each in found if each]
    return float(np.mean([requirement.verdict(each) == "holds" for each in found])), float(np.mean(widths))


def _timed(frauds: int, seed: int) -> list[str]:
    def seconds(*words: str) -> str:
        start = time.perf_counter()
        command = [sys.executable, "-m", "monitor", *words, "--now", trial.now.isoformat()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return f"{time.perf_counter() - start:.1f}"

    trial = Trial(Setting(frauds=frauds), 0.02, np.random.default_rng(seed))
    with tempfile.TemporaryDirectory() as folder:
        trial.write(Path(folder))
        timed = seconds("run"), seconds("compare", *NAMES, "--require", f"recall>={LIMIT}")
    return [f"{len(trial.day):,}", f"{(trial.fraud | sum(trial.flags) > 0).sum():,}", *timed]


def report() -> None:
    given = arguments(__doc__)
    if given.only == "time":
        columns = ["Predictions of each model", "Flagged or positive", "First run, s", "Gate, s"]
        table("Whole processes", columns, (_timed(frauds, given.seed) for frauds in (500, 5000)))
        return

    def row(name: str, setting: Setting) -> list[str]:
        trials = given.scaled(200 if setting.late else 1000)
        # Power needs less precision than a rate of 1 in 20 does.
        runs = (LIMIT - 0.02, trials), (LIMIT, trials), (0, trials // 4), (0.02, trials // 4)
        found = [outcomes(setting, change, max(count, 1), given.seed) for change, count in runs]
        return [name, f"{trials:,}", *(f"{passed:.1%}" for passed, _ in found), f"{found[2][1]:.3f}"]

    columns = ["Setting", "Trials", "0.02 under the limit", "At the limit", "As good", "0.02 better", "Width"]
    rows = (row(name, setting) for name, setting in SETTINGS.items() if given.only in name)
    table(f"Challengers that pass a limit of {LIMIT}", columns, rows)


if __name__ == "__main__":
    report()
