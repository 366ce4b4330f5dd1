"""Lists a source's files, and opens them."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from monitor.config import Source
from monitor.config.first_rows import FirstRows
from monitor.errors import SourceError
from monitor.ingest.limits import MAX_EXPANDED_BYTES, MAX_EXPANSION
from monitor.ingest.sources.buckets import CLOUDS, Bucket
from monitor.ingest.sources.compression import Capped, decompress
from monitor.ingest.sources.names import WILDCARD, why_unreadable
from monitor.ingest.sources.stores import Disk, Store
from monitor.ingest.sources.walk import Walk
from monitor.own_files import MANIFEST, OwnFiles
from monitor.redaction import redact


@dataclass(frozen=True)
class File:
    path: str
    """Its name in its checkpoint and in messages."""
    size: int
    stamp: str
    """Changes when the content does."""
    location: str
    store: Store = field(compare=False, repr=False)
    upto: int | None = None
    """Read only this many bytes, as it stood earlier."""
    limit: FirstRows | None = field(default=None, compare=False, repr=False)
    _faults: list[str] = field(default_factory=list, init=False, compare=False, repr=False)

    @property
    def is_verbatim(self) -> bool:
        """Whether another program finds at its location the rows that `open` gives."""
        return True

    @property
    def partition(self) -> dict[str, str]:
        """The columns that folders named key=value give to every row."""
        pairs = (part.split("=", 1) for part in self.path.split("/")[:-1] if "=" in part)
        return {unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs}

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self._decompressed() as stream:
            yield stream if self.upto is None else io.BufferedReader(_Start(stream, self.upto))

    @contextmanager
    def _decompressed(self) -> Iterator[IO[bytes]]:
        """A file that failed to decompress once fails at once."""
        if self._faults:
            raise SourceError(self._faults[0])
        name = self.path.rpartition("/")[2]
        if why := why_unreadable(name):
            raise SourceError(why)
        with self.store.open(self.location) as stored:
            if (expanded := decompress(stored, name)) is None:
                yield stored
            else:
                most = max(MAX_EXPANDED_BYTES, MAX_EXPANSION * self.size)
                with expanded, io.BufferedReader(Capped(expanded.read, most, self._faults)) as stream:
                    yield stream


class _Start(io.RawIOBase):
    def __init__(self, stream: IO[bytes], length: int) -> None:
        self._stream, self._left = stream, length

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._stream.read(min(len(buffer), self._left))
        self._left -= len(data)
        buffer[: len(data)] = data
        return len(data)


def require_pattern(name: str, folder: Path) -> None:
    """A pattern or a folder may wait for its first file. A name that was never there is a mistake."""
    if not WILDCARD.search(name) and not (folder / name).is_dir():
        raise SourceError(f"{name}: no such file. Correct `path`; it starts at the config's folder.")


def waiting_note(name: str) -> str:
    return f"no file matches {name} yet."


class Listing(NamedTuple):
    files: list[File]
    logged: tuple[str, ...]
    """How the paths in Delta tables start. There, the log states that what is no longer listed has been deleted."""


def list_files(source: Source, folder: Path) -> list[File]:
    return list_source(source, folder).files


def list_source(source: Source, folder: Path) -> Listing:
    source.require_address()
    path = str(source.path)
    try:
        walk = _in_bucket(path) if "://" in path else _on_disk(path, folder)
        store = walk.store
        files = [File(store.path(at), size or 0, stamp, at, store) for at, size, stamp in walk.files.values()]
        for table in walk.delta_tables:
            from monitor.ingest.sources.delta import DeltaLog

            files += DeltaLog(store, table).files()
    except SourceError as error:
        raise SourceError(f"{source.name}: {error}") from None
    except OSError as error:
        raise SourceError(
            redact(f"{source.name}: cannot be listed ({error}). Check `path`, and the right to read it.")
        ) from None
    logged = tuple(store.path(f"{table}/") for table in walk.delta_tables)
    files.sort(key=lambda file: file.path)
    if source.limit:
        files = [replace(file, limit=source.limit) for file in source.limit.of_files(files)]
    # From a table that holds only a recent window, old rows roll off as they do from a folder.
    return Listing(files, logged if source.holds in (None, "all") else ())


def fixed_part(pattern: str, folder: Path) -> str:
    """How the paths of the files that a pattern matches start."""
    fixed, disk = _split(pattern)[0], Disk(folder)
    location = os.path.normpath(Path(disk.home, os.path.expanduser(fixed)))  # noqa: PTH111
    return fixed if "://" in pattern else disk.path(f"{location}/")


def _on_disk(pattern: str, folder: Path) -> Walk:
    disk, pattern = Disk(folder), os.path.expanduser(pattern)  # noqa: PTH111
    # Brackets in the name of something that is there are no pattern.
    fixed, rest = (pattern, []) if os.path.lexists(Path(disk.home, pattern)) else _split(pattern)
    walk = Walk(disk, os.path.normpath(Path(disk.home, fixed)).rstrip("/"), rest)
    # Users' files may lie among our reports, which are no source's rows.
    for parent in {file.parent for file in walk.files.values()}:
        if disk.entry(f"{parent}/{MANIFEST}"):
            reports = OwnFiles(Path(f"{parent}/"))
            for name in reports.names:
                if f"{parent}/{name}" in walk.files and not reports.is_foreign(name):
                    del walk.files[f"{parent}/{name}"]
    return walk


def _in_bucket(url: str) -> Walk:
    if url.partition("://")[0] not in CLOUDS:
        raise SourceError("`path` takes local files, s3://, gs:// and abfs://. A database goes under `url`.")
    bucket = Bucket(url)
    fixed, rest = _split(bucket.pattern)
    walk = Walk(bucket, fixed.rstrip("/"), rest)
    if not (walk.files or walk.delta_tables):
        bucket.require_bucket()
    return walk


def _split(pattern: str) -> tuple[str, list[str]]:
    """The path before the first part with a wildcard, and the parts from there on."""
    if not (wildcard := WILDCARD.search(pattern)):
        return pattern, []
    cut = pattern.rfind("/", 0, wildcard.start()) + 1
    return pattern[:cut], pattern[cut:].split("/")
