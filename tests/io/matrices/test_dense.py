import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest

from sparsecli.errors import InputError
from sparsecli.io.matrices import open_matrix, slabs
from sparsecli.io.matrices.hdf5_slabs import DecodedSlabs

VALUES = np.arange(11 * 7).reshape(11, 7)


def save(folder, layout, values):
    if layout in ("npy", "fortran"):
        np.save(folder / "data.npy", np.asarray(values, order="F" if layout == "fortran" else "C"))
        return folder / "data.npy"
    options = {"chunks": (4, *[2] * (values.ndim - 1)), "compression": "gzip"} if layout == "gzip" else {}
    with h5py.File(folder / "data.any", "w", userblock_size=512) as file:
        stored = file.create_dataset("m", data=values.T if layout == "matlab" else values, **options)
        if layout == "matlab":
            stored.attrs["MATLAB_class"] = np.bytes_("double")
    return folder / "data.any"


every_layout = pytest.mark.parametrize("layout", ["npy", "fortran", "contiguous", "gzip", "matlab"])


@every_layout
@pytest.mark.parametrize("dtype", ["u1", ">f4", "f8", "?"])
def test_values_and_type_both_ways(tmp_path, assert_holds, monkeypatch, layout, dtype):
    monkeypatch.setattr(slabs, "READ_BYTES", 1)
    monkeypatch.setattr(slabs, "RUN_BYTES", 16)  # several bands even in a small file
    values = VALUES.astype(dtype)
    path = save(tmp_path, layout, values)
    assert open_matrix(path).dtype == np.dtype(dtype).newbyteorder("=")
    assert_holds(open_matrix(path), values)
    assert_holds(open_matrix(path, signals_in="columns"), values.T)


@every_layout
def test_stack_of_patches(tmp_path, assert_holds, layout):
    values = np.arange(120.0).reshape(5, 4, 2, 3)
    path = save(tmp_path, layout, values)
    rows, columns = open_matrix(path), open_matrix(path, signals_in="columns")
    assert (rows.patch_shape, columns.patch_shape) == ((4, 2, 3), (5, 4, 2))
    assert_holds(rows, values.reshape(5, 24))
    assert_holds(columns, values.reshape(40, 3).T)
    assert open_matrix(save(tmp_path, layout, values[..., 0])).patch_shape == (4, 2, 1)


@pytest.mark.parametrize("layout", ["npy", "contiguous"])
def test_empty_matrix_and_vector(tmp_path, assert_holds, layout):
    source = open_matrix(save(tmp_path, layout, np.zeros((0, 64))))
    assert (source.count, source.read(0, 0).shape) == (0, (0, 64))
    path = save(tmp_path, layout, np.arange(3))
    assert_holds(open_matrix(path), [[0, 1, 2]])
    assert_holds(open_matrix(path, signals_in="columns"), [[0], [1], [2]])


def test_patch_shape_attribute(write_hdf5):
    path = write_hdf5({"m": np.ones((2, 12))}, {"m": {"patch_shape": [2, 2, 3]}})
    assert open_matrix(path).patch_shape == (2, 2, 3)
    assert open_matrix(path, signals_in="columns").patch_shape is None


@pytest.mark.parametrize(("signals_in", "chunk_rows"), [("rows", 40), ("columns", 25)])
def test_small_reads_decode_each_chunk_once(tmp_path, monkeypatch, signals_in, chunk_rows):
    values = np.arange(10_000).reshape(100, 100)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file.create_dataset("m", data=values, chunks=(40, 25), compression="gzip")
    fetched, fetch = [], DecodedSlabs.fetch
    monkeypatch.setattr(DecodedSlabs, "fetch", lambda *call: fetched.append(call[1]) or fetch(*call))
    source = open_matrix(tmp_path / "data.h5", signals_in=signals_in)
    with ThreadPoolExecutor(3) as pool:
        pieces = list(pool.map(lambda start: source.read(start, start + 7), range(0, 100, 7)))
    np.testing.assert_array_equal(np.concatenate(pieces), values if signals_in == "rows" else values.T)
    assert source.chunk_rows == chunk_rows
    assert sorted(fetched) == list(range(0, 100, chunk_rows))


@every_layout
def test_source_holds_no_descriptor_and_no_values(tmp_path, layout):
    path = save(tmp_path, layout, np.ones((200, 20)))
    before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    source = open_matrix(path)
    source.read(1, 2)
    assert len(os.listdir("/dev/fd")) == before  # noqa: PTH208
    assert len(pickle.dumps(source)) < 2000


def test_file_replaced_under_a_source(tmp_path):
    source = open_matrix(save(tmp_path, "npy", VALUES))
    save(tmp_path, "npy", VALUES[:5])
    with pytest.raises(InputError, match="changed while"):
        source.read(0, 2)


def test_virtual_dataset(tmp_path, write_hdf5, assert_holds, assert_refused):
    part = write_hdf5({"m": VALUES}, name="part.h5")
    layout = h5py.VirtualLayout(VALUES.shape, VALUES.dtype)
    layout[:] = h5py.VirtualSource("part.h5", "m", VALUES.shape)
    with h5py.File(tmp_path / "whole.h5", "w") as file:
        file.create_virtual_dataset("m", layout)
    assert_holds(open_matrix(tmp_path / "whole.h5"), VALUES)
    write_hdf5({"other": VALUES}, name="part.h5")
    assert_refused(tmp_path / "whole.h5", "part.h5:m, which is missing")
    part.unlink()
    assert_refused(tmp_path / "whole.h5", "part.h5, which is missing")


def test_external_link(write_hdf5, assert_holds, assert_refused):
    part = write_hdf5({"m": VALUES}, name="part.h5")
    path = write_hdf5({"linked": h5py.ExternalLink("part.h5", "m"), "own": VALUES.T})
    assert_holds(open_matrix(path, "linked"), VALUES)
    part.unlink()
    assert_refused(path, "part.h5:m, which is missing")
    assert_refused(path, "part.h5:m, which is missing", dataset="linked")
    assert_holds(open_matrix(path, "own"), VALUES.T)
