"""Commands that write and serve the reports."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from monitor.cli.common import (
    as_of_option,
    config_option,
    main,
    model_option,
    monitor_command,
    now_option,
    period_options,
    print_result,
)

if TYPE_CHECKING:
    from monitor.api import Monitor


@monitor_command
@model_option
@period_options
@click.option("--output", metavar="DIR", help="Write to this folder, to keep, and leave the usual reports as they are.")
@click.option("--send", is_flag=True, help="Also mail each entry under `reports` now.")
@as_of_option
@now_option
def report(monitor: "Monitor", **asked: Any) -> None:
    """Write the overview and each model's report from what is stored.

    The default period is the 90 days up to each model's latest prediction.
    """
    print_result(monitor.report(**asked))


@main.command()
@config_option
@click.option("--host", help="The address to listen on. Any but loopback needs `serve.password`.")
@click.option("--port", type=click.IntRange(0, 65535), help="The port: 8080 unless the config says otherwise.")
@now_option
def serve(config: str, host: str | None, port: int | None, now: str | None) -> None:
    """Run on the schedule, and serve the reports, /metrics and /healthz.

    SIGTERM stops it. SIGHUP reads the config and runs at once.
    """
    from monitor.serve import service

    service.serve(Path(config), host, port, now, lambda url: click.echo(f"Serving at {url}"))
