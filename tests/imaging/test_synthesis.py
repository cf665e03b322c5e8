import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from sparsecli.imaging import synthesis


@pytest.mark.parametrize("channels", [2, 4])
def test_a_shifted_copy_is_found_and_pasted_at_the_targets_level(tier, channels):
    random = np.random.default_rng(0)
    image = random.random((channels, 21, 44), np.float32)
    image[..., 23:] = image[..., :21] + 0.1
    hole = np.zeros((21, 44), bool)
    hole[8:14, 31:37] = True
    usable = synthesis._usable(hole)
    rows, columns = (synthesis.grid_line(length, 8, 2) for length in hole.shape)
    wanted = np.ascontiguousarray(sliding_window_view(hole, (8, 8)).any(axis=(2, 3))[np.ix_(rows, columns)])
    canvas = synthesis.Canvas(
        image, hole, usable, wanted, synthesis._starts(None, rows, columns, usable, random)
    )
    canvas.match(60, random)
    assert (canvas.offsets[wanted] == (0, -23)).all()
    canvas.samples[10, 33] += 0.5
    canvas.paste(np.ones(()))
    assert_allclose(np.moveaxis(canvas.samples, 2, 0), image, atol=0.5 / 64 + 1e-5)
