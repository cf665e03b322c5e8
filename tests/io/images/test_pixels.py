"""Pixels are read as they display, and written back with the same values."""

import pickle

import h5py
import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from sparsecli.imaging.plane import split_samples
from sparsecli.io.images import kind_of, open_image, write_image


def samples_in(path, page=0):
    plane = open_image(path, 1e9).read(page)
    return plane.pixels if plane.alpha is None else np.dstack([plane.pixels, plane.alpha])


def independently_read(path):
    if path.suffix == ".h5":
        with h5py.File(path) as file:
            return file["pixels"][()]
    if path.suffix in (".tif", ".png"):
        return tifffile.imread(path) if path.suffix == ".tif" else imagecodecs.png_decode(path.read_bytes())
    with Image.open(path) as image:
        return np.asarray(image)


LOSSLESS = [
    *((".png", dtype, samples) for dtype in ("uint8", "uint16") for samples in (1, 2, 3, 4)),
    *(
        (suffix, dtype, samples)
        for suffix in (".tif", ".h5")
        for dtype in ("uint8", "int16", "uint32", "float16", "float32", "float64")
        for samples in (1, 2, 3, 4)
    ),
    *((suffix, "uint8", 3) for suffix in (".bmp", ".ppm", ".webp", ".jp2", ".tga", ".pcx")),
    *((suffix, "uint8", 4) for suffix in (".webp", ".jp2", ".tga")),
    (".pgm", "uint16", 1),
    (".jp2", "uint16", 1),
    (".pfm", "float32", 1),
]


@pytest.mark.parametrize(("suffix", "dtype", "count"), LOSSLESS)
def test_values_and_types_survive(tmp_path, noise, suffix, dtype, count):
    path, samples = tmp_path / f"a{suffix}", noise((7, 10, count), dtype)
    plane = split_samples(samples)
    write_image(path, kind_of(plane), [plane])
    assert_array_equal(np.atleast_3d(independently_read(path)), samples)
    assert_array_equal(samples_in(path), samples, strict=True)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".h5"])
@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 1, 1), (1, 5, 3), (5, 3, 1), (3, 4, 1), (1, 1, 4)])
def test_narrow_images_keep_their_shape(tmp_path, noise, suffix, shape):
    path, samples = tmp_path / f"a{suffix}", noise(shape)
    plane = split_samples(samples)
    write_image(path, kind_of(plane), [plane])
    assert_array_equal(samples_in(path), samples, strict=True)


def test_sixteen_bit_colour_is_not_cut(tmp_path, copy):
    values = np.tile(np.array([1000, 1001, 1002], np.uint16), (4, 6, 1))
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(values))
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(values, 2, 0), photometric="rgb", byteorder=">")
    for name in ("a.png", "a.tif"):
        assert_array_equal(independently_read(copy(tmp_path / name)), values, strict=True)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".gif", ".bmp"])
def test_a_palette_counts_as_displayed(tmp_path, suffix):
    image = Image.fromarray(np.array([[0, 1, 2]], np.uint8))
    image.putpalette([255, 255, 255, 0, 0, 0, 200, 10, 20])
    image.save(tmp_path / f"a{suffix}")
    assert samples_in(tmp_path / f"a{suffix}").tolist() == [[[255, 255, 255], [0, 0, 0], [200, 10, 20]]]


def test_a_transparent_colour_becomes_alpha(tmp_path):
    Image.fromarray(np.array([[5, 6]], np.uint8)).save(tmp_path / "a.png", transparency=6)
    assert samples_in(tmp_path / "a.png").tolist() == [[[5, 255], [6, 0]]]


@pytest.mark.parametrize(
    ("stored", "options", "displayed"),
    [
        (np.array([[0, 55]], np.uint8), {"photometric": "miniswhite"}, [[[255], [200]]]),
        (np.array([[False, True]]), {"photometric": "miniswhite"}, [[[255], [0]]]),
        (np.array([[[255, 0, 55, 0]]], np.uint8), {"photometric": "separated"}, [[[0, 255, 200]]]),
        (
            np.array([[[10, 20, 0, 51]]], np.uint8),
            {"photometric": "rgb", "extrasamples": ["assocalpha"]},
            [[[50, 100, 0, 51]]],
        ),
    ],
)
def test_tiff_samples_count_as_displayed(tmp_path, stored, options, displayed):
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    assert samples_in(tmp_path / "a.tif").tolist() == displayed


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_image_is_read_upright_and_stays_so(tmp_path, noise, copy, suffix, orientation):
    path, exif = tmp_path / f"a{suffix}", Image.Exif()
    exif[274] = orientation
    Image.fromarray(noise((6, 9, 3))).save(path, exif=exif)
    with Image.open(path) as original, Image.open(copy(path, ".png")) as written:
        displayed = np.asarray(ImageOps.exif_transpose(original))
        assert_array_equal(np.asarray(ImageOps.exif_transpose(written)), displayed)
    assert_array_equal(samples_in(path), displayed)


def test_a_camera_preview_is_no_page(tmp_path, noise):
    preview = Image.fromarray(noise((4, 4, 3)))
    Image.fromarray(noise((16, 24, 3))).save(
        tmp_path / "a.jpg", "MPO", save_all=True, append_images=[preview]
    )
    assert [page.shape for page in open_image(tmp_path / "a.jpg", 1e9).kind.pages] == [(16, 24, 3)]


def test_the_content_decides_the_format(tmp_path, noise):
    Image.fromarray(values := noise((4, 5, 3))).save(tmp_path / "a.jpg", "PNG")
    assert_array_equal(samples_in(tmp_path / "a.jpg"), values)


@pytest.mark.parametrize(
    ("shape", "pages"), [((6, 5), 1), ((6, 5, 3), 1), ((3, 6, 5), 3), ((2, 2, 6, 5, 4), 4)]
)
def test_pixels_from_another_programs_hdf5(tmp_path, noise, shape, pages):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["pixels"] = (values := noise(shape, "uint16")).astype(">u2")
    read = [samples_in(tmp_path / "a.h5", page) for page in range(pages)]
    assert_array_equal(read, values.reshape(pages, 6, 5, -1), strict=True)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".h5", ".bmp"])
def test_an_open_image_pickles_and_rewrites_to_the_same_bytes(tmp_path, noise, copy, suffix):
    path, plane = tmp_path / f"a{suffix}", split_samples(noise((4, 5, 3)))
    write_image(path, kind_of(plane), [plane])
    assert_array_equal(pickle.loads(pickle.dumps(open_image(path, 1e9))).read(0).pixels, plane.pixels)
    assert copy(copy(path)).read_bytes() == copy(path).read_bytes()
