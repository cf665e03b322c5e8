"""Names and labels, which files hold as bytes, strings or numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array

TEXT = np.dtype(object)
TEXT_ENTRY_BYTES = 80  # about what Python spends on a short string


def is_text(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "OSUT"


def as_text(value: object, errors: str = "replace") -> str:
    return value.decode(errors=errors) if isinstance(value, bytes) else str(value)


def text_column(values: Iterable[object]) -> Array:
    return np.array([as_text(value) for value in values], dtype=TEXT).reshape(-1, 1)


def printable(name: str) -> str:
    return name if name.isprintable() else repr(name)
