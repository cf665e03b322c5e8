"""Make factorize.png: held-out error by rank, and how far the atoms drift when the signals are shifted."""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import sparsecli

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent.parent / "benchmarks"))
from factorization import counts, drift  # noqa: E402

figure = Figure((9, 3.2), layout="constrained")
left, right = figure.subplots(1, 2)

found = sparsecli.factorize(counts(1000, 300, topics=6), rank="2:12")
left.plot(*found.rank_curve.T, marker="o")
left.axvline(found.rank, color="grey", linestyle=":")
left.set(title="Counts from six topics, --rank 2:12", xlabel="rank", ylabel="held-out error")

shifts = np.linspace(0, 5, 26)
for model, gaps in drift(shifts).items():
    right.plot(shifts, gaps, label=model)
right.set(title="Drift of the atoms", xlabel="shift of every feature", ylabel="squared distance")
right.legend()
figure.savefig(HERE / "factorize.png", dpi=90)
