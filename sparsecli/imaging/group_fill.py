"""Inpainting by the group filter: filter, put the known values back, and repeat with an ever lower ridge.

The ridge of a group follows its own gradients, so the result depends neither on the units nor on how
bright the rest of the image is.
"""

from dataclasses import dataclass

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.observer import check_stop
from sparsecli.imaging.groups import filter_groups, find_groups
from sparsecli.imaging.smooth_fill import gradient_energy

MOMENTUM, OVERSHOOT = 0.7, 1.7
TAPER, NEARNESS = 2.0, 1.0
FIRST_LEVEL = 0.4  # the variance that the filter takes for noise, as a share of the squared gradient
NOISE_SHARE = 0.25  # of the variance of any noise in the known pixels, which is added to that


@dataclass(frozen=True)
class Schedule:
    sizes: tuple[int, ...]  # of the patches in each search: sizes err differently, so changing them pays
    count: int  # of patches in a group
    window: int = 32
    passes: int = 2  # after each search
    last_level: float = 0.008


EFFORTS = {
    "fast": (Schedule((8, 6, 7, 5, 6), 32, last_level=0.03),),
    "normal": (Schedule((8, 5, 6) * 4, 64),),
    "best": (Schedule((6, 4, 5) * 5, 48, window=16), Schedule((12, 7, 9) * 5, 96, window=48)),
}


@dataclass(frozen=True)
class GroupFill:
    effort: str

    def __call__(self, values: Array, known: Array, wanted: Array, sigma: float = 0.0) -> Array:
        """A `Filler`. Longer runs gain nothing, so the best effort is the mean of two unlike ones."""
        return np.mean([_run(values, ~known & wanted, sigma, each) for each in EFFORTS[self.effort]], axis=0)


def _run(image: Array, free: Array, sigma: float, schedule: Schedule) -> Array:
    previous, energy, wanted = image, gradient_energy(image), np.logical_or.reduce(free)
    strides = np.float32(OVERSHOOT) * free
    levels = np.geomspace(FIRST_LEVEL, schedule.last_level, len(schedule.sizes) * schedule.passes)
    for search, size in enumerate(schedule.sizes):
        groups = find_groups(
            image.mean(axis=0, keepdims=True),
            size,
            schedule.count,
            window=schedule.window,
            step=size,
            shift=search * 7 // 3,
            wanted=wanted,
            nearness=NEARNESS,
        )
        roughness, weight = groups.mean_of(energy), groups.members.shape[1] * len(image)
        for level in levels.reshape(-1, schedule.passes)[search]:
            check_stop()
            ahead = image + MOMENTUM * (image - previous)
            filtered = filter_groups(
                groups, ahead, ahead, weight * (level * roughness + NOISE_SHARE * sigma**2), taper=TAPER
            )
            previous, image = image, ahead + strides * (filtered - ahead)
    return image
