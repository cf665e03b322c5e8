import subprocess
import sys

import h5py
import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from sparsecli.io.matrices import open_matrix

VALUES = np.arange(6.0).reshape(2, 3)


def test_preferred_entry_and_result_names(write_hdf5, assert_holds):
    names = {"signal_names": ["é", "b"], "feature_names": ["x", "y", "z"]}
    path = write_hdf5({"signals": VALUES, "atoms": VALUES + 1, **names})
    signals, atoms = open_matrix(path), open_matrix(path, prefer="atoms")
    assert_holds(signals, VALUES)
    assert_holds(atoms, VALUES + 1)
    assert (signals.signal_names, signals.feature_names) == tuple(names.values())
    assert (atoms.signal_names, atoms.feature_names) == (None, ["x", "y", "z"])


def test_rivals_are_listed(write_hdf5, assert_holds, assert_refused):
    path = write_hdf5({"X": VALUES, "g/b": VALUES.T, "g/loop": h5py.SoftLink("/"), "vector": [1, 2]})
    assert_refused(path, r"X \(2x3\), g/b \(3x2\); --dataset")
    assert_refused(path, r"no array 'c'.*vector \(2\)", dataset="c")
    assert_holds(open_matrix(path, "/g/b"), VALUES.T)


def test_vectors_scalars_and_text_do_not_compete(write_hdf5, assert_holds, assert_refused):
    path = write_hdf5({"m": VALUES, "y": [[1], [2]], "rate": 3, "terms": np.array([b"x", b"y", b"z"])})
    source = open_matrix(path, feature_names="terms")
    assert_holds(source, VALUES)
    assert source.feature_names == ["x", "y", "z"]
    assert_holds(open_matrix(path, "y"), [[1], [2]])
    assert_holds(open_matrix(path, "terms"), [["x"], ["y"], ["z"]])
    assert_refused(path, "2 names for 3 features", feature_names="y")


def test_h5ad(write_hdf5, assert_holds):
    arrays = {"X": VALUES, "raw/X": VALUES[:, :2], "obs/cell": ["a", "b"], "obs/kind/codes": [1, -1]}
    arrays |= {
        "obs/kind/categories": ["B", "T"],
        "var/_index/values": ["x", "y", "z"],
        "raw/var/id": ["p", "q"],
    }
    attributes = {"obs": {"_index": "cell"}, "var": {"_index": "_index"}, "raw/var": {"_index": "id"}}
    attributes |= {"obs/kind": {"encoding-type": "categorical"}}
    attributes |= {"var/_index": {"encoding-type": "nullable-string-array"}}
    path = write_hdf5(arrays, attributes)
    source = open_matrix(path)
    assert_holds(source, VALUES)
    assert (source.signal_names, source.feature_names) == (["a", "b"], ["x", "y", "z"])
    assert open_matrix(path, "raw/X").feature_names == ["p", "q"]
    assert_holds(open_matrix(path, "obs/kind"), [["T"], [""]])


def test_old_h5ad_keeps_tables_as_records(write_hdf5, assert_holds):
    obs = np.array([(b"a", (1, 2)), (b"b", (3, 4))], [("index", "S1"), ("p/q", "f4", 2)])
    path = write_hdf5({"X": VALUES, "obs": obs, "var": np.zeros(3, [("index", "S1")])})
    assert open_matrix(path).signal_names == ["a", "b"]
    assert_holds(open_matrix(path, "obs/p/q"), [[1, 2], [3, 4]])


@pytest.mark.parametrize("options", [{"format": "4"}, {}, {"do_compression": True}])
@pytest.mark.parametrize("form", [np.array, sparse.csc_array])
def test_matlab(tmp_path, assert_holds, options, form):
    path = tmp_path / "data.mat"
    savemat(path, {"fea": form(VALUES), "gnd": [[1.0], [2.0]], "names": ["one", "b"]}, **options)
    assert_holds(open_matrix(path), VALUES)
    assert_holds(open_matrix(path, signals_in="columns"), VALUES.T)
    assert_holds(open_matrix(path, "names"), [["one"], ["b"]])


def test_matlab_73_cell_of_text(write_hdf5, assert_holds):
    arrays = {"#refs#/a": np.array([[104], [233]], "u2"), "#refs#/b": np.array([[98]], "u2")}
    path = write_hdf5(arrays, {name: {"MATLAB_class": "char"} for name in arrays}, name="data.mat")
    with h5py.File(path, "a") as file:
        cells = file.create_dataset("c", data=[[file[name].ref for name in arrays]], dtype=h5py.ref_dtype)
        cells.attrs["MATLAB_class"] = "cell"
    assert_holds(open_matrix(path), [["hé"], ["b"]])


def test_npy_loads_no_other_reader(tmp_path):
    np.save(tmp_path / "m.npy", VALUES)
    script = (
        "import sys; from sparsecli.io.matrices import open_matrix; open_matrix(sys.argv[1]).read(0, 1); "
        "assert not {'h5py', 'scipy.io'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path / "m.npy"], check=True)
