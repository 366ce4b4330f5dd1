"""Writes a first config, and says what was guessed for it."""

import os
import re
from pathlib import Path
from typing import Any

from monitor.config.changes import as_yaml
from monitor.config.load import parse_config
from monitor.errors import MonitorError, SourceError, UsageError
from monitor.ingest.columns import fold
from monitor.scaffold.infer import InferredModel, InferredSource, infer_model
from monitor.scaffold.trial import try_sources

EXAMPLE = InferredModel(
    "my-model",
    InferredSource("predictions/*.csv"),
    settings={"threshold": 0.5},
    floors={"recall": 0.8, "precision": 0.6},
    segments=["country"],
)
# YAML needs no quotes to take these for text.
_READ_AS_TEXT = re.compile(r"(?!(true|false|null)$)[a-z][\w./-]*", re.IGNORECASE | re.ASCII)
_MEANINGS = {
    "records": "the key under which the rows lie",
    "explode": "each record's lists are a batch of rows",
    "where": "keeps one model's rows",
    "date_format": "the order of day and month",
    "classes": "the values of label and predicted",
    "positive": "the labels of what the model should catch",
    "negative": "the labels of what it should let through",
    "flagged": "the decisions that count as flagged",
    "blocked": "the actions that hide the outcome",
    "holdout": "the blocks that are let through; set the rate to production's",
    "score_range": "the lowest and highest possible score",
    "positive_scores": "flagged means score <= threshold",
    "threshold": "a score at this or beyond is flagged; set it to the one in production",
}
_TOP = """\
# Run it with `monitor run`. Paths start at this file's folder, and ${NAME} reads the environment.
database: sqlite:///monitor.db     # or postgresql://user:${PASSWORD}@host/name
timezone: UTC                      # where a day starts and ends, and the zone of times without one
"""
_LATE_LABELS = """\
    # Where labels arrive apart from predictions, matched by id:
    # labels:
    #   - path: reviews/*.csv      # with id, label and labelled_at
    #   - {path: chargebacks.csv, every_row: positive}
    # unlabelled: negative         # if only frauds are reported
"""
_BOTTOM = """
# Who is told of an alert. Try them with `monitor notify-test`.
# channels:
#   on-call: {type: pagerduty, routing_key: "${PAGERDUTY_KEY}"}
#   chat: {type: slack, url: "${SLACK_WEBHOOK}"}
"""


def write_config(target: Path, file: str | None) -> list[str]:
    """A config for a file of predictions, or else an example. Returns the guesses to check, a line each."""
    if target.exists():
        raise UsageError(f"{target} is there already. Move it away, or name another with -c PATH.")
    folder = target.absolute().parent
    model = _tried_model(_from_folder(file, folder), target) if file else EXAMPLE
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with target.open("x", encoding="utf-8") as stream:
            stream.write(_config_text(model, _free_output(folder)))
    except OSError as error:
        raise MonitorError(f"{target}: {error.strerror}. Name another place with -c PATH.") from None
    return _guesses(model) if file else []


def _tried_model(path: str, target: Path, with_label_file: bool = True) -> InferredModel:
    """One whose files `monitor run` does not refuse."""
    model = infer_model(path, target.absolute().parent, with_label_file)
    for role, refusal, note in try_sources(parse_config(_config_text(model, "reports").encode(), target)):
        if refusal and role == "labels":
            model = _tried_model(path, target, with_label_file=False)
            model.notes.append(f"A file that seems to hold the labels was left out. {refusal}")
        elif refusal:
            draft = "\n".join(_model_lines(model))
            raise SourceError(
                f"{refusal}\nNo config was written, since `monitor run` would refuse this. Mend the file, or save "
                f"these lines as {target} and change them as that says:\n\n{draft}"
            )
        elif note:
            model.notes.append(note)
    return model


def _free_output(folder: Path) -> str:
    """Not a folder that holds the user's files, where a report could be in their way or be read as a source."""
    names = ("reports", "monitor-reports", *(f"monitor-reports-{number}" for number in range(2, 100)))
    return next((name for name in names if not (folder / name).exists()), names[0])


def _from_folder(file: str, folder: Path) -> str:
    """The path as typed starts at the working folder; in the config it starts at the config's."""
    if "://" in file or file.startswith("~") or (Path(file).is_absolute() and folder not in Path(file).parents):
        return file
    return os.path.relpath(file, folder)


def _config_text(model: InferredModel, output: str) -> str:
    lines = [_noted(f"output: {output}", "index.html, and a report for each model"), "", *_model_lines(model)]
    return _TOP + "\n".join(lines) + "\n" + ("" if model.labels else _LATE_LABELS) + _BOTTOM


def _renamed(source: InferredSource) -> dict[str, str | list[str]]:
    return {
        ours: theirs
        for ours, theirs in source.columns.items()
        if fold(str(theirs)) != ours or ours in ("confidence", "action")
    }


def _model_lines(model: InferredModel) -> list[str]:
    source = model.predictions
    lines = [
        "models:",
        f"  {_yaml(model.name)}:",
        "    predictions:",
        _noted(f"      path: {_yaml(source.path)}", "a file, folder or glob: CSV, JSON Lines, Parquet, xlsx"),
        "      # Needs timestamp, and score or predicted. Optional: id, label, labelled_at, amount, weight.",
        f"      columns: {_yaml(renamed)}"
        if (renamed := _renamed(source))
        else _noted("      # columns: {id: txn_id, score: p_fraud}", "where yours have other names"),
    ]
    lines += [_noted(f"      {key}: {_yaml(value)}", _MEANINGS[key]) for key, value in source.keys.items()]
    if model.labels:
        labels = {"path": model.labels.path} | ({"columns": named} if (named := _renamed(model.labels)) else {})
        lines += ["    labels:", f"      - {_yaml(labels)}"]
    lines += [_noted(f"    {key}: {_yaml(value)}", _MEANINGS[key]) for key, value in model.settings.items()]
    if model.segments:
        lines.append(_noted(f"    # segments: {_yaml(model.segments[:5])}", "count each of their values apart"))
    mark = "" if model.floors else "# "
    lines.append(_noted(f"    {mark}floors:", "you are alerted on evidence that the model is under one"))
    floors = model.floors or ({"accuracy": 0.8} if "classes" in model.settings else EXAMPLE.floors)
    lines += [f"    {mark}  - {_yaml({'metric': metric, 'min': least})}" for metric, least in floors.items()]
    return lines


def _guesses(model: InferredModel) -> list[str]:
    said = [f"columns: {_yaml(model.predictions.columns)}"]
    if model.labels:
        said.append(f"labels: {_yaml({'path': model.labels.path, 'columns': model.labels.columns})}")
    said += [
        f"{key}: {_yaml(value)} ({_MEANINGS[key]})" for key, value in (model.predictions.keys | model.settings).items()
    ]
    if model.floors:
        said.append(f"floors: {_yaml(model.floors)} (a little under what this file achieves)")
    return said + model.notes


def _noted(line: str, comment: str) -> str:
    return f"{line:<33}  # {comment}"


def _yaml(value: Any) -> str:
    """On one line, so that it is safe in a comment too."""
    return as_yaml(value, _READ_AS_TEXT)
