"""Reads ids, labels, decisions and segments. Counting in place applies the same patterns in SQL."""

import re
import unicodedata
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.arrays import Mask, as_text, distinct, each_distinct, present, texts, to_arrow, to_mask, to_numpy
from monitor.config.model import NEGATIVE, POSITIVE
from monitor.config.values import term
from monitor.ingest.limits import MAX_CHARACTERS
from monitor.ingest.parse.parsed import EMPTY, Parsed

# These keep to what Python, RE2, PostgreSQL and Java read alike.
# What `str.strip` and Arrow's trimming remove.
_SPACES = r"[\u0009-\u000d\u001c-\u0020\u0085\u00a0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+"
OUTER_SPACES = f"^{_SPACES}|{_SPACES}$"
# Characters that storage reserves or that no one can see, and what stands in their place.
REPLACED = {r"[\u0000\u001f\u00a0]": " ", r"\u200b": ""}
# pandas writes 7.0 for 7 in a column with gaps, and ="007" keeps zeros from a spreadsheet. The groups are the id.
WRAPPED_ID = r'^(-?[1-9][0-9]*|0)\.0+$|^="([^\n]*)"$'
ROUNDED_ID = r"^-?[0-9]([.,][0-9]*)?[eE]\+[0-9]+$"

_TOO_LONG = f"is over {MAX_CHARACTERS} characters, the limit"
UNKNOWN = {
    "label": "is unknown (see `positive`, `negative` or `classes`)",
    "decision": "is unknown (see `flagged` or `classes`)",
    "action": _TOO_LONG,
    "boolean": "is neither true nor false",
}
_ROUNDED = "was rounded to a floating-point number (export ids as text)"


def read_ids(column: pa.Array) -> Parsed:
    if pa.types.is_integer(column.type):
        return Parsed(column.cast(pa.string()))
    faults = {}
    if column.type == pa.float32():
        faults[_ROUNDED] = present(column) & (np.abs(to_numpy(column, np.float32)) >= 2**24)
        column = column.cast(pa.float64())
    ids = as_text(column)
    if _are_plain(ids):
        return Parsed(ids, faults)
    ids = pc.utf8_trim_whitespace(ids)
    if to_mask(pc.match_substring_regex(ids, r'\.0+$|^="')).any():
        ids = pc.replace_substring_regex(ids, WRAPPED_ID, r"\1\2")
    lengths = to_numpy(pc.utf8_length(ids), np.int32)
    rounded = to_mask(pc.match_substring_regex(ids, ROUNDED_ID))
    faults[_ROUNDED] = faults.get(_ROUNDED, False) | rounded
    faults[_TOO_LONG] = present(ids) & (lengths > MAX_CHARACTERS)
    faults["holds a NUL character"] = to_mask(pc.match_substring(ids, "\0"))
    good = present(ids) & (lengths > 0) & ~np.logical_or.reduce(list(faults.values()))
    return Parsed(ids.take(to_arrow(np.arange(len(ids)), good)), faults)


def _are_plain(ids: pa.Array) -> bool:
    """Whether the bytes alone show that no id needs a closer look."""
    offsets = np.frombuffer(ids.buffers()[1], np.int32, len(ids) + 1, ids.offset * 4)
    lengths = np.diff(offsets)
    if ids.null_count or lengths.min() == 0 or lengths.max() > MAX_CHARACTERS:
        return False
    # As signed bytes, all that is not ASCII is below zero.
    data = np.frombuffer(ids.buffers()[2], np.int8)[offsets[0] : offsets[-1]]
    least = data.min()
    return bool(least > ord(".") or (least > ord("+") and not (data == ord(".")).any()))


def read_terms(column: pa.Array, accepted: Collection[str], others: str | None) -> Parsed:
    """Labels or decisions. `others` is the fault of a term that is not accepted, if it is one."""
    values, places = distinct(column)
    terms = [read_term(value) for value in values]
    known = np.array([word in accepted or word not in EMPTY for word in terms])
    faults = {_TOO_LONG: np.array([len(word) > MAX_CHARACTERS for word in terms])}
    if others:
        faults[others] = known & np.array([word not in accepted for word in terms])
    known &= ~np.logical_or.reduce(list(faults.values()))
    return Parsed(
        pa.DictionaryArray.from_arrays(to_arrow(places, known[places]), texts(terms), safe=False),
        {why: where[places] for why, where in faults.items() if where.any()},
    )


def read_segment(column: pa.Array) -> Parsed:
    values, places = distinct(column)
    names = [_clean(value) for value in values]
    long = np.array([len(name) > MAX_CHARACTERS for name in names])
    kept = texts([name[:MAX_CHARACTERS] for name in names])
    return Parsed(
        pa.DictionaryArray.from_arrays(to_arrow(places), kept, safe=False),
        {_TOO_LONG: long[places]} if long.any() else {},
    )


def read_yes_or_no(column: pa.Array) -> Parsed:
    def read(text: str) -> tuple[bool, bool, bool]:
        word = read_term(text)
        return word in POSITIVE, word in NEGATIVE, word in EMPTY

    yes, no, empty = each_distinct(column, read, bool)
    return Parsed(to_arrow(yes, yes | no), {UNKNOWN["boolean"]: ~(yes | no | empty)})


def among(column: pa.Array, values: Collection[str]) -> Mask:
    wanted = set(map(read_term, values))
    matches: Mask = each_distinct(column, lambda text: (read_term(text) in wanted,), bool)[0]
    return matches


def read_term(text: str | None) -> str:
    return term(_clean(text))


def _clean(text: str | None) -> str:
    """One spelling for text that looks the same."""
    text = text or ""
    for pattern, replacement in REPLACED.items():
        text = re.sub(pattern, replacement, text)
    return unicodedata.normalize("NFC", text).strip()
