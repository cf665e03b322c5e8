"""The passes of the nonlocal denoiser at each effort.

The numbers were fitted by least squares, on crops of the Berkeley training images with sigma from 15 to 80.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Pilot:
    """The first estimate. Its ridge is in noise variances, for each pixel of a patch.

    A small ridge with much `shrink` overshoots on overrated noise, and few passes cannot mend it.
    """

    size: int
    count: int
    window: int
    ridge: float
    shrink: float


@dataclass(frozen=True)
class Pass:
    """With y the noisy image, x the estimate so far and x′ the one before, a pass filters
    x + feedback·(y − x) + momentum·(x − x′), on dictionaries taken from x + guide·(y − x).

    Its ridge is in noise variances, for each patch of a group.
    """

    size: int
    count: int
    window: int
    ridge: float
    guide: float
    feedback: float
    momentum: float = 0.0
    step: int = 4


@dataclass(frozen=True)
class Recipe:
    pilot: Pilot
    passes: tuple[Pass, ...]
    wiener_share: float
    wiener_noise: float
    partner: "Recipe | None" = None  # with patches of another size, so that its errors differ
    partner_share: float = 0.37
    coarse: "Recipe | None" = None  # run at half the size, for blotches that are wider than a patch
    coarse_share: float = 0.55


SHORT = Recipe(
    Pilot(10, 16, 32, 1.5, 1.95),
    (Pass(6, 48, 32, 0.164, 0.31, 0.57), Pass(5, 40, 32, 0.76, 0.07, -0.95, 2.2)),
    wiener_share=0.14,
    wiener_noise=0.14,
)
LONG = Recipe(
    Pilot(11, 16, 48, 0.22, 7.6),
    (
        Pass(7, 64, 48, 1.1, 0.58, 1.19),
        Pass(6, 64, 48, 0.21, -0.13, 0.75, 0.08),
        Pass(5, 64, 48, 0.59, -0.13, -0.16, 1.31),
        Pass(4, 48, 32, 0.16, 0.09, 0.04),
    ),
    wiener_share=0.08,
    wiener_noise=0.08,
)
LARGE = replace(
    LONG,
    pilot=Pilot(13, 16, 64, 0.22, 7.6),
    passes=(
        Pass(8, 72, 64, 1.1, 0.58, 1.19),
        Pass(7, 72, 64, 0.21, -0.13, 0.75, 0.08, step=3),
        Pass(5, 64, 64, 0.59, -0.13, -0.16, 1.31, step=3),
        Pass(4, 48, 32, 0.16, 0.09, 0.04, step=3),
    ),
)
SMALL = Recipe(
    Pilot(7, 16, 48, 1.5, 1.65),
    (
        Pass(5, 48, 48, 0.44, 0.22, 1.32),
        Pass(4, 48, 48, 0.18, 0.03, 0.64, 0.24, step=3),
        Pass(4, 40, 48, 0.54, -0.83, -0.83, 2.02, step=3),
        Pass(3, 32, 32, 0.36, -0.04, 0.15, 0.48, step=3),
    ),
    wiener_share=0.06,
    wiener_noise=0.086,
)
NORMAL = replace(LONG, coarse=SHORT)
RECIPES = {
    "fast": replace(SHORT, coarse=SHORT),
    "normal": NORMAL,
    "best": replace(LARGE, partner=SMALL, coarse=NORMAL, coarse_share=0.61),
}
