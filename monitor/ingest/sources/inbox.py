"""The rows that were pushed to `monitor serve`, as a source.

They wait as Arrow streams, already parsed. So only the columns that count are kept, and no later change of the config
can refuse what was accepted.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from monitor.arrays import Mask, as_one_array, present, to_arrow
from monitor.columns import kind_of
from monitor.config import Config, Model
from monitor.config.read_options import ReadOptions
from monitor.config.source import HTTP_SOURCE, Role
from monitor.ingest.formats.raw_input import RawInput, batch
from monitor.ingest.sources.base import Changes, Checkpoints, PendingFile
from monitor.store.inbox import Inbox, Mark


def _packed_names(reading: ReadOptions) -> dict[str, str]:
    """A segment waits under its name, since its place may change."""
    return {f"segment_{place}": f"segment:{name}" for place, name in enumerate(reading.segments)} | {"ts": "timestamp"}


def pack(rows: pa.Table, reading: ReadOptions) -> bytes:
    packed = _packed_names(reading)
    rows = rows.rename_columns([packed.get(name, name) for name in rows.column_names])
    fields = [(field.name, _plain_type(field)) for field in rows.schema]
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, schema := pa.schema(fields)) as writer:
        writer.write_table(rows.cast(schema))
    return bytes(sink.getvalue())


def _plain_type(field: pa.Field) -> pa.DataType:
    if kind_of(field.name) == "time":
        return pa.timestamp("us", "UTC")
    return pa.string() if pa.types.is_dictionary(field.type) else field.type


class InboxReader:
    def __init__(self, inbox: Inbox, newest: Mark, config: Config, model: Model, role: Role) -> None:
        self.inbox, self.newest = inbox, newest
        self.after = 0
        """The batches up to this number are loaded already."""
        self.reading = ReadOptions.of_parsed(config, model, role)

    def pending(self, checkpoints: Checkpoints) -> Changes:
        known = checkpoints.by_path.get(HTTP_SOURCE)
        # No earlier push can be read again in a new way.
        before = replace(known, reading=checkpoints.reading) if known else checkpoints.new(HTTP_SOURCE)
        if before.cursor and self.inbox.holds(loaded := Mark.parse(before.cursor)):
            self.after = loaded.number
        return Changes([PendingFile(before, checkpoints.advanced(before))] * (self.after < self.newest.number))

    def read(self, item: PendingFile, reading: ReadOptions) -> RawInput:
        return RawInput("the pushed rows", self._batches, lambda: str(self.newest), unit="row")

    def _batches(self) -> Iterator[pa.Table]:
        ours = {packed: name for name, packed in _packed_names(self.reading).items() if name != "ts"}
        line = 1
        corrected: set[str] = set()
        for page in self.inbox.newest_first(self.after, self.newest.number):
            tables = [pa.ipc.open_stream(each).read_all() for each in page]
            rows = pa.concat_tables(tables, promote_options="default")
            if self.reading.role == "labels":
                rows = rows.filter(to_arrow(_last_words(rows, [len(each) for each in tables], corrected)))
            names = {name: ours.get(name, name) for name in rows.column_names}
            cells = {names[name]: as_one_array(rows[name]) for name in names if kind_of(names[name])}
            yield batch(cells, np.arange(line, line + len(rows)))
            line += len(rows)


def _last_words(labels: pa.Table, sizes: Sequence[int], said: set[str]) -> Mask:
    """Which to keep of these pushes, the newest first. `said` gathers the ids that have had an undated label.

    An undated label overturns one that was pushed earlier, whether or not a run came between them.
    """
    undated = present(as_one_array(labels["label"]))
    if "labelled_at" in labels.column_names:
        undated = undated & ~present(as_one_array(labels["labelled_at"]))
    ids, keep, start = labels["id"].to_pylist(), np.ones(len(labels), bool), 0
    for size in sizes:
        places = [place for place in range(start, start + size) if undated[place]]
        keep[places] = [ids[place] not in said for place in places]
        said.update(ids[place] for place in places)
        start += size
    return keep
