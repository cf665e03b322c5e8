"""Upscaling: quality on Set5 and Set12 with dictionaries learned on t91, speed, and memory."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import arguments, command, table, timed
from PIL import Image

import sparsecli

SET5_TARGETS = {2: "36.5", 3: "32.5", 4: "none"}
PRODUCT_ROWS = 256


def luma(path):
    """In BT.601's video range, as the published figures have it. A grey image is taken as it is."""
    image = Image.open(path)
    if image.mode == "L":
        return np.asarray(image)
    return np.rint(np.asarray(image.convert("RGB")) @ [65.481, 128.553, 24.966] / 255 + 16).astype(np.uint8)


def bicubic(image, factor):
    size = [round(length * factor) for length in image.shape[::-1]]
    resized = Image.fromarray(image.astype(np.float32)).resize(size, Image.Resampling.BICUBIC)
    return np.rint(np.clip(resized, 0, 255)).astype(np.uint8)


def pairs(folder, scale):
    """Each image reduced, and whole."""
    images = [luma(path) for path in sorted(folder.iterdir())]
    images = [image[: len(image) // scale * scale, : image.shape[1] // scale * scale] for image in images]
    return [(bicubic(image, 1 / scale), image) for image in images]


def mean_psnr(enlarge, cases, scale):
    inner = (slice(scale, -scale),) * 2
    errors = [np.mean((enlarge(low).astype(float) - high)[inner] ** 2) for low, high in cases]
    return float(np.mean(10 * np.log10(255**2 / np.array(errors))))


def quality(images, dictionaries):
    rows = []
    for name, scale in (("set5", 2), ("set5", 3), ("set5", 4), ("set12", 2)):
        ways = [
            partial(bicubic, factor=scale),
            partial(sparsecli.upscale, scale=scale),
            partial(sparsecli.upscale, dictionary=dictionaries[scale], method="sparse"),
            partial(sparsecli.upscale, dictionary=dictionaries[scale]),
        ]
        figures = [mean_psnr(way, pairs(images / name, scale), scale) for way in ways]
        target = SET5_TARGETS[scale] if name == "set5" else f"{figures[0] + 2.1:.2f} (bicubic + 2.1)"
        rows.append([f"{name.title()} ×{scale}", *(f"{figure:.2f}" for figure in figures), target])
    table(
        "Upscaling: PSNR in dB",
        "Luma is reduced by Pillow's antialiased bicubic and rounded to 8 bits; a border of `scale` pixels "
        "is left out. The dictionaries are learned on t91 with the defaults.",
        ["Images", "Bicubic", "No `-d`", "`--method sparse`", "Default", "Target"],
        rows,
    )


def own_products(dictionary, pixels):
    """The seconds that BLAS takes for each pixel's correlation with all atoms, and for one regression."""
    atoms, regressor = np.ascontiguousarray(dictionary.atoms.T), dictionary.regressors[0]
    random = np.random.default_rng(0)
    operands = [
        (
            random.random((PRODUCT_ROWS, len(right)), np.float32),
            right,
            np.empty((PRODUCT_ROWS, right.shape[1]), np.float32),
        )
        for right in (atoms, regressor)
    ]

    def multiply():
        for _ in range(pixels // PRODUCT_ROWS):
            for left, right, product in operands:
                np.matmul(left, right, out=product)

    return timed(multiply, 5)[0]


def speed(images, dictionary):
    lows = [low for low, _ in pairs(images / "set12", 2)]
    products = own_products(dictionary, sum(low.size for low in lows))
    seconds, _ = timed(lambda: [sparsecli.upscale(low, dictionary, threads=1) for low in lows], 5)
    table(
        "Upscaling: speed",
        "Set12 at ×2 through the Python API, one call an image, on one thread. The products are float32 BLAS "
        f"on blocks of {PRODUCT_ROWS} windows that stay in the cache.",
        ["Seconds", "Its matrix products", "Ratio", "Target"],
        [[seconds, products, seconds / products, "at most 4"]],
    )


def commands(images, folder, learning):
    photo = np.tile(np.asarray(Image.open(min((images / "kodak24").iterdir()))), (6, 8, 1))
    Image.fromarray(photo).save(folder / "photo.tif")
    large = ["upscale", folder / "photo.tif", "-o", folder / "large.tif"]
    table(
        "Upscaling: whole commands",
        "On all cores, with reading and writing. The photograph is a colour TIFF of 12 million pixels.",
        ["Work", "Seconds", "Peak MB"],
        [
            *([f"`learn-dict` on t91, ×{scale}", *figures] for scale, figures in learning.items()),
            ["The photograph ×2", *command(*large, "-d", folder / "x2.h5")],
            ["The same with no `-d`", *command(*large)],
        ],
    )


def main():
    data = arguments(__doc__).data
    if data is None:
        raise SystemExit("--data is needed, for t91, Set5 and Set12")
    images = data / "images"
    with tempfile.TemporaryDirectory() as name:
        files = {scale: Path(name) / f"x{scale}.h5" for scale in SET5_TARGETS}
        learning = {
            scale: command("learn-dict", images / "t91", "--scale", scale, "-o", file)
            for scale, file in files.items()
        }
        stored = {scale: sparsecli.read_result(file) for scale, file in files.items()}
        dictionaries = {
            scale: sparsecli.Result(each.kind, each.settings, {path: each[path] for path in each.arrays})
            for scale, each in stored.items()
        }
        quality(images, dictionaries)
        speed(images, dictionaries[2])
        commands(images, Path(name), learning)


if __name__ == "__main__":
    main()
