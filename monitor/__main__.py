"""The start of the `monitor` process."""

import atexit
import gc
import os
import signal
import sys


def tune_process() -> None:
    # Imports make many lasting objects. Searching them for garbage, on the way in and out, is a quarter of a short run.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # Our matrices are tiny. NumPy's threads would only take time to start, and a core from DuckDB while they spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator takes longer to clear its huge pages than a day's file takes to read.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def start() -> None:
    # Until `serve` has its handler a SIGHUP would end it, so one that comes during the imports is kept waiting.
    if sys.argv[1:2] == ["serve"] and hasattr(signal, "SIGHUP"):
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})
    tune_process()
    from monitor.cli import main

    main(prog_name="monitor")


if __name__ == "__main__":
    start()
