"""How much input is accepted. Each limit is far above real use; docs/input.md lists them."""

MOST_BAD_SHARE = 0.05
MOST_BAD_ROWS = 1_000_000
MOST_BAD_ROWS_KEPT = 1000
MOST_LINE_BYTES = 4_000_000
MOST_COLUMNS = 10_000
MOST_TITLE_ROWS = 50
# An id, a label, a decision or a segment's value.
MOST_CHARACTERS = 500
# Tallies sum the squares of weights and amounts.
MOST_NUMBER = 1e50
MOST_JSON_DEPTH = 20
# Workbooks and JSON arrays cannot be streamed.
MOST_WHOLE_BYTES = 100_000_000
MOST_SHEET_BYTES = 500_000_000
MOST_SHEET_CELLS = 20_000_000
# A compressed file may grow to whichever of these is more.
MOST_EXPANSION = 200
MOST_EXPANDED_BYTES = 200_000_000
