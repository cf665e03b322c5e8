"""Adding windows back together into recordings."""

import numpy as np

from sparsecli.core.arrays import Array, dense
from sparsecli.core.kernels import kernel
from sparsecli.core.parallel import BLOCK_VALUES
from sparsecli.core.result import Result
from sparsecli.core.source import Source
from sparsecli.core.windows import Windows
from sparsecli.errors import InputError


class Rebuilt(Source):
    """A recording whose every sample is the mean of the windows over it: the rows from `first_row` on."""

    def __init__(self, name: str, signals: Source, first_row: int, windows: Windows) -> None:
        self.name, self.signals, self.first_row, self.windows = name, signals, first_row, windows
        self.count, self.width, self.dtype = windows.length, signals.width // windows.size, signals.dtype

    def read(self, start: int, stop: int) -> Array:
        stop, size = min(stop, self.count), self.windows.size
        numbers = self.windows.over(start, stop)
        offsets = self.windows.offsets(np.arange(numbers.start, numbers.stop))
        places, step = offsets - offsets[0], max(1, BLOCK_VALUES // self.signals.width)
        sums, row = np.zeros((1, (places[-1] + size) * self.width)), self.first_row + numbers.start
        for done in range(0, len(places), step):
            lefts = places[done : done + step] * self.width
            block = np.ascontiguousarray(dense(self.signals.read(row + done, row + done + len(lefts))))
            kernel("pasting", block.dtype).paste(block[:, None], np.zeros_like(lefts), lefts, sums)
        changes = np.zeros(places[-1] + size + 1)
        changes[places] += 1
        changes[places + size] -= 1
        wanted = slice(start - offsets[0], stop - offsets[0])
        return (sums.reshape(-1, self.width)[wanted] / changes.cumsum()[wanted, None]).astype(self.dtype)


def rebuilt_recordings(result: Result, signals: Source) -> list[Rebuilt]:
    """The recordings that `signals`, decoded from `result`, are the windows of; none if they leave gaps."""
    if "recordings/lengths" not in result:
        return []
    names, lengths = result["recordings/names"], np.ravel(result["recordings/lengths"])
    size, stride = (result.patch_shape or (0, 0))[1], result.settings.get("stride")
    are_lengths = lengths.dtype.kind in "iu" and len(lengths) == len(names) > 0
    cuts = []
    if stride and are_lengths and 0 < size <= lengths.min():
        cuts = [Windows(length, size, min(stride, length)) for length in lengths.tolist()]
    first_rows = [0, *np.cumsum([windows.count for windows in cuts], dtype=object)]
    if first_rows[-1] != signals.count:
        raise InputError(f"{result.name}: is damaged (its windows do not fit its recordings); make it again")
    if any(windows.offsets(np.array(1)) > size for windows in cuts):
        return []
    recordings = [Rebuilt(names[file], signals, first_rows[file], each) for file, each in enumerate(cuts)]
    for recording in recordings:
        recording.feature_names = result.get("recordings/channels")
    return recordings
