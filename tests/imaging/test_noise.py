import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

from sparsecli.api.pictures import ArrayImage
from sparsecli.imaging.noise_measurement import measure_noise
from sparsecli.imaging.noise_survey import MOST_PATCHES, MOST_PLANES, survey
from sparsecli.imaging.plane import Plane
from sparsecli.imaging.stack import Stack


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def photo(samples):
    return lambda name: np.asarray(Image.open(samples / f"{name}.png"), float)


def measured(image):
    stack = ArrayImage(image).stack
    return measure_noise(survey(stack, range(len(stack))))


def sigma_at(noise, brightness):
    return noise.sigma[0] * np.sqrt(np.interp(brightness, noise.brightness, noise.growth[0]))


@pytest.mark.parametrize("name", ["grey/camera", "grey/brick", "grey/coins", "colour/chelsea"])
@pytest.mark.parametrize("sigma", [10, 50])
def test_white_noise_is_found_white_and_even(photo, random, name, sigma):
    noise = measured(random.normal(photo(name), sigma))
    np.testing.assert_allclose(noise.sigma, sigma, rtol=0.06)
    assert not noise.parts[:, 1:].any()
    assert noise.growth.max() / noise.growth.min() < 1.3


def test_each_channel_has_its_level(photo, random):
    noise = measured(random.normal(photo("colour/coffee"), (40, 10, 20)))
    np.testing.assert_allclose(noise.sigma, (40, 10, 20), rtol=0.06)


def test_saturated_parts_are_left_out(photo, random):
    image = random.normal(photo("grey/camera") / 2 + 60, 10)
    image[:, :154] = 255
    assert measured(image.round().astype(np.uint8)).sigma[0] == pytest.approx(10, rel=0.06)


@pytest.mark.parametrize(("gain", "offset", "read_noise"), [(1, 0, 0), (3, 100, 4)])
def test_photon_noise_grows_up_to_a_few_bright_cells(random, gain, offset, read_noise):
    rows, columns = np.indices((256, 256))
    photons = 5 + 400 * np.exp(-((rows % 128 - 64) ** 2 + (columns % 128 - 64) ** 2) / 200)
    noise = measured(random.normal(gain * random.poisson(photons) + offset, read_noise))
    counts = np.array([5, 50, 400])
    expected = np.hypot(gain * np.sqrt(counts), read_noise)
    np.testing.assert_allclose(sigma_at(noise, gain * counts + offset), expected, rtol=0.15)


def test_correlated_noise_has_its_level_and_its_correlation(photo, random):
    grain = gaussian_filter(random.standard_normal((256, 256)), 0.8)
    noise = measured(photo("grey/camera") + 10 * grain / grain.std())
    assert noise.sigma[0] == pytest.approx(10, rel=0.15)
    expected = np.exp(-(np.arange(1, 5) ** 2) / (4 * 0.8**2))
    np.testing.assert_allclose(noise.summary()["correlation"][0], expected, atol=0.1)


@pytest.mark.parametrize("lengths", [(0.8, 0.8), (0.6, 0.9)])
def test_the_grain_of_a_blank_frame_is_noise_even_with_a_scanners_direction(random, lengths):
    grain = gaussian_filter(random.standard_normal((256, 256)), lengths)
    assert measured(grain).sigma[0] == pytest.approx(grain.std(), rel=0.15)


def test_drawn_text_is_not_noise():
    page = Image.new("L", (200, 200), 230)
    for row in range(0, 200, 11):
        ImageDraw.Draw(page).text((0, row), "Sphinx of black quartz, judge my vow. " * 2, fill=20)
    assert measured(np.asarray(page)).sigma[0] < 1


def test_a_long_stack_is_sampled(random):
    plane, read = random.normal(0, 3, (300, 300, 1)), []
    stack = Stack("stack", (plane.shape,) * 5000, (0,) * 5000, lambda page: read.append(page) or Plane(plane))
    sample = survey(stack, range(5000))
    assert (len(read), read[0], read[-1]) == (MOST_PLANES, 0, 4999)
    assert len(sample.patches) < 1.2 * MOST_PATCHES
    assert measure_noise(sample).sigma[0] == pytest.approx(3, rel=0.03)
