import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

from sparsecli.errors import InputError
from sparsecli.io.images import open_image, open_mask

PAINTED = np.pad(np.ones((9, 14), bool), ((5, 18), (11, 15)))


def missing_in(path, marks="bright", page=0):
    return open_mask(open_image(path, 1e9), marks).read(page)


def painted(paint, background):
    return Image.fromarray(np.where(PAINTED[..., None], paint, background).astype(np.uint8).squeeze())


@pytest.mark.parametrize(
    ("name", "paint", "background", "marks"),
    [
        ("a.png", 255, 0, "bright"),
        ("a.png", 1, 0, "bright"),
        ("a.jpg", 255, 6, "bright"),
        ("a.png", (0, 0, 255), (0, 0, 0), "bright"),
        ("a.png", (255, 255), (255, 0), "bright"),
        ("a.png", 0, 255, "dark"),
        ("a.png", (255, 0, 0), (255, 255, 255), "dark"),
        ("a.png", (0, 255), (0, 0), "dark"),
        ("a.png", (9, 0), (9, 255), "transparent"),
        ("a.png", (0, 255), (0, 0), "opaque"),
    ],
)
def test_only_the_painted_part_is_missing(tmp_path, name, paint, background, marks):
    painted(paint, background).save(tmp_path / name)
    assert_array_equal(missing_in(tmp_path / name, marks), PAINTED)


def test_what_is_displayed_counts(tmp_path):
    indexed = painted(0, 1)
    indexed.putpalette([255, 255, 255, 0, 0, 0])
    indexed.save(tmp_path / "a.png")
    tifffile.imwrite(tmp_path / "a.tif", ~PAINTED, photometric="miniswhite")
    assert_array_equal(missing_in(tmp_path / "a.png"), PAINTED)
    assert_array_equal(missing_in(tmp_path / "a.tif"), PAINTED)


def test_faint_noise_on_an_unpainted_page_marks_nothing(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.uint8([3 * PAINTED, 255 * PAINTED]), photometric="minisblack")
    assert not missing_in(tmp_path / "a.tif").any()
    assert_array_equal(missing_in(tmp_path / "a.tif", page=1), PAINTED)


def test_a_reading_that_cannot_be_meant_is_refused(tmp_path):
    painted((0, 255), (0, 0)).save(tmp_path / "layer.png")
    painted(255, 0).save(tmp_path / "flat.png")
    with pytest.raises(InputError, match=r"layer\.png: .* --mask-marks transparent or opaque"):
        missing_in(tmp_path / "layer.png")
    with pytest.raises(InputError, match=r"flat\.png: the mask has no transparency"):
        missing_in(tmp_path / "flat.png", "opaque")
