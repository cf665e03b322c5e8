import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import sparsecli
from sparsecli import InputError, UsageError, inpaint
from sparsecli.imaging import damage
from sparsecli.imaging.inpainting import HOLE_BYTES

METHODS = [{"effort": "fast"}, {"method": "ksvd"}]


@pytest.fixture
def photo(samples):
    return np.asarray(Image.open(samples / "grey/camera.png"))[60:124, 90:170]


@pytest.fixture
def colour(samples):
    return np.asarray(Image.open(samples / "colour/astronaut.png"))[100:148, 100:156]


def scattered(shape, share=0.5):
    return np.random.default_rng(0).random(shape[:2]) < share


def square(shape, top, left, side):
    mask = np.zeros(shape[:2], bool)
    mask[top : top + side, left : left + side] = True
    return mask


def error(result, truth):
    return np.sqrt(np.mean(np.square(np.float64(result) - truth)))


def waves(height, width):
    rows, columns = np.indices((height, width))
    return 128 + 60 * np.sin(0.9 * rows + 0.5 * columns) + 40 * np.sin(1.3 * columns)


@pytest.mark.parametrize("effort", ["fast", "normal", "best"])
def test_a_repeating_pattern_is_recovered_where_interpolation_fails(effort):
    truth = waves(48, 56)
    mask = scattered(truth.shape) | square(truth.shape, 20, 20, 6)
    assert error(inpaint(truth * ~mask, mask, effort=effort), truth) < (5 if effort == "fast" else 1.5)


def test_the_atoms_that_made_an_image_recover_it():
    truth, (rows, columns) = waves(40, 40), np.indices((8, 8))
    phases = (0.9 * rows + 0.5 * columns, 1.3 * columns)
    atoms = np.array([wave(phase) for phase in phases for wave in (np.sin, np.cos)])
    mask = square(truth.shape, 10, 10, 20) & scattered(truth.shape)
    assert error(inpaint(truth * ~mask, mask, dictionary=atoms), truth) < 1


@pytest.mark.parametrize("options", [{}, *METHODS, {"dictionary": "dct+haar"}])
def test_photographs_come_out_far_better_than_by_the_nearest_pixel(photo, colour, options):
    for truth in (photo, colour):
        mask = scattered(truth.shape)
        nearest = truth[tuple(ndimage.distance_transform_edt(mask, return_indices=True)[1])]
        result = inpaint(truth, mask, **options)
        assert_array_equal(result[~mask], truth[~mask], strict=True)
        assert error(result, truth) < (0.9 if "dictionary" in options else 0.7) * error(nearest, truth)


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("held", [0, 255])
def test_a_flat_image_with_holes_on_every_edge_and_corner(options, held):
    mask = np.zeros((90, 90), bool)
    for top, left in np.ndindex(3, 3):
        mask |= square(mask.shape, top * 42, left * 42, 6 if top + left else 30)
    assert (inpaint(np.where(mask, held, 77).astype(np.uint8), mask, **options) == 77).all()


@pytest.mark.parametrize("options", METHODS)
def test_what_the_missing_pixels_held_does_not_matter(photo, options):
    mask = scattered(photo.shape, 0.2) | square(photo.shape, 20, 20, 28)
    results = [inpaint(np.where(mask, held, np.float32(photo)), mask, **options) for held in (0, -3e38)]
    results.append(inpaint(np.where(mask, np.nan, np.float32(photo)), missing="nan", **options))
    assert_array_equal(results[0], results[1])
    assert_array_equal(results[0], results[2])


@pytest.mark.parametrize("options", METHODS)
def test_units_change_nothing_else(photo, options):
    mask = scattered(photo.shape, 0.3)
    result = inpaint(photo, mask, **options)
    for scaled, factor in [
        (photo * np.uint16(257), 257),
        (photo * 1e-9, 1e-9),
        (photo * np.float32(2e9), 2e9),
    ]:
        other = inpaint(scaled, mask, **options)
        assert other.dtype == scaled.dtype
        assert_allclose(other / factor, result, atol=1)


@pytest.mark.parametrize(("low", "high", "dtype"), [(0, 255, np.uint8), (-1000, 500, np.int16)])
def test_nothing_overshoots_at_a_sharp_edge(low, high, dtype):
    edge = np.tile(np.repeat(np.array([low, high], dtype), 24), (40, 1))
    result = inpaint(edge, scattered(edge.shape))
    assert result.dtype == dtype
    assert (result.min(), result.max()) == (low, high)
    assert error(result, edge) < 0.02 * (high - low)


def test_a_wide_hole_is_filled_from_its_rim(tier):
    truth = np.where(np.arange(300)[:, None] < 150, 60.0, 180.0) + np.random.default_rng(0).normal(
        0, 5, (300, 300)
    )
    mask = square(truth.shape, 50, 50, 200)
    result = inpaint(truth * ~mask, mask)
    for part, level in [(result[60:135, 60:240], 60), (result[165:240, 60:240], 180)]:
        assert part.mean() == pytest.approx(level, abs=12)
        assert np.diff(part).std() == pytest.approx(5 * 2**0.5, rel=0.35)  # grain, not a smear


def test_a_wide_hole_takes_no_more_memory_than_is_asked_for():
    image = np.random.default_rng(0).integers(256, size=(600, 600, 3), dtype=np.uint8)
    mask = square(image.shape, 100, 100, 400)
    inpaint(image[:60, :60], square((60, 60), 10, 10, 30))  # loads the modules
    tracemalloc.start()
    inpaint(image, mask, effort="fast", threads=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < (HOLE_BYTES + 20) * mask.size  # the rest is copies of the plane and its mask


def test_stripes_are_carried_across_a_thick_band():
    rows, columns = np.indices((90, 90))
    stripes, band = 60 * np.sin(0.6 * columns + 0.2 * rows), np.abs(rows - columns / 2 - 20) < 8
    assert np.abs(inpaint(stripes * ~band, band) - stripes).max() < 8


def test_a_wide_hole_in_a_ramp_continues_it():
    ramp = np.add.outer(np.arange(120.0), np.arange(130.0))
    mask = square(ramp.shape, 30, 35, 60)
    assert np.abs(inpaint(ramp * ~mask, mask) - ramp).max() < 4


def test_specks_that_are_filled_together_keep_their_own_surroundings():
    truth, mask = waves(300, 400), np.zeros((300, 400), bool)
    for side, (top, left) in enumerate([(0, 200), (40, 40), (50, 340), (240, 60), (250, 330)], 2):
        mask |= square(mask.shape, top, left, side)
    truth[150:] = 500 - 2 * truth[150:]
    assert max(map(len, damage.packs(damage.narrow_pieces(mask)))) > 2
    assert np.abs(inpaint(truth * ~mask, mask) - truth).max() < 12


def test_pieces_leave_no_seam(samples, monkeypatch):
    truth = np.asarray(Image.open(samples / "grey/coins.png"))[:128, :128]
    mask, seam = scattered(truth.shape), np.s_[60:68]
    whole = inpaint(truth, mask, effort="fast")
    monkeypatch.setattr(damage, "MOST_CELLS", 2)
    pieces = inpaint(truth, mask, effort="fast")
    assert not np.array_equal(pieces, whole)
    assert error(pieces[seam], truth[seam]) < 1.05 * error(whole[seam], truth[seam])


@pytest.mark.parametrize("options", METHODS)
def test_threads_do_not_change_the_result(samples, options):
    image = np.asarray(Image.open(samples / "grey/brick.png"), np.float32)[:120]
    mask = square(image.shape, 9, 9, 30) | square(image.shape, 50, 70, 30) | square(image.shape, 90, 230, 9)
    assert_array_equal(*(inpaint(image, mask, threads=threads, **options) for threads in (1, 3)))


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("shape", [(1, 3), (2, 2), (40, 1), (5, 7, 3), (3, 90), (9, 9)])
def test_images_smaller_than_a_patch(options, shape):
    image = np.random.default_rng(0).uniform(10, 20, shape)
    mask = ~square(shape, 0, 0, 1) if shape == (2, 2) else scattered(shape, 0.4)
    result = inpaint(np.where(mask.reshape(mask.shape + (1,) * (len(shape) - 2)), 0, image), mask, **options)
    assert_array_equal(result[~mask], image[~mask])
    assert 10 <= result.min() <= result.max() <= 20


@pytest.mark.parametrize("options", METHODS)
def test_sigma_cleans_the_known_pixels_too(photo, options):
    noisy, mask = np.random.default_rng(1).normal(photo, 20), scattered(photo.shape, 0.2)
    result = inpaint(noisy * ~mask, mask, sigma=20, **options)
    assert error(result[~mask], photo[~mask]) < 11
    assert error(result, photo) < 1.25 * error(sparsecli.denoise(noisy, sigma=20, **options), photo)


def test_nan_in_one_channel_leaves_the_others_alone(colour):
    holes = np.random.default_rng(0).random(colour.shape) < 0.4
    result = inpaint(np.where(holes, np.nan, colour), missing="nan")
    assert_array_equal(result[~holes], colour[~holes])
    assert error(result, colour) < error(inpaint(colour, holes.any(axis=2)), colour) / 2


def test_transparent_pixels_are_filled_and_become_visible(colour):
    mask = square(colour.shape, 10, 10, 8)
    result = inpaint(np.dstack([colour, np.uint8(200) * ~mask]))
    assert_array_equal(result[..., :3], inpaint(colour, mask))
    assert_array_equal(result[..., 3], np.where(mask, 255, 200))


@pytest.mark.parametrize("options", METHODS)
def test_colour_under_transparent_pixels_is_not_used(colour, options):
    clear, mask = square(colour.shape, 0, 0, 25), square(colour.shape, 20, 20, 9)
    images = [
        np.dstack([np.where(clear[..., None], held, colour), np.uint8(255) * ~clear]) for held in (0, 255)
    ]
    first, second = (inpaint(image, mask, **options) for image in images)
    assert_array_equal(first[~clear], second[~clear])
    assert_array_equal(first[..., 3], images[0][..., 3])


def test_pages_share_a_mask_or_have_their_own(photo):
    pages, masks = np.stack([photo, photo[::-1]]), np.stack([square(photo.shape, at, 9, 5) for at in (9, 30)])
    assert_array_equal(inpaint(pages, masks)[1], inpaint(pages[1], masks[1]))
    assert_array_equal(inpaint(pages, 255 * masks[0])[1], inpaint(pages[1], masks[0]))


def test_a_mask_grows_on_every_side(photo):
    grown = inpaint(photo, square(photo.shape, 20, 20, 1), grow_mask=2)
    assert_array_equal(grown, inpaint(photo, square(photo.shape, 18, 18, 5)))


def test_a_learned_dictionary_in_grey_or_colour_serves(colour, photo):
    mask = scattered(colour.shape, 0.3)
    for source in (photo, colour):
        atoms = sparsecli.learn_dict(sparsecli.patches(source, patch_size=5), atoms=90, iterations=2)
        assert error(inpaint(colour, mask, dictionary=atoms), colour) < 0.8 * error(
            ndimage.median_filter(colour, (3, 3, 1)), colour
        )
    with pytest.raises(InputError, match="is grey and the atoms are in colour"):
        inpaint(photo, scattered(photo.shape), dictionary=atoms)


@pytest.mark.parametrize(
    ("mask", "options", "kind", "message"),
    [
        (np.ones((20, 30)), {}, InputError, "mask covers all"),
        (np.eye(20, 30), {"grow_mask": 10**9}, InputError, "mask covers all"),
        (np.eye(30, 20), {}, InputError, r"mask: has shape \(30, 20\)"),
        (None, {}, UsageError, "no transparency"),
        (np.eye(20, 30), {"method": "ksvd", "effort": "fast"}, UsageError, "does not take --effort"),
        (
            np.eye(20, 30),
            {"method": "nonlocal", "dictionary": "dct"},
            UsageError,
            "does not take --dictionary",
        ),
        (np.eye(20, 30), {"dictionary": np.eye(7)}, InputError, "7 features are not grey or colour patches"),
        (np.eye(20, 30), {"dictionary": np.ones((2, 625))}, InputError, "smaller than the atoms"),
    ],
)
def test_refusals(mask, options, kind, message):
    with pytest.raises(kind, match=message):
        inpaint(np.zeros((20, 30)), mask, **options)
