"""Files as a source: works out which are new, grown, rewritten or only renamed."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from monitor.config import Source
from monitor.config.read_options import ReadOptions
from monitor.errors import SourceError
from monitor.ingest.sources.base import MOVED_AWAY, Changes, Checkpoints, PendingFile, Span
from monitor.ingest.sources.deletions import as_logged
from monitor.ingest.sources.files import File, list_source, require_pattern, waiting_note
from monitor.store.sources import StoredFile

if TYPE_CHECKING:
    from monitor.ingest.formats.raw_input import RawInput

_CHUNK = 1 << 20


@dataclass(frozen=True)
class _Content:
    length: int
    lines: int
    head: str
    digest: str
    starts_with: list[StoredFile]
    cut: Collection[int] = ()
    """The ids of those that end in the middle of a line."""


class FileReader:
    def __init__(self, source: Source, folder: Path) -> None:
        self.name, self.folder = source.name, folder
        files, self.logged = list_source(source, folder)
        self.files = {file.path: file for file in files}

    def pending(self, checkpoints: Checkpoints) -> Changes:
        if self.files or self.logged or checkpoints.source.first_run is not None:
            return as_logged(_compare(self.files.values(), checkpoints), checkpoints, self.logged)
        require_pattern(self.name, self.folder)
        return Changes([], note=waiting_note(self.name))

    def read(self, item: PendingFile, reading: ReadOptions) -> "RawInput":
        from monitor.ingest.formats.dispatch import file_origin
        from monitor.ingest.formats.raw_input import RawInput

        if item.after.path == MOVED_AWAY:
            return RawInput(item.before.path, lambda: iter(()))
        return file_origin(replace(self.files[item.after.path], upto=item.upto), reading)


def _compare(files: Collection[File], checkpoints: Checkpoints) -> Changes:
    by_path, by_head = checkpoints.by_path, defaultdict(list)
    for entry in checkpoints.known:
        by_head[entry.head].append(entry)

    def is_loaded(file: File) -> bool:
        own = by_path.get(file.path)
        loaded = _stamp(file), checkpoints.reading, None, None
        return own is not None and (own.stamp, own.reading, own.error, own.gone_run) == loaded

    changed = [file for file in files if not is_loaded(file)]
    contents = {file.path: _scan(file, by_head) for file in changed}
    listed = {file.path for file in files}
    continued = {path: e for path, c in contents.items() for e in c.starts_with if e == by_path.get(path)}
    # Content that has left its path is claimed first, so that what took its place counts as a new file.
    taken = {entry.id for entry in continued.values()}
    for path, content in contents.items():
        own = by_path.get(path)
        left = (
            entry
            for entry in content.starts_with
            if entry.id not in taken
            and (entry.path in contents or entry.path not in listed)
            # A file that goes back to its own earlier content is corrected, not moved.
            and not (entry.path == MOVED_AWAY and own and own.lineage == entry.lineage)
        )
        if path not in continued and (moved := max(left, key=lambda e: e.length or 0, default=None)):
            continued[path] = moved
            taken.add(moved.id)
    lineages = {entry.digest: entry.lineage for entry in checkpoints.known}
    pending, noted = [], []
    for file in changed:
        content, own = contents[file.path], by_path.get(file.path)
        own = own if own and own.id not in taken else None
        # A copy shares its original's lineage, so that rows without ids are not counted twice.
        before = continued.get(file.path) or own or checkpoints.new(file.path, lineages.get(content.digest))
        if content.lines > 1:
            lineages.setdefault(content.digest, before.lineage)
        item = _pending(file, content, before, file.path in continued, checkpoints)
        if own and own != before:
            noted.append(_moved_away(own))
        if item.from_line and content.length == before.length:
            noted.append(replace(item.after, last_line=before.last_line))
        else:
            pending.append(item)
    found = {entry.id for entry in noted} | {item.before.id for item in pending}
    own_entries = (e for e in checkpoints.known if e.source_id == checkpoints.source.id and e.id not in found)
    return Changes(pending, noted, gone=[e for e in own_entries if e.path not in listed and e.path != MOVED_AWAY])


def _pending(
    file: File, content: _Content, before: StoredFile, continues: bool, checkpoints: Checkpoints
) -> PendingFile:
    after = replace(
        checkpoints.advanced(before),
        path=file.path,
        stamp=_stamp(file),
        length=content.length,
        head=content.head,
        digest=content.digest,
        last_line=content.lines,
        run=before.run if content.digest == before.digest else checkpoints.run,
    )
    # One that was in doubt may have been half-written, so what it has grown to is compared again.
    rewritten = bool(before.doubt or (before.digest and not continues))
    resumes = continues and not rewritten and before.reading == after.reading
    displaced = None
    if before.head not in (None, content.head):
        # One such entry is kept for each lineage: the latest.
        kept = (e.id for e in checkpoints.known if e.path == MOVED_AWAY and e.lineage == before.lineage)
        displaced = replace(_moved_away(before), id=next(kept, None) or next(checkpoints.ids), bad=0)
    was_cut = resumes and before.id in content.cut and content.length != before.length
    span = Span(may_be_cut=True) if rewritten else None
    return PendingFile(before, after, before.last_line if resumes else 0, displaced, was_cut, speaks_for=span)


def _moved_away(entry: StoredFile) -> StoredFile:
    return replace(entry, path=MOVED_AWAY, error=None, doubt=None)


def _stamp(file: File) -> str:
    return f"{file.size} {file.stamp}"


def _scan(file: File, by_head: dict[str | None, list[StoredFile]]) -> _Content:
    """Digest a file, and find the known contents that it starts with."""
    # Folders such as day=2026-01-05 hold columns, so the same bytes in another one are other rows.
    hasher = xxhash.xxh3_128("/".join(part for part in file.path.split("/")[:-1] if "=" in part).encode())
    try:
        with file.open() as stream:
            chunk = stream.read(_CHUNK)
            opening = hasher.copy()
            opening.update(b"\n".join(chunk[:4096].split(b"\n")[:2]))
            head = opening.hexdigest()
            waiting = sorted(by_head.get(head, []), key=lambda entry: -(entry.length or 0))
            length, lines, starts_with, cut = 0, 0, [], []
            while chunk:
                while waiting and (end := waiting[-1].length or 0) <= length + len(chunk):
                    start, entry = hasher.copy(), waiting.pop()
                    start.update(chunk[: end - length])
                    starts_with += [entry] if start.hexdigest() == entry.digest else []
                    if end > length and not {*chunk[end - length - 1 : end - length + 1]} & {*b"\r\n"}:
                        cut.append(entry.id)
                hasher.update(chunk)
                length += len(chunk)
                # Many times as fast as `bytes.count`, which takes longer than the digest.
                lines += int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))
                chunk = b"" if file.limit else stream.read(_CHUNK)
    except (OSError, EOFError, SourceError):
        # Reading it will fail as well, and word the error.
        return _Content(0, 0, "", "", [])
    return _Content(length, lines, head, hasher.hexdigest(), starts_with, cut)
