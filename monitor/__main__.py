"""The start of the `monitor` process."""

import atexit
import gc


def start() -> None:
    # Imports make many lasting objects. Searching them for garbage, on the way in and out, is a quarter of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    from monitor.cli import main

    main(prog_name="monitor")


if __name__ == "__main__":
    start()
