"""Finds our columns among a source's headers, and says which are missing."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache

from monitor.columns import COLUMNS
from monitor.config.read_options import ReadOptions
from monitor.config.source import NO_COLUMN
from monitor.config.values import as_list, suggest
from monitor.errors import SourceError
from monitor.ingest.limits import MAX_COLUMNS

# Starts our name for a further column with the same header as a wanted one.
REPEAT = "repeat_"
# An empty column that marks the rows of a file with semicolons, where a point may well group thousands.
SEMICOLONS = "semicolons"


@lru_cache(maxsize=4096)
def fold(header: str) -> str:
    """The spelling in which headers are compared: `Labeled At ` is `labelled_at`."""
    return "_".join(re.findall(r"[^\s_\ufeff\u200b-]+", header.casefold())).replace("labeled", "labelled")


def part_names(ours: str, headers: Sequence[str]) -> list[str]:
    """Our names for the parts of a time that is written in several columns."""
    return [f"{ours}_{place}" if place else ours for place in range(len(headers))]


class Wanted:
    """The columns that one read asks for. `beside` are those that a file's folders supply."""

    every_field = False

    def __init__(self, reading: ReadOptions, beside: Iterable[str] = ()) -> None:
        self.reading, self.beside = reading, list(beside)
        given = {"score" if name == "confidence" else name: theirs for name, theirs in reading.columns.items()}
        ours = [name for name, column in COLUMNS.items() if reading.role in column.roles]
        ours = [name for name in ours if (name != "label" or not reading.every_row) and given.get(name) != NO_COLUMN]
        ours = [name for name in ours if name in given or not COLUMNS[name].only_if_named]
        self.named: dict[str, str] = {}
        for name in filter(given.__contains__, ours):
            headers = as_list(given[name])
            self.named |= zip(part_names(name, headers), headers, strict=True)
        # With {predicted: label}, the column `label` must not serve as the truth too.
        taken = {fold(header) for header in self.named.values()}
        self.named |= {f"segment_{place}": header for place, header in enumerate(reading.segments)}
        self.named |= {f"where_{place}": header for place, header in enumerate(reading.where)}
        if reading.holdout:
            self.named["let_through"] = reading.holdout
        self.headers = {name: name for name in ours if name not in taken} | self.named
        self.paths: dict[str, Sequence[str]] = {}
        """For the header that was located last: the steps that lead from a column's cell to the wanted value."""
        self._folded = {fold(start) for header in self.headers.values() for start, _ in _cuts(header)}

    def count_in(self, header: Sequence[str]) -> int:
        """How many of the wanted columns a row names, which tells a header from a title."""
        return len(self._folded.intersection(map(fold, header[:MAX_COLUMNS])))

    def find(self, header: Sequence[str]) -> dict[str, int]:
        """Our name for each wanted column that is there under its whole name, and its place."""
        places = self.locate(header)
        return {ours: place for ours, place in places.items() if ours in self.headers and ours not in self.paths}

    def locate(self, header: Sequence[str]) -> dict[str, int]:
        """Our name for each column that `reshaped` needs, and its place. It sets `paths`."""
        if len(header) > MAX_COLUMNS:
            raise SourceError(f"over {MAX_COLUMNS:,} columns, the limit. Export fewer.")
        folded, found, self.paths = [fold(name) for name in header], {}, {}
        for ours, path in self.headers.items():
            if cut := next((cut for cut in _cuts(path) if fold(cut[0]) in folded), None):
                theirs, steps = cut
                places = [place for place, name in enumerate(folded) if name == fold(theirs)]
                found[ours], *others = [place for place in places if header[place] == theirs] or places
                found |= {f"{REPEAT}{place}_{ours}": place for place in others}
                self.paths |= {ours: steps} if steps else {}
        return found

    def require(self, header: Sequence[str]) -> dict[str, int]:
        """As `locate`, but refuses a source that lacks a column."""
        beside = self.find(self.beside)
        found = self.locate(header)
        # A folder's column is not to be looked for inside a cell.
        found = {ours: place for ours, place in found.items() if ours not in beside or ours not in self.paths}
        if fault := self._lack(found.keys() | beside.keys(), [*header, *self.beside]):
            raise SourceError(fault)
        return found

    def needs_reshaping(self, header: Sequence[str]) -> bool:
        """Whether some value is other than one whole cell, which is all that counting in SQL reads."""
        in_parts = any(isinstance(theirs, list) for theirs in self.reading.columns.values())
        return self.reading.explode or in_parts or self.find(header) != self.locate(header)

    def _lack(self, has: set[str], header: list[str]) -> str | None:
        reading = self.reading
        for ours, theirs in self.named.items():
            if ours not in has:
                key = {"segment": "segments", "where": "where", "let": "holdout"}.get(ours.split("_")[0])
                return self._lacks_named(theirs, key or "columns", _shown(header))
        needs: list[tuple[str, ...]] = [("timestamp",), ("score", "predicted")]
        needs += [("predicted",)] if "confidence" in reading.columns else []
        needs += [("score",)] if "threshold" in has else []
        if reading.role == "labels":
            needs = [("id",)] if reading.every_row else [("id",), ("label",)]
        for choices in needs:
            if has.isdisjoint(choices):
                return self._lacks_needed(choices, _shown(header)[:30])
        if reading.role == "predictions" and has.isdisjoint(("predicted", "threshold")) and not reading.has_threshold:
            return (
                "it has scores and no `predicted` column, so nothing says what was flagged. "
                "Give the model a `threshold`."
            )
        return None

    def _lacks_named(self, name: str, key: str, found: list[str]) -> str:
        return f"no column '{name}', which `{key}` names. {suggest(name, found)}"

    def _lacks_needed(self, choices: tuple[str, ...], found: list[str]) -> str:
        other = " For a list of known cases, set `every_row: positive`." * (choices == ("label",))
        return (
            f"no column {' or '.join(map(repr, choices))} among: {', '.join(found)}. "
            f"Name it with `columns: {{{choices[0]}: YOUR_COLUMN}}`.{other}"
        )


def _cuts(path: str) -> list[tuple[str, list[str]]]:
    """Each way to cut a dotted name into a header and the steps into its cell, the longest header first."""
    steps = path.split(".")
    return [(".".join(steps[:cut]), steps[cut:]) for cut in range(len(steps), 0, -1) if any(steps[:cut])]


def _shown(header: list[str]) -> list[str]:
    return [repr(name[:60])[1:-1] for name in header[:300] if name]
