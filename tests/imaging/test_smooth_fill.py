import numpy as np
from numpy.testing import assert_allclose
from scipy.sparse import csgraph

from sparsecli.imaging.smooth_fill import TENSION, smooth_fill


def test_the_fill_is_the_least_of_the_bending_energy():
    random = np.random.default_rng(0)
    values, known = random.random((1, 13, 18)), random.random((1, 13, 18)) < 0.7
    places = np.indices((13, 18)).reshape(2, -1).T
    laplacian = csgraph.laplacian(1.0 * (np.abs(places[:, None] - places).sum(axis=2) == 1))
    energy, free = laplacian @ laplacian + TENSION * laplacian, ~known.ravel()
    exact = values.ravel().copy()
    exact[free] = np.linalg.solve(energy[free][:, free], -energy[free][:, ~free] @ exact[~free])
    assert_allclose(smooth_fill(np.where(known, values, np.nan), known).ravel(), exact, atol=2e-3)
