import h5py
import numpy as np
import pytest
from PIL import Image

from sparsecli import read_result


@pytest.fixture
def counts(tmp_path):
    """Documents on two topics, each with three words of its own."""
    random = np.random.default_rng(0)
    values = random.poisson(np.kron(np.eye(2), [9, 5, 3])[np.arange(40) % 2])
    with h5py.File(tmp_path / "counts.h5", "w") as file:
        file["counts"], file["words"] = values, ["oil", "barrel", "crude", "share", "offer", "stake"]
    return values


@pytest.mark.usefixtures("counts")
def test_names_preprocessing_and_coder_reach_the_other_commands(run):
    summary = run(
        "factorize", "counts.h5", "-o", "f.h5", "--rank", 2, "--feature-names", "words", "--log1p", "--json"
    )
    assert (summary.json["rank"], summary.json["method"], summary.json["converged"]) == (2, "nmf", True)
    tops = [list(words)[:3] for words in run("inspect", "f.h5", "--json").json["top_features"]]
    assert sorted(tops) == [["oil", "barrel", "crude"], ["share", "offer", "stake"]]
    run("encode", "counts.h5", "-d", "f.h5", "-o", "c.h5")
    assert np.array_equal(*(read_result(name).codes.toarray() for name in ("f.h5", "c.h5")))


def test_decode_fills_what_is_missing(run):
    np.save("x.npy", [[1, 2, 4], [2, 4, 8], [3, 6, np.nan]])
    assert "--missing nan" in run("factorize", "x.npy", "-o", "f.h5", "--rank", 1, code=1).err
    run("factorize", "x.npy", "-o", "f.h5", "--rank", 1, "--missing", "nan")
    run("decode", "f.h5", "-o", "filled.h5")
    assert read_result("filled.h5").signals[2, 2] == pytest.approx(12, abs=1e-3)


def test_images_are_one_signal_each_and_atoms_are_drawn(run, tmp_path):
    (tmp_path / "faces").mkdir()
    for number in range(6):
        pixels = np.zeros((10, 14), np.uint8)
        pixels[:, :7], pixels[:, 7:] = 40 * number, 200 - 40 * number
        Image.fromarray(pixels).save(f"faces/{number}.png")
    summary = run("factorize", "faces", "-o", "f.h5", "--rank", 2, "--json").json
    assert (summary["signals"], summary["features"]) == (6, 140)
    assert summary["relative_error"] < 1e-3
    run("inspect", "f.h5", "--plot", "atoms.png")
    assert read_result("f.h5").patch_shape == (10, 14, 1)
    run("encode", "faces", "-d", "f.h5", "-o", "c.h5")
    assert np.array_equal(*(read_result(name).codes.toarray() for name in ("f.h5", "c.h5")))
    assert run("factorize", "faces", "-o", "g.h5", "--init", "f.h5", "--json").json["rank"] == 2


@pytest.mark.usefixtures("counts")
def test_a_range_keeps_its_curve(run):
    assert (
        run("factorize", "counts.h5", "-o", "f.h5", "--rank", "1:3", "--iterations", 20, "--json").json[
            "rank"
        ]
        == 2
    )
    assert read_result("f.h5").rank_curve.shape == (3, 2)


def test_a_recording_is_cut_into_windows(run, samples):
    options = ("--rank", 4, "--window", 32, "--stride", 32, "--method", "affine", "--iterations", 5, "--json")
    summary = run("factorize", samples / "faults.wav", "-o", "f.h5", *options).json
    assert (summary["signals"], summary["features"]) == (500, 32)


def test_a_negative_value_is_placed_and_a_way_out_is_named(run, counts, tmp_path):
    scaled = counts.astype(float)
    scaled[31, 4] = -0.5
    np.save("x.npy", scaled)
    message = run("factorize", "x.npy", "-o", "f.h5", "--rank", 2, code=1).err
    assert "row 31, column 4" in message
    assert "-0.5" in message
    assert "--method affine" in message
    with h5py.File("cells.h5ad", "w") as file:
        file.attrs["encoding-type"] = "anndata"
        file["X"], file["layers/counts"], file["obsm/X_pca"] = scaled, counts, scaled[:, :2]
        file.create_group("obs"), file.create_group("var")
    assert (
        "holds layers/counts (40x6): --dataset"
        in run("factorize", "cells.h5ad", "-o", "f.h5", "--rank", 2, code=1).err
    )
    assert not (tmp_path / "f.h5").exists()
    run("factorize", "x.npy", "-o", "f.h5", "--rank", 2, "--method", "affine")


@pytest.mark.usefixtures("counts")
@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ("", 2, "--rank: is needed"),
        ("--rank 5:2", 2, "a range such as"),
        ("--rank 0", 2, "positive whole number"),
        ("--rank 7", 1, "more than the 6 features"),
        ("--rank 2:999999999", 1, "more than the 40 signals"),
        ("--rank 2 --method nmf --loss kl", 2, "use --method multiplicative"),
        ("--rank 2 --method nmf --bound minimum", 2, "does not take --bound"),
        ("--rank 2 --method hoyer", 2, "needs --atom-sparseness"),
        ("--rank 2 --l1 1 --sparsity 1", 2, "drop one"),
        ("--rank 2 --sparsity 3", 2, "more than --rank 2"),
        ("--rank 2 --center", 2, "makes values negative"),
        ("--rank 2 --whiten --missing nan", 2, "needs every entry"),
        ("--rank 2 --init counts.h5", 2, "--init has 40 atoms"),
    ],
)
def test_refusals(run, options, code, words):
    assert words in run("factorize", "counts.h5", "-o", "f.h5", *options.split(), code=code).err


@pytest.mark.parametrize("shape", [(0, 64), (5, 4)])
def test_nothing_to_factorize(run, shape):
    np.save("x.npy", np.zeros(shape))
    assert "no usable signals" in run("factorize", "x.npy", "-o", "f.h5", "--rank", 2, code=1).err
