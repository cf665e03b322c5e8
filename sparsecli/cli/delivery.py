"""Computing a result and putting it in its file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from sparsecli.core.iteration import journaled_in
from sparsecli.core.result import Result, Stream
from sparsecli.errors import UsageError
from sparsecli.io.checkpoint import Checkpoint
from sparsecli.io.export import WRITERS
from sparsecli.io.journal import SavedJournal
from sparsecli.io.outputs import check_output
from sparsecli.io.results.writing import write_result
from sparsecli.settings.running import Checkpointing

OTHER_SUFFIXES = (
    *WRITERS,
    *(".h5ad", ".npz", ".tsv", ".txt", ".xlsx", ".json", ".toml", ".gz", ".pkl", ".rds"),
    *(".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".gif", ".webp", ".wav"),
)
WITHOUT_EFFECT = (
    "output",
    "threads",
    "scheduler",
    "checkpoint_every",
    "memory",
    "as_json",
    "quiet",
    "verbose",
)


def deliver(
    output: Path,
    inputs: Sequence[Path],
    compute: Callable[[], Result | Stream],
    add: Callable[[Any], None] = lambda file: None,
) -> dict[str, Any]:
    """Check the output before `compute` is called, and return the summary.

    `inputs` is every file that it reads: a checkpoint is used only if none of them has changed.
    """
    if output.suffix.lower() in OTHER_SUFFIXES:
        raise UsageError(f"{output}: results are HDF5; name it .h5, and convert it with `sparsecli export`")
    check_output(output, inputs)
    context = click.get_current_context()
    options = {name: value for name, value in context.params.items() if name not in WITHOUT_EFFECT}
    interval = Checkpointing.pick(context.params).checkpoint_every
    checkpoint = Checkpoint(output, inputs, {"command": context.command.name, **options}, interval)
    with journaled_in(SavedJournal(checkpoint)):
        summary = write_result(output, compute(), add, checkpoint)
    checkpoint.remove()
    return {**summary, "resumed": True} if checkpoint.has_resumed else summary
