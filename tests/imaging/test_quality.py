import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from sparsecli.api.pictures import ArrayImage
from sparsecli.imaging import quality

RANDOM = np.random.default_rng(0)
CLEAN = RANDOM.integers(40, 200, (2, 135, 14, 3), np.uint8)
NOISY = CLEAN + RANDOM.integers(0, 30, CLEAN.shape, np.uint8)


def compare(result, clean):
    measured = quality.compare(ArrayImage(result).stack, ArrayImage(clean).stack)
    return measured.psnr, measured.ssim


def by_definition(result, clean, peak):
    bell = np.exp(-(np.arange(-5, 6) ** 2) / (2 * 1.5**2))
    weights = np.outer(bell, bell).ravel() / bell.sum() ** 2
    x, y = (sliding_window_view(image / peak, (11, 11), (1, 2)).reshape(-1, 121) for image in (result, clean))
    mx, my = x @ weights, y @ weights
    dx, dy = x - mx[:, None], y - my[:, None]
    luminance = (2 * mx * my + 1e-4) / (mx**2 + my**2 + 1e-4)
    structure = (2 * (dx * dy) @ weights + 9e-4) / ((dx**2 + dy**2) @ weights + 9e-4)
    return 10 * np.log10(peak**2 / np.mean((1.0 * result - clean) ** 2)), np.mean(luminance * structure)


@pytest.mark.parametrize(
    ("result", "clean", "peak"),
    [
        (NOISY, CLEAN, 255),
        (NOISY.astype(np.uint16) * 257, CLEAN, 255),
        (NOISY * 1.0, CLEAN, 255),
        (NOISY / 255, CLEAN, 255),
        (NOISY, CLEAN / 255, 255),
        (NOISY * 1e-9, CLEAN * 1e-9, 159),
    ],
)
def test_measures_match_their_definitions_in_any_units(monkeypatch, result, clean, peak):
    monkeypatch.setattr(quality, "STRIP_PIXELS", 1)
    assert compare(result, clean) == pytest.approx(by_definition(NOISY, CLEAN, peak))


@pytest.mark.parametrize("image", [CLEAN, np.zeros((1, 1)), np.ones((2, 9), bool)])
def test_equal_images_are_perfect(image):
    assert compare(image, image) == pytest.approx((math.inf, 1))
