"""Each step against a plain version of its own."""

import numpy as np
import pytest
from PIL import Image

from sparsecli.core.arrays import unit_rows
from sparsecli.imaging.upscaling.anchored import AnchoredRegression
from sparsecli.imaging.upscaling.coupled import Coupled
from sparsecli.imaging.upscaling.examples import Crop, Examples
from sparsecli.imaging.upscaling.resampling import BACK_PROJECTIONS, back_projected, resized
from sparsecli.imaging.upscaling.sparse import SparseSynthesis
from sparsecli.imaging.upscaling.windows import features_of
from sparsecli.settings.coding import Coding


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def pillow(image, height, width):
    return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC))


def windows_of(image):
    for row, column in np.ndindex(len(image) - 6, image.shape[1] - 6):
        window = image[row : row + 7, column : column + 7] - image[row + 3, column + 3]
        yield window.ravel(), (slice(row + 2, row + 5), slice(column + 2, column + 5))


@pytest.mark.parametrize("shapes", [((1, 1), (3, 3)), ((50, 91), (100, 364)), ((99, 130), (33, 104))])
def test_resizing_is_pillows(shapes):
    image = noise(*shapes[0])
    np.testing.assert_allclose(resized(image, *shapes[1]), pillow(image, *shapes[1]), atol=1e-5)


def test_back_projection_is_the_iteration_along_each_axis():
    low = noise(1, 90)
    detail = noise(1, 270, seed=1)
    high = detail
    for _ in range(1 + BACK_PROJECTIONS):
        high = high + pillow(low - pillow(high, 1, 90), 1, 270)
    np.testing.assert_allclose(back_projected(low, detail.repeat(3, 0), 3), high.repeat(3, 0), atol=1e-5)


@pytest.mark.parametrize("method", [AnchoredRegression, SparseSynthesis])
@pytest.mark.parametrize(("scale", "count"), [(2, 1), (3, 13), (4, 40)])
def test_details_come_from_the_nearest_atom(tier, method, scale, count):
    atoms, width, image = unit_rows(noise(count, 25)), 9 * scale**2, noise(11, 43, seed=1)
    dictionary = Coupled(scale, Coding(sparsity=1), atoms, noise(count, width), noise(count, 49, width))
    expected, canvas = np.zeros((11, 43, scale**2)), np.zeros((11 * 43, scale**2), np.float32)
    for window, place in windows_of(image):
        scores = atoms @ features_of(window[None])[0]
        best = np.abs(scores).argmax()
        regressed, coded = window @ dictionary.regressors[best], scores[best] * dictionary.high_atoms[best]
        expected[place] += (regressed if method is AnchoredRegression else coded).reshape(3, 3, -1)
    method(dictionary).add_details(image, canvas)
    np.testing.assert_allclose(canvas.reshape(expected.shape), expected, atol=2e-4)


def test_examples_pair_each_window_with_the_detail_under_it(tier):
    crops = [
        Crop(noise(*shape), noise(shape[0] * shape[1], 4, seed=1)) for shape in ((7, 7), (8, 12), (10, 7))
    ]
    expected = [
        [*window, *crop.detail.reshape(*crop.low.shape, 4)[place].ravel()]
        for crop in crops
        for window, place in windows_of(crop.low)
    ]
    np.testing.assert_array_equal(Examples(crops).cut(np.arange(17)), expected)
