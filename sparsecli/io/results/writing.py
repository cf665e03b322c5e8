"""Writing a result file: once, contiguous and in a fixed order, so that equal results are equal bytes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sparsecli.core.arrays import is_sparse
from sparsecli.core.observer import check_stop
from sparsecli.core.result import Result, Stream, to_json
from sparsecli.core.unloaded import Unloaded
from sparsecli.io.atomic import OutputFile, atomic_output
from sparsecli.io.checkpoint import Checkpoint
from sparsecli.io.hdf5 import FORMAT_VERSION
from sparsecli.io.results.spool import Spool
from sparsecli.io.results.tapes import SparseTapes, Tape, tapes_of


def write_result(
    path: str | Path,
    result: Result | Stream,
    add: Callable[[h5py.File], None] = lambda file: None,
    checkpoint: Checkpoint | None = None,
) -> dict[str, Any]:
    """Returns the summary. `add` may put more in the file."""
    path = Path(path)
    with (
        _computed(result, checkpoint or Checkpoint(path)) as whole,
        atomic_output(path) as output,
        h5py.File(output, "w") as file,
    ):
        file.attrs.update(format="sparsecli", format_version=FORMAT_VERSION, kind=whole.kind)
        file.attrs.update(
            settings=to_json(dict(sorted(whole.settings.items()))), summary=to_json(whole.summary)
        )
        for name in sorted(whole.arrays):
            value = whole.arrays[name]
            _write(file, name, tapes_of(value.rows) if isinstance(value, Unloaded) else whole[name], output)
            if name in ("atoms", "signals") and whole.patch_shape:
                file[name].attrs["patch_shape"] = whole.patch_shape
        add(file)
        check_stop()
    return dict(whole.summary)


@contextmanager
def _computed(result: Result | Stream, checkpoint: Checkpoint) -> Iterator[Result]:
    if isinstance(result, Result):
        yield result
        return
    with Spool(checkpoint, result.spans) as spool:
        for part in result.parts(skip=spool.parts):
            spool.append(part)
        yield result.finished(spool.totals, spool.columns())


def _write(group: h5py.Group, name: str, value: Any, output: OutputFile, dtype: Any = None) -> None:
    if isinstance(value, SparseTapes) or is_sparse(value):
        _write_sparse(group.create_group(name), value, output)
    elif isinstance(value, Tape):
        dataset, start = group.create_dataset(name, (value.rows, *value.row_shape), dtype or value.dtype), 0
        for block in value.blocks():
            dataset[start : start + len(block)] = block.astype(dataset.dtype, copy=False)
            start += len(block)
            output.check()
            check_stop()
    elif isinstance(value, np.ndarray | np.number) and value.dtype.kind in "biuf":
        group.create_dataset(name, data=value, dtype=dtype)
    else:  # HDF5 ends a string at a NUL
        texts = [str(text).replace("\0", "\ufffd").encode(errors="surrogateescape") for text in value]
        group.create_dataset(name, data=np.array(texts, object), dtype=h5py.string_dtype())
    output.check()


def _write_sparse(group: h5py.Group, matrix: Any, output: OutputFile) -> None:
    """As anndata does, which wants one integer type for both index arrays."""
    is_spooled = isinstance(matrix, SparseTapes)
    shape = (matrix.indptr.rows - 1, matrix.width) if is_spooled else matrix.shape
    index_type = np.int32 if max(*shape, matrix.data.rows if is_spooled else matrix.nnz) < 2**31 else np.int64
    group.attrs.update({"encoding-type": "csr_matrix", "encoding-version": "0.1.0", "shape": shape})
    _write(group, "data", matrix.data, output)
    _write(group, "indices", matrix.indices, output, index_type)
    _write(group, "indptr", matrix.indptr, output, index_type)
