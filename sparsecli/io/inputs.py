"""From the paths on a command line to one source of signals."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from sparsecli.core.bases import basis_shape
from sparsecli.core.provenance import earlier_steps
from sparsecli.core.result import Result
from sparsecli.core.source import JoinedSource, Source
from sparsecli.core.windows import holds_recording
from sparsecli.errors import InputError, UsageError
from sparsecli.io.matrices import is_matrix_folder, list_matrices, open_matrix
from sparsecli.io.recordings import find_recordings, is_sound, open_windows
from sparsecli.io.results.patch_files import StoredPatches, has_originals
from sparsecli.io.results.reading import is_result, read_result
from sparsecli.settings.options import flag
from sparsecli.settings.signals import Cutting, Reading

MATRIX_SUFFIXES = (".h5", ".hdf5", ".h5ad", ".npy", ".mat", ".mtx", ".gz", ".csv", ".tsv", ".txt", ".xlsx")
NO_SIGNALS = ("labels", "scores")  # kinds of result
OPTIONS_OF = {
    "matrix": ("dataset", "signals_in", "feature_names"),
    "images": ("patch_size", "stride", "per_channel", "max_pixels"),
    "recordings": ("window", "stride", "dataset", "signals_in", "feature_names"),
    "sound": ("window", "stride"),
}


class Inputs:
    """The inputs of one command, all of one medium. `options` are the command's, by name."""

    def __init__(self, paths: Sequence[Path], options: Mapping[str, Any]) -> None:
        self.paths, self.options = list(paths), options
        self.reading, self.cutting = Reading.pick(options), Cutting.pick(options)
        media = {self._medium_of(path): path for path in reversed(paths)}
        if len(media) > 1:
            raise UsageError(
                f"{' and '.join(map(str, media.values()))}: are of different kinds; give one kind"
            )
        (self.medium,) = media

    @cached_property
    def files(self) -> list[Path]:
        """Every file that is read."""
        if self.medium == "images":
            return [image.path for image in self._images]
        if self.medium != "matrix":
            return [recording.path for recording in find_recordings(self.paths)]
        return [file for path in self.paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]

    @property
    def other_options(self) -> dict[str, Any]:
        """Those that are not about reading and cutting."""
        own = {**vars(self.reading), **vars(self.cutting)}
        return {name: value for name, value in self.options.items() if name not in own}

    def open(
        self, atoms: Result | str | None = None, sampled: bool = False, whole_images: bool = False
    ) -> Source:
        """Cut to suit `atoms`. Signals that will be `sampled` are cut at every position."""
        dictionary, medium = atoms if isinstance(atoms, Result) else None, self.medium
        matrices = self._open_matrices() if medium == "matrix" else None
        if matrices is not None and holds_recording(matrices, self.cutting.window, dictionary):
            medium = "recordings"
        for name in {**self.reading.given(), **self.cutting.given()}:
            shapes_bases = name == "patch_size" and isinstance(atoms, str) and medium == "matrix"
            if name not in OPTIONS_OF[medium] and not shapes_bases:
                raise UsageError(f"{flag(name)}: does not apply to {self.paths[0]}; drop it")
        if medium == "recordings" and not (
            self.cutting.window or (dictionary and dictionary.settings.get("window"))
        ):
            raise UsageError(
                f"{self.paths[0]}: holds matrix files; name each, or cut them as recordings with --window"
            )
        if medium in ("recordings", "sound"):
            return open_windows(find_recordings(self.paths), self.cutting, self.reading, dictionary, sampled)
        if matrices is not None:
            if self.cutting.patch_size:
                matrices.patch_shape = basis_shape(matrices.width, None, self.cutting.patch_size)
            return matrices
        from sparsecli.io.patches import open_patches

        takes_nan = bool(self.options.get("missing"))
        return open_patches(
            self._images, self.cutting, self.reading, dictionary, sampled, whole_images, takes_nan
        )

    def _open_matrices(self) -> Source:
        reading = self.reading
        results = [read_result(path) for path in self.paths if not reading.dataset and is_result(path)]
        for result in results:
            if result.kind in NO_SIGNALS:
                raise InputError(
                    f"{result.name}: holds {result.kind}, not signals; check the input, or give --dataset"
                )
        parts = [
            open_matrix(path, reading.dataset, reading.signals_in, "signals", reading.feature_names)
            for path in self.paths
        ]
        source = parts[0] if len(parts) == 1 else JoinedSource(parts)
        source.recipe = reading.given() | (earlier_steps(results[0]) if results else {})
        is_as_cut = len(parts) == 1 and reading.signals_in == "rows" and not self.cutting.given()
        if is_as_cut and "patches" in source.recipe and has_originals(results[0]):
            return StoredPatches(source, results[0])
        return source

    @cached_property
    def _images(self) -> list[Any]:
        from sparsecli.io.images import find_images

        if not (images := find_images(self.paths, None)):
            raise InputError(f"{self.paths[0]}: no usable signals: the folder holds no images")
        return images

    def _medium_of(self, path: Path) -> str:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder; check the path")
        if path.is_dir():
            return "matrix" if is_matrix_folder(path) else self._medium_in(path)
        if is_sound(path):
            return "sound"
        if path.suffix.lower() not in MATRIX_SUFFIXES:
            from sparsecli.io.images import is_image

            return "images" if is_image(path) else "matrix"
        if self.cutting.window:
            return "recordings"
        may_be_picture = self.reading.dataset is None and path.suffix.lower() in (".h5", ".hdf5")
        is_picture = may_be_picture and [entry.name for entry in list_matrices(path)] == ["pixels"]
        return "images" if is_picture and (self.cutting.given() or is_result(path)) else "matrix"

    def _medium_in(self, folder: Path) -> str:
        from sparsecli.io.images import holds_images

        if not self.cutting.window and holds_images(folder):
            return "images"
        found = find_recordings([folder])
        if not found and self.cutting.window:
            raise InputError(f"{folder}: no usable signals: the folder holds no WAV files or matrices")
        return "images" if not found else "sound" if is_sound(found[0].path) else "recordings"
