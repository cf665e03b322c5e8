import numpy as np
import pytest

from sparsecli.imaging.tiles import restore_in_tiles


@pytest.mark.parametrize("shape", [(5, 7, 1), (70, 71, 3), (131, 97, 1), (20, 200, 3)])
def test_the_fades_sum_to_one(shape):
    pixels, change = np.random.default_rng(0).standard_normal((2, *shape))
    result = restore_in_tiles(lambda tile: change[tile], pixels, side=70)
    np.testing.assert_allclose(result, pixels + change, atol=1e-5)


def test_tiles_that_disagree_meet_gradually():
    pixels = np.zeros((10, 100, 1))

    def restore(tile):
        return np.ones_like(pixels[tile]) if tile[1].start else None

    row = restore_in_tiles(restore, pixels, side=70)[0, :, 0]
    assert (row[0], row[-1]) == (0, 1)
    assert np.abs(np.diff(row)).max() < 0.05


def test_values_are_clamped_and_unchanged_ones_keep_their_bits():
    pixels = np.array([[[2**62 + 1], [2**63 - 1]]])
    result = restore_in_tiles(lambda tile: np.array([[[0.0], [1e6]]]), pixels)
    np.testing.assert_array_equal(result, pixels)
