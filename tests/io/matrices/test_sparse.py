import gzip

import numpy as np
import pytest
from scipy import sparse
from scipy.io import mmwrite

from sparsecli.errors import InputError
from sparsecli.io.matrices import MatrixEntry, is_matrix_folder, list_matrices, open_matrix

VALUES = np.array([[0, 2, 0], [0, 0, 0], [5, 0, 7], [0, 1, 0]], np.int32)
CELLS, GENES = ["a", "b", "c", "d"], ["x", "y", "z"]
KINDS = ["csr", "csc", "h5sparse", "10x2", "10x3", "matlab"]


def group_of(kind, values):
    """The arrays and attributes of a file whose entry X holds `values`."""
    stored = sparse.csc_array(values) if kind in ("csc", "matlab") else sparse.csr_array(values)
    members = ("X/data", "X/ir", "X/jc") if kind == "matlab" else ("X/data", "X/indices", "X/indptr")
    index_type = np.uint64 if kind == "matlab" else np.int64
    parts = (stored.data, stored.indices.astype(index_type), stored.indptr.astype(index_type))
    arrays = dict(zip(members, parts, strict=True))
    if kind.startswith("10x"):
        genes = "X/gene_names" if kind == "10x2" else "X/features/name"
        return arrays | {"X/shape": values.shape[::-1], "X/barcodes": CELLS, genes: GENES}, {}
    attributes = {
        "h5sparse": {"h5sparse_format": "csr", "h5sparse_shape": values.shape},
        "matlab": {"MATLAB_sparse": len(values), "MATLAB_class": np.bytes_("double")},
    }
    return arrays, {"X": attributes.get(kind, {"encoding-type": f"{kind}_matrix", "shape": values.shape})}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("values", [VALUES, 0 * VALUES])
def test_groups_both_ways(write_hdf5, assert_holds, kind, values):
    path = write_hdf5(*group_of(kind, values))
    assert MatrixEntry("X", (4, 3), VALUES.dtype, True) in list_matrices(path)
    rows, columns = open_matrix(path), open_matrix(path, signals_in="columns")
    assert_holds(rows, values)
    assert_holds(columns, values.T)
    assert rows.is_sparse and isinstance(columns.read(0, 1), sparse.csr_array)
    if kind.startswith("10x"):
        assert (rows.signal_names, rows.feature_names) == (CELLS, GENES)
        assert (columns.signal_names, columns.feature_names) == (GENES, CELLS)


def test_unsorted_and_repeated_indices_become_canonical(write_hdf5):
    arrays = {"X/data": np.array([1, 2, 4], ">f4"), "X/indices": [2, 0, 2], "X/indptr": [0, 3]}
    rows = open_matrix(write_hdf5(arrays, group_of("csr", VALUES[:1])[1])).read(0, 1)
    assert (rows.indices.tolist(), rows.data.tolist()) == ([0, 2], [2, 5])


@pytest.mark.parametrize("kind", ["csr", "csc", "matlab"])
def test_fuzzed_groups_are_refused_or_sound(write_hdf5, kind):
    random, refused = np.random.default_rng(0), 0
    for _ in range(80):
        arrays, attributes = group_of(kind, VALUES)
        member = random.choice(list(arrays))
        match random.integers(4):
            case 0:
                arrays[member] = arrays[member][: random.integers(len(arrays[member]))]
            case 1:
                arrays[member] = arrays[member][:, None] + 0.5
            case _:
                wrong = random.choice([-1, 0, 1, 3, 4, 5, 2**32, 2**62], 1)
                arrays[member][random.integers(len(arrays[member]))] = wrong.astype(arrays[member].dtype)[0]
        try:
            source = open_matrix(
                write_hdf5(arrays, attributes), signals_in=random.choice(["rows", "columns"])
            )
            blocks = [source.read(start, start + 2) for start in range(0, source.count, 2)]
        except InputError:
            refused += 1
            continue
        for block in blocks:
            assert block.indptr[0] == 0 and block.indptr[-1] == len(block.data) == len(block.indices)
            assert (np.diff(block.indptr) >= 0).all()
            assert ((block.indices >= 0) & (block.indices < source.width)).all()
    assert 40 < refused < 80


@pytest.mark.parametrize("name", ["m.mtx", "m.mtx.gz"])
@pytest.mark.parametrize("form", [np.array, sparse.coo_array])
def test_matrix_market(tmp_path, assert_holds, name, form):
    with (gzip.open if name.endswith("gz") else open)(tmp_path / name, "wb") as file:
        mmwrite(file, form(VALUES))
    assert open_matrix(tmp_path / name).is_sparse == (form is not np.array)
    assert_holds(open_matrix(tmp_path / name), VALUES)
    assert_holds(open_matrix(tmp_path / name, signals_in="columns"), VALUES.T)


def test_10x_folder(tmp_path, assert_holds, assert_refused):
    assert not is_matrix_folder(tmp_path)
    assert_refused(tmp_path, "without a matrix.mtx")
    mmwrite(tmp_path / "matrix.mtx", sparse.coo_array(VALUES.T))
    (tmp_path / "barcodes.tsv").write_text("a\nb\nc\nd\n")
    (tmp_path / "features.tsv.gz").write_bytes(gzip.compress(b"1\tx\tGene\n2\ty\tGene\n3\tz\tGene\n"))
    source = open_matrix(tmp_path)
    assert is_matrix_folder(tmp_path)
    assert (source.signal_names, source.feature_names) == (CELLS, GENES)
    assert_holds(source, VALUES)
    (tmp_path / "barcodes.tsv").write_text("a\n")
    assert_refused(tmp_path, "1 names and the matrix needs 4")
