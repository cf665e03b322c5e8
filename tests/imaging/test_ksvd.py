import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import fft, ndimage

from sparsecli.api.pictures import patch_atoms
from sparsecli.imaging import ksvd


def noisy(clean, sigma):
    return (clean + np.random.default_rng(0).normal(0, sigma, clean.shape)).astype(np.float32)


def test_on_cosines_each_patch_drops_its_smallest_coefficients(samples):
    image = noisy(np.asarray(Image.open(samples / "grey/camera.png"))[70:90, 100:123], 10)
    allowed = 10**2 * (64 + ksvd.DEVIATIONS * 128**0.5)
    sums, counts = np.zeros(image.shape), np.zeros(image.shape)
    for top, left in np.ndindex(13, 16):
        box = np.s_[top : top + 8, left : left + 8]
        coefficients = fft.dctn(np.float64(image[box]), norm="ortho").ravel()
        order = 1 + np.argsort(np.abs(coefficients[1:]))
        coefficients[order[np.cumsum(coefficients[order] ** 2) <= allowed]] = 0
        weight = 1 / np.count_nonzero(coefficients)
        sums[box] += weight * fft.idctn(coefficients.reshape(8, 8), norm="ortho")
        counts[box] += weight
    expected = sums / counts
    assert_allclose(
        ksvd.denoise(image[..., None], np.array([10]), patch_atoms("dct"), 0)[..., 0], expected, atol=0.01
    )


@pytest.mark.parametrize(("name", "sigma"), [("grey/brick", [20]), ("colour/coffee", [25, 15, 30])])
def test_learned_atoms_beat_cosines_which_beat_any_blur(samples, name, sigma):
    clean = np.atleast_3d(Image.open(samples / f"{name}.png"))[:200, :200]
    image = noisy(clean, sigma)
    learned, cosines = (
        ksvd.denoise(image, np.array(sigma), atoms, 0) for atoms in (None, patch_atoms("dct"))
    )
    blur = min(
        np.std(ndimage.gaussian_filter(image, (width, width, 0)) - clean) for width in (0.7, 1, 1.4, 2)
    )
    assert np.std(learned - clean) < np.std(cosines - clean) < 0.9 * blur


@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 30, 3), (30, 30, 1)])
def test_units_and_small_images(shape):
    image, sigma = noisy(np.full(shape, 100), 5), np.full(shape[2], 5)
    result = ksvd.denoise(image, sigma, None, 0)
    assert result.std() <= image.std() / 2
    assert_allclose(ksvd.denoise(image * 1e-9, sigma * 1e-9, None, 0) * 1e9, result, atol=0.01)
    assert_array_equal(ksvd.denoise(image, 0 * sigma, None, 0), image)
