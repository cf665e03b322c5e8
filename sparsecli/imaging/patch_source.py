"""The patches of many images as one source of signals."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import groupby, pairwise
from math import prod
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from sparsecli.core.arrays import Array, stack
from sparsecli.core.once import Once
from sparsecli.core.source import Source
from sparsecli.errors import InputError
from sparsecli.imaging.patches import Grid
from sparsecli.imaging.plane import to_unit
from sparsecli.imaging.stack import Stack
from sparsecli.settings.signals import DEFAULT_PATCH_SIZE, Patching

KEPT_PAGES = 3  # the workers straddle a border between pages


class PatchSource(Source):
    """Image by image and page by page, with integer pixels scaled to [0, 1]."""

    medium = "images"
    is_finite = True

    def __init__(
        self, images: Sequence[Stack], patch_shape: tuple[int, ...], stride: int, dtype: DTypeLike
    ) -> None:
        self.images, self.patch_shape, self.dtype = list(images), patch_shape, np.dtype(dtype)
        self.name = images[0].name + (f" and {len(images) - 1} more" if len(images) > 1 else "")
        self.recipe = {"stride": stride}
        for image in images:
            _check_fit(image, patch_shape)
        grid_for = cache(lambda shape: Grid(shape, patch_shape, stride))
        self._pages = [(image, page) for image in images for page in range(len(image))]
        self._grids = [grid_for(image.shapes[page]) for image, page in self._pages]
        self._starts = np.cumsum([0, *(grid.count for grid in self._grids)])
        self.image_starts = self._starts[np.cumsum([0, *map(len, images)])]
        self.count, self.width = int(self._starts[-1]), prod(patch_shape)
        self._decoders = _recent_pages(self._pages)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_decoders": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _decoders=_recent_pages(state["_pages"]))

    def read(self, start: int, stop: int) -> Array:
        return self.take(np.arange(start, min(stop, self.count)))

    def take(self, rows: Array) -> Array:
        first, last = np.searchsorted(self._starts, rows[[0, -1]], side="right") - 1
        borders = np.searchsorted(rows, self._starts[first : last + 2]).tolist()
        pieces = [
            self._grids[page].cut(self._decoders(page).get(), rows[low:high] - self._starts[page])
            for page, (low, high) in enumerate(pairwise(borders), first)
            if low < high
        ]
        runs = groupby(pieces, lambda piece: piece.dtype)
        return stack([to_unit(stack(list(run)), self.dtype) for _, run in runs])

    def sample_rows(self, count: int, random: np.random.Generator) -> Array:
        """An equal share from each image, so that a large one does not drown the rest."""
        if count >= self.count:
            return np.arange(self.count)
        sizes = np.diff(self.image_starts)
        order = np.lexsort((random.random(len(sizes)), sizes))  # small images first: they may fall short
        picks = []
        for done, image in enumerate(order):
            share = min(sizes[image], count // (len(order) - done))
            picks.append(self.image_starts[image] + random.choice(sizes[image], share, False, shuffle=False))
            count -= share
        return np.sort(np.concatenate(picks))

    def locate(self, row: int, column: int) -> str:
        number = int(np.searchsorted(self._starts, row, side="right")) - 1
        (image, page), grid = self._pages[number], self._grids[number]
        _, top, left = grid.corners(row - self._starts[number])
        down, across, _ = np.unravel_index(column, grid.patch)
        where = f"page {page}, " * (len(image) > 1) + f"row {top + down}, column {left + across}"
        return f"{image.name}: {where} (counting from 0)"


def choose_patch_shape(images: Sequence[Stack], patching: Patching) -> tuple[int, ...]:
    """In colour if every image is."""
    is_colour = not patching.per_channel and all(shape[2] == 3 for image in images for shape in image.shapes)
    side = patching.patch_size or DEFAULT_PATCH_SIZE
    return (side, side, 3 if is_colour else 1)


def _check_fit(image: Stack, patch_shape: tuple[int, ...]) -> None:
    for height, width, channels in dict.fromkeys(image.shapes):
        if height < patch_shape[0] or width < patch_shape[1]:
            raise InputError(
                f"{image.name}: at {width}x{height} pixels it is smaller than a patch of "
                f"{patch_shape[1]}x{patch_shape[0]}; leave it out, or use a smaller --patch-size"
            )
        if channels % patch_shape[2]:
            raise InputError(
                f"{image.name}: is grey and the atoms are in colour; learn grey ones with --per-channel"
            )


def _recent_pages(pages: list[tuple[Stack, int]]) -> Callable[[int], Once[Array]]:
    """Threads that want one page wait for a single decoding; those that want different pages do not wait."""

    @lru_cache(KEPT_PAGES)
    def decoder(number: int) -> Once[Array]:
        image, page = pages[number]
        return Once(lambda: np.ascontiguousarray(image.read(page).pixels))

    return decoder
