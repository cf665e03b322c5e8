"""The checkpoint of a stream: its unfinished result file, and a list of its blocks with their checksums.

A later run of the same job copies the sound blocks to a file of its own. So runs never share a file, and no
byte that a power cut damaged can reach a result.
"""

import json
import os
import zlib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.observer import check_stop
from sparsecli.core.parallel import Span
from sparsecli.core.result import Part
from sparsecli.errors import Interrupted
from sparsecli.io.checkpoint import Checkpoint
from sparsecli.io.results.columns import Columns, Size

LIST, VALUES = ".blocks", ".values"
MOST_UNSAVED = 20_000  # lines: a few megabytes
SHORT_BYTES = 1 << 16


class Ledger:
    """Within `with`, the columns hold the first `parts` of the stream over `spans`, which sum to `totals`.

    Each line of the list is a checksum of all the lines so far, and then a block's entry as JSON.
    """

    def __init__(self, checkpoint: Checkpoint, columns: Columns, spans: Sequence[Span]) -> None:
        self.parts = 0
        self.totals: Counter[str] = Counter()
        self._checkpoint, self._columns = checkpoint, columns
        self._run = os.urandom(4).hex()
        self._chain = zlib.crc32(np.array(spans).data)
        self._unsaved: list[bytes] = []

    def __enter__(self) -> Self:
        if earlier := self._checkpoint.find_all(LIST):
            with suppress(FileNotFoundError):  # another run has just finished the job
                self._recover(max(earlier, key=lambda path: path.stat().st_size))
            if self.parts:
                self._checkpoint.has_resumed = True
                self._save()
            for path in earlier:
                self._checkpoint.discard(values := path.with_suffix(VALUES))
                if not values.exists():  # or else its run is still going
                    self._checkpoint.discard(path)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, Interrupted) and self._unsaved:
            with suppress(OSError):
                self._save()

    def append(self, part: Part) -> None:
        sizes, arrays = self._columns.append(part.columns)
        totals = {name: np.asarray(value).item() for name, value in part.totals.items()}
        self._count(totals)
        if self._checkpoint.is_on:
            self._note(json.dumps([totals, sizes, _checksum(arrays)]).encode())
            if self._checkpoint.is_due() or len(self._unsaved) >= MOST_UNSAVED:
                self._save()

    def _count(self, totals: dict[str, Any]) -> None:
        self.totals.update(totals)
        self.parts += 1

    def _note(self, entry: bytes) -> None:
        self._unsaved.append(_line(entry, self._chain))
        self._chain = zlib.crc32(entry, self._chain)

    def _recover(self, path: Path) -> None:
        """Up to the first damaged line or block."""
        with path.open("rb") as lines, path.with_suffix(VALUES).open("rb") as values:
            for line in lines:
                entry = line.partition(b" ")[2].rstrip(b"\n")
                if line != _line(entry, self._chain):
                    return
                totals, sizes, checksum = json.loads(entry)
                self._columns.make_room({name: Size(*size) for name, size in sizes.items()})
                if _checksum(arrays := self._columns.read(values.fileno())) != checksum:
                    return
                self._columns.write(arrays)
                self._count(totals)
                self._note(entry)
                check_stop()

    def _save(self) -> None:
        output = self._columns.output
        with self._checkpoint.saving():
            output.sync()
            output.check()
            with suppress(FileNotFoundError):  # another run has finished this output, and cleared the folder
                output.keep_as(self._checkpoint.place(self._run + VALUES))
                with self._checkpoint.place(self._run + LIST).open("ab") as lines:
                    lines.writelines(self._unsaved)
                    lines.flush()
                    os.fsync(lines.fileno())
        self._unsaved.clear()


def _line(entry: bytes, chain: int) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(entry, chain), entry)


def _checksum(arrays: list[Array]) -> int:
    crc32: Any = zlib.crc32
    if sum(values.nbytes for values in arrays) > SHORT_BYTES:
        from imagecodecs import deflate_crc32 as crc32  # the same sum, eight times as fast
    checksum = 0
    for values in arrays:
        checksum = crc32(values.view(np.uint8), checksum) if values.size else checksum
    return int(checksum)
