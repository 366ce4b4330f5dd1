"""Keeps what requests have worked out for each model."""

import threading
from collections.abc import Callable
from datetime import datetime
from typing import Generic, TypeVar

from monitor.evaluate.history import History
from monitor.reports.cache import CacheKey, cache_key

T = TypeVar("T")


class Memo(Generic[T]):
    """A value for each model, worked out again only once it has stopped being true."""

    def __init__(self) -> None:
        self._held: dict[str, tuple[CacheKey, T]] = {}
        # Requests that come together wait for one of them to do the work.
        self._lock = threading.Lock()

    def offer(self, held: dict[str, tuple[CacheKey, T]]) -> None:
        """Take up values that were worked out elsewhere, where they are newer than ours."""
        with self._lock:
            for name, offered in held.items():
                if name not in self._held or self._held[name][0].since < offered[0].since:
                    self._held[name] = offered

    def values(
        self, histories: list[History], now: datetime, inputs: dict[str, str], work: Callable[[History], T]
    ) -> list[T]:
        """Empties `histories` as it goes, so that only one model's tallies are held at a time."""
        with self._lock:
            fresh = {}
            while histories:
                history = histories.pop()
                held = self._held.get(history.name)
                if held is None or not held[0].holds(inputs[history.name], now):
                    held = cache_key(history, now, inputs[history.name]), work(history)
                fresh[history.name] = held
            self._held = fresh
        return [value for _, value in reversed(fresh.values())]
