"""Where files lie: on a disk, or in a cloud's object store."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO, NamedTuple


class Entry(NamedTuple):
    """A file, or with no size a folder."""

    location: str
    size: int | None = None
    stamp: str = ""

    @property
    def is_folder(self) -> bool:
        return self.size is None

    @property
    def name(self) -> str:
        return self.location.rpartition("/")[2]

    @property
    def parent(self) -> str:
        return self.location.rpartition("/")[0]


class Store(ABC):
    """What is not there lists as nothing. Any other failure is raised, or a folder would drop out without a word."""

    @abstractmethod
    def entry(self, location: str) -> Entry | None: ...

    @abstractmethod
    def children(self, folder: str, wanted: Callable[[str], bool], prefix: str = "") -> list[Entry]:
        """Those whose names are `wanted`, all of which start with `prefix`."""

    @abstractmethod
    def prefetch(self, folder: str) -> None:
        """Say that this folder is about to be listed at every depth."""

    @abstractmethod
    def open(self, location: str) -> AbstractContextManager[IO[bytes]]: ...

    @abstractmethod
    def path(self, location: str) -> str:
        """Its name in checkpoints and messages."""


class Disk(Store):
    """Locations are plain strings, since pathlib would take most of a run that finds nothing new in 10,000 files."""

    def __init__(self, home: Path) -> None:
        self.home = os.path.normpath(home.absolute()).rstrip("/") + "/"

    def entry(self, location: str) -> Entry | None:
        try:
            status = os.stat(location)  # noqa: PTH116
        except (FileNotFoundError, NotADirectoryError):  # Not there yet, or rotated away just now.
            return None
        if stat.S_ISDIR(status.st_mode):
            return Entry(location.rstrip("/"))
        return Entry(location, status.st_size, str(status.st_mtime_ns)) if stat.S_ISREG(status.st_mode) else None

    def children(self, folder: str, wanted: Callable[[str], bool], prefix: str = "") -> list[Entry]:
        try:
            with os.scandir(f"{folder}/") as found:
                locations = [each.path for each in found if wanted(each.name) and not _leads_back(each)]
        except (FileNotFoundError, NotADirectoryError):
            return []
        return [entry for entry in map(self.entry, locations) if entry]

    def prefetch(self, folder: str) -> None:
        pass

    def open(self, location: str) -> IO[bytes]:
        return Path(location).open("rb")

    def path(self, location: str) -> str:
        return os.fsencode(location.removeprefix(self.home)).decode(errors="backslashreplace")


def _leads_back(entry: os.DirEntry[str]) -> bool:
    """A link to a folder above it would never end."""
    return entry.is_symlink() and entry.is_dir() and Path(entry).parent.resolve().is_relative_to(Path(entry).resolve())
