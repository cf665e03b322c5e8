from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsecli.cli.command import command, inputs_argument, output_option
from sparsecli.settings.factorization import Factorizing, Holding
from sparsecli.settings.recordings import Windowing
from sparsecli.settings.signals import Preparing, Reading

if TYPE_CHECKING:
    from sparsecli.core.source import Source

ANNOTATIONS = ("obsm/", "obsp/", "varm/", "varp/", "uns/", "raw/varm/")  # what an h5ad derives from its data
MOST_NAMED = 4


@command(
    Factorizing,
    Holding,
    Preparing,
    Windowing,
    Reading,
    example="sparsecli factorize faces/ -o factors.h5 --rank 40\n"
    "sparsecli factorize counts.h5ad -o programs.h5 --rank 2:12 --log1p --restarts 5",
)
@inputs_argument
@output_option("The file of atoms and codes.")
@click.option("--init", metavar="DICT", help="Start from the atoms of this file.")
def factorize(inputs: list[Path], output: Path, init: str | None, **options: Any) -> dict[str, Any]:
    """Factorize a matrix into atoms and non-negative codes.

    Images of one size are one signal each. `encode` codes new signals against the result, and `decode`
    rebuilds the matrix, missing entries included.
    """
    from sparsecli.api.factorize import NegativeValueError, factorizing
    from sparsecli.cli.delivery import deliver
    from sparsecli.core.result import Stream
    from sparsecli.io.dictionaries import dictionary_files, open_dictionary
    from sparsecli.io.inputs import Inputs

    given, initial = Inputs(inputs, options), open_dictionary(init)

    def compute() -> Stream:
        source = given.open(initial, whole_images=True)
        try:
            return factorizing(source, initial, given.other_options)
        except NegativeValueError as error:
            if given.medium != "matrix" or not (others := _other_matrices(inputs[0], source)):
                raise
            remedy = f"the file also holds {', '.join(others)}: --dataset picks one, or use --method affine"
            raise NegativeValueError(error.args[0], remedy) from error

    return deliver(output, given.files + dictionary_files(initial), compute)


def _other_matrices(path: Path, source: "Source") -> list[str]:
    """Those that share a side with the one that was read."""
    from sparsecli.io.matrices import list_matrices

    return [
        str(entry)
        for entry in list_matrices(path)
        if len(entry.shape) == 2
        and min(entry.shape) > 1
        and {source.count, source.width} & set(entry.shape)
        and not entry.name.startswith(ANNOTATIONS)
        and not source.name.startswith(entry.within(path))
    ][:MOST_NAMED]
