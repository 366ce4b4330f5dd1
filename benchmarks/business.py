"""A simulated fraud or spam business that knows its own truth, and writes the files that a real one would have.

Nothing here uses the product's code.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

START = pd.Timestamp("2026-01-05")
DAY = pd.Timedelta(days=1)
FLOOR = 0.75
HOLDOUT = 0.1
COUNTRIES = {"DE": 0.4, "US": 0.25, "JP": 0.2, "BR": 0.15}
CURRENCIES = {"DE": "EUR", "US": "USD", "JP": "JPY", "BR": "BRL"}
RATES = {"EUR": 1, "USD": 0.9, "JPY": 0.0062, "BRL": 0.17}
# Risk is in standard deviations. Flagging from 0 catches 85% of frauds, and flags 2.5% of the rest.
FRAUD_RISK, GOOD_RISK, BLOCK_RISK = 1.04, -1.96, 1.2

# What decides which labels exist. A business has one.
OUTCOMES = ("review", "holdout", "no holdout", "weighted sample", "monitor sample")
# These need something to be blocked.
OVERRIDES = ("shadow", "rules")
TRAITS = ("row threshold", "low scores", "currencies", "retrain", "late labels", "clumps", "wave", "in place")
INCIDENTS = ("drop", "dead segment", "silent segment")


@dataclass
class Business:
    """`history` days are there at the first run. An incident starts on `incident_day`."""

    traits: frozenset[str]
    seed: int
    history: int = 70
    days: int = 100
    incident_day: int = 80
    frauds: int = 100
    good: int = 1500

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.seed)
        self.rows = self._decided(self._cases())
        self.labels = self._labels()

    def has(self, *traits: str) -> bool:
        return not self.traits.isdisjoint(traits)

    @property
    def is_spam(self) -> bool:
        return self.has("weighted sample", "monitor sample")

    def _cases(self) -> pd.DataFrame:
        """A stolen card's payments share their day, country, risk and delay."""
        rng, clump = self.rng, 3 if self.has("clumps") else 1
        fraud = np.repeat([True, False], rng.poisson([self.frauds / clump * self.days, self.good * self.days]))
        size = len(fraud)
        cards = pd.DataFrame(
            {
                "fraud": fraud,
                "day": rng.integers(self.days, size=size),
                "country": rng.choice(list(COUNTRIES), size, p=list(COUNTRIES.values())),
                "noise": rng.standard_normal(size),
                "other_noise": rng.standard_normal(size),
                "delay": np.minimum(rng.lognormal(np.log(10), 0.7, size), 45) if self.has("late labels") else 0,
            }
        )
        rows = cards.loc[cards.index.repeat(np.where(fraud, rng.geometric(1 / clump, size), 1))].reset_index(drop=True)
        rows["timestamp"] = START + pd.to_timedelta(rows.day * 86_400 + rng.integers(86_400, size=len(rows)), "s")
        rows["euros"] = rng.lognormal(4, 0.8, len(rows)).round(2)
        hit = rows.day >= self.incident_day
        rows = rows[~(hit & (rows.country == "US") & self.has("silent segment"))].sort_values("timestamp")
        return rows.assign(id=[f"t{number}" for number in range(len(rows))]).set_index("id", drop=False)

    def _decided(self, rows: pd.DataFrame) -> pd.DataFrame:
        rng, hit = self.rng, rows.day >= self.incident_day
        level = np.where(rows.fraud, FRAUD_RISK, GOOD_RISK)
        risk = level + rows.noise - 1.0 * (hit & rows.fraud & self.has("drop"))
        risk = risk.mask(hit & (rows.country == "US") & self.has("dead segment"), -np.inf)
        # A retrained model is as good, and its scores lie lower.
        rows["version"] = np.where((rows.day >= self.history + 5) & self.has("retrain"), "8", "7")
        cut = np.where(rows.version == "8", -1.4, 0) + 0.8 * ((rows.country == "BR") & self.has("row threshold"))
        rows["score"], rows["review_at"] = (self._score(each) for each in (risk + cut, cut))
        rows["flagged"] = rows.score <= rows.review_at if self.has("low scores") else rows.score >= rows.review_at
        live = level + 0.6 * rows.noise + 0.8 * rows.other_noise if self.has("shadow") else risk
        blocks = (live >= BLOCK_RISK) & self.has("holdout", "no holdout")
        reviews = live >= 0 if self.has("shadow") else rows.flagged
        rows["decision"] = np.select([rows.flagged & blocks, rows.flagged], ["block", "review"], "approve")
        rows["action"] = np.select([blocks, reviews], ["block", "review"], "approve")
        if self.has("rules"):
            chance = rng.random(len(rows))
            rows["action"] = np.select([chance < 0.1, rows.euros > 200], ["approve", "block"], rows.action)
        rows["let_through"] = (rows.action == "block") & (rng.random(len(rows)) < HOLDOUT) & self.has("holdout")
        rows["currency"] = rows.country.map(CURRENCIES) if self.has("currencies") else "EUR"
        rows["amount"] = rows.euros / rows.currency.map(RATES)
        in_wave = (rows.day == self.history + 2) & self.has("wave")
        rows["sender"] = np.where(in_wave, "new-" + rows.id, "shop-" + rng.integers(8, size=len(rows)).astype(str))
        return rows

    def _score(self, risk) -> np.ndarray:
        return np.round(1 / (1 + np.exp(np.asarray(risk) * (1 if self.has("low scores") else -1))), 6)

    def _labels(self) -> dict[str, pd.DataFrame]:
        rows, rng = self.rows, self.rng
        if self.is_spam:
            # Users report a third of the mistakes.
            feeds = {"reported": self.verdicts(rows[(rows.flagged != rows.fraud) & (rng.random(len(rows)) < 1 / 3)])}
            if self.has("weighted sample"):
                one_in = pd.Series(np.where(rows.flagged, 2, 5), rows.index)
                drawn = rows[rng.random(len(rows)) < 1 / one_in]
                feeds["reviews"] = self.verdicts(drawn, late=False).assign(weight=one_in)
            return feeds
        went_through = (rows.action == "approve") | rows.let_through
        return {
            "reviews": self.verdicts(rows[rows.action == "review"], late=False),
            "chargebacks": self.verdicts(rows[went_through & rows.fraud]),
        }

    def verdicts(self, rows: pd.DataFrame, late: bool = True) -> pd.DataFrame:
        known = rows.timestamp + pd.to_timedelta(rows.delay * late * 86_400, "s").dt.round("s")
        return pd.DataFrame({"id": rows.id, "label": rows.fraud.astype(int), "labelled_at": known})

    def model(self) -> dict:
        """The config that its team would write."""
        columns = {"action": "action"} if self.has(*OVERRIDES) else {}
        model = {"version": "version", "segments": ["country", "sender"], "floors": {"metric": "recall", "min": FLOOR}}
        if self.has("row threshold"):
            columns["threshold"] = "review_at"
        if self.has("shadow", "row threshold"):
            if not self.has("row threshold"):
                live = self.rows.groupby("version").agg({"day": "min", "review_at": "first"})
                model["threshold"] = {date(day): threshold for day, threshold in live.itertuples(index=False)}
            columns |= {"action": "action"} if self.has("holdout", "no holdout") else {}
        else:
            columns["predicted"] = "decision"
        if {"predicted", "action"} & columns.keys():
            model["flagged"] = ["review", "block"] if self.has("holdout", "no holdout") else ["review"]
        feeds = [*self.labels, *["reviews"] * self.has("monitor sample")]
        model |= {
            "predictions": {"path": "predictions/*.csv", "columns": columns, "in_place": self.has("in place")},
            "labels": [{"path": f"{feed}/*.csv"} for feed in feeds],
            "unlabelled": "as_predicted" if self.is_spam else "negative",
        }
        keys = {
            "blocked": (["block"], "holdout", "no holdout"),
            "holdout": ({"column": "let_through", "rate": HOLDOUT}, "holdout"),
            "positive_scores": ("low", "low scores"),
            "rates": (RATES, "currencies"),
        }
        return model | {key: value for key, (value, *traits) in keys.items() if self.has(*traits)}

    def deliver(self, folder: Path, first: int, until: int) -> None:
        """Write what became known from the start of one day to that of another."""
        public = ["id", "timestamp", "score", "review_at", "decision", "action", "let_through", "amount", "currency"]
        files = {"predictions": self.rows.loc[self.rows.day.between(first, until - 1), public + SEGMENTS]}
        for feed, labels in self.labels.items():
            files[feed] = labels[labels.labelled_at.between(START + first * DAY, START + until * DAY, "left")]
        for name, rows in files.items():
            (folder / name).mkdir(exist_ok=True)
            rows.to_csv(folder / name / f"{date(until)}.csv", index=False)

    def truth(self, first: int, last: int, country: str | None = None) -> dict[str, float]:
        rows = self.rows[self.rows.day.between(first, last) & ((self.rows.country == country) | (country is None))]
        frauds = rows[rows.fraud]
        return {
            "recall": frauds.flagged.mean(),
            "precision": rows[rows.flagged].fraud.mean(),
            "amount_recall": frauds[frauds.flagged].euros.sum() / frauds.euros.sum(),
            "amount_missed": frauds[~frauds.flagged].euros.sum(),
        }


SEGMENTS = ["country", "sender", "version"]


def date(day: int) -> str:
    return f"{START + day * DAY:%Y-%m-%d}"


def random_traits(seed: int) -> frozenset[str]:
    rng = np.random.default_rng([seed, 1])
    outcome = str(rng.choice(OUTCOMES))
    traits = {outcome, *(trait for trait in TRAITS if rng.random() < 0.4)}
    if "holdout" in outcome and rng.random() < 0.5:
        traits.add(str(rng.choice(OVERRIDES)))
    # A model that is counted in place keeps no ids, and so refuses to draw a sample.
    return frozenset(traits - {"in place"} if outcome == "monitor sample" else traits)
