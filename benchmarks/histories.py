"""Stored histories for the speed benchmarks. A call adds the next day or hour, and times the run that takes it in."""

from datetime import timedelta

import pyarrow.parquet as pq

from benchmarks.data import (
    START,
    chargebacks_sql,
    late_labels_sql,
    predictions_sql,
    write,
    write_predictions,
)
from benchmarks.timing import DATA, Setup

ROWS = 5_000_000
A_DAY = ROWS // 90


def now(day=90):
    return "--now", (START + timedelta(days=day, hours=1)).isoformat()


class Daily:
    """Stored history, to which each round adds a new day and 10,000 late labels."""

    def __init__(self, days):
        self.days = days
        self.setup = Setup(f"daily-{days}", "predictions/*", labels="labels/*")
        self.setup.link("predictions", write_predictions(DATA / f"history-{days}.parquet", A_DAY * days, days))
        self.setup.link("labels", write(DATA / f"labels-{days - 1}.parquet", late_labels_sql(A_DAY, days - 1)))
        self.setup.call("run", *now(days))

    def __call__(self, number):
        day = self.days + number
        self.setup.link("predictions", write_predictions(DATA / f"day-{day}.parquet", A_DAY, 1, first_day=day))
        self.setup.link("labels", write(DATA / f"labels-{day}.parquet", late_labels_sql(A_DAY, day)))
        return self.setup.call("run", *now(day + 1))

    def joined(self, number):
        """The latest 90 days with their labels already joined, which spares the peers that work."""
        late = f"id IN (SELECT id FROM '{self.setup.folder}/labels/*.parquet')"
        return write(
            DATA / f"joined-{number}.parquet",
            f"SELECT * REPLACE (if({late}, 1, label) AS label) FROM '{self.setup.folder}/predictions/*.parquet' "
            f"WHERE timestamp >= '{START + timedelta(days=number + 1):%Y-%m-%d}' ORDER BY timestamp",
        )


class LateLabels:
    """Models with a year of 1,000 predictions a day, and chargebacks for the positives. Each round adds a day."""

    YEAR, DAYS = 365, 400

    def __init__(self, models):
        self.setup = Setup(f"late-{models}", "predictions/*", models, labels="labels/*", unlabelled="negative")
        self._run(0, self.YEAR)

    def __call__(self, number):
        return self._run(self.YEAR + number, self.YEAR + number + 1)

    def _run(self, first, end):
        size = 1000 * self.DAYS, self.DAYS
        start, until = (f"'{START + timedelta(days=day):%Y-%m-%d}'" for day in (first, end))
        for role, rows, time in (
            ("predictions", predictions_sql(*size, labelled=False), "timestamp"),
            ("labels", chargebacks_sql(*size), "labelled_at"),
        ):
            chosen = f"FROM ({rows}) WHERE {time} >= {start} AND {time} < {until}"
            self.setup.link(role, write(DATA / f"late/{role}-{first}.parquet", chosen))
        return self.setup.call("run", *now(end))


class Hourly:
    """A file of 100 predictions for each hour so far. Each round adds one."""

    def __init__(self, days):
        self.hours, self.setup = 24 * days, Setup(f"hourly-{days}", "predictions")
        self.rows = pq.read_table(write_predictions(DATA / "hourly.parquet", 2400 * 366, 366))
        self._run(range(self.hours))

    def __call__(self, number):
        return self._run([self.hours + number])

    def _run(self, hours):
        (DATA / "hourly").mkdir(exist_ok=True)
        for hour in hours:
            if not (file := DATA / f"hourly/{hour:04}.parquet").exists():
                pq.write_table(self.rows.slice(100 * hour, 100), file)
            self.setup.link("predictions", file)
        return self.setup.call("run", *now(hour / 24))
