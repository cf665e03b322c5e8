"""Image files: reading them as they display, and writing them back as the kind they were."""

from sparsecli.io.images.folders import FoundImage, find_images, holds_images, output_paths
from sparsecli.io.images.formats import check_writable, is_image, is_lossy
from sparsecli.io.images.hdf5 import write_pixels
from sparsecli.io.images.kind import ImageKind, PageKind, kind_of
from sparsecli.io.images.masks import MaskFile, open_mask
from sparsecli.io.images.reading import ImageFile, open_image
from sparsecli.io.images.writing import write_image

__all__ = [
    "FoundImage",
    "ImageFile",
    "ImageKind",
    "MaskFile",
    "PageKind",
    "check_writable",
    "find_images",
    "holds_images",
    "is_image",
    "is_lossy",
    "kind_of",
    "open_image",
    "open_mask",
    "output_paths",
    "write_image",
    "write_pixels",
]
