"""What `upscale` does to one image file."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sparsecli.cli.batch import ImageJob
from sparsecli.core.memory import require_memory
from sparsecli.core.result import Result
from sparsecli.errors import InputError
from sparsecli.imaging.plane import Plane
from sparsecli.imaging.stack import Stack
from sparsecli.imaging.upscaling.upscaler import Upscaler
from sparsecli.io.images import ImageFile, ImageKind
from sparsecli.io.images.enlarged import enlarged_kind
from sparsecli.io.results.reading import is_result, read_result

COPIES_WHILE_WRITING = 3


@dataclass(frozen=True)
class UpscaleJob(ImageJob):
    upscaler: Upscaler

    @property
    def recipe(self) -> dict[str, Any]:
        return {name: getattr(self.upscaler, name) for name in ("scale", "method", "seed")}

    def check(self, image: ImageFile) -> ImageKind:
        kind = enlarged_kind(image.kind, self.upscaler.scale, str(image.path))
        size = COPIES_WHILE_WRITING * max(page.nbytes for page in set(kind.pages))
        require_memory(size, f"{image.path}: its enlargement", "cut the image into smaller ones")
        return kind

    def run(self, stack: Stack, facts: dict[str, Any]) -> Iterator[Plane]:
        return self.upscaler.planes(stack, facts)


def open_coupled(path: Path) -> Result:
    """Any other file comes back as an empty result, which the upscaler refuses by name."""
    if not path.is_file():
        raise InputError(f"{path}: no such file; give one made by learn-dict --scale, or drop -d")
    return read_result(path) if is_result(path) else Result("", {}, {}, name=str(path))
