import numpy as np
import pytest
from scipy.fft import dctn, idctn

from sparsecli.imaging.wiener import sliding_wiener
from sparsecli.imaging.windows import bell


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_it_matches_a_loop_over_patches(tier, dtype):
    random = np.random.default_rng(0)
    guide, values, levels = random.uniform(0.1, 4, (3, 13, 29)).astype(dtype)
    sums, weights, window = np.zeros((13, 29)), np.zeros((13, 29)), np.outer(bell(8, 0.5), bell(8, 0.5))
    for row, column in np.ndindex(6, 22):
        patch = np.s_[row : row + 8, column : column + 8]
        power = dctn(guide[patch], norm="ortho") ** 2
        gains = power / (power + 0.7 * levels[row + 4, column + 4])
        gains[0, 0] = 1
        weight = window / (gains**2).sum()
        sums[patch] += weight * idctn(gains * dctn(values[patch], norm="ortho"), norm="ortho")
        weights[patch] += weight
    np.testing.assert_allclose(
        sliding_wiener(guide, values, levels, 0.7 * np.eye(64)), sums / weights, atol=1e-5
    )
