import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from sparsecli.imaging.groups import filter_groups, find_groups
from sparsecli.imaging.windows import bell


def picture(shape, dtype=np.float64, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("shape", "size", "count", "window"),
    [((1, 40, 45), 6, 64, 64), ((3, 30, 21), 5, 7, 16), ((1, 33, 50), 13, 16, 48), ((1, 3, 40), 6, 64, 32)],
)
def test_search_finds_the_nearest_patches_in_order(shape, size, count, window, dtype, tier):
    image = picture(shape, dtype)
    groups = find_groups(image, size, count, window=window, shift=1)
    patches = sliding_window_view(image, (groups.size, groups.size), axis=(1, 2))
    reach = window // 2
    for members in groups.members:
        rows, columns = np.divmod(members, shape[2])
        distances = ((patches - patches[:, rows[:1], columns[:1], None]) ** 2).sum(axis=(0, 3, 4))
        near = tuple(slice(max(first - reach, 0), first + reach) for first in (rows[0], columns[0]))
        assert len(set(members)) == len(members)
        expected = np.sort(distances[near], axis=None)[: len(members)]
        np.testing.assert_allclose(distances[rows, columns], expected, rtol=1e-3)


def test_a_flat_image_keeps_each_reference_in_its_group():
    flat, textured = (find_groups(image, 4, 9) for image in (np.zeros((1, 20, 20)), picture((1, 20, 20))))
    np.testing.assert_array_equal(flat.members[:, 0], textured.members[:, 0])
    assert (np.divmod(flat.members, 20) <= np.array(16)).all()


def plain_filter(groups, guide, values, ridges, covariance, shrink, taper):
    size, count = groups.size, groups.members.shape[1]
    sums, weights = np.zeros_like(values), np.zeros_like(values)
    window = np.outer(bell(size, taper), bell(size, taper))
    for members, ridge in zip(groups.members, ridges, strict=True):
        corners = zip(*np.divmod(members, values.shape[2]), strict=True)
        places = [np.s_[:, row : row + size, column : column + size] for row, column in corners]
        x, z = (np.array([image[place].ravel() for place in places]) for image in (guide, values))
        x -= x.mean(axis=0)
        theta = x @ np.linalg.solve(x.T @ x + ridge * covariance, x.T)
        theta = shrink * theta + (1 - shrink) * (np.eye(count) - 1 / count)
        estimates = theta @ z + z.mean(axis=0)
        for place, estimate, leverage in zip(places, estimates, np.diag(theta), strict=True):
            weight = window / (max(leverage, 0) + 1 / count)
            sums[place] += weight * estimate.reshape(-1, size, size)
            weights[place] += weight
    return sums / weights


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("channels", "size", "count", "correlated", "shrink", "alone"),
    [
        (1, 5, 64, False, 1, False),
        (1, 7, 22, False, 1, True),
        (1, 9, 16, False, 3, True),
        (3, 3, 13, False, 1, False),
        (2, 3, 31, True, 1, True),
    ],
)
def test_filter_matches_its_formula(channels, size, count, correlated, shrink, alone, dtype, tier):
    values = picture((channels, 27, 34), dtype)
    guide = values if alone else values + picture(values.shape, dtype, seed=1)
    groups = find_groups(guide, size, count)
    ridges = np.linspace(20, 60, len(groups.members))
    mixing = picture((channels * size**2, 50))
    covariance = mixing @ mixing.T / 50 if correlated else None
    result = filter_groups(groups, guide, values, ridges, covariance=covariance, shrink=shrink, taper=0.7)
    dense = covariance if correlated else np.eye(len(mixing))
    expected = plain_filter(groups, guide.astype(float), values.astype(float), ridges, dense, shrink, 0.7)
    np.testing.assert_allclose(result, expected, atol=2000 * np.finfo(dtype).eps)


def test_only_the_surroundings_of_wanted_pixels_are_worked_on():
    image, wanted = picture((1, 90, 90)), np.zeros((90, 90), bool)
    wanted[10, 11] = True
    groups = find_groups(image, 8, 12, window=16, wanted=wanted)
    changed = filter_groups(groups, image, image, 50.0)[0] != image[0]
    assert len(groups.members) == 4
    assert changed[10, 11]
    assert not changed[26:].any()


def test_a_negligible_ridge_on_a_sharp_edge_changes_nothing():
    image = np.zeros((1, 40, 40), np.float32)
    image[:, :, 17:] = 255
    for size, count in (5, 64), (8, 24):
        result = filter_groups(find_groups(image, size, count), image, image, 0.0)
        np.testing.assert_allclose(result, image, atol=0.1)
