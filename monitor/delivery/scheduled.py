"""Mails each `reports` entry, once for each time that it falls due."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from typing import cast

from monitor.clock import moment, next_time
from monitor.config import Config
from monitor.config.channels import EmailSettings, ScheduledReport
from monitor.delivery.outbox import MAX_THREADS
from monitor.delivery.transport import Failure
from monitor.errors import UsageError
from monitor.result import RunResult
from monitor.store.database import Database
from monitor.store.notices import Mailing, drop_mailing, read_mailings, save_mailing

# A first run within the minute that the schedule names is on time for it.
_GRACE = timedelta(minutes=1)


def next_report_time(config: Config, after: datetime) -> datetime | None:
    return min((next_time(each.schedule, config.timezone, after) for each in config.reports), default=None)


def send_due_reports(
    config: Config, database: Database, now: datetime, result: RunResult, models: Collection[str] | None = None
) -> None:
    """Call this under `Database.lock()`. However many times were missed, one report goes.

    With `models`, only the reports that cover no others.
    """
    mailings = _follow_config(config, database, now)

    def passed(report: ScheduledReport, since: datetime) -> bool:
        return next_time(report.schedule, config.timezone, since) <= now

    for report in _distinct(config):
        if models is not None and not set(config.covered_by(report)) <= set(models):
            continue
        due = [
            # Those who had an earlier period's report are owed this one.
            replace(mailing, reached=()) if mailing.partly_sent and passed(report, mailing.partly_sent) else mailing
            for mailing in (mailings[_entry(report), name] for name in report.to)
            if passed(report, mailing.settled_at)
        ]
        _mail(config, database, report, due, now, result, record=True)


def send_reports_now(config: Config, database: Database, now: datetime, result: RunResult) -> None:
    """Mail every entry out of turn. The schedule goes on as if this had not happened."""
    if not config.reports:
        raise UsageError(
            'the config names nobody to send to. Add `reports: [{schedule: "0 8 * * mon", to: [CHANNEL]}]`.'
        )
    for content in dict.fromkeys((report.days, report.file) for report in config.reports):
        alike = [report for report in config.reports if (report.days, report.file) == content]
        names = dict.fromkeys(name for report in alike for name in report.to)
        _mail(config, database, alike[0], [Mailing("", name, now) for name in names], now, result, record=False)


def _entry(report: ScheduledReport) -> str:
    """Not its place in the list, which an edit can change."""
    return f"{' '.join(report.schedule.lower().split())}, {report.days} days" + f", {report.file}" * bool(report.file)


def _distinct(config: Config) -> list[ScheduledReport]:
    """Entries that differ only in their channels are one report."""
    merged: dict[str, ScheduledReport] = {}
    for report in config.reports:
        names = [*merged.get(_entry(report), report).to, *report.to]
        merged[_entry(report)] = report.model_copy(update={"to": list(dict.fromkeys(names))})
    return list(merged.values())


def _follow_config(config: Config, database: Database, now: datetime) -> dict[tuple[str, str], Mailing]:
    """Start the clock for new entries, so that none fires for the past, and forget those that are gone."""
    with database.read() as connection:
        stored = read_mailings(connection)
    # One run with a clock far ahead must not stop reports until then. An early --now is no such case.
    horizon = max(now, moment(None, config.timezone)) + timedelta(days=1)
    kept = {key: mailing for key, mailing in stored.items() if mailing.settled_at <= horizon}
    keys = [(_entry(report), name) for report in config.reports for name in report.to]
    wanted = {key: kept.get(key) or Mailing(*key, now - _GRACE) for key in keys}
    if config.layout.faults:
        # Those of a wrong file go once it is mended.
        wanted = kept | wanted
    if wanted != stored:
        with database.write() as connection:
            for mailing in stored.values():
                drop_mailing(connection, mailing)
            for mailing in wanted.values():
                save_mailing(connection, mailing)
    return wanted


def _mail(
    config: Config,
    database: Database,
    report: ScheduledReport,
    mailings: Collection[Mailing],
    now: datetime,
    result: RunResult,
    record: bool,
) -> None:
    for name in (each.channel for each in mailings if each.channel not in config.channels):
        result.problem(f"channel {name}: the {report.days}-day report is unsent: {config.layout.unusable[name]}")
    mailings = [each for each in mailings if each.channel in config.channels]
    if not mailings or (smtp := config.smtp) is None:
        return
    from monitor.delivery.report_mail import report_mail
    from monitor.delivery.smtp import send_mail

    covered = config.model_copy(update={"models": {name: config.models[name] for name in config.covered_by(report)}})
    mail = report_mail(covered, database, report.days, now, result)

    def attempt(mailing: Mailing) -> Failure | None:
        failure, after = None, Mailing(mailing.entry, mailing.channel, now)
        try:
            send_mail(smtp, cast(EmailSettings, config.channels[mailing.channel]).to, mail, mailing.reached)
        except Failure as error:
            failure = error
        if failure and not failure.final:
            after = replace(mailing, partly_sent=now, reached=failure.reached or mailing.reached)
        if record:
            with database.write() as connection:
                save_mailing(connection, after)
        return failure

    with ThreadPoolExecutor(MAX_THREADS) as pool:
        for mailing, failure in zip(mailings, pool.map(attempt, mailings), strict=True):
            what = f"channel {mailing.channel}: the {report.days}-day report"
            if failure is None:
                result.note(f"{what} was sent.")
            elif failure.final:
                result.problem(f"{what} did not reach everyone: {failure}. Correct the channel's `to`.")
            else:
                result.problem(f"{what} is unsent: {failure}.{' The next run tries again.' * record}")
