"""One command's result given to another, and options that are easily mistaken."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import savemat, wavfile

import sparsecli
from sparsecli import read_result

QUICK = ("--atoms", 4, "--iterations", 1)
CLASSIFY = ("classify", "x.npy", "--train", "x.npy", "--method", "crc", "-o", "labels.h5", "--json")
SPECIES = ["cat, wild", "dog"] * 10


@pytest.fixture(autouse=True)
def pixels(tmp_path):
    random = np.random.default_rng(0)
    np.save(tmp_path / "x.npy", random.standard_normal((20, 16)))
    np.save(tmp_path / "y.npy", np.arange(20) % 2)
    pixels = random.integers(100, 200, (16, 16), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    return pixels


def test_switching_an_option_off_replaces_the_stored_coder(run):
    run("learn-dict", "x.npy", "-o", "d.h5", "--nonnegative", *QUICK)
    run("encode", "x.npy", "-d", "d.h5", "-o", "c.h5", "--no-nonnegative")
    assert read_result("c.h5").codes.min() < 0


@pytest.mark.parametrize("command", [("encode", "-d", "dct"), ("learn-dict", *QUICK)])
def test_an_error_bound_in_pixel_units_is_reported_with_one_that_works(run, command):
    (warning,) = run(*command, "a.png", "-o", "c.h5", "--max-error", 25, "--json").json["warnings"]
    assert "leaves nearly every code empty" in warning
    assert run(*command, "a.png", "-o", "c.h5", *warning.split()[-2:], "--json").json["mean_nonzeros"] > 1


@pytest.mark.parametrize(
    "words, message",
    [
        ("encode x.npy -d dct --l2 1", "--l2: needs --l1"),
        ("learn-dict x.npy --coder fista", "--coder fista: needs a penalty; give --l1\n"),
        ("learn-dict x.npy --coder omp --l1 1", "--coder omp: does not take --l1; use --coder lars"),
        ("encode x.npy -d bior2.2", "bior2.2: is no file and no built-in family"),
        ("encode x.npy -d dct,haar", "is no file and no built-in family"),
    ],
)
def test_a_message_names_what_was_typed(run, words, message):
    assert message in run(*words.split(), "-o", "c.h5", code=2).err


@pytest.mark.parametrize("name", ["-", "out/", "codes.h5ad", "codes.npz", "job.toml", "codes.bmp"])
def test_a_result_is_not_written_under_a_misleading_name(run, name):
    run("encode", "x.npy", "-d", "dct", "-o", name, code=2)
    assert not Path(name).exists()


def test_labels_are_neither_atoms_nor_signals(run):
    run(*CLASSIFY, "--labels", "y.npy")
    assert "holds labels, not atoms" in run("denoise", "a.png", "-d", "labels.h5", "-o", "b.png", code=1).err
    patches = ("patches", "labels.h5", "-o", "p.h5")
    assert "holds labels, not signals" in run(*patches, code=1).err
    assert run(*patches, "--dataset", "class_residuals", "--json").json["features"] == 2


def test_a_dictionary_among_several_matrices_gets_a_remedy_that_works(run):
    savemat("d.mat", {"D": np.eye(16), "X": np.eye(3)})
    assert "name the dictionary 'atoms'" in run("encode", "x.npy", "-d", "d.mat", "-o", "c.h5", code=1).err
    savemat("d.mat", {"atoms": np.eye(16), "X": np.eye(3)})
    run("encode", "x.npy", "-d", "d.mat", "-o", "c.h5")


@pytest.mark.parametrize("command", ["encode", "denoise"])
def test_atoms_of_recordings_are_refused_for_images(run, command):
    run("learn-dict", "y.npy", "--window", 4, "-o", "d.h5", "--atoms", 2)
    assert "is for recordings" in run(command, "a.png", "-d", "d.h5", "-o", "c.h5", code=1).err


def test_factors_of_a_stack_of_pictures_code_an_image_with_its_brightness(run, pixels):
    np.save("stack.npy", np.stack([pixels, pixels.T]))
    run("factorize", "stack.npy", "--rank", 2, "-o", "f.h5")
    run("encode", "a.png", "-d", "f.h5", "-o", "c.h5")
    run("decode", "c.h5", "-o", "b.png")
    assert np.array_equal(Image.open("b.png"), pixels)


def test_encode_says_when_it_cannot_repeat_the_codes_of_factors(run):
    np.save("x.npy", np.abs(np.load("x.npy")))
    run("factorize", "x.npy", "--rank", 2, "--code-sparseness", 0.3, "-o", "f.h5")
    assert "tied its codes together" in run("encode", "x.npy", "-d", "f.h5", "-o", "c.h5").err


def test_patches_are_drawn_as_atoms_are(run):
    run("patches", "a.png", "-o", "p.h5")
    np.save("p.npy", read_result("p.h5")["signals"])
    run("inspect", "p.h5", "--plot", "patches.png")
    run("inspect", "p.npy", "--plot", "atoms.png")
    assert np.array_equal(Image.open("patches.png"), Image.open("atoms.png"))


@pytest.mark.parametrize(
    "name, header, line",
    [
        ("typed.txt", "", "{label} \r\n"),
        ("column.csv", "species\n", '"{label}"\n'),
        ("r.csv", '"","x"\n', '"{row}","{label}"\n'),
        ("table.tsv", "\ufeffsignal\tlabels\tnote\n", "s{row}\t{label}\t\n"),
    ],
)
def test_labels_are_read_as_people_save_them(run, name, header, line):
    lines = (line.format(row=row, label=label) for row, label in enumerate(SPECIES))
    Path(name).write_bytes((header + "".join(lines)).encode())
    run(*CLASSIFY, "--labels", name, "--l2", 1e-6)
    assert read_result("labels.h5")["classes"] == SPECIES[:2]


@pytest.mark.parametrize(
    "text, message",
    [(b"1,a\n2,b\n" * 10, "has 2 columns"), (b"a\n\n" + b"b\n" * 18, "line 2"), (b"\xe9\nb\n" * 10, "UTF-8")],
)
def test_an_unclear_table_of_labels_is_refused(run, text, message):
    Path("y.csv").write_bytes(text)
    assert message in run(*CLASSIFY, "--labels", "y.csv", code=1).err


def test_true_labels_that_match_no_class_are_reported(run):
    np.savetxt("y.txt", np.load("y.npy"))
    assert "no true label" in run(*CLASSIFY, "--labels", "y.npy", "--true-labels", "y.txt").err


def test_a_column_of_an_h5ad_is_found_by_its_own_name(run):
    with h5py.File("cells.h5ad", "w") as file:
        file.update({"X": np.eye(4), "obs/kind/codes": [0, 1, 1, 0], "obs/kind/categories": ["B", "T"]})
    ran = run("classify", "cells.h5ad", "--train", "cells.h5ad", "--labels", "kind", "-o", "l.h5", "--json")
    assert ran.json["accuracy"] == 1
    assert read_result("l.h5")["labels"] == ["B", "T", "T", "B"]


def test_a_pandas_table_keeps_its_names_and_loses_no_column(run):
    with h5py.File("frame.h5", "w") as file:
        file.update({"df/block0_values": np.ones((5, 2)), "df/block0_items": [b"mass", b"span"]})
    run("patches", "frame.h5", "-o", "p.h5")
    assert read_result("p.h5")["feature_names"] == ["mass", "span"]
    with h5py.File("frame.h5", "a") as file:
        file["df/block1_values"] = np.ones((5, 1), int)
    assert "split its columns by type" in run("patches", "frame.h5", "-o", "p.h5", code=1).err


def test_exports_name_their_atoms_and_classes(run):
    run("encode", "x.npy", "-d", "dct", "-o", "c.h5")
    run(*CLASSIFY, "--labels", "y.npy")
    for file, what, line, start in [
        ("c.h5", "codes", 0, "dct:0,dct:1,"),
        ("c.h5", "atoms", 2, "dct:1,"),
        ("labels.h5", "class_residuals", 0, "0,1"),
    ]:
        run("export", file, "--what", what, "-o", "table.csv")
        assert Path("table.csv").read_text().splitlines()[line].startswith(start)


def test_patches_with_missing_values_decode_with_them(run, pixels):
    holed = np.where(np.eye(16), np.nan, pixels).astype(np.float32)
    Image.fromarray(holed).save("holed.tif")
    run("patches", "holed.tif", "--missing", "nan", "-o", "p.h5")
    run("decode", "p.h5", "-o", "back.tif")
    run("decode", "p.h5", "-o", "back.h5")
    for back in (tifffile.imread("back.tif"), read_result("back.h5")["pixels"]):
        np.testing.assert_allclose(back, holed, rtol=1e-5)


def test_python_refuses_paths_and_palette_indices(tmp_path, pixels):
    for signals, atoms in ((tmp_path / "x.npy", "dct"), (pixels, str(tmp_path / "x.npy"))):
        with pytest.raises(sparsecli.InputError, match="is a path"):
            sparsecli.encode(signals, atoms)
    with pytest.raises(sparsecli.InputError, match="mode P"):
        sparsecli.denoise(Image.fromarray(pixels).quantize(8))


@pytest.mark.parametrize("option", ["--init", "--base"])
def test_the_patch_size_shapes_the_bases_of_a_learner(run, option):
    run("learn-dict", "x.npy", option, "dct", "--patch-size", 16, "--iterations", 1, "-o", "d.h5")
    assert read_result("d.h5").patch_shape == (1, 16, 1)


@pytest.mark.parametrize(
    "words, wanted",
    [
        ("denoise --sigma 3", {"sigma": 3, "method": "nonlocal", "seed": 0}),
        ("inpaint --mask a.png --mask-marks dark --effort fast", {"effort": "fast", "mask_marks": "dark"}),
        ("upscale --seed 2", {"scale": 2, "seed": 2}),
    ],
)
def test_an_image_in_hdf5_records_its_settings(run, pixels, words, wanted):
    Image.fromarray(np.where(np.eye(16), 0, pixels).astype(np.uint8)).save("a.png")
    run(*words.split(), "a.png", "-o", "b.h5")
    assert read_result("b.h5").settings.items() >= {"version": sparsecli.__version__, **wanted}.items()


def test_codes_given_for_an_image_are_sent_to_decode(run):
    run("encode", "a.png", "-d", "dct", "-o", "c.h5")
    error = run("denoise", "c.h5", "-o", "b.png", code=1).err
    assert error.startswith("sparsecli: c.h5: has no dataset /pixels; `decode`")
    run("denoise", "a.png", "-o", "b.png", "--checkpoint-every", 5, code=2)


def test_a_closed_error_stream_does_not_fail_the_job(run, monkeypatch):
    monkeypatch.setattr("sys.stderr", None)
    assert run("patches", "x.npy", "-o", "p.h5", "--json").json["signals"] == 20


@pytest.mark.parametrize("steps", ["--no-center", "--normalize l2", "--log1p"])
def test_a_dictionary_from_patches_prepares_images_as_they_were(run, steps):
    run("patches", "a.png", "--patch-size", 4, *steps.split(), "-o", "p.h5")
    run("learn-dict", "p.h5", "-o", "d.h5", *QUICK)
    for command, path in (("encode", "residual_norms"), ("detect", "scores")):
        run(command, "p.h5", "-d", "d.h5", "-o", "direct.h5")
        run(command, "a.png", "-d", "d.h5", "-o", "cut.h5")
        np.testing.assert_allclose(read_result("cut.h5")[path], read_result("direct.h5")[path], atol=1e-5)


@pytest.mark.parametrize("words", ["a.png", "a.wav --window 16"])
def test_decoding_into_the_folder_of_the_originals_spares_them(run, pixels, words):
    wavfile.write("a.wav", 8000, pixels.ravel())
    original = Path(words.split()[0])
    before = original.read_bytes()
    for coding in ("--max-error 0", "--sparsity 2"):
        run("encode", *words.split(), "-d", "dct", *coding.split(), "-o", "c.h5")
        run("decode", "c.h5", "-o", f"{coding[2]}/")
        run("decode", "c.h5", "-o", f"{coding[2]}/")
    assert "is the original" in run("decode", "c.h5", "-o", ".", code=2).err
    assert original.read_bytes() == before
