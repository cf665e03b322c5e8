"""Images through patches, learn-dict, encode and decode."""

import os
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import wavfile

import sparsecli


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def save(name, pixels):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(name)


def load(name):
    with Image.open(name) as image:
        return np.asarray(image)


@pytest.mark.parametrize("shape", [(8, 20), (8, 8), (9, 13), (9, 13, 3), (17, 10, 4)])
@pytest.mark.parametrize("flags", ["", "--stride 1", "--stride 3", "--stride 3 --per-channel"])
def test_exact_codes_decode_to_the_input(run, shape, flags):
    ramp = (np.arange(np.prod(shape)) * 3 % 256).astype(np.uint8).reshape(shape)
    save("in.png", ramp)
    run("encode", "in.png", "-d", "dct", "-o", "c.h5", "--max-error", 0, *flags.split())
    run("decode", "c.h5", "-o", "out.png")
    np.testing.assert_array_equal(load("out.png"), ramp)


@pytest.mark.parametrize("dtype", ["uint16", "int16", "float32", "float64"])
def test_a_stack_comes_back_as_the_kind_it_was(run, dtype):
    pages = noise(3, 10, 12, dtype=np.int16).astype(dtype)
    tifffile.imwrite("in.tif", pages, photometric="minisblack")
    run("encode", "in.tif", "-d", "haar", "-o", "c.h5", "--max-error", 0, "--patch-size", 4)
    run("decode", "c.h5", "-o", "out.tif")
    run("decode", "c.h5", "-o", "out.h5")
    assert tifffile.imread("out.tif").dtype == dtype
    np.testing.assert_allclose(tifffile.imread("out.tif"), pages, atol=0.1)
    with h5py.File("out.h5") as file:
        np.testing.assert_array_equal(file["pixels"], tifffile.imread("out.tif"))
        assert file["signals"].shape == (27, 16)


def test_a_mixed_folder_keeps_its_structure(run):
    images = {"a.png": noise(9, 9), "deep/a.png": noise(16, 8, 3)}
    for name, pixels in images.items():
        save(f"in/{name}", pixels)
    assert run("patches", "in", "-o", "p.h5", "--json").json["signals"] == 4 + 2 * 3
    run("decode", "p.h5", "-o", "out")
    for name, pixels in images.items():
        np.testing.assert_array_equal(load(f"out/{name}"), pixels)
    assert "holds 2; name a folder" in run("decode", "p.h5", "-o", "one.png", code=2).err


@pytest.mark.parametrize("cutting", ["", "--stride 3 --log1p --normalize l2", "--per-channel --no-center"])
@pytest.mark.parametrize("coding", ["", "--center --normalize sum"])
def test_codes_of_a_file_of_patches_decode_to_the_images(run, cutting, coding):
    Path("in").mkdir()
    images = {"a.png": noise(9, 13, 4), "b.png": noise(8, 20, 3)}
    for name, pixels in images.items():
        save(f"in/{name}", pixels)
    run("patches", "in", "-o", "p.h5", "--patch-size", 4, *cutting.split())
    run("encode", "p.h5", "-d", "dct", "--max-error", 0, "-o", "c.h5", *coding.split())
    run("decode", "c.h5", "-o", "signals.npy")
    np.testing.assert_allclose(np.load("signals.npy"), sparsecli.read_result("p.h5").signals, atol=1e-4)
    Path("p.h5").unlink()
    run("decode", "c.h5", "-o", "out")
    for name, pixels in images.items():
        np.testing.assert_array_equal(load(f"out/{name}"), pixels)


def test_codes_of_a_file_of_windows_decode_to_the_recording(run, samples):
    run("patches", samples / "hum.wav", "--window", 16, "--center", "-o", "p.h5")
    run("encode", "p.h5", "-d", "dct", "--max-error", 0, "--dtype", "float64", "-o", "c.h5")
    run("decode", "c.h5", "-o", "out.wav")
    np.testing.assert_array_equal(wavfile.read("out.wav")[1], wavfile.read(samples / "hum.wav")[1])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8_come_back(run):
    names = [b"caf\xe8.png", b"caf\xe9.png"]
    Path("in").mkdir()
    for name in names:
        save(f"in/{os.fsdecode(name)}", noise(8, 8))
    run("patches", "in", "-o", "p.h5")
    run("encode", "p.h5", "-d", "dct", "-o", "c.h5")
    run("export", "c.h5", "-o", "c.mat")
    for result in ("p", "c"):
        run("decode", f"{result}.h5", "-o", result)
        assert sorted(os.fsencode(path.name) for path in Path(result).iterdir()) == names


def test_patches_are_scaled_centred_and_flush(run):
    pixels = noise(5, 7, 3)
    save("in.png", pixels)
    run("patches", "in.png", "-o", "p.h5", "--patch-size", 4, "--stride", 2)
    expected = np.array([pixels[y : y + 4, x : x + 4].ravel() / 255 for y in (0, 1) for x in (0, 2, 3)])
    for result in (sparsecli.read_result("p.h5"), sparsecli.patches(pixels, patch_size=4, stride=2)):
        np.testing.assert_allclose(result.means, expected.mean(axis=1), atol=1e-6)
        np.testing.assert_allclose(result.signals + result.means[:, None], expected, atol=1e-6)


def test_a_sample_takes_an_equal_share_of_each_image():
    images = [np.full((side, side), level, np.float32) for level, side in enumerate((9, 300, 30))]
    assert np.bincount(sparsecli.patches(*images, count=204).means.astype(int)).tolist() == [4, 100, 100]


def test_a_dictionary_from_a_patch_file_centres_images_too(run, samples):
    run("learn-dict", samples / "patches.h5", "-o", "d.h5", "--atoms", 64, "--iterations", 4)
    run("encode", samples / "colour/coffee.png", "-d", "d.h5", "-o", "c.h5", "--sparsity", 10)
    run("decode", "c.h5", "-o", "out.png")
    assert np.std(load("out.png") - load(samples / "colour/coffee.png").astype(float)) < 6


def test_colour_atoms_are_drawn_in_colour_and_refuse_grey_images(run, samples):
    run("learn-dict", samples / "colour", "-o", "d.h5", "--atoms", 4, "--patch-size", 3, "--count", 500)
    run("inspect", "d.h5", "--plot", "atoms.png")
    atom = sparsecli.read_result("d.h5").atoms[0].reshape(3, 3, 3)
    np.testing.assert_allclose(
        load("atoms.png")[2:98:32, 2:98:32], 127.5 * (1 + atom / np.abs(atom).max()), atol=1
    )
    assert "is grey" in run("encode", samples / "noisy.png", "-d", "d.h5", "-o", "c.h5", code=1).err


@pytest.mark.parametrize(
    "pixels, message",
    [(np.full((20, 20), 255, np.uint8), "no usable signals"), (noise(7, 20), "smaller than a patch")],
)
def test_an_unusable_image_is_refused(run, pixels, message):
    save("in.png", pixels)
    assert message in run("learn-dict", "in.png", "-o", "d.h5", code=1).err
    assert not Path("d.h5").exists()


def test_patches_with_gaps_make_no_image(run):
    save("in.png", noise(30, 30))
    run("patches", "in.png", "-o", "p.h5", "--stride", 9)
    assert "left gaps" in run("decode", "p.h5", "-o", "out.png", code=1).err


def test_a_stored_name_cannot_leave_the_output_folder(run):
    save("in.png", noise(8, 8))
    run("patches", "in.png", "-o", "p.h5")
    with h5py.File("p.h5", "r+") as file:
        file["images/names"][0] = "../outside.png"
    run("decode", "p.h5", "-o", "out/", code=1)
    assert not Path("outside.png").exists()
