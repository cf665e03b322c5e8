"""`denoise` as a job of the batch loop."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sparsecli.api.denoise import check_atoms
from sparsecli.cli.batch import ImageJob
from sparsecli.core.arrays import Array
from sparsecli.imaging.denoising import denoise_stack
from sparsecli.imaging.plane import Plane
from sparsecli.imaging.stack import Stack
from sparsecli.io.images import ImageFile, ImageKind
from sparsecli.settings.denoising import Denoising


@dataclass(frozen=True)
class DenoiseJob(ImageJob):
    settings: Denoising
    atoms: Array | None
    seed: int

    @property
    def recipe(self) -> dict[str, Any]:
        return {**self.settings.given(), "seed": self.seed}

    def check(self, image: ImageFile) -> ImageKind:
        check_atoms(self.atoms, image.stack())
        return image.kind

    def run(self, stack: Stack, facts: dict[str, Any]) -> Iterator[Plane]:
        return denoise_stack(stack, self.settings, facts, self.atoms, self.seed)
