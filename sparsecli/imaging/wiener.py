"""A Wiener filter in the cosine basis of sliding patches."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.bases import cosines
from sparsecli.core.kernels import kernel
from sparsecli.imaging.windows import bell, coverage, padded

SIDE = 8  # as in the kernel
WIDEST_VECTOR = 16
ATOMS = cosines((SIDE, SIDE))


def sliding_wiener(guide: Array, values: Array, levels: Array, covariance: Array) -> Array:
    """Filter every 8×8 patch of `values` (height, width), and average them back.

    A coefficient's gain is c² / (c² + its noise), with c from `guide`. The noise of a patch has the 64×64
    `covariance`, times `levels` at its centre.
    """
    dtype, (height, width) = values.dtype, values.shape
    rows, columns = height - SIDE + 1, width - SIDE + 1
    if min(rows, columns) < 1:
        return guide
    basis, taps = cosines((SIDE,)), bell(SIDE, 0.5)
    spectrum = np.einsum("ij,ij->i", ATOMS @ covariance, ATOMS).reshape(SIDE, SIDE)
    spectrum[0, 0] = 0  # the mean passes
    spare, centres = -columns % WIDEST_VECTOR, levels[SIDE // 2 :, SIDE // 2 :][:rows, :columns]
    images = [padded(image, 0, spare)[: len(image)] for image in (guide, values, centres)]
    matrices = [np.ascontiguousarray(matrix, dtype) for matrix in (basis, (basis * taps).T, spectrum)]
    sums, weights = np.zeros_like(images[0]), np.zeros_like(images[0])
    kernel("sliding_wiener", dtype).add_estimates(*images, *matrices, sums, weights)
    return sums[:, :width] / coverage(weights[:, :width], taps)
