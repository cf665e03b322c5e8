from pathlib import Path
from typing import Any

import click

from sparsecli.cli.command import command, dictionary_option, inputs_argument, output_option
from sparsecli.cli.training import train_dataset_option, train_option, training_inputs
from sparsecli.errors import UsageError
from sparsecli.settings.detection import DetectorTraining, Flagging
from sparsecli.settings.signals import Cutting, Preparing, Reading

FOUND_ANOMALY = 4


@command(
    Flagging,
    DetectorTraining,
    Preparing,
    Cutting,
    Reading,
    example="sparsecli detect today.wav --train normal.wav --window 128 -o scores.h5\n"
    "sparsecli detect part.png -d good.h5 -o scores.h5 --heat-map heat.png --fail-on-anomaly",
)
@inputs_argument
@dictionary_option("What learn-dict made of normal data.")
@train_option("Normal data to learn from, in place of -d.")
@train_dataset_option
@output_option("The result file, with /scores, /flags and, for images, /heat_maps.")
@click.option("--heat-map", metavar="PATH", help="Also draw the scores on the image; a folder for several.")
@click.option("--fail-on-anomaly", is_flag=True, help=f"Exit with {FOUND_ANOMALY} if anything is flagged.")
def detect(
    inputs: list[Path],
    dictionary: str | None,
    train: list[Path],
    train_dataset: str | None,
    output: Path,
    heat_map: str | None,
    fail_on_anomaly: bool,
    **options: Any,
) -> dict[str, Any]:
    """Find unusual signals, patches or windows.

    A score tells how badly a dictionary of normal data codes the signal. The threshold is set on normal
    signals that were held out from learning. Features may be of any scale.
    """
    if (dictionary is None) == (not train):
        raise UsageError("-d and --train: exactly one of them must say what is normal")
    if train_dataset and not train:
        raise UsageError("--train-dataset: applies to --train; drop it")
    from sparsecli.api.detect import detecting
    from sparsecli.api.training import pattern_of
    from sparsecli.cli.delivery import deliver
    from sparsecli.io.dictionaries import dictionary_files, open_dictionary
    from sparsecli.io.inputs import Inputs

    given, atoms = Inputs(inputs, options), open_dictionary(dictionary)
    files, normal = given.files + dictionary_files(atoms), None
    if train:
        training = training_inputs(train, train_dataset, {**options, "stride": None})
        files, normal = files + training.files, training.open(sampled=True)
    source = given.open(atoms if normal is None else pattern_of(normal))

    def compute() -> Any:
        return detecting(source, atoms, normal, options)

    if source.medium == "images":
        from sparsecli.io.results.heat import HeatMaps

        maps = HeatMaps(source, heat_map, files, output)
        summary = deliver(output, files, compute, maps.add)
    elif heat_map is None:
        summary = deliver(output, files, compute)
    else:
        raise UsageError(f"--heat-map: applies to images, not to {source.name}; drop it")
    return {**summary, "exit_code": FOUND_ANOMALY if fail_on_anomaly and summary["flagged"] else 0}
