"""Sparse super-resolution (Yang, Wright, Huang and Ma): one code serves both dictionaries."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from sparsecli.core.arrays import Array, row_norms, scale_rows, unit_rows
from sparsecli.core.coding.coder import Coder, code_block, make_coder
from sparsecli.core.signals import Block
from sparsecli.imaging.upscaling.coupled import Coupled
from sparsecli.imaging.upscaling.windows import DETAIL_SIDE, WINDOW_SIDE, centres_of, features_of, offsets


class SparseSynthesis:
    def __init__(self, dictionary: Coupled) -> None:
        self.coder, self.high_atoms = make_coder(dictionary.atoms, dictionary.coding), dictionary.high_atoms

    def add_details(self, image: Array, canvas: Array) -> None:
        centres = centres_of(image)
        windows = sliding_window_view(image, (WINDOW_SIDE, WINDOW_SIDE)).reshape(len(centres), -1)
        details = codes_of(self.coder, features_of(windows - image.take(centres)[:, None])) @ self.high_atoms
        parts = np.hsplit(details, DETAIL_SIDE**2)
        for offset, part in zip(offsets(DETAIL_SIDE, image.shape[1]), parts, strict=True):
            canvas[centres + offset] += part


def codes_of(coder: Coder, features: Array) -> sparse.csr_array:
    """Coded at unit length, so that a penalty treats faint edges as it does strong ones."""
    return scale_rows(code_block(coder, Block(unit_rows(features), None)).codes, row_norms(features))
