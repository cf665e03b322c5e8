from pathlib import Path
from typing import Any

import click

from sparsecli.cli.command import command, inputs_argument, output_option
from sparsecli.cli.training import train_dataset_option, train_option, training_inputs
from sparsecli.errors import InputError
from sparsecli.settings.classification import Classifying
from sparsecli.settings.signals import Cutting, Preparing, Reading


@command(
    Classifying,
    Preparing,
    Cutting,
    Reading,
    example="sparsecli classify unknown/ --train people/ -o labels.h5 --occlusion\n"
    "sparsecli classify test.h5 --train train.h5 --labels species -o labels.h5 --method crc",
)
@inputs_argument
@train_option("A labelled matrix, or a folder with a subfolder of images or recordings for each class.", True)
@train_dataset_option
@click.option(
    "--labels",
    metavar="NAME",
    help="The labels of --train: an array in it, or a file. [default: its subfolders, or its only list]",
)
@click.option(
    "--true-labels",
    metavar="NAME",
    help="Those of the input, to report the accuracy. [default: found as for --train, if it has any]",
)
@output_option("The result file, with /labels, /confidence and /class_residuals.")
def classify(
    inputs: list[Path],
    train: list[Path],
    train_dataset: str | None,
    labels: str | None,
    true_labels: str | None,
    output: Path,
    **options: Any,
) -> dict[str, Any]:
    """Label signals by the class whose examples code them best.

    Signals are scaled to length one. An image is one signal, unless --patch-size cuts it up.
    """
    from sparsecli.api.classify import classifying
    from sparsecli.api.training import pattern_of
    from sparsecli.cli.delivery import deliver
    from sparsecli.io import labels as found
    from sparsecli.io.inputs import Inputs

    given, training = Inputs(inputs, options), training_inputs(train, train_dataset, options)

    def compute() -> Any:
        examples = training.open(whole_images=True)
        source, name, truth = given.open(pattern_of(examples)), labels, None
        if name is None and examples.medium == "matrix":
            name = found.labels_name(train[0], examples.count)
        known = (
            found.named_labels(name, training, examples) if name else found.folder_labels(training, examples)
        )
        if isinstance(known, Path):
            raise InputError(
                f"{known}: is in no subfolder of --train to name its class; move it, or give --labels"
            )
        # A file that holds both matrices has one list by that name, and it belongs to the examples.
        is_alike = source.medium == "matrix" and training.reading.dataset == given.reading.dataset
        if true_labels or (name and is_alike and found.holds_labels(inputs, name)):
            truth = found.named_labels(true_labels or str(name), given, source)
        elif source.medium != "matrix":
            folders = found.folder_labels(given, source)
            truth = None if isinstance(folders, Path) or set(folders).isdisjoint(map(str, known)) else folders
        return classifying(source, examples, known, truth, options)

    files = given.files + training.files + found.label_files(labels, true_labels)
    return deliver(output, files, compute, found.add_labels)
