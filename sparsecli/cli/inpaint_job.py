"""`inpaint` as a job of the batch loop."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from sparsecli.api.inpaint import Inpainter
from sparsecli.cli.batch import ImageJob
from sparsecli.errors import InputError
from sparsecli.imaging.plane import Plane
from sparsecli.imaging.stack import Stack
from sparsecli.io.images import ImageFile, ImageKind, MaskFile, open_image, open_mask


@dataclass(frozen=True)
class InpaintJob(ImageJob):
    inpainter: Inpainter
    marks: str
    mask: ImageFile | None = None
    shared: MaskFile | None = None

    totals = ("missing_pixels",)

    @property
    def takes_nan(self) -> bool:
        return bool(self.inpainter.settings.missing)

    @property
    def recipe(self) -> dict[str, Any]:
        return {**self.inpainter.settings.given(), "mask_marks": self.marks, "seed": self.inpainter.seed}

    def sharing(self, path: Path, max_pixels: float) -> Self:
        """One mask for all images is read once, and a fault in it stops the batch before it starts."""
        shared = open_mask(open_image(path, max_pixels), self.marks)
        if shared.read(0).all():
            raise InputError(f"{path}: the mask covers everything; check it, or choose other --mask-marks")
        return replace(self, shared=shared)

    def with_mask(self, mask: ImageFile) -> Self:
        return replace(self, mask=mask)

    def check(self, image: ImageFile) -> ImageKind:
        pages = image.kind.pages
        self.inpainter.check(image.stack(), self.mask is not None, any(page.has_alpha for page in pages))
        if self.mask is not None:
            marked = self.mask.kind.pages
            if len(marked) not in (1, len(pages)):
                raise InputError(
                    f"{self.mask.path}: the mask has {len(marked)} pages but {image.path} has {len(pages)}; "
                    "give one page, or one for each"
                )
            for ours, theirs in zip(marked * (len(pages) // len(marked)), pages, strict=True):
                if ours.shape[:2] != theirs.shape[:2]:
                    raise InputError(
                        f"{self.mask.path}: the mask is {ours.width}x{ours.height} but {image.path} is "
                        f"{theirs.width}x{theirs.height}; give one of the same size"
                    )
        return image.kind

    def run(self, stack: Stack, facts: dict[str, Any]) -> Iterator[Plane]:
        if self.mask is None:
            return self.inpainter.planes(stack, None, "", facts)
        mask = self.shared or open_mask(self.mask, self.marks)
        return self.inpainter.planes(stack, mask.read, f"the mask {self.mask.path}", facts)
