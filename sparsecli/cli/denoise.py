from pathlib import Path
from typing import Any

from sparsecli.cli.command import batch_output_option, command, dictionary_option, images_argument
from sparsecli.settings.batch import Batch
from sparsecli.settings.denoising import Denoising
from sparsecli.settings.running import seed_of


@command(
    Denoising,
    Batch,
    resumes=False,
    example="sparsecli denoise noisy.png -o clean.png\nsparsecli denoise photos --effort fast -o cleaned",
)
@images_argument
@batch_output_option
@dictionary_option("Atoms for ksvd: a result file, a matrix file, or built-in bases such as dct+haar.")
def denoise(images: list[Path], output: str, dictionary: str | None, **options: Any) -> dict[str, Any]:
    """Remove noise from photographs, scans and microscope stacks.

    Without --sigma the noise is measured: white, photon and camera noise need no options. --json reports
    what was found.
    """
    from sparsecli.cli.batch import run_batch
    from sparsecli.cli.denoise_job import DenoiseJob

    settings = Denoising.pick(options).with_method(dictionary is not None)
    atoms, files = None, []
    if dictionary is not None:
        from sparsecli.api.pictures import patch_atoms
        from sparsecli.io.dictionaries import dictionary_files, open_dictionary

        opened: Any = open_dictionary(dictionary)
        atoms, files = patch_atoms(opened), dictionary_files(opened)
    return run_batch(DenoiseJob(settings, atoms, seed_of(options)), images, output, options, files)
