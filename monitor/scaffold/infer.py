"""Infers a model's settings from a sample of its predictions."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from monitor.arrays import Mask, Numbers
from monitor.config import Source
from monitor.config.model import MAX_CLASSES, NEGATIVE, POSITIVE
from monitor.config.source import NO_COLUMN
from monitor.errors import SourceError
from monitor.ingest.columns import fold
from monitor.ingest.limits import MAX_BAD_SHARE
from monitor.ingest.parse.parsed import FormatHint
from monitor.ingest.sources.files import File, list_files
from monitor.scaffold.blocking import action_column, blocking_words, holdout_among
from monitor.scaffold.columns import LETS_THROUGH, NAMES, ColumnGuess
from monitor.scaffold.ranking import ranks_backwards
from monitor.scaffold.related import label_file, several_models
from monitor.scaffold.sample import SampleColumn
from monitor.scaffold.shapes import shapes_of

MAX_SEGMENT_VALUES = 50
_SOUNDS_POSITIVE = re.compile(r"(?<!not.)(?<!non.)(?<!no.)(fraud|spam|chargeback|phish|scam|abus|malic|^bad$)")
_NO_VERDICT = re.compile(r"unknown|pending|unsure|unlabel|unreview|^\?$")
_DATE_FORMATS = {FormatHint.DAY_FIRST: "%d/%m/%Y", FormatHint.MONTH_FIRST: "%m/%d/%Y"}


@dataclass
class InferredSource:
    path: str
    columns: dict[str, str | list[str]] = field(default_factory=dict)
    """Our name to the file's, for every column found."""
    keys: dict[str, Any] = field(default_factory=dict)


@dataclass
class InferredModel:
    name: str
    predictions: InferredSource
    labels: InferredSource | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    floors: dict[str, float] = field(default_factory=dict)
    segments: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """What else the user should know or check, in full sentences."""


def infer_model(path: str, folder: Path, with_label_file: bool = True) -> InferredModel:
    """`path` is as the config will hold it: a file, folder or glob, starting at `folder`."""
    source = Source(path=path)
    if not (files := list_files(source, folder)):
        raise SourceError(f"{source.name}: no such file. Name a file of predictions.")
    try:
        keys, guess = _best_shape(files)
    except SourceError as error:
        raise SourceError(f"{source.name}: {error}") from None
    model = InferredModel(_model_name(path), InferredSource(path, keys=keys))
    guess = _one_model(model, guess)
    label = guess.found.get("label")
    if with_label_file and not (label and label.counts):
        label = _labels_beside(model, guess, folder)
    if label and _without_verdict(label) > MAX_BAD_SHARE * len(label.cells) and not model.labels:
        guess.others["label"].insert(
            0, (guess.found.pop("label"), "says 'pending' or the like, and must be empty there")
        )
        label = None
    _set_action_apart(model, guess)
    _infer_values(model, guess, label if label and label.counts else None)
    _name_columns(model, guess)
    used = {header for column in guess.found.values() for header in (column.name, *column.parts)}
    used |= {model.settings.get("holdout", {}).get("column")}
    model.segments = [column.name for column in guess.columns if column.name not in used and _is_segment(column)]
    return model


def _best_shape(files: list[File]) -> tuple[dict[str, Any], ColumnGuess]:
    """The way of reading that finds the most of our columns."""
    guesses = []
    for shape in shapes_of(files):
        guess = ColumnGuess(shape.columns)
        # Other lists, such as a row's features, are no batch.
        if not shape.exploded or guess.found.get("score", guess.found.get("predicted")) in shape.exploded:
            guesses.append((shape.keys, guess))
    if not guesses:
        raise SourceError("no rows to go by. `monitor init` alone writes a starter config.")
    keys, guess = max(guesses, key=lambda each: (not each[1].missing, len(each[1].found)))
    if guess.missing:
        among = [column.name[:40] for column in guess.columns][:30]
        raise SourceError(
            " ".join([f"no column looks like a {guess.missing} among {among}.", *_considered(guess)])
            + " Run `monitor init` alone, and fill in `columns`."
        )
    return keys, guess


def _one_model(model: InferredModel, guess: ColumnGuess) -> ColumnGuess:
    if not (several := several_models(guess)):
        return guess
    column, value = several.column, several.likeliest
    holds = f"{column.name!r} names {len(column.counts)} models"
    if not several.share_ids:
        model.notes.append(
            f"{holds}, counted together. To watch one, give the source `where: {{{column.name!r}: {value!r}}}`."
        )
        return guess
    model.predictions.keys["where"] = {column.name: value}
    model.notes.append(f"{holds} that score the same ids, so `where` keeps one. Copy the model to watch another.")
    rows = np.flatnonzero(column.terms == value)
    return ColumnGuess([each.take(rows) for each in guess.columns])


def _labels_beside(model: InferredModel, guess: ColumnGuess, folder: Path) -> SampleColumn | None:
    if not (found := label_file(model.predictions.path, folder, guess)):
        return None
    if (former := guess.found.get("id")) and former is not found.joins_on:
        guess.others["id"].append((former, "is not what the labels name"))
    guess.found["id"] = found.joins_on
    model.notes.append(f"The ids in {found.path!r} are those of {found.joins_on.name!r}.")
    if "label" not in found.columns:
        model.notes.append("If that file lists known positives, add it under `labels` with `every_row: positive`.")
        return None
    model.labels = InferredSource(found.path, {ours: column.header for ours, column in found.columns.items()})
    return found.aligned()


def _set_action_apart(model: InferredModel, guess: ColumnGuess) -> None:
    """What production did is not the model's own decision, which is then another column or follows from the score."""
    if not (action := action_column(guess.columns)):
        return
    if guess.found.get("predicted") is action:
        own = next((column for column, why in guess.others["predicted"] if why == "would fit too"), None)
        if not own and "score" not in guess.found:
            return
        del guess.found["predicted"]
        guess.found |= {"predicted": own} if own else {}
    if action not in guess.found.values():
        guess.found["action"] = action
        model.notes.append(f"{action.name!r} is read as what production did, after any rules or other models.")


def _without_verdict(label: SampleColumn) -> int:
    return sum(count for word, count in label.counts.items() if _NO_VERDICT.search(word))


def _name_columns(model: InferredModel, guess: ColumnGuess) -> None:
    source, found = model.predictions, guess.found
    for ours, column in found.items():
        source.columns["confidence" if ours == "score" and guess.is_confidence else ours] = column.header
    # A header that bears one of our names is read unless the config says otherwise.
    unused = (fold(column.name) for column in guess.columns if column not in found.values() and column.start.counts)
    source.columns |= {name: NO_COLUMN for name in unused if name in NAMES and name not in found}
    # One of a folder's files may leave open what the others settle.
    hints = found["timestamp"].times.hints
    seen = set() if hints is None else set(np.unique(hints).tolist())
    if FormatHint.EITHER_ORDER in seen and len(orders := seen & _DATE_FORMATS.keys()) == 1:
        source.keys["date_format"] = _DATE_FORMATS[FormatHint(orders.pop())]
    model.notes += guess.notes + _considered(guess)
    if "label" not in found and not model.labels:
        model.notes.append("No label column was found. Recall needs one, or a source under `labels`.")
        model.notes.append(
            f"Labels will be matched by {found['id'].name!r}. If they name another id, change `id` under `columns`."
            if "id" in found
            else "No column tells each row apart, so such a source cannot be matched until `id` names one."
        )


def _considered(guess: ColumnGuess) -> list[str]:
    """A column that was given another part is mentioned only where that may surprise."""
    said = []
    used = {name for column in guess.found.values() for name in (column.name, *column.parts)}
    for role, others in guess.others.items():
        reasons = {each.name: why for each, why in reversed(others) if each.name not in used or "answer" in why}
        if told := [f"{name[:60]!r} {why}" for name, why in reversed(reasons.items())]:
            said.append(f"Also considered for `{role}`: {'; '.join(told[:5])}.")
    return said


def _model_name(path: str) -> str:
    """The file's name, or its folder's where that says more."""
    stems = (part.partition(".")[0] for part in reversed(path.split("/")))
    return next((s for s in stems if re.fullmatch(r"(?!(predictions|scores|data)$)\w[^*?]*", s)), "my-model")


def _is_segment(column: SampleColumn) -> bool:
    return not column.words.endswith("_id") and all(
        1 < len(c.counts) <= min(MAX_SEGMENT_VALUES, len(c.cells) / 2) for c in (column.start, column)
    )


def _infer_values(model: InferredModel, guess: ColumnGuess, label: SampleColumn | None) -> None:
    predicted, score = guess.found.get("predicted"), None if guess.is_confidence else guess.found.get("score")
    weight = guess.found.get("weight")
    weights = np.nan_to_num(weight.numbers, nan=1) if weight else np.ones(len(guess.found["timestamp"].cells))
    if label and predicted and (classes := _classes(label, predicted)):
        model.settings["classes"] = classes
        guess.found.pop("action", None)
        known = np.isin(label.terms, classes)
        model.floors = _floors(weights, accuracy=(label.terms == predicted.terms, known))
        return
    positive, negative = _infer_labels(model, label, score) if label else ([], [])
    flagged = _infer_scores(model, score, live=predicted is None) if score else None
    if predicted:
        flagged = _infer_decisions(model, predicted, positive, negative)
    assert flagged is not None
    is_positive, is_negative = flagged, ~flagged
    if label:
        is_positive, is_negative = np.isin(label.terms, positive), np.isin(label.terms, negative)
    # Where only reviewed negatives have a label, even a good score can rank the labelled rows backwards.
    acted = ~np.isin(action.terms, _passing(action)) if (action := guess.found.get("action")) else flagged
    agrees = score and (not (predicted or action) or not ranks_backwards(-score.numbers, acted, ~acted))
    if score and agrees and ranks_backwards(score.numbers, is_positive, is_negative):
        _low_scores_are_risky(model, score)
        flagged = flagged if predicted else score.numbers <= model.settings["threshold"]
    weights = weights * _infer_blocking(model, guess, label)
    if label:
        model.floors = _floors(
            weights, recall=(flagged, is_positive), precision=(is_positive, flagged & (is_positive | is_negative))
        )


def _passing(action: SampleColumn) -> list[str]:
    return list(filter(LETS_THROUGH.search, action.counts))


def _infer_blocking(model: InferredModel, guess: ColumnGuess, label: SampleColumn | None) -> Numbers | int:
    """Returns what a holdout multiplies each row's weight by."""
    settings, action = model.settings, guess.found.get("action")
    if action:
        own = settings.get("flagged", [])
        stops = [word for word, _ in action.counts.most_common() if word not in _passing(action)]
        if "predicted" in guess.found and "flagged" not in settings:
            own = [word for word in guess.found["predicted"].counts if word in settings.get("positive", POSITIVE)]
        settings["flagged"] = list(dict.fromkeys([*own, *stops])) or ["block"]
    actions = action or guess.found.get("predicted")
    if not actions or not (words := [w for w in blocking_words(actions, label) if w in settings.get("flagged", ())]):
        return 1
    settings["blocked"], blocked = words, np.isin(actions.terms, words)
    model.notes.append("If no word of a positive means a negative, as with chargebacks, set `unlabelled: negative`.")
    if not (holdout := holdout_among(guess.columns, blocked)):
        model.notes.append("What is blocked shows no outcome, so figures are only bounded until a `holdout` is set.")
        return 1
    settings["holdout"] = {"column": holdout.column, "rate": holdout.rate}
    return np.where(blocked, holdout.let_through / holdout.rate, 1)


def _low_scores_are_risky(model: InferredModel, score: SampleColumn) -> None:
    model.settings["positive_scores"] = "low"
    model.notes.append(
        f"Low values of {score.name!r} seem to be the risky ones, so `positive_scores` is low. If they are not, "
        "remove that key, and check which labels are `positive`."
    )


def _classes(label: SampleColumn, predicted: SampleColumn) -> list[str] | None:
    values = {*label.counts, *predicted.counts}
    shared = label.counts.keys() & predicted.counts.keys()
    several = len(shared) > 2 or (len(values) > 2 and len(shared) > 1 and shared.isdisjoint(POSITIVE))
    return sorted(values) if several and len(values) <= MAX_CLASSES and values - {*POSITIVE, *NEGATIVE} else None


def _infer_labels(model: InferredModel, label: SampleColumn, score: SampleColumn | None) -> tuple[list[str], list[str]]:
    values = [word for word, _ in label.counts.most_common(MAX_CLASSES)]
    positive, negative = [w for w in values if w in POSITIVE], [w for w in values if w in NEGATIVE]
    others = [word for word in values if word not in positive + negative and not _NO_VERDICT.search(word)]
    positive += [word for word in others if _SOUNDS_POSITIVE.search(word)]
    others = [word for word in others if word not in positive]
    if others and not positive:
        # The class with the higher scores, or else the rarer one.
        scores = np.nan_to_num(score.numbers) if score else np.zeros(len(label.terms))
        positive = [max(reversed(others), key=lambda word: scores[label.terms == word].mean())]
    negative = negative or [word for word in others if word not in positive]
    for key, words, usual in (("positive", positive, POSITIVE), ("negative", negative, NEGATIVE)):
        if not set(words) <= set(usual):
            model.settings[key] = words
    if unread := [word for word in values if word not in positive + negative]:
        model.notes.append(f"Labels {unread[:10]} are bad rows until `positive` or `negative` has them.")
    return positive, negative


def _infer_scores(model: InferredModel, score: SampleColumn, live: bool) -> Mask:
    low, high = (float(bound(np.nan_to_num(score.numbers))) for bound in (np.min, np.max))
    threshold = 0.5
    if low < 0 or high > 1:
        size = max(high, -low)
        top = math.ceil(size) if low < 0 else 10 ** math.ceil(math.log10(size))
        model.settings["score_range"] = [-top if low < 0 else 0, top]
        threshold = 0 if low < 0 else top // 2
    if live:
        model.settings["threshold"] = threshold
    return score.numbers >= threshold


def _infer_decisions(model: InferredModel, predicted: SampleColumn, positive: list[str], negative: list[str]) -> Mask:
    values = [word for word, _ in predicted.counts.most_common(MAX_CLASSES)]
    labels = {*model.settings.get("positive", POSITIVE), *model.settings.get("negative", NEGATIVE)}
    if set(values) <= labels:
        return np.isin(predicted.terms, model.settings.get("positive", POSITIVE))
    if set(values) & set(positive) and set(values) <= {*positive, *negative}:
        model.settings["flagged"] = positive
        return np.isin(predicted.terms, positive)
    passed = [word for word in values if word in (*negative, *NEGATIVE) or LETS_THROUGH.search(word)]
    flagged = [word for word in values if word not in (passed or values[:1])]
    model.settings["flagged"] = flagged or positive or ["block"]
    return np.isin(predicted.terms, flagged)


def _floors(weights: Numbers, **ratios: tuple[Mask, Mask]) -> dict[str, float]:
    """A little under what the sample achieves, in steps of 0.05. A ratio is its hits, and the rows that it is among."""
    floors = {
        metric: math.floor(weights[hits & among].sum() / total * 20 - 1) / 20
        for metric, (hits, among) in ratios.items()
        if (total := weights[among].sum())
    }
    return {metric: floor for metric, floor in floors.items() if floor > 0}
