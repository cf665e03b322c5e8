"""The options that name training data, and opening it."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sparsecli.cli.command import PATH

if TYPE_CHECKING:
    from sparsecli.io.inputs import Inputs

train_dataset_option = click.option(
    "--train-dataset", metavar="NAME", help="The matrix to train on, if it is not named as --dataset."
)


def train_option(help: str, required: bool = False) -> Callable[[Any], Any]:
    return click.option(
        "--train", required=required, multiple=True, type=PATH, help=f"{help} May be repeated."
    )


def training_inputs(paths: Sequence[Path], dataset: str | None, options: Mapping[str, Any]) -> "Inputs":
    from sparsecli.io.inputs import Inputs

    return Inputs(paths, {**options, "dataset": dataset or options.get("dataset")})
