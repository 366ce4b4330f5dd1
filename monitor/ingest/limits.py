"""How much input is accepted. Each limit is far above real use; docs/sources.md lists them."""

MAX_BAD_SHARE = 0.05
MAX_BAD_ROWS = 1_000_000
MAX_BAD_ROWS_KEPT = 1000
MAX_LINE_BYTES = 4_000_000
MAX_COLUMNS = 10_000
MAX_TITLE_ROWS = 50
# An id, a label, a decision or a segment's value.
MAX_CHARACTERS = 500
# Tallies sum the squares of weights and amounts.
MAX_NUMBER = 1e50
MAX_JSON_DEPTH = 20
# Workbooks and JSON arrays cannot be streamed.
MAX_WHOLE_BYTES = 100_000_000
MAX_SHEET_BYTES = 500_000_000
MAX_SHEET_CELLS = 20_000_000
# One push, and what may wait for a run of each model's predictions, or of its labels.
MAX_BODY_BYTES = 16_000_000
MAX_BACKLOG_BYTES = 4_000_000_000
# A compressed file may grow to whichever of these is more.
MAX_EXPANSION = 200
MAX_EXPANDED_BYTES = 200_000_000


def watched_days(maturity_days: int | None) -> int:
    """How long a table's rows are watched for a change of label.

    The learned delay cannot say, since it is learned from the changes that are seen.
    """
    return 120 if maturity_days is None else maturity_days + 1
