from pathlib import Path
from typing import Any

import click

from sparsecli.cli.command import command, inputs_argument, output_option
from sparsecli.settings.selection import FOUR_BASES, RICH_PIXELS, Selecting
from sparsecli.settings.signals import Cutting, Preparing, Reading


@command(
    Selecting,
    Preparing,
    Cutting,
    Reading,
    example="sparsecli select-dict photos/ -o dict.h5\n"
    "sparsecli select-dict signals.h5 -o dict.h5 --ground-set dct+haar+db4+coif1 --atoms 50 --online",
)
@inputs_argument
@output_option("The dictionary file.")
@click.option(
    "--ground-set",
    metavar="DICT",
    help="The atoms to choose from: a file, or families joined by +. Those are dct, odct, gabor, edges, any "
    "orthogonal wavelet such as haar or db4, and rich for a good mix. "
    f"[default: rich, or {FOUR_BASES} above {RICH_PIXELS} pixels]",
)
def select_dict(inputs: list[Path], output: Path, ground_set: str | None, **options: Any) -> dict[str, Any]:
    """Select a dictionary from known atoms, for signals or image patches.

    It needs far fewer signals than learn-dict, and each atom has a name.
    """
    from sparsecli.api.select_dict import select_dict
    from sparsecli.cli.delivery import deliver
    from sparsecli.io.dictionaries import dictionary_files, open_dictionary
    from sparsecli.io.inputs import Inputs

    given, atoms = Inputs(inputs, options), open_dictionary(ground_set)
    cut_for = "" if atoms is None else atoms  # built-in families take --patch-size for a matrix too
    others = {**given.other_options, "ground_set": atoms, "patch_size": options.get("patch_size")}
    is_sampled, files = Selecting.pick(options).is_sampled, given.files + dictionary_files(atoms)
    return deliver(output, files, lambda: select_dict(given.open(cut_for, is_sampled), **others))
