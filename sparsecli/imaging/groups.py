"""Groups of similar patches: finding them, and coding each on a dictionary made of its own patches.

Images here are (channels, height, width), float32 or float64, with values of moderate size.
"""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.kernels import kernel
from sparsecli.core.parallel import map_blocks
from sparsecli.imaging.windows import bell, box_sums, coverage, padded

BLOCK_GROUPS = 512
PIECE = 8  # the filter's kernel moves this many pixels at a time
FAR = 1e15  # from any pixel, and its square is still finite


@dataclass(frozen=True)
class Groups:
    """`members` is groups × patches: the flat position of each patch's first pixel, the reference leading."""

    members: Array
    size: int

    def mean_of(self, image: Array) -> Array:
        """The mean of a (height, width) image over each group."""
        sums = box_sums(padded(image, 0, self.size - 1), self.size)
        return sums.ravel().take(self.members).mean(axis=1) / self.size**2


def find_groups(
    guide: Array,
    size: int,
    count: int,
    *,
    window: int = 32,
    step: int = 4,
    shift: int = 0,
    wanted: Array | None = None,
    nearness: float = 0.0,
) -> Groups:
    """The `count` nearest patches to each reference, within a `window` of side 16, 32, 48 or 64.

    The references lie on a grid that `shift` moves, and cover the image, or only its `wanted` pixels. A
    distance counts `1 + nearness` times at the window's edge. Sizes shrink to fit a small image.
    """
    if not np.abs(guide).max() < FAR / 1000:  # or places outside the image could be the nearest
        raise ValueError("the guide must be finite and of moderate size")
    height, width = guide.shape[1:]
    size, reach = min(size, (min(height, width) + 1) // 2), window // 2
    count = min(count, min(reach, height - size + 1) * min(reach, width - size + 1))
    rows, columns = _references(height, width, size, min(step, size), shift, wanted)
    offsets = np.arange(window) - reach
    handicap = (1 + nearness * np.hypot(offsets[:, None], offsets) / reach).astype(guide.dtype)
    surrounded = padded(guide, reach, reach, FAR)
    members = np.empty((len(rows), count), np.int32)
    search = kernel("patch_search", guide.dtype).search

    def search_block(block: slice) -> None:
        search(surrounded, rows[block], columns[block], size, handicap, width, members[block])

    list(map_blocks(search_block, _blocks(len(rows))))
    return Groups(members, size)


def filter_groups(
    groups: Groups,
    guide: Array,
    values: Array,
    ridge: float | Array,
    *,
    covariance: Array | None = None,
    shrink: float = 1.0,
    taper: float = 0.0,
) -> Array:
    """`values` with each group filtered, and the patches averaged back. Uncovered pixels are kept.

    With X and Z a group in `guide` and `values`, a patch in each row and the mean patch taken out, the
    estimate is X·(XᵀX + ridge·covariance)⁻¹·XᵀZ plus Z's mean. `ridge` is one number, or one for each group.
    A patch spans all the channels. `shrink` multiplies what is taken out of Z, and needs white noise. A
    `taper` above 0 trusts the rim of a patch less than its centre.
    """
    dtype, (channels, height, width) = values.dtype, values.shape
    size, count = groups.size, groups.members.shape[1]
    if covariance is None and shrink == 1 and channels * size**2 < 0.7 * count:
        covariance = np.eye(channels * size**2)  # the same filter, by its cheaper form
    noise = None if covariance is None else np.ascontiguousarray(covariance, dtype)
    ridges = np.full(len(groups.members), ridge, dtype)
    taps = bell(size, taper).astype(dtype)
    tapers = np.outer(np.tile(taps, channels), np.append(taps, np.zeros(-size % PIECE, dtype)))
    starts = np.append(_pieces(channels, size, size, size), np.int32(channels * size**2))
    layout = starts, _pieces(channels, height, width, size), tapers.reshape(-1, PIECE)
    flat_values = np.append(values, np.zeros(PIECE, dtype))
    flat_guide = flat_values if guide is values else np.append(guide, np.zeros(PIECE, dtype))
    add_estimates = kernel("group_filter", dtype).add_estimates

    def filter_block(block: slice) -> tuple[slice, Array, Array]:
        members = groups.members[block]
        top, bottom = members.min() // width, members.max() // width + size
        area = (bottom - top) * width
        sums, weights = np.zeros(channels * area + PIECE, dtype), np.zeros(area, dtype)
        inputs = flat_guide, flat_values, members, ridges[block], noise, shrink
        add_estimates(
            *inputs, *layout, _pieces(channels, bottom - top, width, size), sums, weights, top * width
        )
        return slice(top, bottom), sums[:-PIECE].reshape(channels, -1, width), weights.reshape(-1, width)

    total, weight = np.zeros(values.shape, dtype), np.zeros((height, width), dtype)
    for rows, sums, weights in map_blocks(filter_block, _blocks(len(ridges))):
        total[:, rows] += sums
        weight[rows] += weights
    weight = coverage(weight, taps)
    return np.divide(total, weight, out=values.copy(), where=weight > 0)


def _references(
    height: int, width: int, size: int, step: int, shift: int, wanted: Array | None
) -> tuple[Array, Array]:
    chosen = np.zeros((height - size + 1, width - size + 1), bool)
    for lines in slice(1), slice(shift % step, None, step), slice(-1, None):
        chosen[lines, shift % step :: step] = chosen[lines, 0] = chosen[lines, -1] = True
    if wanted is not None:
        chosen &= box_sums(wanted, size)
    rows, columns = np.divmod(np.flatnonzero(chosen).astype(np.int32), chosen.shape[1])
    return rows, columns


def _pieces(channels: int, height: int, width: int, size: int) -> Array:
    """Where the pieces of a patch's lines start, counted from its first pixel, in an image of this shape."""
    lines = np.add.outer(height * np.arange(channels), np.arange(size))
    return np.add.outer(width * lines, np.arange(0, size, PIECE)).astype(np.int32).ravel()


def _blocks(count: int) -> list[slice]:
    return [slice(start, start + BLOCK_GROUPS) for start in range(0, count, BLOCK_GROUPS)]
