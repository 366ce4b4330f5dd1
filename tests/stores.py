"""For a test with several cases, where the case and the store bear on different code."""

from itertools import cycle

import pytest


def on_alternate_stores(names, cases):
    """Like `parametrize`, with each case on one store. The stores change every two, so each gets odd and even ones."""
    stores = cycle(["sqlite", "postgresql", "postgresql", "sqlite"])
    rows = [(store, *case) for store, case in zip(stores, cases, strict=False)]
    return pytest.mark.parametrize(("each_site", *names), rows, indirect=["each_site"])
