import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sparsecli.imaging.damage import MARGIN, narrow_pieces, wide_holes


@pytest.mark.parametrize("share", [0, 1e-5, 1e-3, 0.5])
def test_each_wanted_pixel_belongs_to_one_piece_with_a_margin(share):
    wanted = np.random.default_rng(0).random((700, 1301)) < share
    owners = np.zeros(wanted.shape, int)
    for piece in narrow_pieces(wanted):
        owners[piece.box] += piece.own
        assert max(piece.own.shape) <= 640
        for span, places, length in zip(piece.box, piece.own.nonzero(), wanted.shape, strict=True):
            assert span.start == 0 or places.min() >= MARGIN
            assert span.stop >= length or span.start + places.max() + MARGIN < span.stop
    assert_array_equal(owners, wanted)


def test_the_work_for_a_scratch_follows_its_length():
    assert sum(piece.own.size for piece in narrow_pieces(np.eye(3000, dtype=bool))) < 250 * 3000


def test_a_thick_frame_is_cut_into_pieces_that_each_see_known_pixels():
    missing = np.pad(np.zeros((1401, 1902), bool), 50, constant_values=True)
    owners = np.zeros(missing.shape, int)
    for hole in wide_holes(missing[..., None]):
        owners[hole.box] += hole.own
        assert hole.own.size < missing.size / 4
        assert not missing[hole.box].all()
    assert_array_equal(owners, missing)


def test_only_holes_that_no_patch_can_span_are_wide():
    missing = np.zeros((201, 302), bool)
    missing[100:112, :] = True
    missing[10:50, 10:50] = missing[-15:, -70:] = True
    found = np.zeros_like(missing)
    for hole in wide_holes(missing[..., None]):
        found[hole.box] |= hole.own
    missing[100:112] = False
    assert_array_equal(found, missing)
