"""Per-signal arrays on their way to a result file: in memory while they are few, then in a file of records.

That file is the checkpoint of a stream: a later run of the same job goes on after its last sound record.
"""

import os
import tempfile
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import scipy

from sparsecli.core.arrays import Array, dense, is_sparse, stack
from sparsecli.core.observer import check_stop
from sparsecli.core.parallel import Span
from sparsecli.core.result import Part
from sparsecli.errors import Interrupted, SparsecliError
from sparsecli.io.atomic import writing
from sparsecli.io.checkpoint import Checkpoint
from sparsecli.io.locks import lock
from sparsecli.io.results.records import Record, RecordFile, Stored
from sparsecli.io.results.tapes import SparseTapes, Tape

NAME = "blocks"
HELD_BYTES = 1 << 24
COPY_BYTES = 1 << 19  # shorter pieces are joined, as each write to HDF5 has its cost
SPARSE_MEMBERS = ("data", "indices", "indptr")


class Spool:
    """Within `with`, it holds the first `parts` of the stream over `spans`, and their `totals`."""

    def __init__(self, checkpoint: Checkpoint, spans: Sequence[Span]) -> None:
        self.parts = 0
        self.totals: Counter[str] = Counter()
        self._checkpoint, self._spans = checkpoint, spans
        self._tapes: dict[str, Tape] = {}
        self._widths: dict[str, int] = {}  # of the sparse columns
        self._held: list[tuple[Any, dict[str, Array]]] = []
        self._held_bytes = 0
        self._stored: RecordFile | None = None
        self._places: dict[str, array[int]] = {}  # of each stored piece: its rows, checksum and offset

    def __enter__(self) -> Self:
        if path := self._checkpoint.find(NAME):
            with writing(self._checkpoint.output):
                self._recover(self._open(path))
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        checkpoint = self._checkpoint
        if isinstance(error, Interrupted) and checkpoint.is_on and self.parts:
            with suppress(SparsecliError):
                self._save()
        if self._stored is not None:
            self._stored.file.close()
            if checkpoint.is_on and not (checkpoint.has_saved or checkpoint.has_resumed):
                checkpoint.remove(NAME)  # a short run that fails leaves nothing

    def append(self, part: Part) -> None:
        arrays: dict[str, Array] = {}
        for path, values in part.columns.items():
            if not self.parts and is_sparse(values):
                self._widths[path] = values.shape[1]
            arrays |= self._members(path, values) if path in self._widths else {path: dense(values)}
        for name, values in arrays.items():
            arrays[name] = np.ascontiguousarray(values, self._tapes[name].dtype if self.parts else None)
        totals = {name: np.asarray(value).item() for name, value in part.totals.items()}
        self._count(totals, arrays)
        self._held.append(([totals, self._widths], arrays))
        self._held_bytes += sum(values.nbytes for values in arrays.values())
        if self._checkpoint.is_due():
            self._save()
        elif self._stored is not None or self._held_bytes > HELD_BYTES:
            self._store()

    def columns(self) -> dict[str, Tape | SparseTapes]:
        columns: dict[str, Any] = dict(self._tapes)
        for path, width in self._widths.items():
            data, indices, indptr = (columns.pop(f"{path}/{member}") for member in SPARSE_MEMBERS)
            columns[path] = SparseTapes(data, indices, indptr, width)
        return columns

    def _members(self, path: str, values: Any) -> dict[str, Array]:
        rows = values if is_sparse(values) else scipy.sparse.csr_array(values)
        before = self._tapes[f"{path}/data"].rows if self.parts else 0
        pointers = rows.indptr[bool(self.parts) :].astype(np.int64) + before
        members = rows.data, rows.indices, pointers
        return {f"{path}/{name}": member for name, member in zip(SPARSE_MEMBERS, members, strict=True)}

    def _count(self, totals: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        for name, values in arrays.items():
            if name not in self._tapes:
                self._tapes[name] = Tape(partial(self._blocks, name), values.dtype, values.shape[1:])
            self._tapes[name].rows += len(values)
        self.totals.update(totals)
        self.parts += 1

    def _open(self, path: Path | None) -> RecordFile:
        if path is None:
            file = tempfile.TemporaryFile(buffering=0, dir=self._checkpoint.folder.parent)  # noqa: SIM115
        else:
            file = os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600), "r+b", 0)
            lock(file.fileno(), shared=True)
        self._stored = RecordFile(file, f"{path and path.name} {zlib.crc32(np.array(self._spans).data)}")
        return self._stored

    def _recover(self, stored: RecordFile) -> None:
        for record in stored.records():
            arrays = {name: stored.load(each) for name, each in record.arrays.items()}
            if any(values is None for values in arrays.values()):
                return
            (totals, self._widths), stored.end = record.note, record.end
            self._count(totals, arrays)
            self._note_places(record)
            self._checkpoint.has_resumed = True
            check_stop()

    def _store(self) -> RecordFile:
        checkpoint = self._checkpoint
        with writing(checkpoint.output):
            stored = self._stored or self._open(checkpoint.place(NAME) if checkpoint.is_on else None)
            while self._held:
                self._note_places(stored.append(*self._held[0]))
                del self._held[0]
        return stored

    def _note_places(self, record: Record) -> None:
        for name, each in record.arrays.items():
            self._places.setdefault(name, array("q")).extend((each.shape[0], each.checksum, each.offset))

    def _save(self) -> None:
        with self._checkpoint.saving(), writing(self._checkpoint.output):
            os.fsync(self._store().file.fileno())

    def _blocks(self, name: str) -> Iterator[Array]:
        pieces, size = [], 0
        for piece in self._pieces(name):
            pieces.append(piece)
            if (size := size + piece.nbytes) >= COPY_BYTES:
                yield stack(pieces)
                pieces, size = [], 0
        if pieces:
            yield stack(pieces)

    def _pieces(self, name: str) -> Iterator[Array]:
        tape, places = self._tapes[name], iter(self._places.get(name, ()))
        for rows, checksum, offset in zip(places, places, places, strict=True):
            assert self._stored is not None
            values = self._stored.load(Stored(tape.dtype, (rows, *tape.row_shape), checksum, offset))
            if values is None:
                raise SparsecliError(f"{self._checkpoint.output}: its saved blocks were damaged; run again")
            yield values
        yield from (arrays[name] for _, arrays in self._held)
