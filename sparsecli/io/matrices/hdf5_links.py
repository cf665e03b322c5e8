"""The other files that an HDF5 file takes values from."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import h5py

from sparsecli.errors import InputError
from sparsecli.io.hdf5 import open_hdf5
from sparsecli.io.matrices.failures import reading
from sparsecli.io.matrices.formats import is_hdf5
from sparsecli.io.matrices.hdf5_slabs import virtual_source


def files_behind(path: Path) -> set[Path]:
    """Behind its external links and its virtual and external datasets, and behind theirs."""
    found: set[Path] = set()
    waiting = [path]
    while waiting:
        for target in {target.resolve() for target in _targets(waiting.pop())} - found:
            found.add(target)
            waiting.append(target)
    return found


def _targets(path: Path) -> Iterator[Path]:
    if not (path.is_file() and is_hdf5(path)):
        return
    with reading(path), open_hdf5(path) as file:
        names: list[str] = []
        file.visit_links(names.append)
        for node in map(file.get, names):
            if node is not None:
                yield Path(node.file.filename)
            if isinstance(node, h5py.Dataset):
                yield from (Path(part) for part, _, _ in node.external or ())
                parts = node.virtual_sources() if node.is_virtual else ()
                for target in {part.file_name for part in parts} - {"."}:
                    with suppress(InputError):  # reading refuses a missing one, if it is wanted
                        yield virtual_source(path, target, node.name)
