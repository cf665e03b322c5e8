"""Cutting recordings into windows.

A recording is a source with a row for each moment and a column for each channel.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from sparsecli.core.arrays import Array, dense, stack
from sparsecli.core.observer import check_stop
from sparsecli.core.result import Result
from sparsecli.core.source import ArraySource, JoinedSource, Source
from sparsecli.errors import InputError, UsageError
from sparsecli.settings.recordings import Windowing

STRETCH_VALUES = 1 << 20


@dataclass(frozen=True)
class Windows:
    """Those of one recording. The last ends flush, so that no sample is lost."""

    length: int
    size: int
    stride: int

    @property
    def count(self) -> int:
        return -((self.size - self.length) // self.stride) + 1

    def offsets(self, numbers: Array) -> Array:
        return np.minimum(numbers * self.stride, self.length - self.size)

    def over(self, start: int, stop: int) -> range:
        """The windows that hold any of these samples."""
        last = self.count - 1 if stop > self.length - self.size else (stop - 1) // self.stride
        return range(max(0, (start - self.size) // self.stride + 1), last + 1)


class WindowSource(Source):
    """A signal holds its moments in order, each with all its channels. Results know a recording by its entry
    in `names`, and `kinds` says how it was stored.
    """

    medium = "recordings"
    is_finite = True  # as far as a sample goes: see `sample_rows`

    def __init__(
        self,
        recordings: Sequence[Source],
        size: int,
        stride: int,
        names: Sequence[str] | None = None,
        kinds: Sequence[str] | None = None,
    ) -> None:
        for recording in recordings:
            _check_recording(recording, recordings[0], size)
        joined = JoinedSource(recordings)
        self.recordings, self.name, self.dtype = list(recordings), joined.name, joined.dtype
        self.names, self.kinds = names or [each.name for each in recordings], kinds or [""] * len(recordings)
        self.of_files: dict[str, Any] = {}  # what else a result keeps of whole recordings, by its paths
        self.channel_names = joined.feature_names
        self.windows = [Windows(each.count, size, min(stride, each.count)) for each in recordings]
        self.first_rows = np.cumsum([0, *(windows.count for windows in self.windows)])
        self.count, self.width = int(self.first_rows[-1]), size * joined.width
        self.patch_shape, self.recipe = (1, size, joined.width), {"window": size, "stride": stride}

    def read(self, start: int, stop: int) -> Array:
        return self.take(np.arange(start, min(stop, self.count)))

    def take(self, rows: Array) -> Array:
        files, offsets = self.places(rows)
        stretches = offsets // max(1, STRETCH_VALUES // self.recordings[0].width)
        cuts = np.flatnonzero(np.diff(files) | np.diff(stretches)) + 1
        return stack(list(map(self._cut, files[np.r_[0, cuts]], np.split(offsets, cuts))))

    def sample_rows(self, count: int, random: np.random.Generator) -> Array:
        """With a window over the first NaN or infinity, so that checking the sample checks the whole input.

        Checking every window instead would read each value once for every window over it.
        """
        rows = super().sample_rows(count, random)
        for row in self._first_flaws() if count < self.count else ():
            rows[np.searchsorted(rows[:-1], row)] = row
        return rows

    def _first_flaws(self) -> list[int]:
        """A row that holds a NaN, which may be allowed, and then one that holds an infinity."""
        flaws: dict[np.ufunc, int] = {}
        for recording, windows, first in zip(self.recordings, self.windows, self.first_rows, strict=False):
            step = max(1, STRETCH_VALUES // recording.width)
            for start in range(0, recording.count, step) if recording.dtype.kind == "f" else ():
                check_stop()
                samples = dense(recording.read(start, min(start + step, recording.count)))
                for test in {np.isnan, np.isinf} - set(flaws):
                    if (marks := test(samples)).any():
                        moment = start + int(marks.argmax()) // recording.width
                        flaws[test] = first + min(moment // windows.stride, windows.count - 1)
        return [flaws[test] for test in (np.isnan, np.isinf) if test in flaws]

    def places(self, rows: Array) -> tuple[Array, Array]:
        """For ascending rows, the number of each one's recording and the sample at which it starts."""
        first, last = np.searchsorted(self.first_rows, rows[[0, -1]], side="right") - 1
        groups = np.split(rows, np.searchsorted(rows, self.first_rows[first + 1 : last + 1]))
        offsets = [
            self.windows[file].offsets(group - self.first_rows[file])
            for file, group in enumerate(groups, first)
        ]
        return np.repeat(np.arange(first, last + 1, dtype=np.int32), list(map(len, groups))), stack(offsets)

    def origins(self, rows: Array | None = None) -> dict[str, Any]:
        """Of all the windows, or of some, which cannot be added back together."""
        files, offsets = self.places(np.arange(self.count) if rows is None else rows)
        origins = {"files": files, "offsets": offsets, "recordings/names": self.names}
        if rows is None:
            origins["recordings/lengths"] = np.array([each.count for each in self.recordings])
            origins["recordings/kinds"] = self.kinds
            origins |= self.of_files
        return origins | ({"recordings/channels": self.channel_names} if self.channel_names else {})

    def locate(self, row: int, column: int) -> str:
        (file,), (offset,) = self.places(np.array([row]))
        moment, channel = divmod(column, self.recordings[file].width)
        return f"{self.recordings[file].name}: sample {offset + moment}, channel {channel} (counting from 0)"

    def _cut(self, file: int, offsets: Array) -> Array:
        recording, first = self.recordings[file], int(offsets[0])
        samples = dense(recording.read(first, int(offsets[-1]) + self.windows[file].size))
        return sliding_window_view(samples.ravel(), self.width)[(offsets - first) * recording.width]


def holds_recording(source: Source, window: int | None, dictionary: Result | None) -> bool:
    """A matrix does if a window is given, or if the atoms are windows and its own rows are not."""
    if window is not None or dictionary is None:
        return window is not None
    return bool(dictionary.settings.get("window")) and source.width != dictionary.atoms.shape[1]


def refuse_windows(dictionary: Result) -> None:
    if dictionary.settings.get("window"):
        raise InputError(f"{dictionary.name}: is for recordings; give a dictionary learned on images")


def window_for(recording: Source, window: int | None, dictionary: Result | None) -> int:
    """The length that is asked for, or else that of the atoms."""
    if dictionary is None:
        if window is None:
            raise UsageError(f"{recording.name}: is a recording; cut it with --window, such as --window 256")
        return window
    width = dictionary.atoms.shape[1]
    height, size, channels = dictionary.patch_shape or (1, width // recording.width, recording.width)
    if height != 1:
        raise InputError(f"{dictionary.name}: is for image patches; give a dictionary learned on recordings")
    if channels != recording.width or size * channels != width:
        raise InputError(
            f"{dictionary.name}: its atoms are not windows of {recording.width} channels, "
            f"which {recording.name} has; learn a dictionary on such recordings"
        )
    if window not in (None, size):
        raise UsageError(f"--window: {dictionary.name} is for windows of {size} samples; drop it")
    return int(size)


def as_recording(source: Source) -> Source:
    """A single row is one channel."""
    return ArraySource(dense(source.read(0, 1)).T, source.name) if source.count == 1 else source


def windowed(
    source: Source, options: Mapping[str, Any], dictionary: Result | None, sampled: bool = False
) -> Source:
    """A caller's matrix, cut into windows if it holds a recording. Sampled windows start at every sample."""
    if source.medium != "matrix":
        return source
    cutting = Windowing.pick(options)
    if not holds_recording(source, cutting.window, dictionary):
        if cutting.stride:
            raise UsageError("--stride: applies to recordings; give --window too")
        return source
    recording = as_recording(source)
    size = window_for(recording, cutting.window, dictionary)
    return WindowSource([recording], size, cutting.stride or (1 if sampled else size))


def _check_recording(recording: Source, first: Source, size: int) -> None:
    if recording.patch_shape is not None:
        raise InputError(f"{recording.name}: holds patches or windows; --window cuts a time x channel matrix")
    if recording.width != first.width:
        raise InputError(
            f"{recording.name}: has {recording.width} channels but {first.name} has {first.width}; "
            "give recordings of one kind"
        )
    if recording.count < size:
        remedy = "try --signals-in columns" if recording.width >= size else "leave it out, or lower --window"
        raise InputError(
            f"{recording.name}: its {recording.count} samples are fewer than a window of {size}; {remedy}"
        )
