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
    found: dict[Path, FoundImage] = {}
    roots = []
    for given in inputs:
        root, paths = (
            (given, _images_below(given, leave_out, wanted)) if given.is_dir() else (given.parent, [given])
        )
        roots.append(_absolute(root))
        for path in paths:
            found.setdefault(_absolute(path), FoundImage(path, path.relative_to(root).as_posix()))
    if len({image.name for image in found.values()}) == len(found):
        return list(found.values())
    common = os.path.commonpath(roots)
    return [FoundImage(image.path, path.relative_to(common).as_posix()) for path, image in found.items()]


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


def _images_below(folder: Path, leave_out: Path | None, wanted: Callable[[Path], bool]) -> list[Path]:
    try:
        return list(_walk(folder, {os.path.realpath(path) for path in (folder, leave_out) if path}, wanted))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; check the folder's permissions") from error


def _walk(folder: Path, visited: set[str], wanted: Callable[[Path], bool]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            if wanted(path) and (path.is_file() or not path.exists()):  # no pipes; a dead link is reported
                yield path
        elif (real := os.path.realpath(path)) not in visited:
            visited.add(real)
            yield from _walk(path, visited, wanted)


def _absolute(path: Path) -> Path:
    """Without `..`, but with links left alone: outputs are named after what the user sees."""
    return Path(os.path.normpath(path.absolute()))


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
