"""While the data contradicts the config, the ratios that rest on it are withheld everywhere."""

import re
from collections.abc import Collection

from monitor.evaluate.figures import Row
from monitor.evaluate.history import History
from monitor.metrics import METRICS

MAIN_RATIOS = ("recall", "precision")
_COLUMN = re.compile(r"(?:overall_|macro_|micro_|weighted_)?(\w+?)(?:_estimate|_expected)?(?:_low|_high)?")
# They come from the same counts as the main ratios.
_DERIVED = (
    *("cost", "amount_caught", "amount_missed", "amount_wrongly_flagged"),
    *("positive_rate", "baseline_accuracy", "roc_auc", "pr_auc"),
)


def void_notice(history: History, needed: Collection[str] = METRICS) -> str | None:
    """Says so if any of these metrics cannot be told."""
    voided = history.voided
    if not (causes := sorted({cause for metric, cause in voided.items() if metric in needed})):
        return None
    lost = "no ratio can" if voided.keys() == METRICS.keys() else f"{', '.join(voided)} cannot"
    return (
        f"{history.name}: the data contradicts the config, so {lost} be told: {' and '.join(causes)}. "
        "`monitor status` says what to change."
    )


def without_voided(history: History, rows: list[Row]) -> list[Row]:
    """The counts stay, since they help to find the fault."""
    if not (names := set(history.voided)):
        return rows
    names.update(_DERIVED if names.intersection(MAIN_RATIOS) else ())
    columns = {column for row in rows for column in row}
    empty = {column for column in columns if (figure := _COLUMN.fullmatch(column)) and figure[1] in names}
    return [row | dict.fromkeys(empty & row.keys()) for row in rows]
