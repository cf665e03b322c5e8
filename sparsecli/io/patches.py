"""Opening image files as patches."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array
from sparsecli.core.bases import picture_shape
from sparsecli.core.result import Result
from sparsecli.core.windows import refuse_windows
from sparsecli.errors import InputError, UsageError
from sparsecli.imaging.patch_source import PatchSource, choose_patch_shape
from sparsecli.io.images import FoundImage, ImageFile, ImageKind, open_image
from sparsecli.io.results.originals import checksums
from sparsecli.settings.signals import Patching, PixelLimit


class FilePatches(PatchSource):
    """The patches of image files, each known to results by its entry in `names`."""

    def __init__(
        self,
        files: Sequence[ImageFile],
        names: Sequence[str],
        shape: tuple[int, ...],
        stride: int,
        takes_nan: bool,
    ) -> None:
        self.files, self.names = files, names
        is_double = any(page.dtype == "float64" for file in files for page in file.kind.pages)
        stacks = [file.stack(takes_nan) for file in files]
        super().__init__(stacks, shape, stride, np.float64 if is_double else np.float32)
        if self.count == len(files):
            self.signal_names = names

    def origins(self) -> dict[str, Any]:
        """Where each image's patches start, and all that is needed to write it back."""
        return {
            "images/names": self.names,
            "checksums": partial(checksums, [file.path for file in self.files]),
            "images/first_rows": self.image_starts[:-1],
            "images/kinds": list(map(cache(ImageKind.to_json), (file.kind for file in self.files))),
            **{
                alpha_path(image, number): partial(_alpha, file, number)
                for image, file in enumerate(self.files)
                for number, page in enumerate(file.kind.pages)
                if page.has_alpha
            },
        }


def alpha_path(image: int, page: int) -> str:
    return f"images/alpha/{image}-{page}"


def _alpha(file: ImageFile, page: int) -> Array | None:
    return file.read(page).alpha


def open_patches(
    found: Sequence[FoundImage],
    patching: Patching,
    limit: PixelLimit,
    dictionary: Result | None,
    sampled: bool,
    whole_images: bool,
    takes_nan: bool,
) -> FilePatches:
    """With `whole_images`, or a dictionary made so, each page is one signal unless a size is given."""
    files = [open_image(image.path, limit.max_pixels) for image in found]
    if dictionary is not None:
        whole_images = bool(dictionary.settings.get("whole_images"))
        shape = atom_shape(dictionary, patching)
    elif whole_images := whole_images and patching.patch_size is None:
        shape = files[0].stack().shapes[0]
    else:
        shape = choose_patch_shape([file.stack() for file in files], patching)
    if whole_images:
        _check_same_size(files, shape)
    stride = patching.stride or (1 if sampled else min(shape[:2]))
    source = FilePatches(files, [image.name for image in found], shape, stride, takes_nan)
    source.recipe = {**source.recipe, "whole_images": whole_images}
    return source


def atom_shape(dictionary: Result, patching: Patching) -> tuple[int, ...]:
    refuse_windows(dictionary)
    shape = picture_shape(dictionary.atoms.shape[1], dictionary.patch_shape, dictionary.name)
    if patching.patch_size is not None and shape[:2] != (patching.patch_size,) * 2:
        raise UsageError(f"--patch-size: {dictionary.name} is for patches of {shape[1]}x{shape[0]}; drop it")
    if patching.per_channel and shape[2] == 3:
        raise UsageError(f"--per-channel: {dictionary.name} is for colour patches; drop it")
    return shape


def _check_same_size(files: Sequence[ImageFile], shape: tuple[int, ...]) -> None:
    for file in files:
        for other in dict.fromkeys(file.stack().shapes):
            if other != shape:
                raise InputError(
                    f"{file.path}: is {_described(other)}, not {_described(shape)}; "
                    "images that are one signal each must be alike"
                )


def _described(shape: tuple[int, ...]) -> str:
    return f"{shape[1]}x{shape[0]} {'grey' if shape[2] == 1 else 'colour'}"
