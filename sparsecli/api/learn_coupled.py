"""Learning the dictionaries that `upscale` applies."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from sparsecli.api.pictures import ArrayImage
from sparsecli.core.learning.loop import Learned
from sparsecli.core.result import Result
from sparsecli.errors import InputError, UsageError
from sparsecli.imaging.stack import Stack
from sparsecli.imaging.upscaling.examples import least_side
from sparsecli.imaging.upscaling.training import train
from sparsecli.imaging.upscaling.windows import FEATURE_SIDE
from sparsecli.settings import VERSION
from sparsecli.settings.options import flag
from sparsecli.settings.running import seed_of
from sparsecli.settings.signals import Cutting, Preparing, Reading
from sparsecli.settings.upscaling import COUPLED, Coupling, coupled_learning

# Windows have a fixed shape and preparation, and their features have both signs and belong to no basis.
FOREIGN = (
    *(name for group in (Preparing, Cutting, Reading) for name in vars(group())),
    *("init", "base", "atom_sparsity", "nonnegative_atoms"),
)


def refuse_foreign(options: Mapping[str, Any]) -> None:
    refused = [flag(name) for name in FOREIGN if name in options]
    if refused := refused + ["--method sparse-ksvd"] * (options.get("method") == "sparse-ksvd"):
        raise UsageError(f"{refused[0]}: does not go with --scale; drop one")


def learn_coupled(
    images: Any, options: Mapping[str, Any], summary_of: Callable[[Learned], dict[str, Any]]
) -> Result:
    """`learn_dict` with a `scale`. `images` is one image or a list of them, of any sizes."""
    options = {name: value for name, value in options.items() if value is not None}
    refuse_foreign(options)
    scale, learning = Coupling.pick(options).scale or 0, coupled_learning(options)
    stacks = _stacks(images)
    if (trained := train(stacks, scale, learning, seed_of(options))) is None:
        others = f" and {len(stacks) - 1} more" * (len(stacks) > 1)
        raise InputError(
            f"{stacks[0].name}{others}: no usable signals; "
            f"give images that are not flat and have at least {least_side(scale)} pixels a side"
        )
    learned = trained.learned
    chosen = {**vars(learned.learning), "coder": learned.coding.given(), "seed": seed_of(options)}
    settings = {
        "version": VERSION,
        "scale": scale,
        "patch_shape": [FEATURE_SIDE, FEATURE_SIDE, 1],
        **{name: value for name, value in chosen.items() if value is not None},
    }
    arrays = {**trained.dictionary.arrays, "history": learned.history}
    summary = {"scale": scale, "signals": trained.examples, **summary_of(learned)}
    return Result(COUPLED, settings, arrays, summary)


def _stacks(images: Any) -> list[Stack]:
    if isinstance(images, Result):
        raise InputError(f"{images.name}: is not an image; with a scale, give whole images")
    is_list = (
        isinstance(images, list | tuple)
        and images
        and (isinstance(images[0], Stack) or np.ndim(images[0]) > 1)
    )
    if not is_list:
        return [ArrayImage(images).stack]
    return [
        image if isinstance(image, Stack) else ArrayImage(image, f"image {number}").stack
        for number, image in enumerate(images)
    ]
