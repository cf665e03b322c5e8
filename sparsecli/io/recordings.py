"""Opening WAV files and time × channel matrices as windows."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from sparsecli.core.result import Result
from sparsecli.core.source import Source
from sparsecli.core.windows import WindowSource, window_for
from sparsecli.errors import warn
from sparsecli.io.matrices import open_matrix
from sparsecli.io.results.originals import checksums
from sparsecli.io.results.reading import is_result
from sparsecli.io.wav import WavSource
from sparsecli.settings.signals import Cutting, Reading

if TYPE_CHECKING:
    from sparsecli.io.images import FoundImage

SOUND_SUFFIXES = (".wav", ".wave")
TABLE_SUFFIXES = (".h5", ".hdf5", ".npy", ".mat")


def is_sound(path: Path) -> bool:
    return path.suffix.lower() in SOUND_SUFFIXES


def find_recordings(paths: Sequence[Path]) -> list["FoundImage"]:
    """Below a folder the WAV files count or, if it has none, the matrix files that are not our results."""
    from sparsecli.io.images import find_images

    has_sound = any(is_sound(found.path) for found in find_images(paths, None, is_sound))
    return find_images(paths, None, is_sound if has_sound else _is_table)


def open_windows(
    found: Sequence["FoundImage"],
    cutting: Cutting,
    reading: Reading,
    dictionary: Result | None,
    sampled: bool,
) -> WindowSource:
    recordings = [_open(each.path, reading) for each in found]
    size = window_for(recordings[0], cutting.window, dictionary)
    kinds = [each.kind.chunk.hex() if isinstance(each, WavSource) else "" for each in recordings]
    stride = cutting.stride or (1 if sampled else size)
    source = WindowSource(recordings, size, stride, [each.name for each in found], kinds)
    source.recipe = {**source.recipe, **reading.given()}
    source.of_files = {"checksums": partial(checksums, [each.path for each in found])}
    rates = {each.kind.rate: each.name for each in recordings if isinstance(each, WavSource)}
    if len(rates) == 1:
        source.recipe = {**source.recipe, "sample_rate": next(iter(rates))}
    if dictionary is not None and isinstance(stored := dictionary.settings.get("sample_rate"), int):
        rates.setdefault(stored, dictionary.name)
    if len(rates) > 1:
        listed = " and ".join(f"{name} ({rate} Hz)" for rate, name in rates.items())
        warn(f"{listed}: differ in sample rate, so one sound has different windows; resample them alike")
    return source


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in TABLE_SUFFIXES and not is_result(path)


def _open(path: Path, reading: Reading) -> Source:
    if is_sound(path):
        return WavSource(path)
    time_in = reading.signals_in
    if open_matrix(path, reading.dataset, time_in).count == 1:  # a vector is one channel, however it lies
        time_in = "columns" if time_in == "rows" else "rows"
    return open_matrix(path, reading.dataset, time_in, feature_names=reading.feature_names)
