import fcntl

import h5py
import numpy as np
import pytest
from numpy.lib import format as npy_format
from scipy import sparse
from scipy.io import mmwrite, savemat

from sparsecli.io.hdf5 import is_ours, open_hdf5, read_text


@pytest.fixture
def write_every_format(tmp_path, write_hdf5):
    def write(values):
        np.save(tmp_path / "m.npy", values)
        savemat(tmp_path / "m.mat", {"m": values})
        mmwrite(tmp_path / "m.mtx", sparse.coo_array(values), symmetry="general")
        return [write_hdf5({"m": values}), *tmp_path.glob("m.*")]

    return write


def test_complex_values(write_every_format, assert_refused):
    for path in write_every_format(np.full((2, 3), 1j)):
        assert_refused(path, "complex values")


@pytest.mark.parametrize("kept", [0, 0.01, 0.5, 0.9])
def test_truncated_files(write_every_format, assert_refused, kept):
    for path in write_every_format(np.random.default_rng(0).random((30, 20))):
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
        assert_refused(path, "damaged or truncated")


@pytest.mark.parametrize("tail", ["2 2 1.5E", "2 2 1.5E-", "2 2", "2 2 1.5x", "2 2 1\0\0\n"])
def test_matrix_market_cut_within_its_last_line(tmp_path, assert_refused, tail):
    (tmp_path / "m.mtx").write_text(f"%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 1\n{tail}")
    assert_refused(tmp_path / "m.mtx", "damaged or truncated")


def test_absurd_sizes(tmp_path, assert_refused):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.create_dataset("m", (10**14, 64), "f4", chunks=(64, 64))
    assert_refused(tmp_path / "m.h5", "far more than it stores")
    with (tmp_path / "m.npy").open("wb") as file:
        npy_format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (10**14, 64)}
        )
    assert_refused(tmp_path / "m.npy", "header claims")
    (tmp_path / "m.mtx").write_text(f"%%MatrixMarket matrix coordinate real general\n9 9 {10**14}\n")
    assert_refused(tmp_path / "m.mtx", "GB of memory")


def test_missing_filter(tmp_path, assert_refused):
    with h5py.File(tmp_path / "m.h5", "w") as file:
        file.create_dataset("m", (4, 4), "f4", compression=499, allow_unknown_filter=True)
    assert_refused(tmp_path / "m.h5", "compression filter 499")


def test_other_files(tmp_path, write_hdf5, assert_refused):
    assert_refused(tmp_path / "absent.h5", "No such file")
    for name, pattern in [("t.csv", "read_csv"), ("t.xlsx", "read_excel"), ("t.doc", "not a matrix file")]:
        (tmp_path / name).write_text("1,2\n")
        assert_refused(tmp_path / name, pattern)
    np.save(tmp_path / "m.npy", np.array([{}]))
    assert_refused(tmp_path / "m.npy", "pickled")
    assert_refused(write_hdf5({}), "holds no matrix")
    assert_refused(write_hdf5({"m": np.ones((2,) * 5)}), "5 axes")


def test_format_version(write_hdf5, assert_refused):
    assert_refused(write_hdf5({}, {"/": {"format": "sparsecli", "format_version": 2}}), "version 2")
    with open_hdf5(write_hdf5({}, {"/": {"format": "other", "format_version": 2}})) as file:
        assert not is_ours(file)


def test_a_locked_file_opens(write_hdf5):
    path = write_hdf5({"names": ["é", ""]}, {"/": {"format": "sparsecli", "format_version": 1}})
    with path.open("rb") as holder:
        fcntl.flock(holder, fcntl.LOCK_EX)
        with open_hdf5(path) as file:
            assert is_ours(file)
            assert read_text(file["names"]) == ["é", ""]
