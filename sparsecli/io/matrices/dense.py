"""A dense matrix or a stack of patches, streamed from disk."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.source import Source
from sparsecli.errors import InputError
from sparsecli.io.matrices.failures import reading
from sparsecli.io.matrices.slabs import Slabs


def real_type(dtype: np.dtype[Any], name: str) -> np.dtype[Any]:
    """The stored type in this machine's byte order, if it is one of real numbers."""
    if dtype.kind not in "biuf":
        kind = "complex" if dtype.kind == "c" else dtype
        raise InputError(f"{name}: holds {kind} values; save real numbers, such as magnitudes, instead")
    return np.dtype(dtype.newbyteorder("=").str)


def signals_first(values: Array, flip: bool) -> Array:
    return np.moveaxis(values, -1, 0) if flip else values


def patch_shape_of(signal_shape: tuple[int, ...], name: str) -> tuple[int, ...] | None:
    if len(signal_shape) > 3:
        raise InputError(f"{name}: has {len(signal_shape) + 1} axes; give a matrix or a stack of patches")
    return (*signal_shape, 1)[:3] if len(signal_shape) > 1 else None


class DenseSource(Source):
    """`along` gives the slabs along a stored axis. MATLAB and Fortran order store the axes in reverse."""

    def __init__(self, name: str, along: Callable[[int], Slabs], is_reversed: bool, flip: bool) -> None:
        self.name, self.is_reversed, self.flip = name, is_reversed, flip
        self.slabs = along(0 if is_reversed == flip else -1)
        self.dtype = real_type(self.slabs.dtype, name)
        signal_shape = self._arranged(self.slabs.read(0, 0)).shape[1:]
        self.count, self.width = self.slabs.length, prod(signal_shape)
        self.patch_shape = patch_shape_of(signal_shape, name)
        self.chunk_rows = self.slabs.band

    def read(self, start: int, stop: int) -> Array:
        with reading(self.name):
            signals = self._arranged(self.slabs.read(start, stop))
        return np.ascontiguousarray(signals, self.dtype).reshape(len(signals), self.width)

    def _arranged(self, slab: Array) -> Array:
        return signals_first(slab.T if self.is_reversed else slab, self.flip)
