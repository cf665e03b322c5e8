import numpy as np
import pytest
from PIL import ImageCms

from sparsecli.io.images import open_image, write_image


@pytest.fixture
def noise():
    """Makes arrays that use the whole range of their type."""
    random = np.random.default_rng(0)

    def make(shape, dtype="uint8"):
        if np.dtype(dtype).kind == "f":
            return random.normal(size=shape).astype(dtype)
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)

    return make


@pytest.fixture
def copy(tmp_path):
    """Reads an image and writes it again, under the given suffix or its own."""

    def rewrite(path, suffix=None):
        image, target = open_image(path, 1e9), tmp_path / f"copy-of-{path.stem}{suffix or path.suffix}"
        write_image(target, image.kind, map(image.read, range(len(image.kind.pages))))
        return target

    return rewrite


@pytest.fixture
def profile():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
