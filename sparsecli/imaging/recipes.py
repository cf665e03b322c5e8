"""The passes of the nonlocal denoiser at each effort.

The numbers were fitted by least squares, on training images with white, correlated, photon and overrated
noise. References may lie a whole patch apart: the other members of their groups cover each pixel many times.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Search:
    """For `count` patches of this `size`, in a `window` around references that are `step` apart."""

    size: int
    count: int
    window: int
    step: int


@dataclass(frozen=True)
class Mix:
    """With y the noisy image, x the estimate so far and x′ the one before, a pass filters
    x + feedback·(y − x) + momentum·(x − x′), on dictionaries taken from x + guide·(y − x).

    Its ridge is in noise variances, for each patch of a group.
    """

    ridge: float
    guide: float
    feedback: float
    momentum: float = 0.0


@dataclass(frozen=True)
class Filtering:
    """Of luma or of chroma: a pilot, a mix for each of the last passes, and a share of a Wiener filter.

    The pilot's ridge is in noise variances, for each pixel of a patch. A small one with much `shrink`
    overshoots on overrated noise, and few passes cannot mend it.
    """

    pilot_ridge: float
    shrink: float
    mixes: tuple[Mix, ...]
    wiener_share: float
    wiener_noise: float


@dataclass(frozen=True)
class Recipe:
    pilot: Search
    passes: tuple[Search, ...]
    luma: Filtering
    chroma: Filtering
    partner: "Recipe | None" = None  # with patches of another size, so that its errors differ
    coarse: "Recipe | None" = None  # run at half the size, for blotches that are wider than a patch


TWO_PASSES = Filtering(2.3, 1.7, (Mix(0.41, 0.4, 0.62), Mix(0.46, -0.07, -0.88, 1.98)), 0.48, 0.22)
FOUR_PASSES = Filtering(
    0.23,
    8.55,
    (
        Mix(1.0, 0.64, 1.05),
        Mix(0.18, -0.03, 0.64, 0.08),
        Mix(0.65, -0.29, -0.22, 1.25),
        Mix(0.17, 0.05, 0, 0.06),
    ),
    0.2,
    0.08,
)
SMALL_PATCHES = Filtering(
    1.5,
    1.65,
    (
        Mix(0.44, 0.22, 1.32),
        Mix(0.18, 0.03, 0.64, 0.24),
        Mix(0.54, -0.83, -0.83, 2.02),
        Mix(0.36, -0.04, 0.15, 0.48),
    ),
    0.06,
    0.086,
)
SHORT = Recipe(Search(10, 16, 32, 10), (Search(6, 48, 32, 6), Search(4, 32, 32, 4)), TWO_PASSES, TWO_PASSES)
NORMAL = Recipe(
    Search(11, 16, 32, 8),
    (Search(7, 64, 48, 7), Search(6, 64, 48, 6), Search(5, 48, 48, 4), Search(4, 32, 32, 4)),
    FOUR_PASSES,
    TWO_PASSES,
    coarse=SHORT,
)
SMALL = Recipe(
    Search(7, 16, 48, 5),
    (Search(5, 48, 48, 5), Search(4, 48, 48, 4), Search(4, 40, 48, 3), Search(3, 32, 32, 3)),
    SMALL_PATCHES,
    SMALL_PATCHES,
)
BEST = Recipe(
    Search(13, 16, 64, 6),
    (Search(8, 72, 64, 6), Search(7, 72, 64, 5), Search(5, 64, 64, 4), Search(4, 48, 32, 3)),
    FOUR_PASSES,
    FOUR_PASSES,
    partner=SMALL,
    coarse=NORMAL,
)
RECIPES = {"fast": replace(SHORT, coarse=SHORT), "normal": NORMAL, "best": BEST}
