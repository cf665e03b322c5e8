from pathlib import Path
from typing import Any

from sparsecli.cli.command import command, inputs_argument, output_option
from sparsecli.settings.signals import Cutting, Preparing, Reading, Sampling


@command(
    Cutting,
    Sampling,
    Preparing,
    Reading,
    example="sparsecli patches photos/ -o patches.h5 --patch-size 12 --count 100000",
)
@inputs_argument
@output_option("The result file, with the patches as /signals.")
def patches(inputs: list[Path], output: Path, **options: Any) -> dict[str, Any]:
    """Cut images into a matrix of patches.

    Integer pixels are scaled to [0, 1], and each patch is centred. Recordings are cut into windows, and
    matrices are joined, sampled and preprocessed.
    """
    from sparsecli.api.patches import cutting
    from sparsecli.cli.delivery import deliver
    from sparsecli.io.inputs import Inputs

    given = Inputs(inputs, options)
    return deliver(output, given.files, lambda: cutting(given.open(sampled="count" in options), options))
