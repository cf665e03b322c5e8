"""Writing the recordings that a result holds the windows of."""

from pathlib import Path

from sparsecli.core.rebuilding import rebuilt_recordings
from sparsecli.core.result import Result
from sparsecli.core.source import Source
from sparsecli.errors import InputError, UsageError
from sparsecli.io.export import WRITERS, check_export, export_matrix
from sparsecli.io.images.folders import inside
from sparsecli.io.matrices.failures import reading
from sparsecli.io.outputs import check_outputs, make_folders
from sparsecli.io.recordings import is_sound
from sparsecli.io.results.originals import spare_originals
from sparsecli.io.wav import WavKind, write_wav


def write_recordings(
    result: Result, windows: Source, target: Path, is_folder: bool, format: str | None
) -> int:
    """To a WAV file, or each to its own file in a folder. Returns how many they are."""
    if not (recordings := rebuilt_recordings(result, windows)):
        raise InputError(f"{result.name}: its stride left gaps between the windows; decode it to .h5 or .npy")
    if is_folder or not target.suffix:
        paths = _paths([recording.name for recording in recordings], target, format)
        spare_originals(result, paths)
    elif len(recordings) > 1 or not is_sound(target) or format is not None:
        held = f"{len(recordings)} recordings" if len(recordings) > 1 else "a recording"
        raise UsageError(f"{target}: {result.name} holds {held}; name a folder, or one .wav file for one")
    else:
        paths = [target]
    kinds: dict[Path, WavKind] = {}
    for number, (recording, path) in enumerate(zip(recordings, paths, strict=True)):
        if is_sound(path):
            kinds[path] = _stored_kind(result, number, recording)
        else:
            check_export(path, recording)
    check_outputs(paths, [Path(result.name)], makes_folders=paths != [target])
    make_folders(paths)
    for recording, path in zip(recordings, paths, strict=True):
        if path in kinds:
            write_wav(path, kinds[path], recording)
        else:
            export_matrix(recording, path, "signals")
    return len(recordings)


def _paths(names: list[str], folder: Path, format: str | None) -> list[Path]:
    """Formats are kept where they can be written. Names that would then meet keep their old suffixes too."""
    paths = [inside(name) for name in names]
    kept = [path.suffix if is_sound(path) or path.suffix in WRITERS else ".npy" for path in paths]
    suffixes = [f".{format.lstrip('.')}"] * len(paths) if format else kept
    renamed = [path.with_suffix(suffix) for path, suffix in zip(paths, suffixes, strict=True)]
    if len({str(path).casefold() for path in renamed}) < len(paths):
        renamed = [path.with_name(path.name + suffix) for path, suffix in zip(paths, suffixes, strict=True)]
    return [folder / path for path in renamed]


def _stored_kind(result: Result, number: int, recording: Source) -> WavKind:
    with reading(result.name):
        if not (text := result["recordings/kinds"][number]):
            raise UsageError(
                f"{recording.name}: was a matrix and has no sample rate; decode it to .h5 or .npy"
            )
        kind = WavKind.parse(bytes.fromhex(text), result.name)
        if kind.channels != recording.width:
            raise ValueError(f"the channels of {recording.name} do not fit its windows")
    return kind
