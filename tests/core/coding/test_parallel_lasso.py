import tracemalloc
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import sparse

import sparsecli
from sparsecli.errors import SparsecliWarning, UsageError

pytestmark = pytest.mark.parametrize(
    "way",
    [
        {"method": f"parallel-{name}", "split": split}
        for name in ("cd", "fista")
        for split in ("rows", "columns")
    ],
    ids=lambda way: "-".join(way.values()),
)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr("sparsecli.core.parallel.BLOCK_VALUES", 2000)


def flags(way):
    return [f"--{name}={value}" for name, value in way.items()]


@pytest.mark.parametrize("shape", [(200, 30), (30, 200)])
@pytest.mark.parametrize("model", [{}, {"l2": 0.3}, {"nonnegative": True}, {"missing": "nan"}])
def test_codes_meet_the_optimality_conditions(way, shape, model, planted):
    signals, atoms, _ = planted(count=3, atoms=shape[0], width=shape[1], noise=0.05)
    atoms *= np.geomspace(0.2, 5, len(atoms))[:, None]
    atoms[1], atoms[2], atoms[3], signals[1] = atoms[-1], -atoms[-1], 0, 0
    if "missing" in model:
        signals[0, ::3] = np.nan
    result = sparsecli.encode(signals, atoms, l1=0.1, tolerance=1e-9, threads=1, **way, **model)
    codes = result.codes.toarray()
    residuals = np.nan_to_num(signals - codes @ atoms)
    slopes = residuals @ atoms.T - model.get("l2", 0) * codes
    np.testing.assert_allclose(slopes[codes != 0], 0.1 * np.sign(codes[codes != 0]), atol=1e-5)
    assert (slopes if "nonnegative" in model else np.abs(slopes)).max() < 0.1 + 1e-5
    assert "nonnegative" not in model or codes.min() == 0
    np.testing.assert_allclose(result.residual_norms, np.linalg.norm(residuals, axis=1), atol=1e-12)


def test_scale_and_storage_change_nothing(way, planted):
    signals, atoms, _ = planted(count=2, atoms=150, width=40, noise=0.05, dtype=np.float32)
    atoms[np.abs(atoms) < 0.1] = 0
    exact = sparsecli.encode(signals, atoms, l1=0.1, method="lars").objective
    for scale, stored in ((1e-9, atoms), (1e9, atoms), (1, sparse.csr_array(atoms))):
        result = sparsecli.encode(scale * signals, stored, l1=0.1 * scale, threads=1, **way)
        assert result.objective / scale**2 == pytest.approx(exact, rel=1e-4)


def test_trouble_is_reported(way, planted):
    signals, atoms, _ = planted(count=2, atoms=300, width=60, noise=0.1)
    with pytest.warns(SparsecliWarning, match="2 of 2 signals did not converge"):
        sparsecli.encode(signals, atoms, l1=0.01, iterations=1, threads=1, **way)
    advised = np.median(np.abs(signals @ atoms.T).max(axis=1)) / 5
    with pytest.warns(SparsecliWarning, match=f"try --l1 {advised:.2g}$"):
        sparsecli.encode(signals, atoms, l1=99, threads=1, **way)
    with pytest.raises(UsageError, match="does not take --split"):
        sparsecli.encode(signals, atoms, l1=1, **{**way, "method": "lars"})


def test_the_dictionary_is_never_loaded_and_the_result_decodes_alone(way, run, planted, monkeypatch):
    signals, atoms, _ = planted(count=1, atoms=100, width=10_000, sparsity=2)
    np.save("x.npy", signals), np.save("d.npy", atoms)
    words = ("encode", "x.npy", "-d", "d.npy", "--l1", 0.3, *flags(way))
    monkeypatch.setattr("sparsecli.core.parallel.BLOCK_VALUES", 50_000)
    monkeypatch.setattr("sparsecli.core.coding.split.SHARED_BYTES", 400_000)
    run(*words, "-o", "kept.h5", "--threads", 3)
    for name in ("core.coding.split.LEADER_BYTES", "io.matrices.slabs.CACHED_BYTES"):
        monkeypatch.setattr(f"sparsecli.{name}", 0)
    monkeypatch.setattr("sparsecli.io.matrices.slabs.BAND_BYTES", 400_000)
    tracemalloc.start()
    run(*words, "-o", "read.h5", "--threads", 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < atoms.nbytes / 2
    kept, read = sparsecli.read_result("kept.h5"), sparsecli.read_result("read.h5")
    np.testing.assert_allclose(kept.codes.toarray(), read.codes.toarray(), atol=1e-9)
    np.testing.assert_allclose(sparsecli.decode(read), read.codes @ atoms)


def test_a_sparse_dictionary_stays_sparse_in_the_result(way, run, planted):
    signals, atoms, _ = planted(count=2, atoms=200, width=30)
    atoms[np.abs(atoms) < 0.2] = 0
    np.save("x.npy", signals)
    sparsecli.write_result("d.h5", sparsecli.Result("dictionary", {}, {"atoms": sparse.csr_array(atoms)}))
    run("encode", "x.npy", "-d", "d.h5", "--l1", 0.1, *flags(way), "-o", "first.h5")
    run("encode", "x.npy", "-d", "first.h5", "-o", "again.h5")
    assert Path("first.h5").read_bytes() == Path("again.h5").read_bytes()
    with h5py.File("first.h5") as file:
        assert len(file["atoms/data"]) == np.count_nonzero(atoms)
    np.testing.assert_array_equal(sparsecli.read_result("first.h5").atoms.toarray(), atoms)
