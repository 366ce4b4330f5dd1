"""One run, in a process of its own: `python -m monitor.serve.worker CONFIG NOW`.

Pages then stay quick during an ingest, its memory goes back to the system, and it can be stopped if it hangs.
The config's text comes on standard input, since the file may be broken by now. The report goes to standard output.
"""

import json
import os
import sys
from contextlib import closing, redirect_stdout
from datetime import datetime
from pathlib import Path

from monitor import pipeline
from monitor.config.load import parse_config
from monitor.errors import MonitorError, unexpected
from monitor.redaction import log_to_stderr
from monitor.result import RunResult
from monitor.store.config_files import recalled
from monitor.store.database import Database


def _run(text: bytes, path: Path, now: datetime) -> RunResult:
    result = RunResult()
    try:
        config = parse_config(text, path)
        with closing(Database(config.database.get_secret_value(), config.folder)) as database:
            return pipeline.run(recalled(config, database), database, now)
    except MonitorError as error:
        result.problem(error)
    # Caught so that no secret reaches the log in a traceback.
    except Exception as error:
        result.problem(unexpected(error))
    return result


def main() -> None:
    if hasattr(os, "nice"):
        os.nice(5)
    log_to_stderr()
    with redirect_stdout(sys.stderr):
        result = _run(sys.stdin.buffer.read(), Path(sys.argv[1]), datetime.fromisoformat(sys.argv[2]))
    json.dump({"notes": result.notes, "problems": result.problems, "failure": result.failure}, sys.stdout)


if __name__ == "__main__":
    main()
