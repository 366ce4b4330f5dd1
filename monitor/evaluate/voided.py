"""While the data contradicts the config, the ratios that rest on it are withheld everywhere."""

import re
from collections.abc import Collection

from monitor.evaluate.figures import Row
from monitor.evaluate.history import History
from monitor.metrics import METRICS

_COLUMN = re.compile(r"(?:overall_|macro_|micro_|weighted_)?(\w+?)(?:_estimate|_expected)?(?:_low|_high)?")
# They come from the same four counts as recall and precision.
_DERIVED = (
    *("cost", "amount_caught", "amount_missed", "amount_wrongly_flagged"),
    *("positive_rate", "baseline_accuracy", "roc_auc", "pr_auc"),
)


def void_notice(history: History) -> str | None:
    """Why the model's ratios cannot be told, unless that holds only for those of amounts."""
    if not (causes := _causes(history.voided)):
        return None
    return (
        f"{history.name}: the data contradicts the config, so no ratio can be told: {' and '.join(causes)}. "
        "`monitor status` says what to change."
    )


def without_voided(history: History, rows: list[Row]) -> list[Row]:
    """The counts stay, since they help to find the fault."""
    if not (voided := history.voided):
        return rows
    names: Collection[str] = {*voided, *(_DERIVED if _causes(voided) else ())}
    columns = {column for row in rows for column in row}
    empty = {column for column in columns if (figure := _COLUMN.fullmatch(column)) and figure[1] in names}
    return [row | dict.fromkeys(empty & row.keys()) for row in rows]


def _causes(voided: dict[str, str]) -> list[str]:
    return sorted({cause for metric, cause in voided.items() if not METRICS[metric].of_amounts})
