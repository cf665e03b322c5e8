from pathlib import Path
from typing import Any

import click

from sparsecli.cli.command import command, inputs_argument, output_option
from sparsecli.settings.learning import DEFAULT_BASE, Learning
from sparsecli.settings.signals import Cutting, Preparing, Reading


@command(
    Learning,
    Preparing,
    Cutting,
    Reading,
    example="sparsecli learn-dict photos/ -o dict.h5\n"
    "sparsecli learn-dict signals.h5 -o dict.h5 --atoms 100 --l1 0.15 --normalize l2",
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
    from sparsecli.api.learn_dict import learn_dict
    from sparsecli.cli.delivery import deliver
    from sparsecli.io.inputs import Inputs, dictionary_files, open_dictionary

    given = Inputs(inputs, options)
    initial, parts = (None if name is None else open_dictionary(name) for name in (init, base))
    files = given.files + dictionary_files(initial, parts)
    return deliver(
        output,
        files,
        lambda: learn_dict(
            given.open(initial, sampled=True), init=initial, base=parts, **given.other_options
        ),
    )
