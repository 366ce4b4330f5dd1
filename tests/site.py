"""A user's folder: a config, some files, and the `monitor` command."""

import json
from datetime import datetime, timedelta

import pandas as pd
from click.testing import CliRunner

from monitor import Monitor
from monitor.cli import main


def day_of_counts(day, tp=0, fp=0, fn=0, tn=0, at="12:00", **columns):
    """One day's predictions with these confusion counts at threshold 0.5, a second apart."""
    cases = [(0.9, 1)] * tp + [(0.8, 0)] * fp + [(0.2, 1)] * fn + [(0.1, 0)] * tn
    start = datetime.fromisoformat(f"{day}T{at}")
    tag = "-".join(map(str, (day, at, *columns.values())))
    return [
        {"id": f"{tag}-{n}", "timestamp": f"{start + timedelta(seconds=n)}", "score": score, "label": label} | columns
        for n, (score, label) in enumerate(cases)
    ]


class Site:
    def __init__(self, folder, database=None):
        self.folder, self.database = folder, database
        self.config = folder / "monitor.yaml"
        self.configure()

    def configure(self, top=None, **model):
        """One model, `fraud`, reading predictions/*.csv at threshold 0.5, with these keys added or replaced."""
        model = {"predictions": {"path": "predictions/*.csv"}, "threshold": 0.5} | model
        config = {"database": self.database, "models": {"fraud": model}} | (top or {})
        self.config.write_text(json.dumps(config, indent=1))

    def write(self, name, rows):
        """Save text as it is, or rows (dicts or a frame) as CSV."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(rows, str):
            path.write_text(rows)
        else:
            pd.DataFrame(rows, dtype=object).to_csv(path, index=False)
        return path

    def call(self, *arguments, code=0):
        """Run a command, and check its exit code unless that is None."""
        result = CliRunner().invoke(main, [*map(str, arguments), "-c", str(self.config)], catch_exceptions=False)
        assert code in (None, result.exit_code), result.output
        return result

    def run(self, now, code=0):
        return self.call("run", "--now", now, code=code)

    def list(self, *arguments):
        return json.loads(self.call(*arguments, "--format", "json").stdout)

    def counts(self, *arguments):
        """Each day's (tp, fp, fn, tn) at the live operating point."""
        rows = self.list("metrics", *arguments)
        return {row["day"]: (row["tp"], row["fp"], row["fn"], row["tn"]) for row in rows if row["live"]}

    def open(self):
        return Monitor(self.config)
