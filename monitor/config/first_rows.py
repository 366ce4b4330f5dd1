"""A limit on how much of a source is read, for `monitor check`."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    import pyarrow as pa

T = TypeVar("T")


# Of each file or table.
MAX_ROWS = 20_000
MAX_FILES = 10


class FirstRows:
    def __init__(self) -> None:
        self.rows, self.files = MAX_ROWS, MAX_FILES
        self.cut = False
        """Set once the limit may have left something out."""

    def of_files(self, files: Sequence[T]) -> Sequence[T]:
        """From both ends, since a format that has changed shows in the oldest or the newest."""
        if len(files) <= self.files:
            return files
        self.cut = True
        return [*files[: self.files // 2], *files[-self.files // 2 :]]

    def of_batches(self, batches: Iterator["pa.Table"]) -> Iterator["pa.Table"]:
        left = self.rows
        for batch in batches:
            yield batch.slice(0, left)
            left -= len(batch)
            if left <= 0:
                self.cut = True
                return
