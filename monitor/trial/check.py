"""`monitor check`: finds what a run would refuse in the config, and in the first rows of each source."""

import os
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from monitor.alerts.checks import find_problems
from monitor.alerts.checks.problem import Observed
from monitor.alerts.checks.records import read_records
from monitor.alerts.freshness import read_health
from monitor.config import Config
from monitor.config.first_rows import FirstRows
from monitor.config.values import UnsetSecret
from monitor.delivery.channels import open_channel
from monitor.delivery.transport import Failure
from monitor.errors import MonitorError, SourceError, UsageError
from monitor.evaluate.history import open_history
from monitor.formatting import plural
from monitor.reports.environment import check_templates
from monitor.result import RunResult
from monitor.store.database import Database
from monitor.store.runs import start_run
from monitor.store.scratch import scratch_database

# A run's messages point to what it has stored.
_NOT_KEPT = (" `monitor rejects` lists them.", ": see `monitor rejects`")


def check(config: Config, model: str | None, sources: bool, now: datetime) -> RunResult:
    """Raises UsageError for a wrong config. What is wrong in a source is a problem of the result."""
    names, layout, result = config.model_names(model), config.layout, RunResult()
    if faults := [why for file, why in layout.faults.items() if model is None or layout.model_files[model] == file]:
        raise UsageError("\n".join(faults))
    _check_settings(config, sources)
    _check_channels(config, config.channels if model is None else config.all_channels_of(model))
    result.note(f"The config is valid: {plural(len(names), 'model')}.")
    for why in layout.unset:
        result.note(f"Not checked: {why.removesuffix(' Export it.')}")
    for name in names if sources else ():
        if name in layout.broken:
            result.problem(f"{name}: {layout.broken[name]}")
        else:
            _check_sources(config, name, now, result)
    return result


def _check_settings(config: Config, is_deployed: bool) -> None:
    if not isinstance(config.database, UnsetSecret):
        database = Database(config.database.get_secret_value(), config.folder)
        if is_deployed:
            database.require_folder()
    if is_deployed:
        _check_output(config.output)
    try:
        check_templates(config)
    except MonitorError as error:
        raise UsageError(str(error)) from None


def _check_channels(config: Config, names: Iterable[str]) -> None:
    for name in filter(config.channels.__contains__, names):
        try:
            open_channel(config, name).check()
        except Failure as error:
            raise UsageError(f"channel {name}: {error}.") from None


def _check_output(folder: Path) -> None:
    """A run creates the folder, so the nearest one that exists must allow that."""
    nearest = next(each for each in (folder, *folder.parents) if os.path.lexists(each))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise UsageError(f"output: {nearest} is not a folder that this user can write in. Name another.")


def _check_sources(config: Config, name: str, now: datetime, result: RunResult) -> None:
    from monitor.evaluate.sql.spill import spill_folder
    from monitor.ingest import pull
    from monitor.ingest.sources.files import waiting_note

    limit, model, tried = FirstRows(), config.models[name], RunResult()
    limited = {role: [each.limited(limit) for each in getattr(model, role)] for role in ("predictions", "labels")}
    config = config.model_copy(update={"models": {name: model.model_copy(update=limited)}})
    unmatched = _without_files(config, name)
    with spill_folder() as folder, scratch_database(folder) as scratch:
        with scratch.write() as connection:
            run = start_run(connection, now)
        pull(config, scratch, name, None, run, now, tried)
        with scratch.read() as connection:
            history = open_history(connection, config, name)
            problems = find_problems(Observed(history, now, read_records(history, read_health(history, now), now)))
            if model.predictions and tried.ok and not (unmatched or history.span()):
                tried.note(f"{name}: its sources gave no prediction, so little could be checked.")
    result.notes += [note for note in tried.notes if not note.endswith(tuple(map(waiting_note, unmatched)))]
    for path in unmatched:
        tried.problem(f"{name}: no file matches {path}. Correct `path`, or check again once it has a file.")
    if limit.cut:
        result.note(
            f"{name}: only the first {limit.rows:,} rows of each table or file were tried, in at most {limit.files} "
            "files of a source. So whether labels match predictions was not checked."
        )
    for text in tried.problems:
        for pointer in _NOT_KEPT:
            text = text.replace(pointer, "")
        result.problem(text)
    for problem in problems:
        # The rows that are left out may hold the prediction that a label is for.
        if limit.cut and problem.config_key.startswith("labels.columns.id"):
            continue
        if problem.proven:
            result.problem(f"{name}: {problem.summary}. {problem.fix}")
        else:
            result.note(f"{name}: {problem.suspicion}")


def _without_files(config: Config, name: str) -> list[str]:
    """The patterns of predictions that match nothing. A run waits for them, as for labels, and so hides a typo."""
    from monitor.ingest.sources.files import list_source, require_pattern

    unmatched = []
    for source in config.models[name].predictions:
        # Reading it reports any other fault.
        with suppress(SourceError):
            if source.path and not any(list_source(source, config.folder)):
                require_pattern(source.name, config.folder)
                unmatched.append(source.name)
    return unmatched
