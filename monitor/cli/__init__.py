"""The `monitor` command. Each module here adds its commands, and imports their work only when they run."""

import importlib
import pkgutil

from monitor.cli.options import main

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")

__all__ = ["main"]
