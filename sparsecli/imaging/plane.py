"""One picture in memory, and the mapping between a file's pixel units and [0, 1]."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sparsecli.core.arrays import Array


@dataclass(frozen=True)
class Plane:
    """`pixels` is (height, width, 1 or 3) as displayed; `alpha` is (height, width), not multiplied in."""

    pixels: Array
    alpha: Array | None = None


def page_axes(shape: tuple[int, ...]) -> int:
    """How many leading axes of a bare array count pages. A short last axis holds a pixel's samples."""
    return len(shape) - 2 - (len(shape) > 2 and shape[-1] <= 4)


def split_samples(samples: Array) -> Plane:
    """From the layout of image libraries, where alpha is the last of two or four samples."""
    samples = np.atleast_3d(samples)
    native, has_alpha = samples.dtype.newbyteorder("="), samples.shape[2] in (2, 4)
    pixels = np.ascontiguousarray(samples[..., : samples.shape[2] - has_alpha], native)
    return Plane(pixels, np.ascontiguousarray(samples[..., -1], native) if has_alpha else None)


def to_unit(pixels: Array, float_dtype: DTypeLike) -> Array:
    """A float copy, with the whole range of an integer type mapped to [0, 1]. Floats keep their values."""
    if pixels.dtype.kind not in "iu":
        return pixels.astype(float_dtype)
    limits = np.iinfo(pixels.dtype)
    values = pixels.astype(np.result_type(pixels.dtype, float_dtype, np.float32))
    if limits.min:
        values -= float(limits.min)
    values /= float(limits.max - limits.min)
    return values.astype(float_dtype, copy=False)


def from_unit(values: Array, dtype: DTypeLike) -> Array:
    """The inverse of `to_unit`, rounded and clamped."""
    target: np.dtype[Any] = np.dtype(dtype)
    if target.kind in "iu":
        limits = np.iinfo(target)
        values = np.clip(values, 0, 1, dtype=np.result_type(values.dtype, target, np.float32))
        values *= float(limits.max - limits.min)
        values += float(limits.min)
    return cast_pixels(values, target)


def cast_pixels(values: Array, dtype: DTypeLike) -> Array:
    """Values that are already in a file's units, rounded and clamped to its type."""
    target: np.dtype[Any] = np.dtype(dtype)
    if target.kind == "b":
        return values > 0.5
    if values.dtype == target:
        return values.copy()
    wide = np.result_type(values.dtype, target, np.float32)
    if target.kind == "f":
        largest = np.finfo(target).max
        return np.clip(values, -largest, largest, dtype=wide).astype(target, copy=False)
    limits = np.iinfo(target)
    rounded = np.rint(values, dtype=wide)
    if target.itemsize < 8:
        return rounded.clip(float(limits.min), float(limits.max), out=rounded).astype(target)
    # As a float, the largest 64-bit integer rounds up to a value that would wrap, so it is set afterwards.
    saturated = rounded >= limits.max
    rounded[saturated] = 0
    pixels = np.maximum(rounded, limits.min, out=rounded).astype(target)
    pixels[saturated] = limits.max
    return pixels
