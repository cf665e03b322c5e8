import numpy as np
import pytest
from scipy import sparse

from sparsecli.core.arrays import stored_values
from sparsecli.core.products import Residuals, as_factor, gram_of, predicted, times, weighted_grams


def backwards(values):
    return values[::-1, ::-1].copy()[::-1, ::-1]


def in_records(values):
    records = np.zeros(values.shape, [("flag", "u1"), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", [np.asarray, np.asfortranarray, backwards, in_records, sparse.csr_array])
@pytest.mark.parametrize("shape", [(1, 1, 1), (19, 530, 5), (131, 9, 17), (70, 67, 49), (8, 3, 83)])
def test_products_agree_with_numpy(tier, dtype, kind, shape):
    count, width, rank = shape
    random = np.random.default_rng(0)
    values = (random.random((count, width)) * (random.random((count, width)) < 0.7)).astype(dtype)
    codes, atoms = random.random((count, rank)), random.random((rank, width))
    matrix, left, right = kind(values), as_factor(codes, dtype), as_factor(atoms.T, dtype)

    def check(found, wanted):
        np.testing.assert_allclose(found, wanted, rtol=200 * np.finfo(dtype).eps)

    check(times(matrix, right, rank), as_factor(values @ atoms.T, dtype))
    check(times(matrix, left, rank, transposed=True), as_factor(values.T @ codes, dtype))
    check(gram_of(left, rank)[:rank, :rank], codes.T @ codes)
    check(weighted_grams(matrix, right, rank)[..., :rank], (values[:, None] * atoms) @ atoms.T)
    stored = (values != 0) | (not sparse.issparse(matrix))
    check(predicted(matrix, left, right, rank), (codes @ atoms)[stored])
    check(Residuals(atoms)(matrix, None, left), np.linalg.norm(values - codes @ atoms, axis=1))
    assert np.array_equal(stored_values(matrix), values[stored])
