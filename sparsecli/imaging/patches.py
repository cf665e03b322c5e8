"""Cutting a picture into patches on a grid, and averaging patches back into a picture."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.kernels import kernel


def grid_line(length: int, size: int, stride: int) -> Array:
    """Where pieces of `size` start. The last ends flush, so that no edge is lost."""
    return np.minimum(np.arange(0, length - size + stride, stride), length - size)


@dataclass(frozen=True)
class Grid:
    """The patches of one picture, row by row. Grey patches of a colour picture go channel by channel."""

    picture: tuple[int, ...]  # height, width, channels
    patch: tuple[int, ...]
    stride: int

    @cached_property
    def lines(self) -> list[Array]:
        return [grid_line(self.picture[axis], self.patch[axis], self.stride) for axis in (0, 1)]

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """Layers, rows and columns of patches."""
        steps = (-((self.patch[axis] - self.picture[axis]) // self.stride) + 1 for axis in (0, 1))
        return (self.picture[2] // self.patch[2], *steps)

    @cached_property
    def count(self) -> int:
        return prod(self.shape)

    @cached_property
    def has_gaps(self) -> bool:
        return any((np.diff(line) > size).any() for line, size in zip(self.lines, self.patch, strict=False))

    def corners(self, numbers: Array) -> tuple[Array, Array, Array]:
        """The layer, top and left of each numbered patch."""
        layers, rows, columns = np.unravel_index(numbers, self.shape)
        return layers, self.lines[0][rows], self.lines[1][columns]

    def cut(self, pixels: Array, numbers: Array) -> Array:
        """The numbered patches as rows, in the pixels' own type."""
        layers, tops, lefts = self.corners(numbers)
        pixels = np.ascontiguousarray(pixels)
        (height, width, channels), item = self.patch, pixels.itemsize
        down, across = prod(pixels.shape[1:]) * item, prod(pixels.shape[2:]) * item
        positions = len(pixels) - height + 1, pixels.shape[1] - width + 1
        if self.shape[0] > 1:
            shape, strides = (*positions, self.shape[0], height, width), (down, across, item, down, across)
            patches = np.ndarray(shape, pixels.dtype, pixels, strides=strides)[tops, lefts, layers]
        else:  # each row of a patch, with its channels, is copied as one item
            row = f"V{width * channels * item}"
            patches = np.ndarray((*positions, height), row, pixels, strides=(down, across, down))[tops, lefts]
        return patches.view(pixels.dtype).reshape(len(numbers), prod(self.patch))

    def average(self, blocks: Iterable[Array]) -> Array:
        """The float64 picture whose every pixel is the mean of the patches over it, given in order."""
        (height, width, _), channels = self.picture, self.patch[2]
        canvas, start = np.zeros((self.shape[0] * height, width * channels)), 0
        for block in blocks:
            layers, tops, lefts = self.corners(np.arange(start, start + len(block)))
            patches = np.ascontiguousarray(block).reshape(len(block), self.patch[0], -1)
            kernel("pasting", block.dtype).paste(patches, layers * height + tops, lefts * channels, canvas)
            start += len(block)
        layered = canvas.reshape(-1, height, width, channels)
        layered /= self._covers[0][:, None, None]
        layered /= self._covers[1][:, None]
        return layered.transpose(1, 2, 0, 3).reshape(self.picture)

    @cached_property
    def _covers(self) -> list[Array]:
        """How many patches lie over each row, and over each column."""
        return [np.convolve(np.bincount(self.lines[axis]), np.ones(self.patch[axis])) for axis in (0, 1)]
