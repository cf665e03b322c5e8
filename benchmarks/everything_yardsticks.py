"""The seconds that peers and floors take, for everything.py."""

from functools import partial

from coding import spams_codes
from common import timed
from everything_inputs import SPARSITY
from scipy import optimize

from sparsecli.core.arrays import dense

PEER_VALUES = 1 << 24


def settled(first, call):
    """A short call is timed again, as its first also paid for imports and fresh memory."""
    return first if first > 0.5 else min(first, timed(lambda: call() is None, 3 if first < 0.05 else 1)[0])


def seconds(function, *arguments):
    call = partial(function, *arguments)
    return settled(timed(call)[0], call)


def products(signals, atoms):
    """Of `signals @ atoms.T`, in blocks that stay in the cache."""
    rows = range(0, signals.shape[0], 512)
    return seconds(lambda: [(signals[row : row + 512] @ atoms.T).shape for row in rows])


def spams_pass(signals, atoms, option="sparsity", value=SPARSITY, most=20_000):
    """Of coding all signals; beyond `most`, scaled up from that many."""
    taken, (count, width) = dense(signals[: min(most, PEER_VALUES // signals.shape[1])]), atoms.shape
    value = min(value, width, count)
    return spams_codes(taken, atoms.astype(taken.dtype), option, value, 2)[0] * signals.shape[0] / len(taken)


def spams_exact(signals, atoms):
    import spams

    return seconds(partial(spams.lasso, signals.T, atoms.T, lambda1=1e-8, mode=1, numThreads=1))


def spams_simplex(signals, atoms):
    import spams

    return seconds(
        partial(spams.decompSimplex, signals.T.astype(float), atoms.T.astype(float), True, numThreads=1)
    )


def scipy_nnls(signals, atoms):
    columns, some = atoms.T.astype(float), signals[:500]
    return seconds(lambda: [optimize.nnls(columns, each) for each in some]) * len(signals) / len(some)


def sklearn_kl(signals, atoms):
    from sklearn.decomposition import non_negative_factorization

    model = {"H": atoms, "n_components": len(atoms), "update_H": False, "solver": "mu", "beta_loss": 1}
    some = signals[:1000]
    return seconds(partial(non_negative_factorization, some, **model)) * len(signals) / len(some)
