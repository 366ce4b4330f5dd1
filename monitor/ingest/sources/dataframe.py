"""A pandas DataFrame that a program hands over, as a source."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from monitor.arrays import from_cells
from monitor.config import Config, Model
from monitor.config.read_options import ReadOptions
from monitor.config.source import API_SOURCE, Role
from monitor.errors import UsageError
from monitor.ingest.columns import Wanted
from monitor.ingest.formats.raw_input import BATCH_ROWS, RawInput, batch
from monitor.ingest.formats.reshape import reshaped
from monitor.ingest.sources.base import Changes, Checkpoints, PendingFile
from monitor.ingest.sources.handed import WantedFromCaller, handed_reading


class FrameReader:
    def __init__(self, frame: pd.DataFrame, config: Config, model: Model, role: Role) -> None:
        if not isinstance(frame, pd.DataFrame) or role not in ("predictions", "labels"):
            raise UsageError('`ingest` takes a model\'s name, a pandas DataFrame, and perhaps role="labels".')
        self.frame, self.path = frame, API_SOURCE
        self.reading = handed_reading(frame.columns, config, model, role)
        if "id" not in Wanted(self.reading).locate([str(name) for name in frame.columns]):
            # Without ids, only its content tells a repeated frame from a new one.
            self.path += f" {int(pd.util.hash_pandas_object(frame.astype(str), index=False).to_numpy().sum()):x}"

    def pending(self, checkpoints: Checkpoints) -> Changes:
        known = checkpoints.by_path.get(self.path)
        # The caller was told of an earlier refusal, and no earlier frame can be read again in a new way.
        before = (
            replace(known, reading=checkpoints.reading) if known and not known.error else checkpoints.new(self.path)
        )
        return Changes([PendingFile(before, checkpoints.advanced(before))])

    def read(self, item: PendingFile, reading: ReadOptions) -> RawInput:
        return frame_input(self.frame, reading)


def frame_input(frame: pd.DataFrame, reading: ReadOptions) -> RawInput:
    wanted = WantedFromCaller(reading)
    return RawInput("the DataFrame", lambda: reshaped(_batches(frame, wanted), wanted), unit="row")


def _batches(frame: pd.DataFrame, wanted: Wanted) -> Iterator[pa.Table]:
    if levels := [name for name in frame.index.names if name is not None and name not in frame.columns]:
        frame = frame.reset_index(levels)
    for start in range(0, len(frame), BATCH_ROWS):
        rows = frame.iloc[start : start + BATCH_ROWS]
        places = wanted.require([str(name) for name in frame.columns])
        cells = {ours: _column(rows.iloc[:, place]) for ours, place in places.items()}
        table = batch(cells, np.arange(start + 1, start + 1 + len(rows)))
        has_gaps = all(column.null_count for column in cells.values())
        yield table.filter(pa.array(rows.notna().any(axis=1))) if has_gaps else table


def _column(cells: "pd.Series[Any]") -> pa.Array:
    if cells.dtype != object:
        try:
            return pa.array(cells, from_pandas=True)
        except (pa.ArrowException, UnicodeError):
            pass
    # pyarrow would give mixed cells the type of the first, and zoneless times the zone of another.
    return from_cells([None if empty else cell for cell, empty in zip(cells, cells.isna(), strict=True)])
