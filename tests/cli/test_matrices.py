"""learn-dict, encode, decode, export and inspect on matrix files."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy import io, sparse

import sparsecli


def stored_codes(path):
    with h5py.File(path) as file:
        group = file["codes"]
        assert group["indices"].dtype == group["indptr"].dtype
        assert (group.attrs["encoding-type"], group.attrs["encoding-version"]) == ("csr_matrix", "0.1.0")
        parts = tuple(group[name][:] for name in ("data", "indices", "indptr"))
        return sparse.csr_array(parts, shape=tuple(group.attrs["shape"])).toarray()


@pytest.fixture
def signals(tmp_path, planted):
    values, atoms, _ = planted(300, noise=0.05)
    np.save(tmp_path / "x.npy", values + 3)
    np.save(tmp_path / "atoms.npy", atoms)
    return values + 3


def test_the_result_file_holds_what_the_summary_says(run, signals):
    summary = run("encode", "x.npy", "-d", "atoms.npy", "-o", "c.h5", "--l1", 0.3, "--json").json
    codes = stored_codes("c.h5")
    with h5py.File("c.h5") as file:
        assert (file.attrs["format"], file.attrs["format_version"], file.attrs["kind"]) == (
            "sparsecli",
            1,
            "codes",
        )
        assert json.loads(file.attrs["settings"])["l1"] == 0.3
        assert "means" not in file
        norms = np.linalg.norm(signals - codes @ file["atoms"][:], axis=1)
        np.testing.assert_allclose(file["residual_norms"], norms)
    assert summary["objective"] == pytest.approx((norms**2 / 2 + 0.3 * np.abs(codes).sum(axis=1)).mean())
    assert summary["relative_error"] == pytest.approx(np.linalg.norm(norms) / np.linalg.norm(signals))
    assert summary["mean_nonzeros"] == pytest.approx(np.count_nonzero(codes) / 300)


def test_encode_follows_the_dictionary_until_a_coding_option_is_given(run, signals):
    run(
        "learn-dict",
        "x.npy",
        "-o",
        "d.h5",
        "--atoms",
        20,
        "--l1",
        0.1,
        "--l2",
        0.01,
        "--center",
        "--iterations",
        2,
    )
    run("encode", "x.npy", "-d", "d.h5", "-o", "c.h5")
    expected = sparsecli.encode(
        signals - signals.mean(axis=1, keepdims=True), sparsecli.read_result("d.h5").atoms, l1=0.1, l2=0.01
    )
    np.testing.assert_allclose(stored_codes("c.h5"), expected.codes.toarray(), atol=1e-9)
    run("encode", "x.npy", "-d", "c.h5", "-o", "c2.h5", "--sparsity", 2)
    settings = sparsecli.read_result("c2.h5").settings
    assert (settings["center"], settings["coder"]) == (True, {"method": "forward", "sparsity": 2})


@pytest.mark.parametrize("flags", ["", "--center", "--normalize l2", "--center --normalize sum --log1p"])
def test_decode_undoes_the_preprocessing(run, signals, flags):
    run("encode", "x.npy", "-d", "dct", "-o", "c.h5", "--max-error", 0, *flags.split())
    run("decode", "c.h5", "-o", "back.h5")
    run("decode", "c.h5", "-o", "back.npy")
    with h5py.File("back.h5") as file:
        np.testing.assert_allclose(file["signals"], signals)
    np.testing.assert_allclose(np.load("back.npy"), signals)
    np.testing.assert_allclose(sparsecli.decode(sparsecli.read_result("c.h5")), signals)


def test_equal_integers_give_equal_codes_however_they_are_stored(run):
    values = np.random.default_rng(0).integers(0, 256, (50, 16))
    for name, dtype in (("a", "u1"), ("b", ">f4"), ("c", "f8")):
        np.save(f"{name}.npy", values.astype(dtype))
        run("encode", f"{name}.npy", "-d", "dct+haar", "-o", f"{name}.h5")
    io.mmwrite("d.mtx", sparse.coo_array(values))
    run("encode", "d.mtx", "-d", "dct+haar", "-o", "d.h5", "--dtype", "float32")
    assert Path("a.h5").read_bytes() == Path("b.h5").read_bytes() == Path("d.h5").read_bytes()
    np.testing.assert_allclose(stored_codes("a.h5"), stored_codes("c.h5"), rtol=1e-4)


@pytest.mark.parametrize("command", ["encode -d dct", "learn-dict --count 100"])
@pytest.mark.parametrize("value, word", [(np.nan, "NaN"), (np.inf, "infinite")])
def test_one_bad_value_in_a_million_rows_is_located(run, command, value, word):
    values = np.ones((1_000_000, 4), np.float32)
    values[876_543, 2] = value
    np.save("x.npy", values)
    assert (
        f"row 876543, column 2 (counting from 0): is {word}"
        in run(*command.split(), "x.npy", "-o", "out.h5", code=1).err
    )
    assert [path.name for path in Path().iterdir()] == ["x.npy"]


def test_missing_entries_are_filled_by_decode(run, planted):
    values, atoms, _ = planted(50, 40, 20, sparsity=2)
    np.save("x.npy", np.where(np.random.default_rng(1).random(values.shape) < 0.2, np.nan, values))
    np.save("atoms.npy", atoms)
    run("encode", "x.npy", "-d", "atoms.npy", "-o", "c.h5", "--missing", "nan", "--sparsity", 4)
    run("decode", "c.h5", "-o", "back.npy")
    np.testing.assert_allclose(np.load("back.npy"), values, atol=1e-9)


def test_a_dictionary_of_another_width_is_refused_with_a_hint(run, signals):
    np.save("turned.npy", np.load("atoms.npy").T)
    error = run("encode", "x.npy", "-d", "turned.npy", "-o", "c.h5", code=1).err
    assert "32 features but the signals have 16; its transpose would fit" in error


def test_features_in_another_order_are_refused(run, signals):
    for name, step in (("a.h5", 1), ("b.h5", -1)):
        with h5py.File(name, "w") as file:
            file["x"], file["genes"] = signals, [f"gene{number}" for number in range(16)][::step]
    run("learn-dict", "a.h5", "-o", "d.h5", "--atoms", 3, "--feature-names", "genes")
    error = run("encode", "b.h5", "-d", "d.h5", "-o", "c.h5", "--feature-names", "genes", code=1).err
    assert "has the feature 'gene0' where" in error
    top = run("inspect", "d.h5", "--json").json["top_features"][0]
    assert next(iter(top)) == f"gene{np.abs(sparsecli.read_result('d.h5').atoms[0]).argmax()}"


def test_the_advised_penalty_leaves_codes(run, signals):
    ran = run("encode", "x.npy", "-d", "atoms.npy", "-o", "c.h5", "--l1", 1e3, "--json")
    assert ran.err == f"sparsecli: warning: {ran.json['warnings'][0]}\n"
    again = run("encode", "x.npy", "-d", "atoms.npy", "-o", "c.h5", "--l1", ran.err.split()[-1], "--json")
    assert again.json["mean_nonzeros"] > 1
    assert again.err == ""


def test_an_input_or_a_foreign_file_is_never_replaced(run, signals):
    run("learn-dict", "x.npy", "-o", "d.h5", "--atoms", 2)
    Path("link.h5").symlink_to("d.h5")
    h5py.File("foreign.h5", "w").close()
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "is also an input" in run("encode", "x.npy", "-d", "d.h5", "-o", "link.h5", code=2).err
    assert "did not write" in run("encode", "x.npy", "-d", "d.h5", "-o", "foreign.h5", code=1).err
    assert "folder does not exist" in run("encode", "x.npy", "-d", "d.h5", "-o", "no/c.h5", code=1).err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_export_writes_any_array(run, signals):
    run("encode", "x.npy", "x.npy", "-d", "atoms.npy", "-o", "c.h5")
    run("export", "c.h5", "-o", "codes.mtx")
    run("export", "c.h5", "--what", "atoms", "-o", "atoms.mat")
    run("export", "c.h5", "--what", "residual_norms", "-o", "norms.csv")
    np.testing.assert_array_equal(io.mmread("codes.mtx").toarray(), stored_codes("c.h5"))
    np.testing.assert_array_equal(io.loadmat("atoms.mat")["atoms"], np.load("atoms.npy"))
    np.testing.assert_array_equal(
        np.loadtxt("norms.csv", skiprows=1), sparsecli.read_result("c.h5").residual_norms
    )
    assert "one of atoms, codes" in run("export", "c.h5", "--what", "history", "-o", "h.csv", code=1).err


def test_inspect_gives_the_recovery_bounds_of_spikes_and_a_hadamard_basis(run):
    from scipy.linalg import hadamard

    np.save("atoms.npy", np.vstack([np.eye(64), 3 * hadamard(64)]))
    facts = run("inspect", "atoms.npy", "--json").json
    assert (facts["coherence"], facts["spark_at_least"], facts["guaranteed_sparsity"]) == (0.125, 9, 4)
    assert [sparsecli.inspect(np.eye(5))[name] for name in ("spark_at_least", "guaranteed_sparsity")] == [
        6,
        5,
    ]
    assert sparsecli.inspect(np.ones((2, 3)))["guaranteed_sparsity"] == 0


def test_inspect_counts_the_use_of_each_atom_and_draws(run, signals):
    run("learn-dict", "x.npy", "-o", "d.h5", "--atoms", 9, "--iterations", 3)
    run("encode", "x.npy", "-d", "d.h5", "-o", "c.h5")
    usage = np.count_nonzero(stored_codes("c.h5"), axis=0)
    assert run("inspect", "c.h5", "--json").json["atom_usage"] == usage.tolist()
    assert f"{usage.argmax():<6}used by {usage.max()}" in run("inspect", "c.h5").out
    run("inspect", "d.h5", "--plot", "history.png", "--what", "history")
    np.save("lines.npy", signals[:5, :15])
    run("inspect", "lines.npy", "--plot", "lines.png")
    for name in ("history.png", "lines.png"):
        with Image.open(name) as picture:
            assert 0.5 < (np.asarray(picture.convert("L")) == 255).mean() < 1
