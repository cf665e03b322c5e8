import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sparsecli.api.pictures import ArrayImage
from sparsecli.core.parallel import working
from sparsecli.errors import InputError
from sparsecli.imaging.plane import Plane


@pytest.mark.parametrize("dtype", ["uint8", ">i2", "float64", "bool"])
@pytest.mark.parametrize(
    ("shape", "pages", "channels", "has_alpha"),
    [
        ((6, 3), 1, 1, False),
        ((6, 7, 1), 1, 1, False),
        ((6, 7, 2), 1, 1, True),
        ((6, 7, 3), 1, 3, False),
        ((3, 6, 7), 3, 1, False),
        ((2, 3, 6, 7, 4), 6, 3, True),
    ],
)
def test_an_array_comes_back_as_it_was(shape, pages, channels, has_alpha, dtype):
    values = np.random.default_rng(0).integers(0, 9, shape).astype(dtype)
    image = ArrayImage(values)
    with working(threads=2):
        planes = list(image.stack.map(lambda _, plane: plane))
    assert [plane.pixels.shape for plane in planes] == list(image.stack.shapes)
    assert (len(planes), planes[0].pixels.shape[2], planes[0].alpha is not None) == (
        pages,
        channels,
        has_alpha,
    )
    assert_array_equal(image.assemble(planes), values, strict=True)


def test_planes_may_change_size():
    values = np.arange(60).reshape(2, 5, 6)
    image = ArrayImage(values)
    taller = image.stack.map(lambda _, plane: Plane(plane.pixels.repeat(2, axis=0)))
    assert_array_equal(image.assemble(taller), values.repeat(2, axis=1))


def test_nan_and_infinity_are_refused_by_position():
    values = np.zeros((2, 5, 6))
    values[0, 1, 2], values[1, 3, 4] = np.nan, np.inf
    with pytest.raises(InputError, match=r"page 0, row 1, column 2 .* --missing nan"):
        ArrayImage(values).stack.read(0)
    assert np.isnan(ArrayImage(values, takes_nan=True).stack.read(0).pixels[1, 2])
    with pytest.raises(InputError, match=r"page 1, row 3, column 4 .* inf"):
        ArrayImage(values, takes_nan=True).stack.read(1)


@pytest.mark.parametrize("values", [np.zeros(9), np.zeros((0, 9)), np.zeros((5, 5), complex), "a.png"])
def test_what_is_no_image_is_refused(values):
    with pytest.raises(InputError, match=r"^image: "):
        ArrayImage(values)
