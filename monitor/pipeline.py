"""One pass of the whole flow. The command line, the scheduler and the Python API all call this."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from typing import TYPE_CHECKING

from monitor.alerts.breaches import record_breaches
from monitor.alerts.config_log import log_model, log_top_level
from monitor.alerts.lifecycle import close_removed, judge_and_record
from monitor.config import Config
from monitor.config.source import Role
from monitor.delivery.heartbeat import send_heartbeat
from monitor.delivery.outbox import deliver
from monitor.delivery.scheduled import send_due_reports
from monitor.errors import MonitorError, StaleCounts, unexpected
from monitor.evaluate.history import History, open_history
from monitor.evaluate.listing import publish_metrics
from monitor.ingest import empty_inbox, pull, push
from monitor.ingest.load.retention import drop_old_rows
from monitor.ingest.pushed import discard, remove_loaded
from monitor.ingest.renames import follow_renames
from monitor.reports.files import write_pages
from monitor.result import RunResult
from monitor.store.config_files import remember_files
from monitor.store.database import Database, TransactionLost
from monitor.store.log import add_entry
from monitor.store.models import StoredModel, stored_models
from monitor.store.runs import finish_run, last_run, start_run
from monitor.store.watermarks import raise_watermark

if TYPE_CHECKING:
    import pandas as pd

    from monitor.investigate.answer import Answer

# Reports reuse what was read and estimated for judging, up to so many tallies: about 200 MB.
MAX_KEPT_TALLIES = 1_000_000


def run(
    config: Config,
    database: Database,
    now: datetime,
    recount_from: int | None = None,
    only: Sequence[str] | None = None,
) -> RunResult:
    """With `only`, the other models' alerts and notices are left as they are."""
    result, layout = RunResult(), config.layout
    names = list(config.models) if only is None else [config.model_names(name)[0] for name in dict.fromkeys(only)]
    faults = [*(layout.faults.values() if only is None else ()), *filter(None, map(layout.broken.get, names))]
    for fault in faults:
        result.problem(fault)
    with database.lock():
        ready = []
        for name in names:
            with _step(result, name):
                follow_renames(config, database, name, now, result)
                ready.append(name)
        with database.write() as connection:
            number, stored = start_run(connection, now), stored_models(connection)
            remember_files(connection, config)
            if only is None:
                close_removed(connection, config, now, result)
            log_top_level(connection, config, now)
        judged: dict[str, History] = {}
        for name in ready:
            if name in layout.broken:
                with _step(result, name), database.write() as connection:
                    judge_and_record(open_history(connection, config, name), now, result)
                continue
            its_result, history = _run_model(config, database, name, stored.get(name), number, now, recount_from)
            result.extend(its_result)
            if history and sum(each.size for each in (history, *judged.values())) <= MAX_KEPT_TALLIES:
                judged[name] = history
        # On-call first: a slow or broken page must not delay a notice.
        with _step(result, "deliver"):
            deliver(config, database, now, result, only)
        with _step(result, "write the reports"):
            write_pages(config, database, now, result, judged)
        with _step(result, "send due reports"):
            send_due_reports(config, database, now, result, only)
        with _step(result, "finish run"), database.write() as connection:
            # A good run of some models does not show that the others are well again.
            before = last_run(connection) if len(names) < len(config.models) else None
            failure = result.failure or (before.failure if before else None)
            finish_run(connection, number, now, len(result.problems), failure)
    # The watcher would take one team's run for everyone's.
    if only is None:
        send_heartbeat(config, result)
    return result


def _run_model(
    config: Config,
    database: Database,
    name: str,
    stored: StoredModel | None,
    number: int,
    now: datetime,
    recount_from: int | None,
) -> tuple[RunResult, History | None]:
    """Readers see the model as it was or as it ends up, and never predictions without the labels that came too."""

    def load_and_judge(result: RunResult) -> History | None:
        with _step(result, name):
            pull(config, database, name, stored, number, now, result, recount_from)
        with _step(result, name), database.write() as connection:
            history, judged = open_history(connection, config, name), RunResult()
            # Judging settles which figures may be published, but its alerts are said last, where they stay in view.
            judge_and_record(history, now, judged)
            _publish(history, now, result)
            result.extend(judged)
            return history
        return None

    try:
        with database.together():
            history = load_and_judge(result := RunResult())
    except TransactionLost:
        # Most likely the disk is too full for all of it. What fits is then stored, and the rest raises an alert.
        result = RunResult([f"{name}: its run could not be stored whole, so each step was tried alone."])
        history = load_and_judge(result)
    if history and history.model.keep_days:
        # Apart, so that on PostgreSQL an acknowledgement does not wait for it.
        with _step(result, name), database.write() as connection:
            drop_old_rows(history.carried_to(connection), now, result)
    with _step(result, name):
        remove_loaded(database, name)
    return result, history


def ingest(
    config: Config, database: Database, name: str, frame: "pd.DataFrame", role: Role, now: datetime
) -> RunResult:
    result = RunResult()
    config.require_settings(config.model_names(name)[0])
    with database.lock():
        follow_renames(config, database, name, now, result)
        with database.together():
            push(config, database, name, frame, role, now, result)
            with _step(result, name), database.write() as connection:
                _publish(open_history(connection, config, name), now, result)
    return result


def sample(config: Config, database: Database, name: str, days: tuple[int, int], size: int, now: datetime) -> "Answer":
    from monitor.investigate.sample import sample

    with database.lock(), database.write() as connection:
        answer = sample(open_history(connection, config, name), start_run(connection, now), now, *days, size)
        _publish(open_history(connection, config, name), now, RunResult())
    return answer


def forget(
    config: Config,
    database: Database,
    name: str,
    days: tuple[int, int] | None,
    ids: Collection[object] | None,
    source: str | None,
    now: datetime,
    confirmed: bool,
    by: str | None,
) -> RunResult:
    from monitor.ingest.load.forget import Removal

    result, removal = RunResult(), Removal(config, name, days, ids, source)
    config.require_settings(name)
    with database.lock():
        # Or the next run would bring back what is removed.
        empty_inbox(config, database, name, now, result)
        if not confirmed:
            removal.require_restorable(database, now)
        with database.write() as connection:
            add_entry(connection, now, name, "forget", by, removal.apply(connection, result))
            if name in config.models:
                with suppress(StaleCounts):
                    _publish(open_history(connection, config, name), now, result)
        if days is ids is source is None:
            discard(database, name)
    return result


def _publish(history: History, now: datetime, result: RunResult) -> None:
    """Bring what is derived from a model's tallies up to date."""
    if history.stored and (span := history.span()):
        raise_watermark(history.connection, history.stored.id, history.newest_by_day[span[1]], now)
    log_model(history, record_breaches(history, publish_metrics(history, now), now, result), now)


@contextmanager
def _step(result: RunResult, name: str) -> Iterator[None]:
    """A step that fails is reported, and does not stop the others. That goes for our own faults too."""
    try:
        yield
    except Exception as error:
        result.broke_off = True
        result.problem(error if isinstance(error, MonitorError) else f"{name}: {unexpected(error)}")
