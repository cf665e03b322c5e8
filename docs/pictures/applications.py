"""Make recordings.png, detect.png and classify.png. The digits are scikit-learn's copy of UCI's."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image
from scipy.io import wavfile
from sklearn.datasets import load_digits

import sparsecli
from sparsecli.imaging.heat import glowing

HERE = Path(__file__).parent
SAMPLES = HERE.parent.parent / "sample_data"
hum, faults = (wavfile.read(SAMPLES / f"{name}.wav")[1] / 32768 for name in ("hum", "faults"))


def panels(layout):
    return Figure((9, 3.2), layout="constrained").subplot_mosaic(layout)


def save(axes, name):
    next(iter(axes.values())).figure.savefig(HERE / name, dpi=90)


def recordings():
    dictionary = sparsecli.learn_dict(hum, window=128, atoms=16, sparsity=2)
    rebuilt, axes = sparsecli.decode(sparsecli.encode(hum, dictionary, stride=32)), panels("aab")
    axes["a"].plot(hum[:320], ".", color="grey", markersize=3, label="hum.wav")
    axes["a"].plot(rebuilt[:320], linewidth=1, label="rebuilt.wav")
    axes["a"].set(xlabel="sample")
    axes["a"].legend()
    axes["b"].plot(dictionary.atoms[:5].T + 0.4 * np.arange(5))
    axes["b"].set(title="atoms", yticks=[])
    save(axes, "recordings.png")


def detect():
    result, axes = sparsecli.detect(faults, train=hum, window=128), panels("aacd;bbcd")
    axes["a"].plot(faults, linewidth=0.3)
    axes["a"].set(title="faults.wav", xticks=[])
    axes["b"].semilogy(result.offsets, result.scores, drawstyle="steps-post")
    axes["b"].axhline(result.threshold, color="red", linewidth=0.8)
    axes["b"].set(xlabel="sample", ylabel="score", xticks=range(0, 16001, 4000))
    axes["b"].minorticks_off()
    good, wall = np.split(np.array(Image.open(SAMPLES / "grey/brick.png")), 2, axis=1)
    wall[np.arange(100, 140), np.arange(40, 80)] += 30
    result = sparsecli.detect(wall, train=good, patch_size=8, stride=1)
    axes["c"].imshow(wall, "grey")
    axes["d"].imshow(glowing(wall[..., None], result.heat_map, result.threshold))
    axes["c"].axis("off"), axes["d"].axis("off")
    save(axes, "detect.png")


def classify():
    (digits, labels), random = load_digits(return_X_y=True), np.random.default_rng(0)
    signals = np.where(random.random((6, 64)) < 0.15, 16 - digits[:6], digits[:6])
    result, axes = (
        sparsecli.classify(signals, digits[100:], labels[100:], occlusion=True),
        panels("abcdef;ghijkl"),
    )
    for number, (picture, bars) in enumerate(zip("abcdef", "ghijkl", strict=True)):
        axes[picture].imshow(signals[number].reshape(8, 8), "grey_r")
        axes[picture].set(title=f"{labels[number]}, labelled {result.labels[number]}", xticks=[], yticks=[])
        axes[bars].bar(result["classes"], result.class_residuals[number])
        axes[bars].set(xticks=range(10), yticks=[])
    axes["g"].set(ylabel="residual")
    save(axes, "classify.png")


recordings()
detect()
classify()
