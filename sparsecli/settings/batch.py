"""What the commands that turn images into images have in common."""

from dataclasses import dataclass

from sparsecli.settings.options import option
from sparsecli.settings.signals import PixelLimit


@dataclass(frozen=True, kw_only=True)
class Batch(PixelLimit):
    format: str | None = option(
        None,
        "Write a folder's images in this format, such as png or tiff. [default: each its own]",
        metavar="NAME",
    )
    skip_existing: bool = option(False, "Leave alone the outputs that are newer than all they are made from.")
    reference: str | None = option(
        None,
        "Report PSNR and SSIM against this clean image, or a folder of them matched by stem.",
        metavar="CLEAN",
    )
