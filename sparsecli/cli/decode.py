import os
from functools import partial
from pathlib import Path
from typing import Any

import click

from sparsecli.cli.command import command, result_argument
from sparsecli.errors import InputError, UsageError

HDF5_SUFFIXES = (".h5", ".hdf5")


@command(example="sparsecli decode codes.h5 -o rebuilt.png\nsparsecli decode codes.h5 -o signals.h5")
@result_argument
@click.option(
    "-o", "--output", required=True, metavar="PATH", help="A matrix, image or WAV file, or a folder."
)
@click.option("--format", metavar="NAME", help="Write a folder's files in this format, such as png or csv.")
def decode(file: Path, output: str, format: str | None, **options: Any) -> dict[str, Any]:
    """Rebuild signals, images or recordings from their codes.

    A name ending in .h5 gets /signals, and /pixels too if they came from one image; .npy, .csv, .mat and
    .mtx get the matrix. Any other name is an image, or a folder for several. Windows are added back
    together: into a time × channel matrix, a .wav file of the kind it was, or a folder for several.
    """
    from sparsecli.api.decode import Decoded, decoding, reassembled
    from sparsecli.cli.delivery import deliver
    from sparsecli.io.export import WRITERS, export_matrix
    from sparsecli.io.outputs import check_output
    from sparsecli.io.results.reading import read_result

    result: Any = read_result(file)
    target = Path(output)
    decoded, is_folder = Decoded(result), output.endswith(os.sep) or target.is_dir()
    summary = {"signals": decoded.count, "features": decoded.width}
    if not is_folder and target.suffix.lower() in (*HDF5_SUFFIXES, *WRITERS):
        if format is not None:
            raise UsageError(f"--format: applies to a folder of images, not to {output}; drop it")
        matrix = reassembled(result, decoded)
        if target.suffix.lower() in HDF5_SUFFIXES:
            add = partial(_add_pixels, *_as_cut(result, decoded))
            return deliver(target, [file], lambda: decoding(matrix, result), add)
        check_output(target, [file])
        export_matrix(matrix, target, "signals")
        return {"signals": matrix.count, "features": matrix.width}
    result, decoded = _as_cut(result, decoded)
    if "recordings/lengths" in result:
        from sparsecli.io.results.recordings import write_recordings

        return {**summary, "recordings": write_recordings(result, decoded, target, is_folder, format)}
    if "images/names" in result:
        from sparsecli.io.results.images import write_images

        return {**summary, "images": write_images(result, decoded, target, is_folder, format)}
    raise InputError(
        f"{file}: does not hold the pieces of whole images or recordings; decode it to .h5, .npy or "
        ".csv, or encode the images themselves"
    )


def _as_cut(result: Any, decoded: Any) -> tuple[Any, Any]:
    """Codes of a file of patches need that file's preprocessing undone as well."""
    from sparsecli.api.decode import Decoded
    from sparsecli.io.results.patch_files import patches_behind

    patches = patches_behind(result, decoded)
    return (result, decoded) if patches is None else (patches, Decoded(patches))


def _add_pixels(result: Any, decoded: Any, file: Any) -> None:
    if "images/names" in result:
        from sparsecli.io.results.images import add_pixels

        add_pixels(file, result, decoded)
