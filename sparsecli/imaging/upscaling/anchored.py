"""Anchored regression (Timofte, De Smet and Van Gool): a window's nearest atom chooses its linear map."""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.kernels import kernel, padded
from sparsecli.imaging.upscaling.coupled import Coupled
from sparsecli.imaging.upscaling.windows import (
    DETAIL_SIDE,
    FEATURE_SIDE,
    WINDOW_SIDE,
    centres_of,
    offsets,
    stressing,
)


class Anchors:
    """Finds the atom that is best aligned with each window's features, of either sign."""

    def __init__(self, atoms: Array) -> None:
        # The features are linear in the pixels, so their map is moved into the atoms. A centre is zero.
        filters = np.delete(atoms @ stressing(), FEATURE_SIDE**2 // 2, axis=1)
        padding = -len(atoms) % kernel("anchors", np.float32).ATOM_PADDING
        self.filters = np.ascontiguousarray(np.pad(filters, [(0, padding), (0, 0)]), np.float32)

    def nearest(self, image: Array) -> Array:
        """For every whole window, row by row."""
        loops, centres = kernel("anchors", np.float32), centres_of(image)
        first = int(centres[0])
        count = int(centres[-1]) + 1 - first
        found = np.empty(count + -count % loops.CENTRE_PADDING, np.int32)
        around = np.delete(offsets(FEATURE_SIDE, image.shape[1]), FEATURE_SIDE**2 // 2)
        flat = np.concatenate([image.ravel(), np.zeros(loops.CENTRE_PADDING, np.float32)])
        loops.find_nearest(flat, first, around, self.filters, found)
        return found[centres - first]


def by_atom(anchors: Array) -> Array:
    """The order that brings each atom's windows together. NumPy sorts short integers in linear time."""
    return np.argsort(anchors.astype(np.min_scalar_type(anchors.max())), kind="stable")


class AnchoredRegression:
    def __init__(self, dictionary: Coupled) -> None:
        self.anchors = Anchors(dictionary.atoms)
        runs = dictionary.regressors.reshape(*dictionary.regressors.shape[:2], DETAIL_SIDE, -1).copy()
        runs[:, WINDOW_SIDE**2 // 2] -= runs.sum(axis=1)  # so they take pixels, not their differences
        self.regressors = padded(runs.reshape(-1, runs.shape[3])).reshape(*runs.shape[:3], -1)

    def add_details(self, image: Array, canvas: Array) -> None:
        pitch, anchors = image.shape[1], self.anchors.nearest(image)
        order = by_atom(anchors)
        places = centres_of(image)[order], anchors[order], offsets(WINDOW_SIDE, pitch)
        kernel("anchors", np.float32).add_regressions(image.ravel(), *places, self.regressors, pitch, canvas)
