"""The planes of one image, from a file or an array, read one at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.observer import check_stop, progress
from sparsecli.core.parallel import map_blocks
from sparsecli.errors import InputError
from sparsecli.imaging.plane import Plane

SMALL_PLANE = 600 * 600  # pixels: too few tiles to keep the workers busy

Result = TypeVar("Result")


@dataclass(frozen=True)
class Stack:
    """One page or many. May be read from several threads, and pickled."""

    name: str  # what an error message calls it
    shapes: tuple[tuple[int, int, int], ...]  # of each page's `pixels`
    channels: tuple[int, ...]  # each page's acquisition channel: 0 but in a microscope stack
    load: Callable[[int], Plane]
    takes_nan: bool = False

    def __len__(self) -> int:
        return len(self.shapes)

    def read(self, page: int) -> Plane:
        """A plane of finite values. The caller does not write to it."""
        plane = self.load(page)
        self._check(plane.pixels, page, self.takes_nan)
        if plane.alpha is not None:
            self._check(plane.alpha, page, False)
        return plane

    def map(self, function: Callable[[int, Plane], Result]) -> Iterator[Result]:
        """`function` of each page's number and plane, in order.

        Small planes are spread over the workers. Large ones go one by one, and their tiles are spread.
        """
        apply, pages = partial(_apply, self, function), range(len(self))
        label = "planes" if len(self) > 1 else None
        if label and max(height * width for height, width, _ in self.shapes) <= SMALL_PLANE:
            yield from map_blocks(apply, pages, label)
            return
        with progress(label, len(self)) as advance:
            for page in pages:
                check_stop()
                yield apply(page)
                advance(1)

    def _check(self, values: Array, page: int, takes_nan: bool) -> None:
        if values.dtype.kind != "f":
            return
        bad = np.isinf(values) if takes_nan else ~np.isfinite(values)
        if bad.any():
            position = np.unravel_index(bad.argmax(), bad.shape)
            where = f"page {page}, " * (len(self) > 1) + f"row {position[0]}, column {position[1]}"
            remedy = "fill it with inpaint --missing nan" if np.isnan(values[position]) else "replace it"
            raise InputError(f"{self.name}: {where} (counting from 0) is {values[position]}; {remedy}")


def _apply(stack: Stack, function: Callable[[int, Plane], Result], page: int) -> Result:
    return function(page, stack.read(page))
