"""Tells a file's format by its content, and hands it to that format's reader."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from itertools import chain, dropwhile
from typing import IO

import numpy as np
import pyarrow as pa

from monitor.arrays import texts, to_arrow
from monitor.config.read_options import ReadOptions
from monitor.errors import SourceError
from monitor.ingest.columns import Wanted
from monitor.ingest.formats.raw_input import RawInput
from monitor.ingest.formats.reshape import reshaped
from monitor.ingest.formats.text import blocks
from monitor.ingest.sources.files import File

# Each format is a module of this package with a `read` function, told by how a file starts. The first match wins.
# These are given the stream,
BINARY_FORMATS = {"parquet": rb"PAR1", "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0"}
# and these its decoded blocks of lines.
TEXT_FORMATS = {
    # An array, or an object on the first or second line: a log may start with the tail of a cut one.
    "json": rb"""\s*(\[\s*[{\]]|\{|[^\n]*\n\s*\{\s*")""",
    "csv": rb"",
}


def file_origin(file: File, reading: ReadOptions) -> RawInput:
    limited = file.limit.of_batches if file.limit else iter
    return RawInput(file.path, lambda: limited(read_file(file, Wanted(reading, file.partition))))


def read_file(file: File, wanted: Wanted) -> Iterator[pa.Table]:
    """Its cells, with those that its folders give."""
    keys, values = list(file.partition), list(file.partition.values())
    constants = {ours: texts([values[place]]) for ours, place in wanted.find(keys).items()}
    with open_file(file, wanted.reading.encoding) as (name, content):
        if not name:
            return
        if wanted.reading.records and name != "json":
            raise SourceError("it is not JSON, which `records` is for. Remove that key.")
        for table in reshaped(import_module(f"{__package__}.{name}").read(content, wanted), wanted):
            for ours, value in constants.items():
                if ours not in table.column_names:
                    table = table.append_column(ours, value.take(to_arrow(np.zeros(len(table), np.int32))))
            yield table


@contextmanager
def open_file(file: File, encoding: str | None) -> Iterator[tuple[str | None, Iterator[bytes]]]:
    """The name of its format, or None if it is blank, and what that format reads."""
    with file.open() as stream:
        start = _peek(stream)
        # One that is named so and starts otherwise is damaged, and its own reader says that best.
        if name := "parquet" if start and file.path.endswith(".parquet") else _match(BINARY_FORMATS, start):
            yield name, stream
        else:
            lines = dropwhile(bytes.isspace, blocks(stream, encoding))
            first = next(lines, b"")
            yield _match(TEXT_FORMATS, first[:4096]) if first else None, chain([first], lines)


def _match(formats: dict[str, bytes], start: bytes) -> str | None:
    return next((name for name, pattern in formats.items() if re.match(pattern, start)), None)


def _peek(stream: IO[bytes]) -> bytes:
    if isinstance(stream, io.BufferedReader):
        return stream.peek(4)[:4]
    start = stream.read(4)
    stream.seek(0)
    return start
