"""From a piece of a plane, in any type and units, to float32 values of moderate size."""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.plane import Plane, cast_pixels
from sparsecli.imaging.smooth_fill import smooth_fill

LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # BT.601


@dataclass(frozen=True)
class Tones:
    """The pixels are `level + spread · values`. Values are (channels, height, width), within ±1."""

    values: Array
    level: Array
    spread: float

    @property
    def luma(self) -> Array:
        return self.values[0] if len(self.values) == 1 else np.tensordot(LUMA, self.values, 1)

    def pixels(self, values: Array, dtype: np.dtype) -> Array:
        """Other `values` in the same units, as (height, width, channels)."""
        wide = np.float32 if dtype.itemsize <= 2 else np.float64
        with np.errstate(over="ignore"):  # the cast clamps
            return cast_pixels(np.moveaxis(values * wide(self.spread) + self.level.astype(wide), 0, 2), dtype)


def tones_of(plane: Plane) -> Tones:
    """The colour under transparent pixels is arbitrary, so the visible colours are continued there."""
    values = np.ascontiguousarray(np.moveaxis(plane.pixels, 2, 0), np.float64)
    visible = np.ones(values.shape[1:], bool) if plane.alpha is None else plane.alpha > 0
    seen = values.reshape(len(values), -1) if visible.all() else values[:, visible]
    # An offset that all pixels share goes, so that float32 is spent on their differences. No value grows.
    level = np.clip(0, seen.min(axis=1), seen.max(axis=1)) if seen.size else np.zeros(len(values))
    level = level[:, None, None]
    values = np.where(visible, values - level, 0)
    spread = float(np.abs(values).max())
    values = (values / (spread or 1)).astype(np.float32)
    return Tones(values if visible.all() else smooth_fill(values, visible[None]), level, spread)


def cropped(plane: Plane, rows: slice, columns: slice) -> Plane:
    return Plane(plane.pixels[rows, columns], None if plane.alpha is None else plane.alpha[rows, columns])
