"""The size and seed of the campaign. MONITOR_FAULTS=full runs all of it."""

import os

FULL = os.environ.get("MONITOR_FAULTS") == "full"
SEED = int(os.environ.get("MONITOR_FAULTS_SEED", 1))


def size(quick, full):
    return full if FULL else quick
