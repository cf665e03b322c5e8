"""The compiled loops, built for each instruction set and precision, and the choice between those builds."""

import os
import platform
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from math import prod
from types import ModuleType

import numpy as np
from numpy.typing import DTypeLike

from sparsecli.core.arrays import Array
from sparsecli.errors import SparsecliError, UsageError

ALIGNMENT = 64


@cache
def available_tiers() -> list[str]:
    """The tiers that are both built and able to run here, slowest first."""
    probe = platform.machine() in ("x86_64", "amd64") and find_spec(f"{__name__}._cpu")
    runnable = ["baseline", *(import_module(probe.name).levels() if probe else [])]
    tiers = [tier for tier in runnable if find_spec(f"{__name__}._packing_{tier}_float32")]
    if not tiers:
        raise SparsecliError(
            "the compiled kernels are missing; install the package with `pip install .` "
            "and do not import it from its source folder"
        )
    return tiers


def current_tier() -> str:
    tiers = available_tiers()
    wanted = os.environ.get("SPARSECLI_KERNELS") or tiers[-1]
    if wanted not in tiers:
        raise UsageError(f"SPARSECLI_KERNELS: {wanted!r} cannot run here; choose from {', '.join(tiers)}")
    return wanted


def kernel(name: str, dtype: DTypeLike) -> ModuleType:
    """The build of `name`.pyx for the current tier and for float32 or float64."""
    return _load(name, current_tier(), np.dtype(dtype).itemsize)


@cache
def _load(name: str, tier: str, itemsize: int) -> ModuleType:
    return import_module(f"{__name__}._{name}_{tier}_float{8 * itemsize}")


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + ALIGNMENT, np.uint8)
    start = -raw.ctypes.data % ALIGNMENT
    return raw[start : start + size].view(dtype).reshape(shape)


def padded(matrix: Array) -> Array:
    """With zero columns up to a whole number of cache lines, and so of vectors. A copy only if need be."""
    count, width = matrix.shape
    if width * matrix.itemsize % ALIGNMENT == 0:
        return np.ascontiguousarray(matrix)
    wider = aligned_zeros((count, width + -width % (ALIGNMENT // matrix.itemsize)), matrix.dtype)
    wider[:, :width] = matrix
    return wider
