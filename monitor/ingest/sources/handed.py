"""How to read rows that a program hands over, as a DataFrame or by HTTP."""

from collections.abc import Iterable

from monitor.config import Config, Model, Source
from monitor.config.read_options import ReadOptions
from monitor.config.source import API_SOURCE, NO_COLUMN, Role
from monitor.config.values import as_list
from monitor.ingest.columns import Wanted


class WantedFromCaller(Wanted):
    """The caller can mend its rows, and may never have seen the config."""

    def _lacks_named(self, name: str, key: str, found: list[str]) -> str:
        return f"the rows have no '{name}', which `{key}` in the config names. Give each row one, even if it is empty."

    def _lacks_needed(self, choices: tuple[str, ...], found: list[str]) -> str:
        return f"the rows have no {' or '.join(map(repr, choices))}, only: {', '.join(found)}. Give each row one."


def handed_reading(given: Iterable[object], config: Config, model: Model, role: Role) -> ReadOptions:
    """Rows with these headers may use the column names of the model's first such source, or ours."""
    headers = {str(header).strip().lower() for header in given}

    def has(theirs: str | list[str]) -> bool:
        return all({name.lower(), name.lower().partition(".")[0]} & headers for name in as_list(theirs))

    like = next((source for each, source in model.sources if each == role), Source(path=API_SOURCE))
    reading = ReadOptions.of(config, model, role, like)
    columns = {ours: theirs for ours, theirs in reading.columns.items() if has(theirs) or theirs == NO_COLUMN}
    where = {name: value for name, value in reading.where.items() if has(name)}
    every_row = None if has(columns.get("label", "label")) else reading.every_row
    return reading.model_copy(update={"columns": columns, "where": where, "every_row": every_row})
