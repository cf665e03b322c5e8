"""Finding the images of a batch, and naming its outputs."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from sparsecli.errors import InputError, UsageError
from sparsecli.io.images.formats import FORMAT_BY_SUFFIX, FORMATS, format_named_by, is_image, is_lossy


@dataclass(frozen=True)
class FoundImage:
    path: Path
    name: str  # for the output: relative, with forward slashes, unique in its batch


def find_images(
    inputs: Sequence[Path], leave_out: Path | None, wanted: Callable[[Path], bool] = is_image
) -> list[FoundImage]:
    """Each file as given, and the images below each folder, named from that folder down.

    If two would share a name, all are named from the nearest folder that holds every input.
    """
    found: dict[str, FoundImage] = {}  # by absolute paths in which links are left as the user sees them
    roots = []
    for given in inputs:
        is_folder = given.is_dir()
        roots.append(root := os.path.normpath((given if is_folder else given.parent).absolute()))
        images = _images_below(given, leave_out, wanted) if is_folder else [FoundImage(given, given.name)]
        for image in images:
            found.setdefault(f"{root}/{image.name}", image)
    if len({image.name for image in found.values()}) == len(found):
        return list(found.values())
    common = os.path.commonpath(roots)
    return [FoundImage(image.path, os.path.relpath(path, common)) for path, image in found.items()]


def holds_images(folder: Path, wanted: Callable[[Path], bool] = is_image) -> bool:
    return any(_images_below(folder, None, wanted))


def output_paths(
    names: Sequence[str], folder: Path, format: str | None, lossless: bool = False
) -> list[Path]:
    """A path of its own below `folder` for each name; `format` is a format's name or one of its extensions.

    Without one, formats are kept, but for those that cannot be written and, with `lossless`, the lossy ones.
    """
    paths = [inside(name) for name in names]
    wanted = [in_format(path, format or _kept_format(path, lossless)) for path in paths]
    # Case is ignored, as some file systems do. A file that keeps its name has first claim to it.
    reserved = {str(path).casefold() for path in wanted}
    taken: set[str] = set()
    for index in sorted(range(len(paths)), key=lambda index: wanted[index] != paths[index]):
        path = wanted[index]
        if str(path).casefold() in taken:
            numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
            wanted[index] = next(other for other in numbered if str(other).casefold() not in reserved)
        taken.add(str(wanted[index]).casefold())
        reserved.add(str(wanted[index]).casefold())
    return [folder / path for path in wanted]


def _images_below(
    folder: Path, leave_out: Path | None, wanted: Callable[[Path], bool]
) -> Iterator[FoundImage]:
    visited = {os.path.realpath(path) for path in (folder, leave_out) if path}

    def walk(parent: Path, prefix: str) -> Iterator[FoundImage]:
        shown = (entry for entry in os.scandir(parent) if not entry.name.startswith("."))
        for entry in sorted(shown, key=lambda entry: entry.name):
            path = parent / entry.name
            node = path if entry.is_symlink() else entry  # an entry knows its type, but raises on a loop
            if not node.is_dir():
                is_readable = node.is_file() or not path.exists()  # no pipes; a dead link is reported
                if is_readable and wanted(path):
                    yield FoundImage(path, prefix + entry.name)
            elif (real := os.path.realpath(path)) not in visited:
                visited.add(real)
                yield from walk(path, f"{prefix}{entry.name}/")

    try:
        yield from walk(folder, "")
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; check the folder's permissions") from error


def inside(name: str) -> Path:
    path = Path(name)
    if path.is_absolute() or ".." in path.parts or not path.name or "\0" in name:
        raise InputError(f"the image name {name!r} is not a path inside the output folder; rename the image")
    return path


def _kept_format(path: Path, lossless: bool) -> str:
    return "png" if lossless and is_lossy(path) else format_named_by(path) or "tiff"


def in_format(path: Path, format: str) -> Path:
    """The path with an extension of that format: its own, if it has one."""
    format = format.lower().removeprefix(".")
    suffix = FORMATS[format].suffixes[0] if format in FORMATS else f".{format}"
    if suffix not in FORMAT_BY_SUFFIX:
        raise UsageError(f"--format: {format!r} is not known; choose from {', '.join(FORMATS)}")
    return path if format_named_by(path) == FORMAT_BY_SUFFIX[suffix] else path.with_suffix(suffix)
