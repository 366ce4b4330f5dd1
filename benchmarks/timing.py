"""Times whole processes, ours and our rivals', and checks that their counts agree."""

import csv
import io
import json
import os
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmarks.data import THRESHOLDS

CACHE = Path(__file__).parent.parent / ".cache"
DATA = CACHE / "bench"
RIVALS = Path(__file__).parent / "rivals"
ROUNDS = int(os.environ.get("ROUNDS", 3))
PEERS = {
    "evidently": ["evidently==0.7.23", "pandas<3.1"],
    "nannyml": ["nannyml==0.13.1", "statsmodels", "setuptools<81"],
}
# Each side keeps its bytecode and gets the BLAS that it would choose, and the peers send no telemetry.
_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("OPENBLAS_", "PYTHONDONTWRITE"))
}
_ENVIRONMENT |= {"DO_NOT_TRACK": "1", "NML_DISABLE_USAGE_LOGGING": "1"}


@dataclass
class Timing:
    seconds: float
    megabytes: float
    output: str


# A process inherits its parent's peak of memory, so a small one starts it and reports on its last line.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{time.perf_counter() - start} {usage.ru_maxrss / 1024} {os.waitstatus_to_exitcode(status)}", end="")
"""


def timed(*command, folder=DATA, codes=(0,)):
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    printed = subprocess.run(launch, cwd=folder, env=_ENVIRONMENT, stdout=subprocess.PIPE, text=True, check=True).stdout
    output, _, measured = printed.rpartition("\n")
    seconds, megabytes, code = map(float, measured.split())
    if code not in codes:
        raise SystemExit(f"{command} exited with {code:.0f}")
    return Timing(seconds, megabytes, output)


def alternate(*sides, rounds=ROUNDS):
    """Each side's median time, highest memory and last output. A side is called with the round's number."""
    results = zip(*([side(number) for side in sides] for number in range(rounds)), strict=True)
    return [
        Timing(statistics.median(t.seconds for t in each), max(t.megabytes for t in each), each[-1].output)
        for each in results
    ]


def peer_python(name):
    """The command that runs a script in a peer's own environment, which is installed on first use."""
    home = CACHE / "peers" / name
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "--quiet", *PEERS[name]], check=True)
        (home / "installed").touch()
    return home / "bin/python", "-W", "ignore"


def peer(name, file):
    return timed(*peer_python(name), RIVALS / f"with_{name}.py", file, *THRESHOLDS)


class Setup:
    """A fresh folder with a config: a recall floor, and three thresholds."""

    def __init__(self, name, predictions, models=1, top=None, **model):
        self.folder = DATA / "runs" / name
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        model |= {"predictions": predictions, "threshold": 0.5, "thresholds": THRESHOLDS}
        model |= {"floors": [{"metric": "recall", "min": 0.8}]}
        config = {"models": {f"model-{n}": model for n in range(models)}} | (top or {})
        (self.folder / "monitor.yaml").write_text(json.dumps(config, default=str))

    def link(self, folder, file):
        """Put a cached file among a source's."""
        (self.folder / folder).mkdir(exist_ok=True)
        (self.folder / folder / file.name).hardlink_to(file)

    def call(self, *arguments, codes=(0,)):
        return timed(Path(sys.executable).with_name("monitor"), *arguments, folder=self.folder, codes=codes)

    def agree(self, *rivals):
        """Stop unless our counts equal each rival's on the days that it gives."""
        ours = _counts(self.call("metrics", "--format", "csv").output)
        for theirs in (_counts(rival.output) for rival in rivals):
            if not theirs or any(ours.get(key) != counts for key, counts in theirs.items()):
                raise SystemExit(f"The counts in {self.folder} differ from a rival's.")


def _counts(text):
    rows = csv.DictReader(io.StringIO(text))
    return {(row["day"], row["threshold"]): [int(row[cell]) for cell in ("tp", "fp", "fn", "tn")] for row in rows}
