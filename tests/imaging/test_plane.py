import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sparsecli.imaging.plane import cast_pixels, from_unit, to_unit


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_every_integer_survives_the_unit_range(dtype):
    values = np.arange(np.iinfo(dtype).min, np.iinfo(dtype).max + 1).astype(dtype)
    unit = to_unit(values, np.float32)
    assert (unit[0], unit[-1]) == (0, 1)
    assert_array_equal(from_unit(unit, dtype), values, strict=True)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "int64", "uint64", "float16"])
def test_no_value_wraps_round(dtype):
    limits = np.finfo(dtype) if dtype == "float16" else np.iinfo(dtype)
    cast = cast_pixels(np.array([-1e30, 7, 1e30], np.float32), dtype)
    assert_array_equal(cast, np.array([limits.min, 7, limits.max], dtype), strict=True)


def test_values_are_rounded_to_the_nearest():
    assert cast_pixels(np.array([-999.6, 0.4, 499.6]), np.int16).tolist() == [-1000, 0, 500]
