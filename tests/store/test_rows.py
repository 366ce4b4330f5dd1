"""Finding stored predictions by id alone, though they are kept by day."""

import random

import pyarrow as pa
import pytest

from monitor.days import DAY
from monitor.store import rows as stored_rows
from monitor.store.models import stored_models
from monitor.store.rows import StoredRows

FIRST_DAY = 20_500


@pytest.mark.parametrize("probes", [0, 500])
def test_a_search_reaches_back_to_a_prediction_before_each_end(each_site, monkeypatch, probes):
    monkeypatch.setattr(stored_rows, "PROBES_PER_STATEMENT", probes)
    rng = random.Random(0)
    # Ids come again on other days, and some days are empty.
    days = rng.sample(range(FIRST_DAY, FIRST_DAY + 40), 12)
    made = {(f"{n:03}", day * DAY + DAY // 2) for day in days for n in rng.sample(range(150), 25)}
    each_site.write("predictions/a.csv", [{"id": n, "timestamp": ts, "score": 0.5} for n, ts in sorted(made)])
    each_site.run("2026-04-01")

    with each_site.open() as monitor, monitor.database.write() as connection:
        stored = StoredRows(connection, *stored_models(connection).values())
        for size in (1, 10, 60, 160):
            ends = {f"{n:03}": rng.choice(days) * DAY + DAY for n in sorted(rng.sample(range(160), size))}
            ids = pa.chunked_array([list(ends)])
            every, some = (
                sorted((row["id"], row["ts"]) for row in stored.predictions_until(ids, until).to_pylist())
                for until in (None, pa.chunked_array([list(ends.values())]))
            )
            assert every == sorted(row for row in made if row[0] in ends)
            owners = {n: ts for n, ts in every if ts < ends[n]}
            assert {(n, ts) for n, ts in every if ts >= owners.get(n, 0)} <= set(some) <= set(every)
            assert len(some) == len(set(some))
