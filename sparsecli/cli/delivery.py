"""Computing a result and putting it in its file."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sparsecli.core.result import Result, Stream
from sparsecli.errors import UsageError
from sparsecli.io.export import WRITERS
from sparsecli.io.outputs import check_output
from sparsecli.io.results.writing import write_result

OTHER_SUFFIXES = (*WRITERS, ".png", ".tif", ".tiff", ".jpg", ".jpeg", ".wav")


def deliver(
    output: Path,
    inputs: Sequence[Path],
    compute: Callable[[], Result | Stream],
    add: Callable[[Any], None] = lambda file: None,
) -> dict[str, Any]:
    """Check the output before `compute` is called, and return the summary. `inputs` is all that it reads."""
    if output.suffix.lower() in OTHER_SUFFIXES:
        raise UsageError(f"{output}: results are HDF5; name it .h5, and convert it with `sparsecli export`")
    check_output(output, inputs)
    return write_result(output, compute(), add)
