import csv
import resource
import time

import numpy as np
import pytest
from scipy import sparse
from scipy.io import loadmat, mmread

from sparsecli.core.arrays import dense
from sparsecli.core.source import ArraySource
from sparsecli.errors import SparsecliError, UsageError
from sparsecli.io import export
from sparsecli.io.export import check_export, export_matrix
from sparsecli.io.matrices import open_matrix

READERS = {
    ".csv": lambda path: np.loadtxt(path, delimiter=",", skiprows=1),
    ".npy": np.load,
    ".mat": lambda path: loadmat(path, spmatrix=False)["codes"],
    ".mtx": lambda path: mmread(path, spmatrix=False),
}
every_format = pytest.mark.parametrize("suffix", READERS)
both_forms = pytest.mark.parametrize("form", [np.array, sparse.csr_array])


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(export, "BLOCK_VALUES", 20)
    monkeypatch.setattr(export, "SPARSE_BLOCK_ROWS", {".mtx": 4, ".mat": 4})


@every_format
@both_forms
@pytest.mark.parametrize("dtype", ["f4", "f8", "i2", "u1", "?"])
def test_exact_round_trip(tmp_path, suffix, form, dtype):
    random = np.random.default_rng(0)
    values = random.integers(-2, 3, (10, 5)).astype(dtype)
    if values.dtype.kind == "f":
        values *= 10 ** random.uniform(-30, 30, values.shape)
    values[4:8] = 0
    path = tmp_path / f"out{suffix}"
    export_matrix(ArraySource(form(values)), path, "codes")
    back = READERS[suffix](path)
    assert sparse.issparse(back) == (form is not np.array and suffix in (".mat", ".mtx"))
    np.testing.assert_array_equal(dense(back), values)
    if suffix == ".mat" and form is not np.array:
        assert back.dtype == np.float64


@pytest.mark.parametrize("suffix", [".npy", ".mat", ".mtx"])
@both_forms
def test_no_rows(tmp_path, suffix, form):
    export_matrix(ArraySource(form(np.zeros((0, 3)))), tmp_path / f"out{suffix}", "codes")
    source = open_matrix(tmp_path / f"out{suffix}")
    assert (source.count, source.width) == (0, 3)


def test_csv_header(tmp_path):
    export_matrix(ArraySource([[1, 2]]), tmp_path / "two.csv", "codes")
    export_matrix(ArraySource([[1], [2]]), tmp_path / "one.csv", "scores")
    assert (tmp_path / "two.csv").read_text() == "codes_0,codes_1\n1,2\n"
    assert (tmp_path / "one.csv").read_text() == "scores\n1\n2\n"


def test_names_stay_text(tmp_path):
    source = ArraySource(sparse.csr_array([[1, 0], [0, 25], [3, 4]]))
    source.signal_names, source.feature_names = ["=1+1", 'é,"\n', "-1"], ["@x", ""]
    export_matrix(source, tmp_path / "out.csv", "codes")
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    assert rows == [["signal", "'@x", ""], ["'=1+1", "1", "0"], ['é,"\n', "0", "25"], ["-1", "3", "4"]]
    export_matrix(source, tmp_path / "out.mat", "codes")
    back = open_matrix(tmp_path / "out.mat")
    assert (back.signal_names, back.feature_names) == (source.signal_names, source.feature_names)


@pytest.mark.parametrize("dtype", [object, str])
def test_labels(tmp_path, dtype):
    source = ArraySource(np.zeros((2, 1)))
    source.values = np.array([["café"], ["=b"]], dtype)
    source.dtype = source.values.dtype
    for suffix in (".csv", ".npy", ".mat"):
        export_matrix(source, tmp_path / f"out{suffix}", "labels")
    assert (tmp_path / "out.csv").read_bytes() == "labels\ncafé\n'=b\n".encode()
    assert np.load(tmp_path / "out.npy").tolist() == [["café"], ["=b"]]
    assert [cell.item() for cell in loadmat(tmp_path / "out.mat")["labels"].flat] == ["café", "=b"]
    with pytest.raises(UsageError, match="cannot hold text"):
        check_export(tmp_path / "out.mtx", source)


def test_mat_holds_no_time(tmp_path):
    export_matrix(ArraySource([[1.0]]), tmp_path / "out.mat", "codes")
    assert time.strftime("%Y").encode() not in (tmp_path / "out.mat").read_bytes()


def test_refusals(tmp_path, monkeypatch):
    huge = ArraySource(np.broadcast_to(0.0, (2**20, 2**8)))
    with pytest.raises(UsageError, match=r"2 GB.*use \.npy"):
        check_export(tmp_path / "out.mat", huge)
    with pytest.raises(UsageError, match=r"\.csv, \.npy"):
        check_export(tmp_path / "out.xlsx", huge)
    monkeypatch.setattr(export, "MAT_VARIABLE_BYTES", 100)
    with pytest.raises(UsageError, match=r"use \.mtx"):
        export_matrix(ArraySource(sparse.csr_array(np.ones((5, 5)))), tmp_path / "out.mat", "codes")
    assert list(tmp_path.iterdir()) == []


@every_format
@both_forms
def test_no_room_is_an_error(tmp_path, suffix, form):
    path, limits = tmp_path / f"out{suffix}", resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(SparsecliError, match="File too large"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
        try:
            export_matrix(ArraySource(form(np.full((40, 5), 1 / 3))), path, "codes")
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == []
