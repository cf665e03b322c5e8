from functools import partial

import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import sparsecli
from sparsecli.imaging import denoising, tiles

fast = partial(sparsecli.denoise, effort="fast", threads=1)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def photo(samples):
    return lambda name, side=128: np.asarray(Image.open(samples / f"{name}.png"), float)[:side, :side]


def psnr(result, clean):
    return 10 * np.log10(255**2 / max(np.mean((result - clean.astype(float)) ** 2), 1e-12))


def test_each_effort_beats_the_one_before_and_all_beat_bm3d(photo, random):
    clean = photo("grey/camera")
    noisy = random.normal(clean, 25)
    scores = [psnr(fast(noisy, sigma=25, effort=effort), clean) for effort in ("fast", "normal", "best")]
    assert scores == sorted(scores)
    assert scores[0] > 29.20  # what the bm3d package reaches on this very input


@pytest.mark.parametrize("name", ["grey/camera", "colour/astronaut"])
def test_measured_noise_does_as_well_as_the_true_sigma(photo, random, name):
    clean = photo(name)
    noisy = random.normal(clean, 20)
    assert psnr(fast(noisy), clean) > psnr(fast(noisy, sigma=20), clean) - 0.1


def test_photon_noise_does_better_than_with_any_one_sigma_and_keeps_the_flux(photo, random):
    clean = photo("grey/camera") / 8
    counts = random.poisson(clean).astype(np.float32)
    result = fast(counts)
    assert psnr(result, clean) > max(psnr(fast(counts, sigma=sigma), clean) for sigma in (3, 4, 5)) + 0.3
    assert result.sum() == pytest.approx(counts.sum(), rel=0.003)


def test_less_than_a_photon_a_pixel_keeps_its_flux(photo, random):
    clean = photo("grey/camera") / 400
    counts = random.poisson(clean).astype(np.float32)
    result = fast(counts)
    assert result.sum() == pytest.approx(counts.sum(), rel=0.003)
    assert (result - clean).std() < (counts - clean).std() / 5


@pytest.mark.parametrize("effort", ["fast", "normal", "best"])
def test_the_passes_do_not_amplify_lone_photons(photo, random, effort):
    clean = photo("grey/camera")
    assert psnr(510 * fast(random.poisson(clean / 510).astype(np.float32), effort=effort), clean) > 18.4


def test_correlated_colour_noise_does_better_than_with_any_one_sigma(photo, random):
    clean = photo("colour/astronaut", 256)[128:, 128:]
    luma, chroma = (
        gaussian_filter(random.standard_normal((128, 128, n)), (s, s, 0)) for n, s in [(1, 0.7), (3, 1.5)]
    )
    noisy = clean + 7 * luma / luma.std() + 5 * chroma / chroma.std()
    assert psnr(fast(noisy), clean) > max(psnr(fast(noisy, sigma=sigma), clean) for sigma in (10, 16)) + 0.5


@pytest.mark.parametrize("name", ["grey/camera", "grey/brick", "grey/coins", "colour/chelsea"])
def test_a_clean_image_comes_back_all_but_unchanged(photo, name):
    clean = photo(name, 256).astype(np.uint8)
    assert psnr(fast(clean), clean) > 44


@pytest.mark.parametrize("name", ["grass", "fibres", "tinted fibres"])
@pytest.mark.parametrize("sigma", [0, 2])
def test_fine_texture_is_not_taken_for_noise(photo, random, name, sigma):
    grass, white = photo("grey/grass", 256), random.standard_normal((192, 192))
    is_warp = np.add(*np.indices(white.shape) // 24) % 2
    fibres = 128 + 25 * np.where(
        is_warp, gaussian_filter(white, (0.6, 0.9)), gaussian_filter(white, (0.9, 0.6))
    )
    clean = {"grass": grass, "fibres": fibres, "tinted fibres": fibres[..., None] * (1, 0.8, 0.5)}[name]
    noisy = random.normal(clean, sigma)
    assert psnr(fast(noisy), clean) > min(psnr(noisy, clean) - 0.5, 48)


@pytest.mark.parametrize("options", [{}, {"sigma": 10}, {"sigma": 10, "method": "ksvd"}])
@pytest.mark.parametrize("value", [0, 77])
def test_a_flat_image_is_unchanged(options, value):
    assert (sparsecli.denoise(np.full((40, 50, 3), value, np.uint8), **options) == value).all()


@pytest.mark.parametrize("sigma", [None, 15])
def test_types_and_units_are_kept(photo, random, sigma):
    noisy = random.normal(photo("colour/coffee", 72), 15).clip(0, 255).astype(np.uint8)
    expected = fast(noisy.astype(float), sigma=sigma).clip(0, 255)
    for dtype, factor, error in (
        (np.uint8, 1, 0.6),
        (np.uint16, 257, 0.1),
        (np.float32, 1e-9, 0.1),
        (float, 1e9, 0.1),
    ):
        result = fast((noisy.astype(float) * factor).astype(dtype), sigma=sigma and sigma * factor)
        assert result.dtype == dtype
        assert np.quantile(np.abs((result / factor).clip(0, 255) - expected), 0.99) < error


@pytest.mark.parametrize(("dtype", "low", "high"), [(np.uint8, 0, 255), (np.int16, -1000, 500)])
@pytest.mark.parametrize("sigma", [None, 1e-30, 20])
def test_a_sharp_edge_does_not_wrap(dtype, low, high, sigma):
    image = np.full((48, 48), low, dtype)
    image[:, 23:] = high
    result = fast(image, sigma=sigma)
    assert result.dtype == dtype
    assert np.abs(result.astype(int) - image).max() <= (8 if sigma == 20 else 0)


def test_faint_noise_beside_a_vast_edge_is_removed(random):
    clean = np.tile(1e6 * (np.arange(64) > 30), (64, 1))
    assert (fast(random.normal(clean, 1), sigma=1) - clean).std() < 0.3


def test_an_empty_channel_stays_empty(photo, random):
    clean = np.dstack([photo("grey/camera"), photo("grey/coins"), np.zeros((128, 128))])
    result = fast(random.normal(clean, (20, 20, 0)))
    assert not result[..., 2].any()
    assert (result - clean)[..., :2].std() < 10


@pytest.mark.parametrize("sigma", [None, 15])
def test_colour_under_transparent_pixels_does_not_count(photo, random, sigma):
    image = np.dstack([random.normal(photo("colour/coffee", 80), 15).clip(0, 255), np.full((80, 80), 200)])
    first = image.astype(np.uint8)
    first[:30, :40, 3] = 0
    second, visible = first.copy(), first[..., 3] > 0
    second[~visible, :3] = 255
    results = fast(first, sigma=sigma), fast(second, sigma=sigma)
    np.testing.assert_array_equal(results[0][visible], results[1][visible])
    np.testing.assert_array_equal(results[0][~visible], first[~visible])
    np.testing.assert_array_equal(results[0][..., 3], first[..., 3])
    assert psnr(results[0][visible, :3], photo("colour/coffee", 80)[visible]) > 30


@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 70), (70, 2), (3, 3, 3), (5, 4), (7, 9, 3), (15, 16), (17, 300)]
)
@pytest.mark.parametrize("effort", ["fast", "best"])
def test_a_tiny_image_gets_no_noisier(random, shape, effort):
    noisy = random.normal(100, 10, shape)
    for sigma in [10, None] if min(shape[:2]) >= 4 else [10]:
        result = fast(noisy, sigma=sigma, effort=effort)
        assert result.shape == shape
        assert np.linalg.norm(result - 100) <= 1.001 * np.linalg.norm(noisy - 100)


def test_an_image_too_small_to_measure_is_left_with_a_warning(random):
    noisy = random.normal(100, 10, (3, 50))
    with pytest.warns(sparsecli.SparsecliWarning, match="give --sigma"):
        np.testing.assert_array_equal(fast(noisy), noisy)


def test_tiles_show_no_seam_and_threads_no_difference(photo, random, monkeypatch):
    clean = photo("grey/camera", 200)
    noisy = random.normal(clean, 25)
    whole = fast(noisy)
    np.testing.assert_array_equal(fast(noisy, threads=3), whole)
    monkeypatch.setattr(denoising, "restore_in_tiles", partial(tiles.restore_in_tiles, side=120))
    tiled = fast(noisy)
    np.testing.assert_array_equal(fast(noisy, threads=3), tiled)
    assert (tiled != whole).any()
    overlap = np.s_[:, 84:116]
    assert psnr(tiled[overlap], clean[overlap]) > psnr(whole[overlap], clean[overlap]) - 0.1
    steps = [np.abs(np.diff(result - clean, axis=1)).mean(axis=0) for result in (tiled, whole)]
    assert (steps[0] < 1.1 * steps[1]).all()


def test_ksvd_takes_the_measured_level_and_a_dictionary(photo, random):
    clean = photo("grey/camera")
    noisy, facts = random.normal(clean, 25), {}
    assert psnr(sparsecli.denoise(noisy, dictionary="dct", facts=facts), clean) > psnr(noisy, clean) + 7
    assert (facts["method"], facts["sigma"]) == ("ksvd", pytest.approx(25, rel=0.05))
