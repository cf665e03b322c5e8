import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

from sparsecli.imaging.windows import box_sums, near


@pytest.mark.parametrize("sides", [(1, 1), (2, 7), (8, 3), (11, 13)])
def test_box_sums_match_the_sum_of_each_window(sides):
    image = np.random.default_rng(0).integers(100, size=(2, 11, 20))
    expected = sliding_window_view(image, sides, axis=(1, 2)).sum(axis=(3, 4))
    np.testing.assert_array_equal(box_sums(image, *sides), expected)


def test_near_is_a_dilation():
    marks = np.random.default_rng(0).random((30, 40)) < 0.01
    np.testing.assert_array_equal(near(marks, 3), ndimage.binary_dilation(marks, np.ones((7, 7))))
