"""Settles what 03/04/2026 and 1,234 mean, from the other cells of their file."""

from monitor.config.reading import Reading
from monitor.errors import SourceError
from monitor.ingest.parsed import Clue
from monitor.ingest.rows import Sighting

_DATE_ADVICE = 'Set the source\'s `date_format` to "%d/%m/%Y" (day first) or "%m/%d/%Y" (month first).'


def settle(seen: dict[Clue, Sighting], reading: Reading, unit: str) -> dict[str, str]:
    """The settings under which to read an origin again; none if the first reading was right.

    That reading put the day first, and took a point for the decimal mark.
    """

    def cell(clue: Clue) -> str:
        return f"{seen[clue].cell} on {unit} {seen[clue].line}"

    settings = {}
    day_first, month_first = Clue.DAY_FIRST in seen, Clue.MONTH_FIRST in seen
    if day_first and month_first:
        raise SourceError(
            f"{cell(Clue.DAY_FIRST)} has the day first, and {cell(Clue.MONTH_FIRST)} the month. " + _DATE_ADVICE
        )
    if Clue.EITHER_ORDER in seen and not day_first:
        if not month_first:
            raise SourceError(f"{cell(Clue.EITHER_ORDER)} is ambiguous. {_DATE_ADVICE}")
        settings["date_format"] = "%m/%d/%Y"
    point, comma = Clue.POINT in seen, Clue.COMMA in seen
    for doubt in (Clue.EITHER_COMMA, Clue.EITHER_POINT):
        if doubt in seen and not reading.decimal:
            if point == comma and (comma or doubt == Clue.EITHER_COMMA):
                raise SourceError(f'{cell(doubt)} is ambiguous. Set the source\'s `decimal` to "." or ",".')
            if comma:
                settings["decimal"] = ","
    return settings
