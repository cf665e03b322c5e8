"""Image files: reading them as they display, and writing them back as the kind they were."""

from sparsecli.io.images.folders import FoundImage, find_images, output_paths
from sparsecli.io.images.formats import check_writable, is_image, is_lossy
from sparsecli.io.images.hdf5 import has_pixels, write_pixels
from sparsecli.io.images.kind import ImageKind, PageKind, kind_of
from sparsecli.io.images.masks import read_mask
from sparsecli.io.images.reading import ImageFile, open_image
from sparsecli.io.images.writing import write_image

__all__ = [
    "FoundImage",
    "ImageFile",
    "ImageKind",
    "PageKind",
    "check_writable",
    "find_images",
    "has_pixels",
    "is_image",
    "is_lossy",
    "kind_of",
    "open_image",
    "output_paths",
    "read_mask",
    "write_image",
    "write_pixels",
]
