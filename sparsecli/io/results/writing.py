"""Writing a result file: each byte once and in a fixed order, so that equal results are equal bytes."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from sparsecli.core.arrays import Matrix, is_sparse
from sparsecli.core.observer import check_stop
from sparsecli.core.result import Result, Stream, to_json
from sparsecli.core.unloaded import Unloaded
from sparsecli.io.atomic import atomic_output
from sparsecli.io.checkpoint import Checkpoint
from sparsecli.io.hdf5 import mark_as_ours
from sparsecli.io.output_file import OutputFile
from sparsecli.io.results.columns import Columns
from sparsecli.io.results.ledger import Ledger


def write_result(
    path: str | Path,
    result: Result | Stream,
    add: Callable[[h5py.File], None] = lambda file: None,
    checkpoint: Checkpoint | None = None,
) -> dict[str, Any]:
    """Returns the summary. `add` may put more in the file."""
    path = Path(path)
    with atomic_output(path) as output, h5py.File(output, "w") as file, ExitStack() as until_written:
        if isinstance(result, Stream):
            columns = Columns(file, output, result.spans[-1][1])
            ledger = until_written.enter_context(
                Ledger(checkpoint or Checkpoint(path), columns, result.spans)
            )
            for part in result.parts(skip=ledger.parts):
                ledger.append(part)
            columns.finish()
            result = result.finished(ledger.totals, {})
        _write_head(file, output, result)
        add(file)
        check_stop()
    return dict(result.summary)


def _write_head(file: h5py.File, output: OutputFile, result: Result) -> None:
    """All but the columns of a stream."""
    mark_as_ours(file, result.kind, result.settings)
    file.attrs["summary"] = to_json(result.summary)
    for name in sorted(result.arrays.keys() - set(file)):
        if isinstance(unloaded := result.arrays[name], Unloaded):
            blocks = (unloaded.rows.read(*span) for span in unloaded.rows.spans())
            _write_blocks(Columns(file, output, len(unloaded)), name, blocks)
        elif is_sparse(value := result[name]):
            _write_blocks(Columns(file, output, value.shape[0]), name, [value])
        elif isinstance(value, np.ndarray | np.number) and value.dtype.kind in "biuf":
            file[name] = value
        else:  # HDF5 ends a string at a NUL
            texts = [str(text).replace("\0", "\ufffd").encode(errors="surrogateescape") for text in value]
            file.create_dataset(name, data=np.array(texts, object), dtype=h5py.string_dtype())
        output.check()
    for name in ("atoms", "signals"):
        if name in file and result.patch_shape:
            file[name].attrs["patch_shape"] = result.patch_shape


def _write_blocks(columns: Columns, name: str, blocks: Iterable[Matrix]) -> None:
    for block in blocks:
        columns.append({name: block})
        check_stop()
    columns.finish()
