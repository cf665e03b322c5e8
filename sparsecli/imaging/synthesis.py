"""Filling wide holes with patches from around them, from coarse to fine and from the rim inward.

After Wexler, Shechtman and Irani (2007), with the texture channel of Newson et al. (2014): at a coarse scale
grass and sky may have one colour, and only the strength of their gradients tells them apart. The group
filter makes the first guess, and pasted patches keep the mean of what they replace.
"""

import numpy as np
from scipy import ndimage

from sparsecli.core.arrays import Array
from sparsecli.core.kernels import kernel
from sparsecli.core.observer import check_stop
from sparsecli.imaging.group_fill import GroupFill
from sparsecli.imaging.patches import grid_line
from sparsecli.imaging.smooth_fill import enlarged, gradient_energy, reduced, smooth_fill
from sparsecli.imaging.windows import bell, box_sums, local_mean

SIDE, STEP = 8, 2  # of the patches, as in the kernel, and of their grid
COARSEST_DEPTH = 8  # pixels from the rim to the middle of a hole
ROUNDS = (2, 3, 5, 8)  # at the finest scales, and at all others
TEXTURE_WEIGHT = 2.0
SLACK = 0.7  # how much of a difference in their means two patches are forgiven
INWARD_DECAY = 1.3  # of the trust in a first guess, for each pixel from the rim


def synthesize(values: Array, known: Array, random: np.random.Generator) -> Array:
    """`values` (channels, height, width; float32), with copied texture where they are not `known`."""
    hole = np.logical_or.reduce(~known)
    if not _usable(hole).any():
        return smooth_fill(values, known)
    inner = ndimage.binary_erosion(~hole, border_value=1).astype(np.float32)  # no gradient reaches the hole
    texture = local_mean(np.sqrt(gradient_energy(values)) * inner, 3) / np.maximum(local_mean(inner, 3), 0.1)
    features = np.concatenate([values, TEXTURE_WEIGHT * len(values) ** 0.5 * texture[None]])
    return _at_scale(features, hole, 0, random)[0][:-1]


def _at_scale(
    image: Array, hole: Array, level: int, random: np.random.Generator
) -> tuple[Array, Array | None]:
    """The filled image, and the offset to each patch's source if there were patches to copy."""
    usable, depth, coarse_offsets = _usable(hole), ndimage.distance_transform_cdt(hole), None
    if is_deep := depth.max() > COARSEST_DEPTH:
        coarse, share = reduced(image, ~hole[None])
        is_blank = share[0] < (1 if (share == 1).any() else 0.25)
        coarse, coarse_offsets = _at_scale(coarse, is_blank, level + 1, random)
        image = np.where(hole, enlarged(coarse, hole.shape), image)
    else:
        image = smooth_fill(image, ~hole[None])
    if not (is_deep and usable.any()):
        image = GroupFill("fast")(image, ~hole[None], hole)
    if not usable.any():
        return image, None
    rows, columns = (grid_line(length, SIDE, STEP) for length in hole.shape)
    wanted = np.ascontiguousarray(box_sums(hole, SIDE)[np.ix_(rows, columns)])
    canvas = Canvas(image, hole, usable, wanted, _starts(coarse_offsets, rows, columns, usable, random))
    if coarse_offsets is None:
        centres = depth[np.ix_(rows + SIDE // 2, columns + SIDE // 2)]
        trust, sweeps = INWARD_DECAY ** -np.minimum(centres, 2 * SIDE), 4
    else:
        trust, sweeps = np.ones(()), 2
        canvas.paste(trust)
    for left in reversed(range(ROUNDS[min(level, len(ROUNDS) - 1)])):
        check_stop()
        misfit = canvas.match(sweeps, random)
        canvas.paste(
            trust * misfit ** (-1 if level or left else -4)
        )  # in the end the best patch all but wins
    return np.moveaxis(canvas.samples, 2, 0), canvas.offsets


class Canvas:
    """An image at one scale, and the source of each `wanted` patch of its grid."""

    def __init__(self, image: Array, hole: Array, usable: Array, wanted: Array, offsets: Array) -> None:
        self.samples = np.ascontiguousarray(np.moveaxis(image, 0, 2))
        self.hole, self.usable, self.wanted, self.offsets = hole, usable, wanted, offsets
        self.kernel = kernel("patch_match", np.float32)

    def match(self, sweeps: int, random: np.random.Generator) -> Array:
        """Look for better sources. Returns each patch's distance, as a multiple of the typical one."""
        distances = np.zeros(self.wanted.shape, np.float32)
        places = self.usable.view(np.uint8), self.wanted.view(np.uint8), STEP, self.offsets
        for sweep in range(sweeps):
            self.kernel.improve(self.samples, *places, distances, SLACK, sweep % 2, random.integers(2**63))
        return np.clip(distances / (np.median(distances[self.wanted]) + 1e-10), 0, 1e3) + 0.1

    def paste(self, trust: Array) -> None:
        sums, weights = np.zeros_like(self.samples), np.zeros(self.hole.shape, np.float32)
        taps = bell(SIDE, 2).astype(np.float32)
        votes = (self.wanted * trust).astype(np.float32)
        self.kernel.vote(self.samples, votes, STEP, self.offsets, np.outer(taps, taps), sums, weights)
        np.divide(sums, weights[..., None], out=self.samples, where=self.hole[..., None])


def _usable(hole: Array) -> Array:
    """The places of the patches that lie wholly outside the hole."""
    if min(hole.shape) < SIDE:
        return np.zeros((0, 0), bool)
    return np.ascontiguousarray(~box_sums(hole, SIDE))


def _starts(
    coarse: Array | None, rows: Array, columns: Array, usable: Array, random: np.random.Generator
) -> Array:
    """Twice the offsets of the coarser scale where those lead to a usable patch, and else random ones."""
    places = np.dstack(np.meshgrid(rows, columns, indexing="ij"))
    sources = places.copy()
    if coarse is not None:
        parents = (np.minimum(np.arange(places.shape[axis]) // 2, coarse.shape[axis] - 1) for axis in (0, 1))
        sources = np.clip(places + 2 * coarse[np.ix_(*parents)], 0, np.array(usable.shape) - 1)
    lost = ~usable[sources[..., 0], sources[..., 1]]
    drawn = random.choice(np.flatnonzero(usable), lost.sum())
    sources[lost] = np.transpose(np.unravel_index(drawn, usable.shape))
    return (sources - places).astype(np.int32)
