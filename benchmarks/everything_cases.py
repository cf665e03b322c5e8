"""The jobs that everything.py times: every command and method, each with its yardstick."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from tempfile import TemporaryFile
from typing import Any

import numpy as np
import scipy.io
from applications import spams_src
from everything_inputs import ATOMS, RANK, SPARSITY, WIDTH, mixtures, picture, planted
from everything_yardsticks import (
    products,
    scipy_nnls,
    seconds,
    sklearn_kl,
    spams_exact,
    spams_pass,
    spams_simplex,
)
from factorization import counts
from inpaint import damage, fsr
from numpy.lib.stride_tricks import sliding_window_view
from upscale import own_products

import sparsecli
from sparsecli.core.arrays import dense, unit_rows
from sparsecli.imaging.upscaling.windows import WINDOW_SIDE, features_of
from sparsecli.settings.classification import CLASSIFIERS
from sparsecli.settings.coding import CODERS
from sparsecli.settings.denoising import DENOISERS
from sparsecli.settings.factorization import FACTORIZERS
from sparsecli.settings.inpainting import FILLERS
from sparsecli.settings.learning import LEARNERS
from sparsecli.settings.selection import SELECTORS
from sparsecli.settings.upscaling import COUPLED_L1, UPSCALERS

TINY, USUAL, LARGE = 0.02, 1, 10
L1, NOISE = 0.1, 20


@dataclass(frozen=True)
class Job:
    """One call. The command gets the arrays and results as files, and the options as flags."""

    command: str
    given: Any
    options: dict[str, Any]
    yardstick: str  # a peer's name, or "floor: ..."
    measure: Callable[[Any], float]  # the yardstick's seconds, from our result
    suffix: str = ".h5"
    files: dict[str, Any] = field(default_factory=dict)


def coding(signals, atoms, **options):
    option, value = ("l1", options["l1"]) if "l1" in options else ("sparsity", options["sparsity"])
    name = "spams.lasso" if option == "l1" else "spams.omp"
    return Job(
        "encode",
        signals,
        options,
        name,
        lambda found: spams_pass(signals, found.atoms, option, value),
        files={"dictionary": atoms},
    )


def encode(method, size):
    takes = CODERS[method].takes
    if "sparsity" in takes:
        return coding(*planted(int(20_000 * size)), method=method, sparsity=SPARSITY)
    if "l1" in takes:
        return coding(*planted(int(2000 * size)), method=method, l1=L1)
    peers = {
        "nnls": ("scipy.optimize.nnls", scipy_nnls),
        "simplex": ("spams.decompSimplex", spams_simplex),
        "kl": ("scikit-learn", sklearn_kl),
    }
    name, peer = peers.get(method, ("spams.lasso", spams_exact))
    signals, atoms = mixtures(int(2000 * size)) if method in peers else planted(max(1, int(10 * size)))
    return Job(
        "encode",
        signals,
        {"method": method},
        name,
        lambda _: peer(signals, atoms),
        files={"dictionary": atoms},
    )


def learning(signals, **options):
    def passes(found):
        batches = 16 * max(256, 4 * len(found.atoms)) / signals.shape[0]
        each = min(batches, 16) if found.method == "online" else 1
        return spams_pass(signals, found.atoms, value=found.settings["sparsity"]) * each * found.iterations

    return Job("learn-dict", signals, options, "spams.omp, as many signals", passes)


def learn_dict(method, size):
    options = {"atoms": 16 if size == TINY else ATOMS, "sparsity": SPARSITY, "iterations": 8}
    return learning(planted(int(5000 * size))[0], method=method, **options)


def selecting(signals, ground, **options):
    return Job(
        "select-dict",
        signals,
        options,
        "10 spams.omp passes",
        lambda _: 10 * spams_pass(signals, ground),
        files={"ground_set": ground},
    )


def select_dict(method, size):
    signals, ground = planted(int(1500 * size))
    return selecting(
        signals, ground, method=method, atoms=8 if method == "omp-evaluation" else 20, sparsity=SPARSITY
    )


def factorizing(signals, **options):
    def passes(found):
        return 2 * products(signals, found.atoms) * found.iterations

    return Job("factorize", signals, options, "floor: two products a pass", passes)


def factorize(method, size):
    more = {"atom_sparseness": 0.4} if method == "hoyer" else {}
    return factorizing(mixtures(int(1000 * size))[0], method=method, rank=RANK, iterations=60, **more)


def denoising(image, **options):
    import cv2

    cv2.setNumThreads(1)
    peer = (
        cv2.fastNlMeansDenoising
        if image.ndim == 2
        else partial(cv2.fastNlMeansDenoisingColored, hColor=NOISE)
    )
    return Job(
        "denoise",
        image,
        options,
        "OpenCV non-local means",
        lambda _: seconds(peer, image, None, NOISE),
        ".png",
    )


def denoise(method, size):
    return denoising(picture(30_000 * size, noise=NOISE), method=method, sigma=NOISE)


def inpainting(image, **options):
    mask = damage("scratches", image.shape[:2], 0)
    return Job(
        "inpaint",
        image,
        options,
        "OpenCV FSR",
        lambda _: seconds(fsr, image, mask),
        ".png",
        {"mask": 255 * mask.astype(np.uint8)},
    )


def inpaint(method, size):
    return inpainting(picture(30_000 * size), method=method)


@cache
def coupled():
    return sparsecli.learn_dict([picture(100_000, seed=1)], scale=2, count=100_000, iterations=1)


def upscaling(image, **options):
    pixels = max(image.shape[0] * image.shape[1], 1024)
    return Job(
        "upscale",
        image,
        options,
        "floor: its products",
        lambda _: own_products(coupled(), pixels),
        ".png",
        {"dictionary": coupled()},
    )


def upscale(method, size):
    if method == "sparse":
        image = picture(3000 * size + 200)
        windows = sliding_window_view(image.astype(np.float32), (WINDOW_SIDE,) * 2).reshape(
            -1, WINDOW_SIDE**2
        )
        features = unit_rows(features_of(windows - windows[:, [WINDOW_SIDE**2 // 2]]))
        peer = partial(spams_pass, features, coupled().atoms, "l1", COUPLED_L1, 3000)
        return replace(upscaling(image, method=method), yardstick="spams.lasso", measure=lambda _: peer())
    return upscaling(picture(50_000 * size), method=method)


def classify(method, size):
    count = int((100 if method == "src" else 5000) * size)
    signals, labels = mixtures(count + 400, 100)[0], np.arange(400) % 10
    train, test = signals[:400], signals[400:]
    files = {"train": train, "labels": labels}
    if method == "src":
        return Job(
            "classify",
            test,
            {"method": method},
            "spams.lasso",
            lambda _: spams_src(train, labels, test)[0],
            files=files,
        )
    return Job(
        "classify",
        test,
        {"method": method},
        "floor: two products",
        lambda _: 2 * products(test, train),
        files=files,
    )


@cache
def learned():
    return sparsecli.learn_dict(planted(5000)[0], atoms=ATOMS, sparsity=SPARSITY, iterations=4)


@cache
def coded(size):
    return sparsecli.encode(planted(int(20_000 * size))[0], learned())


def detect(_, size):
    signals = planted(int(20_000 * size))[0]
    return Job(
        "detect",
        signals,
        {},
        "spams.omp",
        lambda _: spams_pass(signals, learned().atoms),
        files={"dictionary": learned()},
    )


def decode(_, size):
    found = coded(size)
    return Job(
        "decode", found, {}, "floor: the sparse product", lambda _: seconds(lambda: found.codes @ found.atoms)
    )


def patches(_, size):
    from sklearn.feature_extraction.image import extract_patches_2d

    image = picture(50_000 * size)

    def centred():
        cut = extract_patches_2d(image / np.float32(255), (8, 8))
        cut -= cut.mean(axis=(1, 2), keepdims=True)

    return Job("patches", image, {"stride": 1}, "scikit-learn", lambda _: seconds(centred))


def inspecting(found):
    def floor(_):
        gram = products(found.atoms.astype(float), found.atoms.astype(float)) / 2
        return gram + (seconds(np.bincount, found.codes.indices) if "codes" in found else 0)

    return Job("inspect", found, {}, "floor: the Gram matrix and a count", floor, "")


def inspect(_, size):
    return inspecting(coded(size))


EXPORTERS = {
    "csv": ("numpy.savetxt", lambda file, codes: np.savetxt(file, codes.toarray())),
    "mat": ("floor: scipy.io.savemat", lambda file, codes: scipy.io.savemat(file, {"codes": codes})),
    "mtx": ("floor: scipy.io.mmwrite", scipy.io.mmwrite),
    "npy": ("floor: numpy.save", lambda file, codes: np.save(file, codes.toarray())),
}


def export(format, size):
    (name, write), codes = EXPORTERS[format], coded(size).codes
    some = codes[:2000] if format == "csv" else codes

    def peer():
        with TemporaryFile() as file:
            write(file, some)

    share = some.shape[0] / codes.shape[0]
    return Job("export", coded(size), {}, name, lambda _: seconds(peer) / share, f".{format}")


METHODS = {
    encode: CODERS,
    learn_dict: LEARNERS,
    select_dict: SELECTORS,
    factorize: FACTORIZERS,
    denoise: DENOISERS,
    inpaint: FILLERS,
    upscale: UPSCALERS,
    classify: CLASSIFIERS,
    export: EXPORTERS,
    **dict.fromkeys((detect, decode, patches, inspect), ("",)),
}


def odd_shapes():
    """Functions that make a job, by name."""
    shapes = {
        "one signal": lambda: planted(1),
        "3 features": lambda: planted(100_000, 3, 12),
        "5,000 features": lambda: planted(1000, 5000, 100),
        "8,000 atoms": lambda: planted(1000, WIDTH, 8000),
        "float64": lambda: planted(20_000, dtype=np.float64),
        "sparse matrix": lambda: (counts(5000, 8000), unit_rows(dense(counts(50, 8000)))),
    }
    for name, make in shapes.items():
        yield (
            f"encode --sparsity, {name}",
            lambda make=make: coding(*make(), sparsity=min(SPARSITY, make()[1].shape[1] - 1)),
        )
        yield f"encode --l1, {name}", lambda make=make: coding(*make(), l1=L1)
    for name in "3 features", "5,000 features", "float64", "sparse matrix":
        yield (
            f"learn-dict, {name}",
            lambda make=shapes[name]: learning(make()[0], atoms=len(make()[1]), iterations=2),
        )
        yield f"select-dict, {name}", lambda make=shapes[name]: selecting(*make(), atoms=10)
    yield (
        "learn-dict, 8,000 atoms",
        lambda: learning(
            planted(10_000, WIDTH, 8000)[0], atoms=8000, iterations=2, method="approximate-ksvd"
        ),
    )
    yield "select-dict, 8,000 atoms", lambda: selecting(*planted(1000, WIDTH, 8000), atoms=30)
    yield (
        "encode -d dct, 5,000 features",
        lambda: coding(planted(100, 5000, 100)[0], "dct", sparsity=SPARSITY),
    )
    yield "inspect, 8,000 atoms", lambda: inspecting(sparsecli.encode(*planted(1000, WIDTH, 8000)))
    yield "factorize, 3 features", lambda: factorizing(mixtures(50_000, 3)[0], rank=2, iterations=30)
    yield "factorize, 5,000 features", lambda: factorizing(mixtures(500, 5000)[0], rank=RANK, iterations=30)
    yield "factorize, float64", lambda: factorizing(mixtures(5000)[0].astype(float), rank=RANK, iterations=30)
    yield "factorize, sparse matrix", lambda: factorizing(counts(5000, 8000), rank=RANK, iterations=30)
    yield "denoise, colour, noise measured", lambda: denoising(picture(50_000, 3, NOISE))
    yield "inpaint, colour", lambda: inpainting(picture(30_000, 3))
    yield "upscale, colour", lambda: upscaling(picture(50_000, 3))
