from pathlib import Path
from typing import Any

import click

from sparsecli.cli.command import command, inputs_argument, output_option
from sparsecli.errors import UsageError
from sparsecli.settings.learning import DEFAULT_BASE, Learning
from sparsecli.settings.signals import Cutting, Preparing, Reading
from sparsecli.settings.upscaling import Coupling


@command(
    Learning,
    Coupling,
    Preparing,
    Cutting,
    Reading,
    example="sparsecli learn-dict photos/ -o dict.h5\n"
    "sparsecli learn-dict signals.h5 -o dict.h5 --atoms 100 --l1 0.15 --normalize l2\n"
    "sparsecli learn-dict photos/ -o x2.h5 --scale 2",
)
@inputs_argument
@output_option("The dictionary file.")
@click.option("--init", metavar="DICT", help="Start from these atoms: a file, or built-in bases.")
@click.option(
    "--base", metavar="DICT", help=f"For sparse-ksvd: what atoms are made of. [default: {DEFAULT_BASE}]"
)
def learn_dict(
    inputs: list[Path], output: Path, init: str | None, base: str | None, **options: Any
) -> dict[str, Any]:
    """Learn a dictionary from signals or image patches.

    It stops by itself when a held-out sample no longer gains. The summary describes that sample.
    """
    from sparsecli.api.learn_coupled import refuse_foreign
    from sparsecli.api.learn_dict import learn_dict
    from sparsecli.cli.delivery import deliver
    from sparsecli.core.result import Result
    from sparsecli.io.dictionaries import dictionary_files, open_dictionary
    from sparsecli.io.inputs import Inputs

    given = Inputs(inputs, options)
    initial, parts = open_dictionary(init), open_dictionary(base)
    files = given.files + dictionary_files(initial, parts)

    def learned() -> Result:
        if "scale" not in options:
            source = given.open(parts if initial is None else initial, sampled=True)
            return learn_dict(source, init=initial, base=parts, **given.other_options)
        if given.medium != "images":
            raise UsageError(f"--scale: is for images, which {inputs[0]} is not; drop it")
        from sparsecli.io.images import open_image

        limit = options.pop("max_pixels", given.reading.max_pixels)
        refuse_foreign(options)
        images: Any = [open_image(path, limit).stack() for path in given.files]
        return learn_dict(images, init=initial, base=parts, **options)

    return deliver(output, files, learned)
