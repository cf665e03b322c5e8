"""The heat maps of `detect`: `/heat_maps/IMAGE-PAGE` in its result, and pictures of them."""

import json
import os
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any

import h5py

from sparsecli.errors import UsageError
from sparsecli.imaging.heat import glowing, heat_maps
from sparsecli.imaging.plane import Plane
from sparsecli.io.images import ImageKind, PageKind, check_writable, is_image, output_paths, write_image
from sparsecli.io.outputs import check_outputs, make_folders


class HeatMaps:
    """`target` names a picture or a folder of them, which is checked at once."""

    def __init__(self, patches: Any, target: str | None, inputs: Sequence[Path], output: Path) -> None:
        self.patches, self.paths = patches, [] if target is None else _paths(patches, target)
        self.kinds = [
            ImageKind(
                "png", tuple(PageKind(height, width, 3, "uint8", False) for height, width, _ in image.shapes)
            )
            for image in patches.images
        ]
        for path, kind in zip(self.paths, self.kinds, strict=False):
            check_writable(path, kind)
            if Path(os.path.realpath(path)).is_relative_to(os.path.realpath(output)):
                raise UsageError(f"--heat-map: {target} takes the place of the result {output}; rename one")
        check_outputs(self.paths, inputs, makes_folders=self.paths != [Path(target or "")])

    def add(self, file: h5py.File) -> None:
        make_folders(self.paths)
        threshold = json.loads(file.attrs["summary"])["threshold"]
        for number, pages in groupby(heat_maps(self.patches, file["scores"]), lambda each: each[0]):
            maps = [file.create_dataset(f"heat_maps/{number}-{page}", data=heat) for _, page, heat in pages]
            if self.paths:
                image = self.patches.images[number]
                planes = (
                    Plane(glowing(image.read(page).pixels, heat[()], threshold))
                    for page, heat in enumerate(maps)
                )
                write_image(self.paths[number], self.kinds[number], planes)


def _paths(patches: Any, target: str) -> list[Path]:
    path = Path(target)
    if target.endswith(os.sep) or path.is_dir() or not is_image(path):
        has_pages = any(len(image) > 1 for image in patches.images)
        return output_paths(patches.names, path, "tiff" if has_pages else "png")
    if len(patches.images) > 1:
        raise UsageError(
            f"--heat-map: {target} names one picture for {len(patches.images)} images; name a folder"
        )
    return [path]
