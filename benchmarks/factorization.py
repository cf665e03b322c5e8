"""Factorization against scikit-learn and SPAMS, and the results of the paper on shift-invariant NMF."""

import sys
import warnings
from functools import partial

import h5py
import numpy as np
import scipy.io
from common import arguments, in_spams_process, table, timed
from scipy import optimize, sparse, special

import sparsecli

factorize = partial(sparsecli.factorize, threads=1)
SAME = 1e-5  # errors this close count as equal: where both reach one optimum, only rounding differs

# Suzuki et al. (2016): the first atom's ten largest terms, before and after adding 5 to every count.
# Its "inc" is left out: that is a stop word in these counts.
PAPER = {
    (
        "NMF",
        0,
    ): "dlrs .432 company .256 mln .223 express .218 american .217 stock .212 pct .212 shearson .207 "
    "analysts .175",
    ("shift-invariant", 0): "dlrs .438 pct .302 mln .274 company .266 shares .214 reuter .209 "
    "stock .187 share .140 offer .140",
    ("NMF", 5): "dlrs .031 pct .029 company .028 mln .024 shares .027 reuter .026 stock .026 "
    "offer .025 share .025",
    ("shift-invariant", 5): "dlrs .032 pct .029 company .028 mln .027 shares .027 reuter .027 "
    "stock .026 offer .025 share .025",
}


def counts(count, width, topics=20):
    """Poisson counts from a topic model with heavy-tailed word frequencies, some 400 words a signal."""
    random = np.random.default_rng(0)
    shares = random.gamma(0.3, 1, (topics, width)) * random.lognormal(0, 1.2, width)
    lengths = random.poisson(
        random.dirichlet(np.full(topics, 0.2), count) * random.lognormal(6, 0.4, (count, 1))
    )
    rows = np.concatenate([np.repeat(np.arange(count, dtype=np.int32), each) for each in lengths.T])
    words = [random.choice(width, n, p=p / p.sum()) for n, p in zip(lengths.sum(axis=0), shares, strict=True)]
    return sparse.csr_array(
        (np.ones(len(rows), np.float32), (rows, np.concatenate(words, dtype=np.int32))), (count, width)
    )


def faces(data):
    """On a scale of 0 to 1: on 0 to 255, scikit-learn stops after two iterations, far from a fit."""
    with h5py.File(data / "matrices/orl_faces.h5") as file:
        orl = file["faces"][:].reshape(400, -1) / np.float32(255)
    cbcl = scipy.io.loadmat(data / "matrices/CBCL_Face.mat")["M"].T
    return orl, np.ascontiguousarray(cbcl, np.float32)


def objective(signals, codes, atoms, loss="frobenius"):
    """Of a signal, computed here in float64 for either tool."""
    total, atoms = 0.0, atoms.astype(np.float64)
    for start in range(0, signals.shape[0], 500):
        values, fitted = signals[start : start + 500], codes[start : start + 500] @ atoms
        values = values.toarray() if sparse.issparse(values) else values
        terms = special.kl_div(values, fitted + 1e-30) if loss == "kl" else np.square(values - fitted) / 2
        total += terms.sum()
    return total / signals.shape[0]


def relative_error(signals, objective):
    return np.sqrt(2 * objective * signals.shape[0] / (signals.astype(np.float64) ** 2).sum())


def race(signals, rank, loss="frobenius"):
    """Seconds and objective of scikit-learn, of our run to that objective, and of our default run."""
    from sklearn.decomposition import NMF
    from sklearn.exceptions import ConvergenceWarning

    warnings.simplefilter("ignore", ConvergenceWarning)
    theirs = {"solver": "mu", "beta_loss": "kullback-leibler"} if loss == "kl" else {}
    peer, ours = NMF(rank, random_state=0, **theirs), {"loss": loss} if loss == "kl" else {}
    seconds, codes = timed(lambda: peer.fit_transform(signals))
    goal = objective(signals, codes, peer.components_, loss)

    def run(repeats, **options):
        seconds, found = timed(lambda: factorize(signals, rank=rank, **ours, **options), repeats)
        return seconds, objective(signals, found.codes, found.atoms, loss), found.history

    *default, history = run(1 if loss == "kl" else 2)
    reached = np.append(history <= goal * (1 + 2 * SAME), True).argmax() + 1
    *sooner, _ = run(2, iterations=reached)
    if sooner[1] > goal * (1 + 2 * SAME):
        sooner[0] = np.inf
    return (seconds, goal), sooner, default


def least_squares(cases):
    rows = []
    for name, signals, rank in cases:
        (seconds, goal), (sooner, _), (default, found) = race(signals, rank)
        errors = (f"{relative_error(signals, each):.5f}" for each in (goal, found))
        ratios = (f"{seconds / each:.1f}×" for each in (sooner, default))
        rows.append(
            [
                f"{name}, rank {rank}",
                seconds,
                next(errors),
                sooner,
                next(ratios),
                default,
                next(ratios),
                next(errors),
            ]
        )
    table(
        "NMF against scikit-learn",
        "One thread, float32, whole calls with the start and the final codes. "
        "Errors are relative, recomputed "
        f"from the factors, and equal if within {SAME:g} of each other. The "
        "counts are drawn from a topic model.",
        [
            "Matrix",
            "scikit-learn (s)",
            "Its error",
            "To that error (s)",
            "Sooner (target 5×)",
            "Default run (s)",
            "Faster (target 4×)",
            "Error (target: no worse)",
        ],
        rows,
    )


def divergence(cases):
    rows = []
    for name, signals, rank in cases:
        (seconds, goal), (sooner, _), default = race(signals, rank, "kl")
        rows.append([f"{name}, rank {rank}", seconds, goal, sooner, f"{seconds / sooner:.1f}×", *default])
    table(
        "Kullback-Leibler loss against scikit-learn",
        "As above, against its multiplicative solver with default settings. The "
        "divergence is that of a signal.",
        [
            "Matrix",
            "scikit-learn (s)",
            "Its divergence",
            "To that (s)",
            "Sooner (target 2×)",
            "Default run (s)",
            "Divergence",
        ],
        rows,
    )


def archetypes(signals, rank):
    import spams

    columns = np.asfortranarray(signals.T, np.float64)
    seconds, (atoms, codes, _) = timed(
        lambda: spams.archetypalAnalysis(columns, returnAB=True, p=rank, numThreads=1)
    )
    return seconds, codes.T.toarray(), atoms.T


def convex(cbcl):
    signals = cbcl.astype(np.float64)
    theirs, codes, atoms = in_spams_process(archetypes, signals, 20)
    fit = partial(factorize, rank=20, method="shift-invariant")
    ours, found = timed(lambda: fit(signals), 2)
    errors = [
        relative_error(signals, objective(signals, *each))
        for each in ((codes, atoms), (found.codes, found.atoms))
    ]
    shifts = 5, np.random.default_rng(0).uniform(-100, 100, signals.shape[1])
    moved = max(abs(fit(signals + shift).codes - found.codes).max() for shift in shifts)
    table(
        "Shift-invariant NMF against archetypal analysis",
        "CBCL at rank 20, one thread, float64, default settings. The shifts are "
        "5, and a random vector up to ±100.",
        [
            "SPAMS (s)",
            "Its error",
            "Ours (s)",
            "Faster (target 5×)",
            "Error (target: lower)",
            "Largest change of a code under a shift (target 1e-6)",
        ],
        [[theirs, errors[0], ours, f"{theirs / ours:.0f}×", errors[1], moved]],
    )


def reuters(data):
    with h5py.File(data / "matrices/reuters70.h5") as file:
        signals, terms, topics = (
            file["counts"][:].astype(float),
            list(file["terms"].asstr()),
            file["topic"][:],
        )
    means = np.array([signals[topics == topic].mean(axis=0) for topic in np.unique(topics)])
    fit, rows = partial(factorize, tolerance=1e-7), []
    for (model, shift), published in PAPER.items():
        words, values = published.split()[::2], np.array(published.split()[1::2], float)
        places = [terms.index(word) for word in words]
        starts = np.random.default_rng(0).random((10, *means.shape)) if model == "NMF" else [means + shift]
        method = "multiplicative" if model == "NMF" else model
        atoms = np.concatenate([fit(signals + shift, method=method, init=start).atoms for start in starts])
        atoms /= np.linalg.norm(atoms, axis=1, keepdims=True)
        atom = atoms[np.abs(atoms[:, places] - values).max(axis=1).argmin()]
        ours = atom[places]
        shared = len({terms[at] for at in np.argsort(-atom)[:9]} & set(words))
        listed = ", ".join(f"{w} {a:.3f} ({b:.3f})" for w, a, b in zip(words, ours, values, strict=True))
        rows.append(
            [f"Table {1 + bool(shift)}, {model}", listed, f"{shared} of 9", np.abs(ours - values).max()]
        )
    paper, best = (
        2 * len(signals) * fit(signals, method="shift-invariant", **options).objective
        for options in ({"init": means}, {"rank": 2, "restarts": 10})
    )
    table(
        "The paper's Reuters tables",
        f"70 documents and {len(terms):,} terms (the paper had 2,010, with the stop word "
        "inc), rank 2; Table 2 adds 5 to every count. The "
        "paper's shift-invariant atoms are a local optimum, of squared error "
        f"{paper:,.0f}, where ten restarts "
        f"find {best:,.0f}; a start from the two topics' means leads to it. For "
        "NMF, by multiplicative updates as "
        "in the paper, the atom shown is the nearest to the paper's from ten random starts: after the shift "
        "NMF's atoms depend on the start.",
        ["Atom", "Weight at unit length (the paper's)", "Top terms shared", "Largest difference"],
        rows,
    )


def drift(shifts):
    """The paper's gap ‖F + a − F̃‖² on 100 noisy mixtures of two points in three dimensions, by model.

    NMF leaves the atoms' lengths open; they are set so that the codes come nearest to summing to one.
    """
    random = np.random.default_rng(0)
    signals = random.dirichlet([1, 1], 100) @ [[4, 1, 1], [1, 4, 2]] + random.uniform(0, 0.3, (100, 3))

    def atoms(shift, **options):
        found = factorize(signals + shift, rank=2, tolerance=1e-7, **options)
        return found.atoms / np.linalg.lstsq(found.codes.toarray(), np.ones(100))[0][:, None] - shift

    def gaps(**options):
        first = atoms(0, **options)
        costs = (np.square(atoms(shift, **options)[:, None] - first).sum(axis=2) for shift in shifts)
        return [cost[optimize.linear_sum_assignment(cost)].sum() for cost in costs]

    return {"NMF": gaps(), "shift-invariant": gaps(method="shift-invariant")}


def main():
    options = arguments(__doc__)
    if options.data is None:
        sys.exit("--data: is needed, for the faces and the Reuters documents")
    orl, cbcl = faces(options.data)
    large = ("Counts 20,000 × 10,000", counts(20_000, 10_000), 20)
    dense = [("ORL", orl, 40), ("CBCL", cbcl, 49)]
    least_squares([*dense, large])
    divergence([*dense, large if options.full else ("Counts 2,000 × 4,000", counts(2000, 4000), 20)])
    convex(cbcl)
    reuters(options.data)
    shifts = [1, 2, 5, 10, 20]
    table(
        "Drift of the atoms against the shift",
        "The squared distance of the atoms from where the shift should put them, "
        "as in the paper's second figure.",
        ["Model", *(f"Shift {shift}" for shift in shifts)],
        [[model, *gaps] for model, gaps in drift(shifts).items()],
    )


if __name__ == "__main__":
    main()
