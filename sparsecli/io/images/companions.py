"""Finding the mask or the reference that goes with an image."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from sparsecli.errors import InputError
from sparsecli.io.images.folders import FoundImage, find_images


class Companions:
    """One file for all images, or a folder of files with the images' stems. `role` says what they are."""

    def __init__(self, path: Path, role: str, leave_out: Path | None = None) -> None:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder; check the path of the {role}")
        self.path, self.role = path, role
        found = find_images([path], leave_out)
        self.files = [each.path for each in found]
        self._by_stem: dict[str, list[FoundImage]] = defaultdict(list)
        for each in found:
            self._by_stem[each.path.stem].append(each)

    def of(self, image: FoundImage) -> Path:
        """Of several with its stem, the one in the same subfolder, and then the one with its extension."""
        if not self.path.is_dir():
            return self.path
        folders = image.path.absolute().parent.parts
        fits = {}
        for other in self._by_stem[image.path.stem]:
            below = PurePosixPath(other.name).parent.parts
            if folders[len(folders) - len(below) :] == below:  # else it belongs to a namesake elsewhere
                fits[other.path] = len(below), other.path.suffix == image.path.suffix
        best = max(fits.values(), default=None)
        chosen = [path for path, fit in fits.items() if fit == best]
        if not chosen:
            raise InputError(f"{image.path}: {self.path} holds no {self.role} of its stem; add one")
        if len(chosen) > 1:
            raise InputError(f"{image.path}: its {self.role} may be {chosen[0]} or {chosen[1]}; keep one")
        return chosen[0]
