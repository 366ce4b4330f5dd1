"""Follows a guide as its reader would. With MONITOR_REWRITE_DOCS=1, output that has changed is written to the page."""

import difflib
import doctest
import io
import os
import re
import runpy
import shlex
import shutil
from contextlib import redirect_stdout
from pathlib import Path
from string import Template
from unittest.mock import patch

from click.testing import CliRunner
from ruamel.yaml import YAML

from monitor.cli import main

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def run_command(line, now=None):
    """What a line of a guide prints in the current folder, with paths from that folder."""
    line, _, target = line.partition(" > ")
    program, *words = shlex.split(line)
    if program == "python":
        with patch("sys.argv", words), redirect_stdout(io.StringIO()) as printed:
            runpy.run_path(words[0])
        return printed.getvalue()
    if program == "head":
        return "".join(Path(words[-1]).read_text().splitlines(keepends=True)[: int(words[1])])
    has_clock = now and any(option.name == "now" for option in main.commands[words[0]].params)
    result = CliRunner().invoke(main, words + ["--now", now] * bool(has_clock), catch_exceptions=False)
    if target:
        Path(target).write_text(result.stdout)
    return (result.stderr if target else result.output).replace(f"{Path.cwd()}/", "")


def follow(name, now=None):
    """Save a guide's files and run its commands, which must print what it shows. There, `...` stands for any text."""
    path, variables = ROOT / "docs" / name, {}
    page, rewrite = path.read_text(), os.environ.get("MONITOR_REWRITE_DOCS")

    for script, saved_as in re.findall(r"\]\((\S+\.py)\) as `(\S+)`", page):
        shutil.copy(path.parent / script, saved_as)

    def command(found):
        line, shown = found.groups()
        if assigned := re.fullmatch(r"(\w+)=(\S+)", line):
            variables[assigned[1]] = assigned[2]
            return found[0]
        printed = run_command(Template(line).substitute(variables), now)
        if rewrite and not _matches(shown, printed):
            shown = _abridged(printed, shown)
        assert _matches(shown, printed), f"$ {line}\n{printed}\nIf that is right, run with MONITOR_REWRITE_DOCS=1."
        return f"$ {line}\n{shown}"

    def block(found):
        language, text = found.groups()
        before = page[: found.start()].rstrip()
        if language == "console":
            text = COMMAND.sub(command, text)
        elif text.startswith("# in a model"):
            _add_to_model(text)
        elif language == "python":
            exec(text)
        else:
            Path(re.findall(r"`([\w.]+)`:", before)[-1]).write_text(text)
        return f"```{language}\n{text}```"

    if (followed := BLOCK.sub(block, page)) != page:
        path.write_text(followed)


def _matches(shown, printed):
    return doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)


def _abridged(printed, shown):
    """Where the page leaves lines out, each line that it shows gives way to the most similar one, if that fits."""
    kept, lines = shown.splitlines(keepends=True), printed.splitlines(keepends=True)
    if "...\n" not in kept:
        return printed
    short = "".join(line if line == "...\n" else difflib.get_close_matches(line, lines, 1, 0)[0] for line in kept)
    return short if _matches(short, printed) else printed


def _add_to_model(text):
    yaml, path = YAML(typ="safe", pure=True), Path("monitor.yaml")
    config = yaml.load(path)
    (model,) = config["models"].values()
    model |= yaml.load(text)
    yaml.dump(config, path)
