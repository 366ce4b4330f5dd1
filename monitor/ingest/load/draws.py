"""Finds the stored predictions that a draw picked, and records them.

Each is stored as a label that names no class. So it moves, is dropped and is erased with its prediction's others.
"""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor import arrays
from monitor.days import to_micros
from monitor.evaluate.figures import Row
from monitor.evaluate.history import History
from monitor.evaluate.plan import NONE
from monitor.evaluate.reviews.codes import DRAW_ROLE, DRAW_SOURCE, DRAWN, Codes
from monitor.evaluate.reviews.draw import Frame, Picks, group_of
from monitor.evaluate.sql.duck import open_duck, view
from monitor.evaluate.sql.stored_rows import every_row
from monitor.evaluate.tallies import Tallies
from monitor.ingest.load.recount import allow_samples
from monitor.ingest.load.upsert import IncrementalUpdate
from monitor.store import bulk, schema
from monitor.store.rows import LABEL_COLUMNS
from monitor.store.sources import add_source, stored_sources

_TERMS = {stratum: term for term, stratum in DRAWN.items()}
_IN_CELLS = [(name, "ascending") for name in ("day", "band", "decision", "id")]


def record_draw(
    history: History, frame: Frame, picks: Picks, kept: dict[int, float], run: int, now: datetime
) -> list[Row]:
    """Returns the picked rows as `mark` gives them, each with the number of predictions that it `stands_for`."""
    connection, stored, finder = history.connection, history.stored, _Finder(frame.cells, picks)
    assert stored is not None
    found, labels = list[Row](), list[Row]()
    for marked, tallies, owned in every_row(history, int(frame.cells.day.min()), int(frame.cells.day.max())):
        found += finder.among(marked, tallies)
        labels += _reweighed(history, marked, tallies, owned, kept) if kept else []
    sources = (each for each in stored_sources(connection, stored.id) if each.role == DRAW_ROLE)
    source = next(sources, None) or add_source(connection, stored.id, DRAW_ROLE, DRAW_SOURCE)
    shared = {"known_at": to_micros(now), "run": run, "source_id": source.id, "lineage": 0, "utc_day": None}
    # Dated to the prediction itself, so that no other with its id can claim it.
    labels += [
        shared
        | {"id": row["id"], "labelled_at": row["ts"], "day_end": row["ts"] + 1}
        | {"label": _TERMS[row["stratum"]], "weight": row["stands_for"]}
        for row in found
    ]
    cells = sorted([row[name] for name in LABEL_COLUMNS] for row in labels)
    batch = bulk.to_arrow(schema.labels, LABEL_COLUMNS, cells)
    with open_duck() as duck, IncrementalUpdate(connection, duck, allow_samples(connection, stored), True) as change:
        change.add_labels(view(duck, "draws", batch), change.gather_labels(batch["id"]))
    return found


class _Finder:
    """Follows each cell's rows through the batches."""

    def __init__(self, cells: Tallies, picks: Picks) -> None:
        keys = list(zip(cells.day.tolist(), cells.band.tolist(), cells.decision.tolist(), strict=True))
        self.picks = picks
        self.wanted: dict[tuple[float, ...], list[int]] = defaultdict(list)
        for pick, cell in enumerate(picks.cell.tolist()):
            self.wanted[keys[cell]].append(pick)
        self.passed: dict[tuple[float, ...], int] = defaultdict(int)

    def among(self, marked: pa.Table, tallies: Tallies) -> list[Row]:
        # Ordered here, since databases collate ids differently.
        order = arrays.to_numpy(pc.sort_indices(marked, _IN_CELLS), np.int64)
        order = order[tallies.label[order] == NONE]
        keys = np.column_stack([tallies.day, arrays.to_floats(marked["band"]), tallies.decision])[order]
        starts = np.flatnonzero(np.diff(keys, axis=0, prepend=np.nan).any(axis=1))
        rows, picks = [], []
        for start, size in zip(starts.tolist(), np.diff(starts, append=len(keys)).tolist(), strict=True):
            key = tuple(keys[start].tolist())
            for pick in self.wanted.get(key, ()):
                if 0 <= (place := self.picks.place[pick] - self.passed[key]) < size:
                    rows.append(order[start + place])
                    picks.append(pick)
            self.passed[key] += size
        return [
            row | {"stands_for": float(self.picks.weight[pick]), "stratum": int(self.picks.stratum[pick])}
            for row, pick in zip(marked.take(arrays.to_arrow(np.array(rows, np.int64))).to_pylist(), picks, strict=True)
        ]


def _reweighed(
    history: History, marked: pa.Table, tallies: Tallies, labels: pa.Table, kept: dict[int, float]
) -> Iterator[Row]:
    """Earlier draws keep a share of their say. For the rest of it, each stands only for itself."""
    drawn = np.flatnonzero(Codes.of(tallies.label).drawn)
    keys = marked.select(["id", "utc_day"]).take(arrays.to_arrow(drawn)).to_pydict().values()
    shares = dict(zip(zip(*keys, strict=True), map(kept.get, group_of(history, tallies[drawn]).tolist()), strict=True))
    for label in labels.filter(pc.is_in(labels["label"], arrays.texts([*DRAWN]))).to_pylist():
        if (share := shares.get((label["id"], label["utc_day"]))) is not None:
            yield label | {"weight": share * label["weight"] + 1 - share}
