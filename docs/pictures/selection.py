"""Make selection.png: held-out error and time against the number of atoms, for each selector."""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

import sparsecli
from sparsecli.settings.selection import FOUR_BASES, SELECTORS

SIZES = (10, 20, 35, 50, 75, 100)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("photographs", type=Path, help="a folder of PNG files")
images = [
    np.asarray(Image.open(path).convert("L"))
    for path in sorted(parser.parse_args().photographs.glob("*.png"))
]
training, held_out = (
    sparsecli.patches(*images[first::2], count=count).signals for first, count in ((0, 1000), (1, 20_000))
)
ways = {name: (sparsecli.select_dict, {"method": name, "ground_set": FOUR_BASES}, "-") for name in SELECTORS}
ways["replacement-greedy on rich"] = (sparsecli.select_dict, {}, "--")
ways["learn-dict --method ksvd"] = (sparsecli.learn_dict, {"method": "ksvd"}, ":")

figure = Figure((10, 4), layout="constrained")
error_axes, time_axes = figure.subplots(1, 2)
sparsecli.select_dict(training, atoms=5)  # loads the modules
for name, (make, options, line) in ways.items():
    errors, seconds = [], []
    for size in SIZES:
        started = time.process_time()
        dictionary = make(training, atoms=size, sparsity=5, threads=1, **options)
        seconds.append(time.process_time() - started)
        errors.append(sparsecli.encode(held_out, dictionary, sparsity=5).objective * 2 * 255**2 / 64)
    error_axes.plot(SIZES, errors, line, marker="o", markersize=3, label=name)
    time_axes.plot(SIZES, seconds, line, marker="o", markersize=3)
error_axes.set(xlabel="atoms", ylabel="held-out squared error per pixel")
time_axes.set(xlabel="atoms", ylabel="CPU seconds", yscale="log")
error_axes.legend(frameon=False)
figure.savefig(Path(__file__).with_suffix(".png"), dpi=90)
