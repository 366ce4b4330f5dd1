"""How many reviews `monitor sample` saves against a uniform draw, on predictions whose labels are all known.

    python -m benchmarks.sampling predictions.csv --positive spam --shares 0.1 0.2

The file has `timestamp`, `score` and `label`. Its labels are hidden, and each week is drawn from in turn with only
the verdicts of earlier weeks to learn from. The product's own drawing, weighing and intervals run on tallies in
memory, so that the whole history can be played many times.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.simulation import table
from monitor.config import Model
from monitor.evaluate.counts import FN, TP, wilson
from monitor.evaluate.plan import BY_BAND, BY_DAY, LOWEST, NONE, Plan
from monitor.evaluate.reviews.codes import SAMPLED, STRATA
from monitor.evaluate.reviews.draw import Frame
from monitor.evaluate.reviews.weights import Reviews
from monitor.evaluate.tallies import MemoryTallies, Tallies

WEEK = 7


class History:
    """The predictions, in cells of one day and score band."""

    def __init__(self, rows: pd.DataFrame, positive: str, threshold: float) -> None:
        self.model = Model(predictions=[], threshold=threshold)
        self.plan = Plan.of(self.model, "UTC")
        day = (pd.to_datetime(rows.timestamp, utc=True) - pd.Timestamp(0, tz="UTC")).dt.days
        band = np.array([LOWEST, *self.plan.edges])[np.searchsorted(self.plan.edges, rows.score, side="right")]
        rows = rows.assign(day=day, band=band).sort_values(["day", "band"], kind="stable")
        self.positive = (rows.label.astype(str) == positive).to_numpy()
        self.flagged = (rows.score >= threshold).to_numpy()
        cells = rows.groupby(["day", "band"]).score.agg(["size", "sum"]).reset_index()
        self.starts = dict(
            zip(zip(cells.day, cells.band, strict=True), cells["size"].cumsum() - cells["size"], strict=True)
        )
        sums, none = np.zeros((len(cells), 7)), np.full(len(cells), NONE)
        sums[:, :3], sums[:, 5] = cells[["size"]], cells["sum"]
        self.cells = Tallies(cells.day.to_numpy(), 0 * none, cells.band.to_numpy(), none, none, sums)

    def tallied(self, counted: Tallies) -> MemoryTallies:
        tallied = MemoryTallies("model", self.model, self.plan)
        tallied.reviews = Reviews(tallied, lambda _, a, b: counted[(counted.day >= a) & (counted.day <= b)], True)
        tallied.groupings = dict.fromkeys((BY_DAY, BY_BAND), tallied.reviews.weighed(counted, BY_BAND))
        return tallied

    def reviewed(self, share: float, returned: float, random: np.random.Generator) -> tuple[float, ...]:
        """Recall over all days, the ends of its interval, and the number drawn."""
        cells, drawn = self.cells, 0
        counted = cells[:0]
        for first in range(cells.day.min(), cells.day.max() + 1, WEEK):
            week = cells[(cells.day >= first) & (cells.day < first + WEEK)]
            if not (frame := Frame.of(self.tallied(Tallies.joined([counted, week])), first, first + WEEK - 1)):
                continue
            picks, _ = frame.draw(max(round(share * frame.size), 4 * len(set(week.day))), random)
            own, weight, drawn = frame.cells[picks.cell], picks.weight[:, None], drawn + len(picks.cell)
            truth = self.positive[[self.starts[key] for key in zip(own.day, own.band, strict=True)] + picks.place]
            comes = random.random(len(own)) < returned
            label = np.where(comes, SAMPLED * (1 + picks.stratum + STRATA) + truth, -SAMPLED * (1 + picks.stratum))
            each, rest = own.sums / own.sums[:, :1], frame.cells.sums.copy()
            np.subtract.at(rest, picks.cell, each)
            each[:, 1:3] = np.hstack([weight, weight**2])
            parts = counted, replace(frame.cells, sums=rest)[rest[:, 0] > 0], replace(own, label=label, sums=each)
            counted = Tallies.joined(parts)
        counts = self.tallied(counted).daily(cells.day.min(), cells.day.max()).total()
        return float(counts.ratio("recall")), *map(float, counts.interval("recall")), drawn

    def uniform(self, size: int, random: np.random.Generator) -> tuple[float, float]:
        """The mean width of the interval, and the root mean square error, of uniform draws of this size."""
        kinds = np.bincount(np.where(self.positive, np.where(self.flagged, TP, FN), 3))
        found = random.multivariate_hypergeometric(kinds, size, 4000)
        cases = found[:, TP] + found[:, FN]
        recall = found[cases > 0, TP] / cases[cases > 0]
        low, high = wilson(recall, cases[cases > 0])
        return float(np.mean(high - low)), float(np.sqrt(np.mean((recall - self.recall) ** 2)))

    @property
    def recall(self) -> float:
        return float(self.flagged[self.positive].mean())


def measure(history: History, share: float, returned: float, runs: int, seed: int) -> dict[str, str]:
    random = np.random.default_rng(seed)
    value, low, high, drawn = np.transpose([history.reviewed(share, returned, random) for _ in range(runs)])
    width, error, reviews = np.mean(high - low), np.sqrt(np.mean((value - history.recall) ** 2)), drawn[0] * returned
    sizes = np.geomspace(reviews / 4, len(history.positive), 60).astype(int)
    uniform = np.transpose([history.uniform(size, random) for size in sizes])
    by_width, by_error = (np.interp(-own, -each, sizes) for own, each in zip((width, error), uniform, strict=True))
    return {
        "Reviews": f"{reviews:,.0f}",
        "Bias": f"{value.mean() - history.recall:+.4f} ± {1.96 * value.std() / np.sqrt(runs):.4f}",
        "Interval holds": f"{np.mean((low <= history.recall) & (history.recall <= high)):.0%}",
        "Width": f"{width:.3f}",
        "Of uniform, same width": f"{reviews / by_width:.2f}",
        "Of uniform, same error": f"{reviews / by_error:.2f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("predictions")
    parser.add_argument("--positive", default="1", help="The label of a positive.")
    parser.add_argument("--threshold", type=float, default=0.5)
    parser.add_argument("--shares", type=float, nargs="+", default=[0.1], help="Of each week, to draw.")
    parser.add_argument("--returned", type=float, default=1.0, help="The share of verdicts that come back.")
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    history = History(pd.read_csv(given.predictions), given.positive, given.threshold)
    rows = [measure(history, share, given.returned, given.runs, given.seed) for share in given.shares]
    table(f"True recall {history.recall:.4f}", list(rows[0]), [list(row.values()) for row in rows])


if __name__ == "__main__":
    main()
