from pathlib import Path
from typing import Any

from sparsecli.cli.command import batch_output_option, command, dictionary_option, images_argument
from sparsecli.settings.batch import Batch
from sparsecli.settings.running import seed_of
from sparsecli.settings.upscaling import Upscaling


@command(
    Upscaling,
    Batch,
    resumes=False,
    example="sparsecli upscale small.png -o large.png --scale 2\n"
    "sparsecli learn-dict photos/ --scale 3 -o x3.h5\n"
    "sparsecli upscale thumbnails/ -d x3.h5 -o enlarged/",
)
@images_argument
@batch_output_option
@dictionary_option("A file from `learn-dict --scale`. [default: learn from each image's own reduced copies]")
def upscale(images: list[Path], output: str, dictionary: str | None, **options: Any) -> dict[str, Any]:
    """Enlarge images, restoring the detail that interpolation blurs.

    Colour, alpha, depth and pages are kept. Resolution and calibration follow the new size.
    """
    from sparsecli.cli.batch import run_batch
    from sparsecli.cli.upscale_job import UpscaleJob, open_coupled
    from sparsecli.imaging.upscaling.upscaler import Upscaler

    files = [] if dictionary is None else [Path(dictionary)]
    given = open_coupled(files[0]) if files else None
    upscaler = Upscaler(Upscaling.pick(options), given, seed_of(options))
    return run_batch(UpscaleJob(upscaler), images, output, options, files)
