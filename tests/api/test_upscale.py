from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sparsecli
from sparsecli import InputError, UsageError, learn_dict, upscale
from sparsecli.imaging.upscaling import enlarging

SAMPLES = Path(__file__).parents[2] / "sample_data"


def photo(name):
    return np.asarray(Image.open(SAMPLES / f"{name}.png"))


def bicubic(image, factor):
    size = [round(length * factor) for length in image.shape[1::-1]]
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))


def gain(enlarged, sharp, scale):
    """In dB, on bicubic enlargement."""
    smooth = bicubic(bicubic(sharp, 1 / scale), scale)
    errors = [np.mean((image.astype(float) - sharp) ** 2) for image in (smooth, enlarged)]
    return 10 * np.log10(errors[0] / errors[1])


def learned(scale, **options):
    photos = [photo(name) for name in ("colour/astronaut", "colour/coffee", "grey/coins")]
    return learn_dict(photos, scale=scale, **{"count": 60_000, "iterations": 1, **options})


@pytest.fixture(scope="module")
def x2():
    return learned(2)


@pytest.fixture(scope="module")
def camera():
    return photo("grey/camera")[:240, :240]


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_every_way_beats_back_projection_alone(camera, scale):
    low, dictionary = bicubic(camera, 1 / scale), learned(scale)
    silent = replace(dictionary, arrays={**dictionary.arrays, "regressors": 0 * dictionary.regressors})
    floor = gain(upscale(low, silent), camera, scale)
    assert floor > 0.3
    assert gain(upscale(low, dictionary), camera, scale) > floor + 0.4
    assert gain(upscale(low, dictionary, method="sparse"), camera, scale) > floor + 0.2
    assert gain(upscale(low, scale=scale), camera, scale) > floor + (0.2 if scale < 4 else 0)


def test_the_result_reduces_to_the_input(x2):
    low = bicubic(photo("colour/chelsea"), 0.25).astype(np.float32)
    high = upscale(low, x2)
    for channel in range(3):
        np.testing.assert_allclose(bicubic(high[..., channel], 0.5), low[..., channel], atol=0.5)


def test_grey_in_three_channels_stays_grey(x2, camera):
    grey = camera[:40, :50].astype(np.float32)
    difference = np.abs(upscale(np.dstack([grey] * 3), x2) - upscale(grey, x2)[..., None])
    assert np.quantile(difference, 0.99) < 1e-3


@pytest.mark.parametrize("method", ["anchored", "sparse"])
def test_tiles_leave_no_seam_on_any_threads(x2, camera, monkeypatch, method):
    image = camera[40:130, 60:170].astype(np.float32)
    whole = upscale(image, x2, method=method)
    monkeypatch.setattr(enlarging, "TILE_SIDE", 40)
    tiled = upscale(image, x2, method=method, threads=1)
    assert np.abs(tiled - whole).max() < 0.05
    np.testing.assert_array_equal(upscale(image, x2, method=method, threads=3), tiled)


def test_learning_does_not_depend_on_the_threads():
    first, second = (learned(2, threads=threads, atoms=16) for threads in (1, 3))
    for path in first.arrays:
        np.testing.assert_array_equal(first[path], second[path])


@pytest.mark.parametrize("is_given", [True, False])
def test_type_and_units_are_kept(x2, camera, is_given):
    image, dictionary = camera[60:110, 80:130], x2 if is_given else None
    expected = upscale(image.astype(float), dictionary)
    for dtype, factor, offset in [
        ("u1", 1, 0),
        (">u2", 257, 0),
        ("f8", 1e-9, 0),
        ("f4", 2.0**30, 0),
        ("i4", 8, -2e9),
    ]:
        result = upscale((image * float(factor) + offset).astype(dtype), dictionary)
        assert result.dtype == dtype
        difference = np.clip((result - float(offset)) / factor, 0, 255) - np.clip(expected, 0, 255)
        assert np.abs(difference).max() < 0.51


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (5, 2), (3, 3, 3), (2, 6, 5), (40, 40), (30, 30, 4)])
def test_flat_and_tiny_images(x2, shape):
    axes = (1, 2) if shape == (2, 6, 5) else (0, 1)
    for dictionary, scale in ((x2, 2), (None, 3)):
        flat = np.full(shape, 0.1)
        larger = flat.repeat(scale, axes[0]).repeat(scale, axes[1])
        np.testing.assert_array_equal(upscale(flat, dictionary, scale=scale), larger)
        ramp = np.arange(flat.size, dtype=float).reshape(shape)
        assert upscale(ramp, dictionary, scale=scale).mean() == pytest.approx(ramp.mean(), rel=0.01)


@pytest.mark.parametrize(("dtype", "dark", "light"), [("u1", 0, 255), ("i2", -32768, 32767), ("?", 0, 1)])
def test_a_sharp_edge_does_not_wrap(x2, dtype, dark, light):
    edge = np.where(np.arange(40) < 20, dark, light).astype(dtype) * np.ones((40, 1), dtype)
    for dictionary in (x2, None):
        result = upscale(edge, dictionary)
        assert (result[:, :40] < (dark + light) / 2).all()
        assert (result[:, 40:] > (dark + light) / 2).all()


def test_a_huge_no_data_value_leaves_far_pixels_alone(x2, camera):
    image = camera[:30, :200].astype(np.float32)
    marked = np.where(np.arange(200) < 120, np.float32(-1e30), image)
    assert np.quantile(np.abs(upscale(marked, x2) - upscale(image, x2))[:, 330:], 0.99) < 0.01


@pytest.mark.parametrize("is_given", [True, False])
def test_hidden_colours_do_not_show(x2, is_given):
    image = np.dstack([photo("colour/chelsea")[:48, :48], np.full((48, 48), 255, np.uint8)])
    image[10:30, 20:, 3] = 0
    other = image.copy()
    other[10:30, 20:, :3] = 255, 0, 255
    first, second = (upscale(each, x2 if is_given else None) for each in (image, other))
    np.testing.assert_array_equal(first, second)
    assert np.abs(first[..., 3] - np.clip(bicubic(image[..., 3].astype("f"), 2), 0, 255)).max() < 0.51


@pytest.mark.parametrize(
    ("options", "coder"),
    [
        ({}, {"l1": 0.2, "method": "lars"}),
        ({"sparsity": 2}, {"sparsity": 2, "method": "forward"}),
        ({"method": "ksvd"}, {"sparsity": 4, "method": "forward"}),
    ],
)
def test_the_learning_options_reach_the_coder(camera, options, coder):
    dictionary = learn_dict(camera, scale=2, atoms=8, count=3000, iterations=1, **options)
    assert dictionary.settings["coder"] == coder
    assert dictionary.regressors.shape == (8, 49, 36)


def test_dictionaries_for_another_scale_or_job_are_refused(x2, camera):
    with pytest.raises(InputError, match="learned for --scale 2, not 3"):
        upscale(camera, x2, scale=3)
    for other in (np.eye(25), "dct", sparsecli.Result("dictionary", {}, {"atoms": x2.atoms})):
        with pytest.raises(InputError, match="not a dictionary for upscaling"):
            upscale(camera, other)
    with pytest.raises(InputError, match="is a dictionary for upscale"):
        sparsecli.encode(np.eye(25), x2)


def test_damaged_dictionaries_are_refused(x2, camera):
    arrays = [{"regressors": x2.regressors[1:]}, {"high_atoms": np.nan * x2.high_atoms}, {"regressors": None}]
    settings = [{"scale": 3}, {"scale": "2"}, {"scale": None}, {"coder": {"l1": -1}}]
    for damaged in (
        *(replace(x2, arrays={**x2.arrays, **change}) for change in arrays),
        *(replace(x2, settings={**x2.settings, **change}) for change in settings),
    ):
        with pytest.raises(InputError, match="is damaged"):
            upscale(camera, damaged)


def test_useless_training_is_refused(camera):
    for images in (np.full((50, 50), 255, np.uint8), [camera[:13], camera[:, :9]]):
        with pytest.raises(InputError, match="no usable signals"):
            learn_dict(images, scale=2)
    for options in ({"center": False}, {"init": "dct"}, {"method": "sparse-ksvd"}):
        with pytest.raises(UsageError, match="does not go with --scale"):
            learn_dict(camera, scale=2, **options)
