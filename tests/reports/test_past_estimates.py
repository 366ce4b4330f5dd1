"""A report's past estimates are made once, and again only when what they rest on has changed."""

import numpy as np
import pandas as pd

from monitor.clock import moment
from monitor.evaluate.late import hindsight
from monitor.serve.app import create_app
from monitor.serve.runner import Runner
from tests.reports.reading import section, words

END = pd.Timestamp("2026-04-01")


def test_they_are_kept_from_run_to_run_and_equal_those_made_afresh(site, monkeypatch):
    rng, size, made = np.random.default_rng(1), 6000, []
    at = END - pd.to_timedelta(rng.integers(1, 130 * 86_400, size), "s")
    rows = pd.DataFrame({"id": range(size), "timestamp": at, "score": rng.choice([0.1, 0.9], size)})
    labels = rows[["id"]].assign(labelled_at=at + pd.to_timedelta(rng.integers(0, 240, size), "h"))
    labels = labels[rng.random(size) < rows.score]
    settings = {"labels": {"path": "labels/*.csv", "every_row": "positive"}, "unlabelled": "negative"}

    def estimate(*arguments, real=hindsight.estimate, **options):
        made.append(arguments)
        return real(*arguments, **options)

    def run(days):
        """How many were made."""
        now = END + pd.Timedelta(days=days)
        made.clear()
        site.run(now)
        count, shown = len(made), words(section(site, "delay"))
        site.call("report", "--now", now)
        assert shown == words(section(site, "delay")) and shown.count(" to ") >= 3
        return count

    monkeypatch.setattr(hindsight, "estimate", estimate)
    site.configure(**settings)
    site.write("predictions/a.csv", rows)
    site.write("labels/a.csv", labels[100:])
    assert run(0) == 3
    assert run(1) == 0
    made.clear()
    served = create_app(Runner(site.config, None, lambda: moment("2026-04-02", "UTC"))).test_client().get("/fraud.html")
    assert words(section(site, "delay")) in words(served.text) and not made
    site.write("labels/old.csv", labels[:100])
    assert run(1) == 3
    site.configure(**settings, maturity_days=11)
    assert run(1) == 3
