"""The MATLAB classes that can be read, in files of any version."""

from typing import Any

import numpy as np

from sparsecli.errors import InputError
from sparsecli.io.matrices.text import TEXT

CLASS_TYPES: dict[str, np.dtype[Any]] = {
    **{f"{sign}int{bits}": np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "double": np.dtype(np.float64),
    "sparse": np.dtype(np.float64),
    "single": np.dtype(np.float32),
    "logical": np.dtype(np.uint8),
    "char": TEXT,
    "cell": TEXT,
}


def not_text(name: str) -> InputError:
    return InputError(f"{name}: is a cell array of other things than text; save a matrix, as from cell2mat")
