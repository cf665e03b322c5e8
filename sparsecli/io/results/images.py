"""Writing the images that a result holds the patches of."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from sparsecli.core.arrays import Array, dense
from sparsecli.core.memory import require_memory
from sparsecli.core.parallel import map_blocks, spans
from sparsecli.core.result import Result
from sparsecli.core.source import Source
from sparsecli.errors import InputError, UsageError
from sparsecli.imaging.patches import Grid
from sparsecli.imaging.plane import Plane, from_unit
from sparsecli.io.atomic import outputs_together
from sparsecli.io.images import (
    ImageKind,
    check_writable,
    is_image,
    output_paths,
    write_image,
    write_pixels,
)
from sparsecli.io.matrices.failures import damaged, reading
from sparsecli.io.outputs import check_outputs, make_folders
from sparsecli.io.patches import alpha_path
from sparsecli.io.results.originals import spare_originals

DECODING_WORK = 400  # multiplications' worth of time for each pixel of a patch
LONGEST_RUN = 64  # images that are written as one block


@dataclass(frozen=True)
class StoredImage:
    result: Result
    number: int
    name: str
    kind: ImageKind
    first_row: int
    end_row: int
    grids: list[Grid]

    def run(self, rows: int) -> tuple[int, ...]:
        """The same for a few neighbours that lie within one block of so many rows."""
        return self.first_row // rows, (self.end_row - 1) // rows, self.number // LONGEST_RUN

    def planes(self, blocks_between: Callable[[int, int], Iterable[Array]]) -> Iterator[Plane]:
        first = self.first_row
        for number, (page, grid) in enumerate(zip(self.kind.pages, self.grids, strict=True)):
            pixels = from_unit(grid.average(blocks_between(first, first + grid.count)), page.dtype)
            alpha = self.result[alpha_path(self.number, number)] if page.has_alpha else None
            if alpha is not None and (np.shape(alpha), alpha.dtype) != (pixels.shape[:2], pixels.dtype):
                raise damaged(self.result.name, f"the transparency of {self.name} does not fit it")
            yield Plane(pixels, alpha)
            first += grid.count


def write_images(result: Result, patches: Source, target: Path, is_folder: bool, format: str | None) -> int:
    """Average the patches into the images that they were cut from, and return how many those are."""
    images, paths = _stored_images(result, patches.count), [target]
    if is_folder or len(images) > 1:
        if is_image(target) and not is_folder:
            raise UsageError(
                f"{target}: names one image and {result.name} holds {len(images)}; name a folder"
            )
        paths = output_paths([image.name for image in images], target, format)
        spare_originals(result, paths)
    elif format is not None:
        raise UsageError(f"--format: applies to a folder; the extension of {target} gives its format")
    for image, path in zip(images, paths, strict=True):
        check_writable(path, image.kind)
    _check_rebuildable(images)
    check_outputs(paths, [Path(result.name)], makes_folders=paths != [target])
    make_folders(paths)
    items = zip(images, paths, strict=True)
    rows = spans(patches.count, DECODING_WORK * patches.width, patches.width)[0][1]
    runs = [list(run) for _, run in groupby(items, lambda item: item[0].run(rows))]
    return sum(map_blocks(partial(_write_run, patches, Path.cwd()), runs, "Decoding"))


def add_pixels(file: Any, result: Result, patches: Source) -> None:
    """`/pixels`, if the patches make up a single image that one array can hold."""
    image, *others = _stored_images(result, patches.count)
    is_regular = len({(page.shape, page.dtype) for page in image.kind.pages}) == 1
    if is_regular and not others and not image.grids[0].has_gaps:
        _check_rebuildable([image])
        write_pixels(file, image.kind, image.planes(partial(_blocks, patches)))


def _write_run(patches: Source, folder: Path, run: list[tuple[StoredImage, Path]]) -> int:
    """Small images share one read. The paths start from `folder`, as a worker runs in another."""
    blocks_between: Callable[[int, int], Iterable[Array]] = partial(_blocks, patches)
    if len(run) > 1:
        first = run[0][0].first_row
        held = dense(patches.read(first, run[-1][0].end_row))
        blocks_between = lambda start, stop: [held[start - first : stop - first]]  # noqa: E731
    with outputs_together():
        for image, path in run:
            write_image(folder / path, image.kind, image.planes(blocks_between))
    return len(run)


def _blocks(patches: Source, start: int, stop: int) -> Iterator[Array]:
    pieces = spans(stop - start, DECODING_WORK * patches.width, patches.width)
    return map_blocks(partial(_read, patches, start), pieces)


def _stored_images(result: Result, count: int) -> list[StoredImage]:
    images, first_row = [], 0
    known: dict[str, tuple[ImageKind, list[Grid]]] = {}
    with reading(result.name):
        shape, stride = tuple(result.settings["patch_shape"]), result.settings["stride"]
        described = zip(result["images/names"], result["images/kinds"], strict=True)
        for number, (name, text) in enumerate(described):
            if text not in known:  # a folder's images are mostly of one kind
                kind = ImageKind.from_json(text)
                grids = [Grid(page.picture, shape, stride) for page in kind.pages]
                if any(np.less(grid.picture, shape).any() or grid.picture[2] % shape[2] for grid in grids):
                    raise ValueError(f"{name} is smaller than its patches")
                known[text] = kind, grids
            kind, grids = known[text]
            end_row = first_row + sum(grid.count for grid in grids)
            images.append(StoredImage(result, number, name, kind, first_row, end_row, grids))
            first_row = end_row
        if first_row != count:
            raise ValueError(f"its images have {first_row:,} patches and it holds {count:,}")
    return images


def _check_rebuildable(images: list[StoredImage]) -> None:
    first_with = {grid: image for image in reversed(images) for grid in image.grids}
    for grid, image in first_with.items():
        require_memory(24 * np.prod(grid.picture, dtype=float), image.name, "decode it on a larger machine")
        if grid.has_gaps:
            raise InputError(
                f"{image.result.name}: a stride of {grid.stride} left gaps between the patches, so "
                f"{image.name} cannot be rebuilt; decode to an .h5 file"
            )


def _read(patches: Source, first: int, span: tuple[int, int]) -> Array:
    return dense(patches.read(first + span[0], first + span[1]))
