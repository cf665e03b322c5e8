"""Filling wide holes with patches from around them, from coarse to fine and from the rim inward.

After Wexler, Shechtman and Irani (2007), with the texture channel of Newson et al. (2014): at a coarse scale
grass and sky may have one colour, and only the strength of their gradients tells them apart. The group
filter makes the first guess, and pasted patches keep the mean of what they replace.
"""

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.kernels import kernel
from sparsecli.core.observer import check_stop
from sparsecli.imaging.group_fill import GroupFill
from sparsecli.imaging.patches import grid_line
from sparsecli.imaging.smooth_fill import enlarged, gradient_energy, reduced, smooth_fill
from sparsecli.imaging.windows import bell, box_sums, local_mean, near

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
    return np.where(known, values, _at_scale(_with_texture(values, hole), hole, 0, random)[0][:-1])


def _with_texture(values: Array, hole: Array) -> Array:
    inner = (~hole & (gradient_energy(hole[None]) == 0)).astype(np.float32)  # no gradient reaches the hole
    texture = local_mean(np.sqrt(gradient_energy(values)) * inner, 3) / np.maximum(local_mean(inner, 3), 0.1)
    return np.concatenate([values, TEXTURE_WEIGHT * len(values) ** 0.5 * texture[None]])


def _at_scale(
    image: Array, hole: Array, level: int, random: np.random.Generator
) -> tuple[Array, Array | None]:
    """The filled image, and the offset to each patch's source if there were any. `image` is overwritten."""
    usable, coarse_offsets = _usable(hole), None
    if is_deep := not near(~hole, COARSEST_DEPTH).all():
        coarse, coarse_offsets = _at_scale(*_halved(image, hole), level + 1, random)
        for channel, guess in zip(image, coarse, strict=True):
            np.copyto(channel, enlarged(guess[None], hole.shape)[0], where=hole)
    else:
        image = smooth_fill(image, ~hole[None])
    if not (is_deep and usable.any()):
        image = GroupFill("fast")(image, ~hole[None], hole)
    if not usable.any():
        return image, None
    rows, columns = (grid_line(length, SIDE, STEP) for length in hole.shape)
    wanted = np.ascontiguousarray(box_sums(hole, SIDE)[np.ix_(rows, columns)])
    canvas = Canvas(image, hole, usable, wanted, _starts(coarse_offsets, rows, columns, usable, random))
    del image  # the canvas has its own, and a hole may be most of a large picture
    if coarse_offsets is None:
        trust, sweeps = INWARD_DECAY ** -_depths(hole)[np.ix_(rows + SIDE // 2, columns + SIDE // 2)], 4
    else:
        trust, sweeps = np.ones(()), 2
        canvas.paste(trust)
    for left in reversed(range(ROUNDS[min(level, len(ROUNDS) - 1)])):
        check_stop()
        misfit = canvas.match(sweeps, random)
        sharpness = 1 if level or left else 4  # in the end the best patch all but wins
        canvas.paste(trust * misfit**-sharpness)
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


def _halved(image: Array, hole: Array) -> tuple[Array, Array]:
    means, shares = zip(*(reduced(channel[None], ~hole[None]) for channel in image), strict=True)
    share = shares[0][0]
    return np.concatenate(means), share < (1 if (share == 1).any() else 0.25)


def _depths(hole: Array) -> Array:
    """How many rows or columns each pixel lies from the rim, up to two patches."""
    depths = np.zeros(hole.shape, np.float32)
    while hole.any() and depths.max() < 2 * SIDE:
        depths += hole
        hole = ~near(~hole, 1)
    return depths


def _usable(hole: Array) -> Array:
    """The places of the patches that lie wholly outside the hole."""
    if min(hole.shape) < SIDE:
        return np.zeros((0, 0), bool)
    return np.ascontiguousarray(~box_sums(hole, SIDE))


def _starts(
    coarse: Array | None, rows: Array, columns: Array, usable: Array, random: np.random.Generator
) -> Array:
    """Twice the offsets of the coarser scale where those lead to a usable patch, and else random ones."""
    places = np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=2, dtype=np.int32)
    sources = places.copy()
    if coarse is not None:
        parents = (np.minimum(np.arange(places.shape[axis]) // 2, coarse.shape[axis] - 1) for axis in (0, 1))
        sources = np.clip(places + 2 * coarse[np.ix_(*parents)], 0, np.array(usable.shape, np.int32) - 1)
    lost = ~usable[sources[..., 0], sources[..., 1]]
    drawn = random.choice(np.flatnonzero(usable), lost.sum())
    sources[lost] = np.transpose(np.unravel_index(drawn, usable.shape))
    return sources - places
