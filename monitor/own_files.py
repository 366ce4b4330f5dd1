"""Writes and removes files in a folder that users may keep theirs in, and touches only those that it wrote."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import xxhash

from monitor.errors import MonitorError

# A digest and a name on each line. A file that no longer has its digest has become someone else's.
MANIFEST = ".written"


class ForeignFile(MonitorError):
    """A file that monitor did not write is in the way."""


class OwnFiles:
    """One writer at a time. Call `close` when done."""

    def __init__(self, folder: Path, manifest: str = MANIFEST) -> None:
        self.folder, self._manifest = folder, folder / manifest
        self._digests: dict[str, set[str]] = {}
        self._changed = False
        with suppress(FileNotFoundError):
            for line in self._manifest.read_text("utf-8", "replace").splitlines():
                digest, _, name = line.partition(" ")
                if name and Path(name).name == name:
                    self._digests.setdefault(name, set()).add(digest)

    @property
    def names(self) -> set[str]:
        return set(self._digests)

    def is_foreign(self, name: str) -> bool:
        path = self.folder / name
        return path.exists() and not (path.is_file() and _digest(path.read_bytes()) in self._digests.get(name, ()))

    def adopt(self, names: Iterable[str]) -> None:
        """Take these files, as they stand, for ours."""
        for name in names:
            with suppress(FileNotFoundError):
                self._record(name, _digest((self.folder / name).read_bytes()))

    def write(self, name: str, content: bytes) -> None:
        if self.is_foreign(name):
            raise ForeignFile(
                f"{self.folder / name} was not written by monitor, or has been changed since, so it is left as it "
                "is. Move it away, or name another folder under `output`."
            )
        # Recorded first, so that a run which is killed in between still knows the file, old or new.
        self._record(name, digest := _digest(content))
        replace_whole(self.folder / name, content)
        self._digests[name] = {digest}

    def remove(self, name: str) -> None:
        if not self.is_foreign(name):
            (self.folder / name).unlink(missing_ok=True)
        self._changed |= self._digests.pop(name, None) is not None

    def close(self) -> None:
        """Drop the lines of files that have been replaced or removed."""
        if self._changed:
            lines = (f"{digest} {name}\n" for name, digests in self._digests.items() for digest in digests)
            replace_whole(self._manifest, "".join(lines).encode())

    def _record(self, name: str, digest: str) -> None:
        with self._manifest.open("a", encoding="utf-8") as manifest:
            manifest.write(f"\n{digest} {name}\n")
        self._digests.setdefault(name, set()).add(digest)
        self._changed = True


def replace_whole(path: Path, content: bytes) -> None:
    """A reader gets the old file or the new one, never a part."""
    partial = path.with_name(".partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _digest(content: bytes) -> str:
    return xxhash.xxh3_128_hexdigest(content)
