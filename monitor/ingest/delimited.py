"""Reads CSV and its relatives: any usual separator, under any title rows."""

import csv
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.csv

from monitor.arrays import texts
from monitor.ingest.columns import Wanted
from monitor.ingest.limits import MOST_LINE_BYTES, MOST_TITLE_ROWS
from monitor.ingest.origin import batch

SEPARATORS = ",;\t|"
csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))


@dataclass(frozen=True)
class Header:
    line: int
    separator: str
    names: list[str]


def find_header(block: bytes, wanted: Wanted) -> Header:
    """The first of the top lines that names the most wanted columns, or else has the most cells."""
    best, best_fit = Header(1, ",", []), (0, 0)
    for number, line in enumerate(block.split(b"\n", MOST_TITLE_ROWS + 1)[:-1], 1):
        text = line.decode()
        for separator in [mark for mark in SEPARATORS if mark in text] or ",":
            names = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
            named = wanted.count_in(names)
            fit = (named, 0 if named else sum(map(bool, names)))
            if fit > best_fit:
                best, best_fit = Header(number, separator, names), fit
        if best_fit[0] > 1:
            break
    return best


def read_delimited(blocks: Iterator[bytes], wanted: Wanted) -> Iterator[pa.Table]:
    first = next(blocks)
    header = find_header(first, wanted)
    *_, header_line, first = first.split(b"\n", header.line)
    line, places = header.line + 1, None
    for block in chain([first], blocks):
        # Files joined end to end repeat their header.
        if header_line + b"\n" in block:
            block = (b"\n" + block).replace(b"\n" + header_line + b"\n", b"\n\n")[1:]
        count = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
        if block and not block.isspace():
            places = places or wanted.require(header.names)
            table = _regular(block, header, places, line, count)
            if table is None:
                table, count = _irregular(block, blocks, header, places, line)
            yield table
        line += count


def _regular(block: bytes, header: Header, places: dict[str, int], line: int, count: int) -> pa.Table | None:
    """The fast way, for a block in which each line is one whole row."""
    last_line = block[block.rfind(b"\n", 0, -1) + 1 :]
    if last_line.count(b'"') % 2 or (b'"' in block and f'{header.separator} "'.encode() in block):
        return None
    kept = dict.fromkeys(map(str, places.values()), pa.string())
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(block),
            pyarrow.csv.ReadOptions(
                column_names=[str(place) for place in range(len(header.names))],
                use_threads=False,
                block_size=len(block) + 1,
            ),
            pyarrow.csv.ParseOptions(delimiter=header.separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=kept,
                include_columns=list(kept),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != count:
        return None
    return batch({ours: table[str(place)] for ours, place in places.items()}, np.arange(line, line + count))


def _irregular(
    block: bytes, later: Iterator[bytes], header: Header, places: dict[str, int], line: int
) -> tuple[pa.Table, int]:
    """Row by row, for ragged rows, stray quotes and cells with line breaks. Also returns the lines used."""
    lines = block.decode().split("\n")[:-1]
    at = 0

    def feed() -> Iterator[str]:
        nonlocal at
        while True:
            if at == len(lines):  # A quoted cell runs on into the next block.
                lines.extend(next(later, b"").decode().split("\n")[:-1])
                if at == len(lines):
                    return
            at += 1
            yield lines[at - 1] + "\n"

    def start_reader() -> Iterator[list[str]]:
        return csv.reader(feed(), delimiter=header.separator, skipinitialspace=True, strict=True)

    rows, numbers, faults = [], [], []
    reader, width = start_reader(), len(header.names)
    while at < len(lines):
        start, fault = at, None
        try:
            row = next(reader)
        except csv.Error:
            # An unclosed quote must not swallow the rows below it.
            at, reader = start + 1, start_reader()
            row = next(csv.reader([lines[start]], delimiter=header.separator, skipinitialspace=True))
            if lines[start].count('"') % 2:
                fault = "a quote is not closed"
        if len(row) != width:
            if not "".join(row).strip():
                continue
            if "".join(row[width:] + header.names[len(row) :]).strip():
                fault = fault or f"{len(row)} cells where the header has {width}"
            row = [""] * width if fault else row + [""] * (width - len(row))
        rows.append([row[place] for place in places.values()])
        numbers.append(line + start)
        faults.append(fault)
    cells = {ours: texts([row[place] or None for row in rows]) for place, ours in enumerate(places)}
    return batch(cells, np.array(numbers, np.int64), texts(faults)), len(lines)
