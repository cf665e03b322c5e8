"""Every coder on real patches, and the iterative ones against SPAMS, scikit-learn and celer."""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import arguments, in_spams_process, photo_patches, table, timed
from scipy import sparse
from scipy.optimize import linprog

import sparsecli
from sparsecli.core.arrays import dense, unit_rows

PICTURES = Path(__file__).parent.parent / "docs/pictures"
CLOSE = 1e-4
LASSO_SOLVERS = {
    "lars": {"method": "lars"},
    **{f"cd, {order}": {"order": order} for order in ("random", "cyclic", "greedy")},
    **{name: {"method": name} for name in ("fista", "sparsa", "ista", "admm")},
    **{
        f"{name}, continuation": {"method": name, "continuation": True}
        for name in ("fista", "sparsa", "ista")
    },
}
GREEDY = ("forward", "omp", "mp", "weak-mp", "threshold")
EXACT = ("basis-pursuit", "bregman", "palm", "dalm")
encode = partial(sparsecli.encode, threads=1)


def objectives(signals, atoms, codes, l1=0, groups=1, group_l1=0, fused=0):
    """One for each signal, computed here in float64 for the peers and for sparsecli alike."""
    codes = dense(codes).astype(float)
    return (
        np.square(signals - codes @ atoms.astype(float)).sum(axis=1) / 2
        + l1 * np.abs(codes).sum(axis=1)
        + group_l1 * np.linalg.norm(codes.reshape(len(codes), -1, groups), axis=2).sum(axis=1)
        + fused * np.abs(np.diff(codes)).sum(axis=1)
    )


def optimum(signals, atoms, **penalty):
    codes = encode(signals.astype(float), atoms, tolerance=1e-9, **penalty).codes
    return objectives(signals, atoms, codes, **penalty)


def first_close(solve, efforts, signals, atoms, penalty, best):
    """The seconds that a peer takes at the least effort that brings its mean objective close to the best."""
    for effort in efforts:
        seconds, codes = timed(partial(solve, effort))
        if objectives(signals, atoms, codes, **penalty).mean() <= (1 + CLOSE) * best:
            return seconds if seconds > 1 else timed(partial(solve, effort), 2)[0]
    raise RuntimeError(f"the peer does not reach the optimum of {penalty}")


def spams_lars(signals, atoms, penalty, best):
    import spams

    def solve(_):
        return spams.lasso(signals.T, atoms.T, lambda1=penalty["l1"], numThreads=1).T

    return first_close(solve, [None], signals, atoms, penalty, best)


def spams_fista(signals, atoms, penalty, best):
    import spams

    if "fused" in penalty:
        model = {"regul": "fused-lasso", "lambda1": penalty["fused"], "lambda2": penalty["l1"]}
    elif "groups" in penalty:
        model = {"regul": "group-lasso-l2", "lambda1": penalty["group_l1"], "size_group": penalty["groups"]}
    else:
        model = {"regul": "l1", "lambda1": penalty["l1"]}

    def solve(steps):
        start = np.zeros((len(atoms), len(signals)), signals.dtype, order="F")
        settings = {"max_it": steps, "tol": CLOSE, "it0": 10, "compute_gram": True, "numThreads": 1}
        return spams.fistaFlat(signals.T, atoms.T, start, loss="square", **model, **settings).T

    return first_close(solve, [int(60 * 1.4**step) for step in range(12)], signals, atoms, penalty, best)


def sklearn_cd(signals, atoms, penalty, best):
    from sklearn.linear_model import Lasso

    def solve(tolerance):
        alpha, gram = penalty["l1"] / atoms.shape[1], atoms @ atoms.T
        lasso = Lasso(alpha, fit_intercept=False, precompute=gram, tol=tolerance, max_iter=100_000)
        return lasso.fit(atoms.T, signals.T).coef_

    return first_close(solve, 0.03 / 3.0 ** np.arange(10), signals, atoms, penalty, best)


def celer_lasso(signals, atoms, penalty, best):
    from celer import Lasso

    def solve(tolerance):
        lasso = Lasso(penalty["l1"] / atoms.shape[1], fit_intercept=False, tol=tolerance)
        return np.array([lasso.fit(atoms.T, signal).coef_ for signal in signals])

    return first_close(solve, 0.01 / 10.0 ** np.arange(5), signals, atoms, penalty, best)


def peer_rate(peer, signals, atoms, penalty, best):
    call = partial(in_spams_process, peer) if peer in (spams_lars, spams_fista) else peer
    return len(signals) / call(signals, atoms, penalty, best[: len(signals)].mean())


def lasso_table(patches, atoms):
    rows = {name: [name] for name in LASSO_SOLVERS}
    for l1, count in (0.3, 2000), (0.01, 300):
        best = optimum(patches[:count], atoms, l1=l1)
        for name, options in LASSO_SOLVERS.items():
            seconds, result = timed(partial(encode, patches[:count], atoms, l1=l1, **options), 2)
            excess = (objectives(patches[:count], atoms, result.codes, l1) / best - 1).max()
            rows[name] += [f"{count / seconds:,.0f}", f"{excess:.0e}"]
    table(
        "Lasso solvers",
        "Unit 8×8 patches on 256 learned atoms, float32, one thread, default settings. The excess is the "
        "worst signal's objective over its optimum, less one; the target is 1e-4.",
        ["Solver", "l1 = 0.3: signals/s", "excess", "l1 = 0.01: signals/s", "excess"],
        rows.values(),
    )


def pursuit_table(patches, atoms):
    runs = [(name, {"sparsity": 10}, 5000) for name in GREEDY]
    runs += [(name, {"max_error": 0.2}, 1000) for name in ("forward", "basis-pursuit")]
    runs += [("focuss", {"max_error": 0.2}, 30), *((name, {}, 30) for name in (*EXACT, "focuss"))]
    rows = []
    for name, options, count in runs:
        seconds = timed(partial(encode, patches[:count], atoms, method=name, **options))[0]
        result = encode(patches[:30], atoms, method=name, **options)
        figures = result.relative_error, result.mean_nonzeros, abs(result.codes).sum() / 30
        limit = ", ".join(f"{key} {value}" for key, value in options.items()) or "exact fit"
        rows.append([name, limit, f"{count / seconds:,.0f}", *figures])
    method = "The same patches and atoms. The last three columns are over the first 30 patches."
    table("Pursuits", method, ["Coder", "Limit", "Signals/s", "Relative error", "Atoms", "l1 norm"], rows)


def peer_table(patches, atoms):
    rows = []
    for method, penalty, name, peer, count in [
        *(("cd", {"l1": l1}, "scikit-learn cd", sklearn_cd, 300) for l1 in (0.15, 0.01)),
        *(("fista", {"l1": l1}, "SPAMS FISTA", spams_fista, 200) for l1 in (0.15, 0.01)),
        ("fista", {"groups": 8, "group_l1": 0.2}, "SPAMS FISTA", spams_fista, 200),
        ("fista", {"l1": 0.05, "fused": 0.05}, "SPAMS FISTA", spams_fista, 50),
        *((name, {"l1": 0.15}, "SPAMS LARS", spams_lars, 5000) for name in ("lars", "cd", "fista")),
    ]:
        signals = patches[:count]
        theirs = peer_rate(peer, signals, atoms, penalty, optimum(signals, atoms, **penalty))
        ours = count / timed(partial(encode, signals, atoms, method=method, **penalty), 3)[0]
        described = ", ".join(f"{key} {value}" for key, value in penalty.items())
        rows.append([method, described, f"{ours:,.0f}", name, f"{theirs:,.0f}", f"{ours / theirs:.1f}×"])
    table(
        "Iterative solvers against their peers",
        "One thread. sparsecli runs at its defaults; a peer gets the least effort that brings its mean "
        "objective within 1e-4 of the optimum. The target is 2×. The last rows meet SPAMS's exact path.",
        ["Solver", "Penalty", "Signals/s", "Peer", "Signals/s", "Speed-up"],
        rows,
    )


def planted(random, count, width, atoms, sparsity, dtype=np.float64):
    dictionary = unit_rows(random.standard_normal((atoms, width), dtype))
    codes = np.zeros((count, atoms), dtype)
    for code in codes:
        code[random.choice(atoms, sparsity, replace=False)] = random.standard_normal(sparsity)
    return sparse.csr_array(codes) @ dictionary, dictionary, codes


def long_table():
    random, rows = np.random.default_rng(0), []
    signals, atoms, _ = planted(random, 100, 2000, 10_000, 50, np.float32)
    signals = unit_rows(signals + 0.05 * random.standard_normal(signals.shape, np.float32))
    for l1 in 0.05, 0.015:
        seconds, result = timed(partial(encode, signals, atoms, l1=l1), 2)
        best = objectives(signals, atoms, result.codes, l1)
        spams = 100 / peer_rate(spams_lars, signals, atoms, {"l1": l1}, best)
        celer = 100 / peer_rate(celer_lasso, signals[:5], atoms, {"l1": l1}, best)
        speed_up = f"{min(spams, celer) / seconds:.1f}×"
        rows.append([l1, result.mean_nonzeros, result.method, seconds, spams, celer, speed_up])
    table(
        "Few long signals",
        "100 noisy signals of 2,000 features on 10,000 random atoms, float32, one thread, no `--method`. "
        "celer takes one signal at a time and is timed on five. The target is 2× the faster peer.",
        ["l1", "Atoms a signal", "Chosen", "Seconds", "SPAMS", "celer", "Speed-up"],
        rows,
    )


def recovery_rates(trials):
    random, sparsities = np.random.default_rng(0), range(1, 24, 2)
    rates = {name: [] for name in (*GREEDY, "focuss", *EXACT, "linear program")}
    worst = dict.fromkeys(EXACT, 0.0)
    for sparsity in sparsities:
        signals, atoms, truth = planted(random, trials, 40, 100, sparsity)
        columns = np.hstack([atoms.T, -atoms.T])
        halves = np.array([linprog(np.ones(200), A_eq=columns, b_eq=signal).x for signal in signals])
        for name, rate in rates.items():
            if name == "linear program":
                codes = halves[:, :100] - halves[:, 100:]
            else:
                limit = {"sparsity": sparsity} if name in GREEDY else {}
                codes = encode(signals, atoms, method=name, **limit).codes.toarray()
            rate.append(np.mean(np.linalg.norm(codes - truth, axis=1) < 0.01 * np.linalg.norm(truth, axis=1)))
            if name in EXACT:
                worst[name] = max(
                    worst[name], np.abs(np.abs(codes).sum(axis=1) / halves.sum(axis=1) - 1).max()
                )
    table(
        "Basis pursuit against the linear program",
        f"{trials} planted signals for each sparsity from 1 to 23, on 100 random atoms of 40 features.",
        ["Solver", "Worst relative difference in l1 norm", "Recovered", "By SciPy's `linprog`"],
        [
            [name, f"{worst[name]:.0e}", np.mean(rates[name]), np.mean(rates["linear program"])]
            for name in EXACT
        ],
    )
    return sparsities, rates


def draw(name, curves, **labels):
    from matplotlib.figure import Figure

    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for label, (across, up) in curves.items():
        axes.plot(across, up, "k+" if label == "linear program" else "-", label=label)
    axes.set(**labels)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(PICTURES / name, dpi=100, metadata={"Software": None})


def draw_convergence(signals, atoms, l1=0.02):
    best, steps, curves = (
        optimum(signals, atoms, l1=l1).mean(),
        np.unique(np.geomspace(1, 10_000, 25).round()),
        {},
    )
    for name, options in list(LASSO_SOLVERS.items())[1:9]:
        limited = partial(encode, signals.astype(float), atoms, l1=l1, tolerance=1e-7, **options)
        curves[name] = (
            steps,
            [max(limited(iterations=int(step)).objective / best - 1, 1e-13) for step in steps],
        )
    labels = {"xlabel": "iterations", "ylabel": "objective / optimum − 1", "ylim": (1e-10, 10)}
    draw("convergence.png", curves, xscale="log", yscale="log", **labels)


def main():
    flags = arguments(__doc__, pictures="redraw the two plots of docs/coders.md, and skip the timings")
    warnings.simplefilter("ignore")
    patches = photo_patches(flags.data, 8, 25_000)
    atoms = sparsecli.learn_dict(patches[5000:], atoms=256, l1=0.15, iterations=10).atoms
    if flags.pictures:
        draw_convergence(patches[:100], atoms)
        sparsities, rates = recovery_rates(60)
        curves = {name: (sparsities, rate) for name, rate in rates.items() if name not in EXACT[1:]}
        draw("recovery.png", curves, xlabel="atoms in the true code", ylabel="share of codes recovered")
        return
    lasso_table(patches, atoms)
    pursuit_table(patches, atoms)
    peer_table(patches, atoms)
    long_table()
    recovery_rates(100 if flags.full else 20)


if __name__ == "__main__":
    main()
