import numpy as np
import pytest
from scipy import sparse

import sparsecli
from sparsecli.core.coding.coder import make_coder
from sparsecli.core.coding.projected import Projected, projected
from sparsecli.core.signals import Signals
from sparsecli.core.source import ArraySource
from sparsecli.settings.coding import Coding
from sparsecli.settings.signals import Preparing


@pytest.fixture
def problem():
    """Some signals are zero, some touch no atom and some are sums of two. One atom is zero."""
    random = np.random.default_rng(0)
    signals, atoms = (random.random((n, 300)) * (random.random((n, 300)) < 0.1) for n in (300, 12))
    atoms[:, :5] = atoms[7] = signals[:3] = 0
    signals[1:3, :5], signals[3:6] = 1, 2 * atoms[:3] + atoms[3:6]
    return signals, atoms


@pytest.mark.parametrize("scale", [1e-9, 1e9])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "options",
    [{"sparsity": 3}, {"method": "mp"}, {"max_error": 3.0, "nonnegative": True}, {"l1": 0.3, "l2": 0.1}],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*missed --max-error")
def test_sparse_signals_get_the_codes_of_their_dense_copy(problem, options, dtype, scale):
    signals, atoms = (scale * problem[0]).astype(dtype), problem[1].astype(dtype)
    options, thin = Coding(**options).scaled(scale).given(), sparse.csr_array(signals)
    prepared = Signals(ArraySource(thin), Preparing())
    assert isinstance(projected(make_coder(atoms, Coding(**options)), prepared), Projected)
    found, expected = (sparsecli.encode(each, atoms, **options) for each in (thin, signals))
    tolerance = 100 * np.finfo(dtype).eps * scale
    np.testing.assert_allclose(found.codes.toarray(), expected.codes.toarray(), atol=tolerance)
    np.testing.assert_allclose(found.residual_norms, expected.residual_norms, atol=tolerance)
    np.testing.assert_array_equal(found.status, expected.status)
    np.testing.assert_array_equal(found.codes.indices, expected.codes.indices)


@pytest.mark.parametrize("options", [{"method": "kl"}, {"l1": 0.1, "error_l1": 0.1}], ids=str)
def test_a_coder_that_looks_at_single_features_keeps_them(problem, options):
    coder = make_coder(problem[1], Coding(**options))
    assert projected(coder, Signals(ArraySource(sparse.csr_array(problem[0])), Preparing())) is coder
