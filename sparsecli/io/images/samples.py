"""Between planes and the arrays that image libraries use, where alpha is the last sample of a pixel."""

from collections.abc import Callable, Iterable, Iterator
from math import prod
from typing import TypeAlias

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.imaging.plane import Plane, split_samples
from sparsecli.io.images.kind import ImageKind, PageKind

Decoder: TypeAlias = Callable[[int], Array]  # from a page's number to its upright samples; picklable


def page_of(height: int, width: int, samples: int, dtype: str) -> PageKind:
    has_alpha = samples in (2, 4)
    return PageKind(height, width, samples - has_alpha, dtype, has_alpha)


def split_alpha(samples: Array, page: PageKind) -> Plane:
    if samples.size != prod(page.shape) or samples.shape[:2] != page.shape[:2]:
        raise ValueError("the pixels do not match the header")
    return split_samples(samples.astype(page.dtype, copy=not samples.flags.writeable))


def join_alpha(kind: ImageKind, planes: Iterable[Plane]) -> Iterator[Array]:
    """The samples of each plane in turn, which must be just what `kind` promises."""
    for page, plane in zip(kind.pages, planes, strict=True):
        samples = plane.pixels if plane.alpha is None else np.dstack([plane.pixels, plane.alpha])
        is_alike = (plane.pixels.shape, plane.alpha is not None) == (page.picture, page.has_alpha)
        if not is_alike or samples.dtype.newbyteorder("=") != page.dtype:
            raise ValueError(f"a plane of {samples.dtype} {samples.shape} was given for {page}")
        yield np.ascontiguousarray(samples, page.dtype).reshape(page.shape)
