"""A simulated fraud model and spam model to try the product on.

The spam model is healthy. The fraud model approves, reviews and blocks. It has begun to miss frauds in one
country, and few of their chargebacks have come in, so its recall so far still looks fine.
"""

from contextlib import closing
from datetime import datetime, timedelta
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd

from monitor.errors import UsageError
from monitor.own_files import OwnFiles

SEED = 7
DAYS = 210
INCIDENT_DAYS = 21
INCIDENT_COUNTRY = "BR"
REVIEW_AT, BLOCK_AT, LET_THROUGH = 0.7, 0.99, 0.2
_CONFIG = "monitor.yaml"
# Not the reports' own, since sources pass over the files which that one lists.
_MANIFEST = ".demo"
_DATABASE = ("monitor.db", "monitor.db-wal", "monitor.db-shm")


def write_demo(folder: Path, now: datetime) -> Path:
    """Write the data as it would stand at `now`, and return the config's path."""
    rng = np.random.default_rng(SEED)
    contents = {_CONFIG: (files("monitor.templates") / "demo" / _CONFIG).read_bytes()}
    contents |= _fraud(rng, now) | _spam(rng, now)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with closing(OwnFiles(folder, _MANIFEST)) as own:
            # The database changes with each run. It is ours for as long as the config that fills it is.
            is_demo = _CONFIG in own.names and (folder / _CONFIG).exists()
            if theirs := next(filter(own.is_foreign, [*contents, *(() if is_demo else _DATABASE)]), None):
                raise UsageError(f"the demo would overwrite {folder / theirs}. Name a new folder: monitor demo DIR.")
            for name in _DATABASE:
                (folder / name).unlink(missing_ok=True)
            for name, content in contents.items():
                own.write(name, content)
    except OSError as error:
        raise UsageError(f"{folder}: {error.strerror}. Name a folder that can be written to.") from None
    return folder / _CONFIG


def _csv(rows: pd.DataFrame) -> bytes:
    return rows.to_csv(index=False).encode()


def _times(rng: np.random.Generator, now: datetime, a_day: int) -> pd.Series:
    seconds_ago = np.sort(rng.integers(1, DAYS * 86_400, DAYS * a_day))[::-1]
    return pd.Series(pd.Timestamp(now).floor("s") - pd.to_timedelta(seconds_ago, unit="s"))


def _scores(rng: np.random.Generator, centre: np.ndarray) -> np.ndarray:
    scores: np.ndarray = np.round(1 / (1 + np.exp(-rng.normal(centre, 1.5))), 4)
    return scores


def _fraud(rng: np.random.Generator, now: datetime) -> dict[str, bytes]:
    at = _times(rng, now, 2000)
    size = len(at)
    country = rng.choice(["US", "GB", "DE", "FR", "MX", INCIDENT_COUNTRY], size, p=[0.3, 0.15, 0.12, 0.1, 0.08, 0.25])
    fraud = rng.random(size) < 0.08
    evades = (country == INCIDENT_COUNTRY) & (at > now - timedelta(days=INCIDENT_DAYS))
    payments = pd.DataFrame(
        {
            "payment_id": [f"pay_{number:07}" for number in range(size)],
            "scored_at": at,
            "p_fraud": _scores(rng, np.where(fraud, np.where(evades, -0.2, 2.5), -2.3)),
            "amount": np.round(rng.lognormal(np.where(fraud, 4.6, 3.8), 0.9), 2),
            "country": country,
            "channel": rng.choice(["web", "app", "phone"], size, p=[0.55, 0.35, 0.1]),
        }
    )
    ids, risk = payments["payment_id"], payments["p_fraud"]
    payments["decision"] = decision = np.select([risk >= BLOCK_AT, risk >= REVIEW_AT], ["block", "review"], "approve")
    reviewed = at + pd.to_timedelta(rng.exponential(0.8, size), unit="D").floor("s")
    reviews = pd.DataFrame(
        {"payment_id": ids, "verdict": np.where(fraud, "fraud", "legitimate"), "reviewed_at": reviewed}
    )
    charged = at + pd.to_timedelta(np.minimum(rng.lognormal(np.log(20), 0.6, size), 89), unit="D").floor("s")
    chargebacks = pd.DataFrame({"payment_id": ids, "received_at": charged})
    payments["let_through"] = let_through = (decision == "block") & (rng.spawn(1)[0].random(size) < LET_THROUGH)
    return {
        "payments.parquet": payments.to_parquet(),
        "reviews.csv": _csv(reviews[(decision == "review") & (reviewed <= now)]),
        "chargebacks.csv": _csv(chargebacks[fraud & ((decision == "approve") | let_through) & (charged <= now)]),
    }


def _spam(rng: np.random.Generator, now: datetime) -> dict[str, bytes]:
    at = _times(rng, now, 400)
    spam = rng.random(len(at)) < 0.3
    mail = {"id": range(len(at)), "timestamp": at, "score": _scores(rng, np.where(spam, 2.6, -3.2))}
    return {"mail.csv": _csv(pd.DataFrame(mail | {"label": np.where(spam, "spam", "ham")}))}
