from pathlib import Path
from typing import Any

import click

from sparsecli.cli.command import PATH, batch_output_option, command, dictionary_option, images_argument
from sparsecli.errors import UsageError
from sparsecli.settings.batch import Batch
from sparsecli.settings.inpainting import Inpainting, MaskReading
from sparsecli.settings.running import seed_of


@command(
    MaskReading,
    Inpainting,
    Batch,
    resumes=False,
    example="sparsecli inpaint damaged.png --mask mask.png -o mended.png\n"
    "sparsecli inpaint scans --mask masks --grow-mask 1 -o mended",
)
@images_argument
@batch_output_option
@click.option("--mask", type=PATH, help="An image of what is missing, or a folder of them matched by stem.")
@dictionary_option("Atoms for ksvd: a result file, a matrix file, or built-in bases such as dct+haar.")
def inpaint(
    images: list[Path], output: str, mask: Path | None, dictionary: str | None, **options: Any
) -> dict[str, Any]:
    """Fill scattered pixels, text, scratches and holes.

    With neither --mask nor --missing nan, an image's transparent pixels are filled. Known pixels keep their
    exact values unless --sigma is given; so in a folder a JPEG comes out as PNG unless --format is given.
    """
    from sparsecli.api.inpaint import Inpainter
    from sparsecli.cli.batch import run_batch
    from sparsecli.cli.inpaint_job import InpaintJob

    settings, marks = Inpainting.pick(options), MaskReading.pick(options).mask_marks
    if marks and not mask and (marks != "transparent" or settings.missing):
        raise UsageError(f"--mask-marks: {marks} applies to a --mask; give one, or drop it")
    atoms, files = None, []
    if dictionary is not None:
        from sparsecli.io.dictionaries import dictionary_files, open_dictionary

        atoms = open_dictionary(dictionary)
        files = dictionary_files(atoms)
    job = InpaintJob(Inpainter.of(settings, atoms, seed_of(options)), marks or "bright")
    if mask and mask.is_file():
        job = job.sharing(mask, Batch.pick(options).max_pixels)
    return run_batch(job, images, output, options, files, masks=mask, lossless=not settings.sigma)
