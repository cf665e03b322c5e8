from pathlib import Path
from typing import Any

from sparsecli.cli.command import command, dictionary_option, inputs_argument, output_option
from sparsecli.settings.coding import Coding
from sparsecli.settings.signals import Cutting, Preparing, Reading


@command(
    Coding,
    Preparing,
    Cutting,
    Reading,
    example="sparsecli encode photo.png -d dict.h5 -o codes.h5 --sparsity 8\n"
    "sparsecli encode signals.h5 -d dct+haar -o codes.h5 --l1 0.1",
)
@inputs_argument
@dictionary_option("A result file, a matrix file, or built-in bases such as dct+haar.", required=True)
@output_option("The result file.")
def encode(inputs: list[Path], dictionary: str, output: Path, **options: Any) -> dict[str, Any]:
    """Find sparse codes for signals or image patches.

    The preprocessing and the coder are those that the dictionary was made with. Any coding option replaces
    the whole of that coder.
    """
    from sparsecli.api.encode import encoding
    from sparsecli.cli.delivery import deliver
    from sparsecli.io.dictionaries import dictionary_files, open_dictionary, open_unloaded
    from sparsecli.io.inputs import Inputs

    given = Inputs(inputs, options)
    stays_in_file = Coding.pick(options).is_split and Path(dictionary).exists()
    atoms: Any = open_unloaded(Path(dictionary)) if stays_in_file else open_dictionary(dictionary)
    files = given.files + dictionary_files(atoms)
    return deliver(output, files, lambda: encoding(given.open(atoms), atoms, options))
