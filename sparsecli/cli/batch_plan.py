"""Which images a batch holds, where each goes, and what stands against that."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sparsecli.errors import InputError, UsageError
from sparsecli.io.images import FoundImage, find_images, output_paths
from sparsecli.io.images.companions import Companions
from sparsecli.io.images.folders import in_format
from sparsecli.io.images.formats import format_named_by
from sparsecli.io.outputs import check_output, identity, make_folder
from sparsecli.settings.batch import Batch


@dataclass(frozen=True)
class Task:
    """Paths alone, so that any number can be held, and sent to workers."""

    image: Path
    output: Path
    mask: Path | None
    reference: Path | None

    def absolute(self) -> "Task":
        return Task(*(path and path.absolute() for path in vars(self).values()))


class Plan:
    """Raises whatever concerns the whole batch, before anything is created."""

    def __init__(
        self,
        inputs: Sequence[Path],
        output: str,
        batch: Batch,
        masks: Path | None,
        also_read: Sequence[Path],
        lossless: bool,
    ) -> None:
        target, self.also_read = Path(output), also_read
        self.is_folder = _is_folder(inputs, output)
        self.masks = Companions(masks, "mask", target) if masks else None
        self.references = Companions(Path(batch.reference), "reference", target) if batch.reference else None
        companions = [each for each in (self.masks, self.references) if each]
        self.images = _images_in(inputs, target, companions)
        if self.is_folder:
            in_format(target / "name", batch.format or "png")  # refuses an unknown one, even with no images
            self.outputs = output_paths([image.name for image in self.images], target, batch.format, lossless)
        elif batch.format is None or in_format(target, batch.format) == target:
            self.outputs = [target]
        else:
            raise UsageError(f"--format: {batch.format} is not the format that {output} names; drop one")
        read = [*(image.path for image in self.images), *(file for each in companions for file in each.files)]
        _protect([*read, *also_read], self.outputs)
        if self.is_folder:
            make_folder(target)
            if not os.access(target, os.W_OK | os.X_OK):
                raise InputError(f"{target}: the folder cannot be written; choose another")

    def task(self, number: int) -> Task:
        image = self.images[number]
        mask, reference = (each.of(image) if each else None for each in (self.masks, self.references))
        return Task(image.path, self.outputs[number], mask, reference)

    def is_up_to_date(self, task: Task) -> bool:
        sources = [task.image, *([task.mask] if task.mask else []), *self.also_read]
        if not task.output.is_file() or not all(path.exists() for path in sources):
            return False
        return task.output.stat().st_mtime_ns > max(path.stat().st_mtime_ns for path in sources)

    def make_room(self, task: Task) -> None:
        if self.is_folder:
            make_folder(task.output.parent)
        check_output(task.output, ())


def _is_folder(inputs: Sequence[Path], output: str) -> bool:
    if not output:
        raise UsageError("--output: is empty; name an image or a folder")
    if len(inputs) == 1 and not inputs[0].exists():
        raise InputError(f"{inputs[0]}: no such file or folder; check the path")
    if output.endswith(os.sep) or Path(output).is_dir():
        return True
    if (is_many := len(inputs) > 1 or inputs[0].is_dir()) and format_named_by(Path(output)):
        raise UsageError(f"{output}: several images need a folder; name one, or end this name with a slash")
    return is_many


def _images_in(inputs: Sequence[Path], output: Path, companions: list[Companions]) -> list[FoundImage]:
    """Masks and references that lie inside an input folder are no inputs, unless they were named as such."""
    named, aside = {os.path.realpath(path) for path in inputs}, set()
    for each in companions:
        if any(str(folder) in named for folder in each.path.resolve().parents):
            aside |= {os.path.realpath(file) for file in each.files} - named
    found = find_images(inputs, output)
    return [image for image in found if os.path.realpath(image.path) not in aside] if aside else found


def _protect(inputs: Iterable[Path], outputs: Iterable[Path]) -> None:
    """By identity, so that links and other spellings do not hide that an output is an input."""
    if taken := {old: path for path in outputs if (old := identity(path))}:
        for path in inputs:
            if (same := identity(path)) in taken:
                check_output(taken[same], [path])
