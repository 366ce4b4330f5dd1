"""Guesses for `monitor init` what production did with the predictions, and which of its actions hide the outcome."""

import re
from typing import NamedTuple

import numpy as np

from monitor.arrays import Mask
from monitor.scaffold.columns import LETS_THROUGH
from monitor.scaffold.sample import SampleColumn

_BLOCKS = re.compile(r"block|declin|den[yi]|reject|refus")
_FINAL = r"(final|production|prod|live|applied|taken)_(decision|action)|(decision|action)_(taken|applied)"
_HOLDOUT = r"let_through|hold_?out|held_out|control(_group)?"
_YES, _NO = {"true", "yes", "1"}, {"false", "no", "0"}


class HoldoutGuess(NamedTuple):
    column: str
    rate: float
    let_through: Mask


def action_column(columns: list[SampleColumn]) -> SampleColumn | None:
    """One whose name says that it is what production did, and not what this model decided."""
    named = (column for column in columns if column.is_named(_FINAL) and column.has_classes)
    return next((each for each in named if any(LETS_THROUGH.search(word) for word in each.counts)), None)


def blocking_words(actions: SampleColumn, label: SampleColumn | None) -> list[str]:
    """Those that sound like a block, unless their rows get labels as often as those of another action do."""
    words = [word for word in sorted(actions.counts) if _BLOCKS.search(word) and not LETS_THROUGH.search(word)]
    if label is None:
        return words
    shares = {word: (label.terms[actions.terms == word] != "").mean() for word in actions.counts}
    return [word for word in words if shares[word] < max(shares.values()) / 2]


def holdout_among(columns: list[SampleColumn], blocked: Mask) -> HoldoutGuess | None:
    for column in columns:
        if column.is_named(_HOLDOUT) and column.counts.keys() <= _YES | _NO:
            marked = np.isin(column.terms, list(_YES)) & blocked
            if marked.any():
                return HoldoutGuess(column.name, float(f"{marked.sum() / blocked.sum():.2g}"), marked)
    return None
