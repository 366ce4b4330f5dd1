"""Long work shows its progress on standard error, where that is a terminal."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def with_progress(
    steps: Iterable[T], title: str, total: int | None, size: Callable[[T], int], unit: str = "rows"
) -> Iterator[T]:
    with tqdm(desc=title, total=total, unit=f" {unit}", unit_scale=True, delay=1, disable=None, leave=False) as bar:
        for step in steps:
            yield step
            bar.update(size(step))
