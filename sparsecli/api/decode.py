"""Rebuilding signals from their codes."""

from functools import partial
from typing import Any

import numpy as np

from sparsecli.api.arguments import SignalsLike, as_source, takes, with_gaps
from sparsecli.core.arrays import Array, dense, is_sparse
from sparsecli.core.dictionaries import checked_atoms
from sparsecli.core.parallel import Span
from sparsecli.core.rebuilding import rebuilt_recordings
from sparsecli.core.result import Part, Result, Stream, labels_of, settings_of
from sparsecli.core.signals import Signals, restore
from sparsecli.core.source import JoinedSource, Source
from sparsecli.errors import InputError, warn
from sparsecli.settings.signals import Preparing


@takes()
def decode(codes: Result | SignalsLike, atoms: Array | None = None, **options: Any) -> Array:
    """The signals that a result stands for, with its preprocessing undone; or else `codes @ atoms`.

    Windows are added back together into their recordings, which come end to end as time × channel.
    """
    if not isinstance(codes, Result):
        if atoms is None:
            raise InputError("codes: a bare matrix needs its atoms; pass them, or pass the whole result")
        source = as_source(codes, "codes")
        codes = Result("codes", {}, {"codes": source.read(0, source.count), "atoms": atoms}, name="codes")
    return decoding(reassembled(codes, Decoded(codes)), codes).collect()["signals"]


class Decoded(Source):
    """The signals of a result, computed as they are read. A file of patches needs only its means back."""

    def __init__(self, result: Result) -> None:
        if "codes" not in result and "signals" not in result:
            raise InputError(f"{result.name}: holds no codes; give the output of encode or factorize")
        self.name, self.patch_shape = result.name, result.patch_shape
        self._log1p = bool(result.settings.get("log1p"))
        self._rows = _checked(result.column("codes" if "codes" in result else "signals"), result)
        self.count, self.width, self.dtype = self._rows.count, self._rows.width, self._rows.dtype
        self._atoms = None
        precision = Preparing(dtype=self.dtype.name)
        if "codes" in result:
            atoms = checked_atoms(result, precision.dtype)
            if atoms.count != self.width:
                raise InputError(f"{result.name}: has codes for {self.width} atoms but {atoms.count} atoms")
            self._atoms, self.width = atoms.whole(), atoms.width
        self._undo = [
            Signals(result.column(path), precision) if path in result else None
            for path in ("means", "scales")
        ]
        self.signal_names = self._rows.signal_names
        self.feature_names = result.get("feature_names")

    def read(self, start: int, stop: int) -> Array:
        rows = with_gaps(self._rows.block(start, stop))
        if self._atoms is None:
            values = np.array(dense(rows))
        else:
            is_thin = is_sparse(rows) and 16 * rows.size < np.prod(rows.shape)
            values = (rows if is_thin else dense(rows)) @ self._atoms
        means, scales = (None if column is None else dense(column.read(start, stop)) for column in self._undo)
        return restore(values, means, scales, self._log1p)


def reassembled(result: Result, decoded: Decoded) -> Source:
    """The recordings end to end if the signals are all their windows, and else the signals."""
    recordings = rebuilt_recordings(result, decoded)
    if not recordings and "recordings/lengths" in result:
        warn(f"{result.name}: its stride left gaps between the windows, so they are not added together")
    return JoinedSource(recordings) if recordings else decoded


def decoding(decoded: Source, result: Result) -> Stream:
    signals = _checked(decoded, result)
    summary = {"signals": decoded.count, "features": decoded.width}
    head = Result("signals", settings_of(signals), labels_of(decoded), summary)
    return Stream(head, signals.spans(), partial(_decode_block, signals), "Decoding")


def _decode_block(signals: Signals, span: Span) -> Part:
    return Part({"signals": with_gaps(signals.block(*span))})


def _checked(rows: Source, result: Result) -> Signals:
    """Codes fill in what was missing. Bare signals keep it missing."""
    return Signals(rows, Preparing(missing=None if "codes" in result else result.settings.get("missing")))
