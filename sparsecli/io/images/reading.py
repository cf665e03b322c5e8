"""Opening an image file by its content."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from sparsecli.core.memory import require_memory
from sparsecli.errors import InputError
from sparsecli.imaging.plane import Plane
from sparsecli.imaging.stack import Stack
from sparsecli.io.images import hdf5, pillow, png, tiff_reading
from sparsecli.io.images.failures import reading
from sparsecli.io.images.kind import ImageKind
from sparsecli.io.images.samples import Decoder, split_alpha
from sparsecli.io.matrices.formats import is_hdf5

COPIES_WHILE_DECODING = 3


@dataclass(frozen=True)
class ImageFile:
    """Holds no open file, so it can be kept by the thousand, shared among threads and pickled."""

    path: Path
    kind: ImageKind
    _decode: Decoder = field(repr=False, compare=False)

    def read(self, page: int) -> Plane:
        number = range(len(self.kind.pages))[page]
        with reading(self.path):
            return split_alpha(self._decode(number), self.kind.pages[number])

    def stack(self, takes_nan: bool = False) -> Stack:
        shapes = tuple(page.picture for page in self.kind.pages)
        channels = tuple(page.channel for page in self.kind.pages)
        return Stack(str(self.path), shapes, channels, self.read, takes_nan)


def open_image(path: Path, max_pixels: float) -> ImageFile:
    """Read the headers, and refuse an image whose planes are too large."""
    with reading(path):
        kind, decode = _open_by_content(path)
    for page in dict.fromkeys(kind.pages):
        subject = f"{path}: a plane of {page.width}x{page.height} pixels"
        if page.height * page.width > max_pixels:
            raise InputError(f"{subject} is over the limit of {max_pixels:,.0f}; raise --max-pixels")
        require_memory(COPIES_WHILE_DECODING * page.nbytes, subject, "cut the image into smaller ones")
    if kind.profile:
        kind = replace(kind, profile=kind.profile_for(kind.pages[0].channels))
    return ImageFile(path, kind, decode)


def _open_by_content(path: Path) -> tuple[ImageKind, Decoder]:
    with path.open("rb") as file:
        if not (signature := file.read(8)):
            raise ValueError("it is empty")
        whole_path = path.absolute()  # a worker runs in another folder
        if signature == png.SIGNATURE:
            return png.open_png(whole_path, file)
    if signature.startswith(tiff_reading.SIGNATURES):
        return tiff_reading.open_tiff(whole_path)
    return hdf5.open_pixels(path) if is_hdf5(path) else pillow.open_pillow(whole_path)
