"""Inpainting against OpenCV's FSR and scikit-image's biharmonic, K-SVD denoising, and the batch loop."""

import tempfile
from pathlib import Path

import cv2
import numpy as np
from common import arguments, command, photographs, table, timed
from PIL import Image, ImageDraw
from skimage.restoration import inpaint_biharmonic

import sparsecli

SAMPLES = Path(__file__).parent.parent / "sample_data"
BM3D_SET12 = 30.02  # dB at sigma 25, as benchmarks/denoise.py measures it; --full measures it here


def psnr(results, truths):
    errors = [
        np.mean((np.clip(result, 0, 255) - 1.0 * truth) ** 2)
        for result, truth in zip(results, truths, strict=True)
    ]
    return float(np.mean(10 * np.log10(255**2 / np.array(errors))))


def damage(kind, shape, seed):
    random = np.random.default_rng(seed)
    if isinstance(kind, float):
        return random.random(shape) < kind
    mask = Image.new("1", shape[::-1])
    draw = ImageDraw.Draw(mask)
    if kind == "text":
        for top in range(0, shape[0], 24):
            draw.text((2, top), "".join(random.choice(list("abcdefghkmnoprstuw ABEG"), 60)), 1, font_size=20)
    else:
        for _ in range(12):
            draw.line((random.random((2, 2)) * shape[::-1]).ravel().tolist(), 1, int(random.integers(2, 7)))
    return np.asarray(mask.convert("L")) > 0


def fsr(image, mask):
    result = np.zeros_like(image)
    cv2.xphoto.inpaint(image, np.uint8(~mask), result, cv2.xphoto.INPAINT_FSR_FAST)
    return result


def biharmonic(image, mask):
    return np.rint(255 * inpaint_biharmonic(image, mask))


def ours(**options):
    return lambda image, mask: sparsecli.inpaint(image, mask, threads=1, **options)


def inpainting(truths, full):
    cv2.setNumThreads(1)
    methods = {
        "FSR_FAST": fsr,
        "biharmonic": biharmonic,
        "default": ours(),
        "`--effort fast`": ours(effort="fast"),
    }
    if full:
        methods |= {"`--effort best`": ours(effort="best"), "`--method ksvd`": ours(method="ksvd")}
    targets = {0.5: "33.2 dB, 2× FSR's speed", 0.8: "27.5 dB, 2× FSR's speed"}
    rows = []
    for kind in (0.5, 0.8, "text", "scratches"):
        masks = [damage(kind, truth.shape, seed) for seed, truth in enumerate(truths)]
        inputs, cells, times = (
            [(truth * ~mask, mask) for truth, mask in zip(truths, masks, strict=True)],
            [],
            {},
        )
        for name, method in methods.items():
            times[name], results = timed(
                lambda method=method, inputs=inputs: [method(*each) for each in inputs]
            )
            for result, (image, mask) in zip(results, inputs, strict=True):
                assert np.array_equal(result[~mask], image[~mask]), f"{name} changed known pixels"
            cells.append(f"{psnr(results, truths):.2f} ({times[name] / len(truths):.2f})")
        label = f"{kind:.0%} at random" if kind in targets else kind
        speed = f"{times['FSR_FAST'] / times['default']:.1f}×"
        rows.append([label, *cells, speed, targets.get(kind, "above both peers")])
    method = (
        f"Mean PSNR in dB (seconds an image) on {len(truths)} grey images of 256×256, each on one thread."
    )
    table("Inpainting", method, ["Missing", *methods, "Default's speed over FSR", "Target"], rows)


def large_photo(folder, data, full):
    source = data / "images/kodak24" if data else SAMPLES / "colour"
    photos = [Image.open(path).convert("RGB") for path in sorted(source.glob("*.png"))]
    canvas, side = Image.new("RGB", (6000, 4000)), photos[0].width
    for number, (row, column) in enumerate(np.ndindex(4000 // side + 1, 6000 // side + 1)):
        canvas.paste(photos[number % len(photos)], (column * side, row * side))
    canvas.save(folder / "photo.png", compress_level=1)
    specks = np.random.default_rng(0).random((500, 2)) * canvas.size
    cases = {
        "A scratch of 700×4 pixels": lambda draw: draw.line([1000, 1000, 1600, 1360], 255, 4),
        "A scratch from corner to corner": lambda draw: draw.line([0, 0, 6000, 4000], 255, 5),
        "500 specks of dust": lambda draw: [draw.circle(tuple(place), 3, 255) for place in specks],
        "A hole 1,000 pixels across": lambda draw: draw.circle((2500, 1500), 500, 255),
        "A hole 2,500 pixels across": lambda draw: draw.circle((3000, 2000), 1250, 255),
    }
    for height in (80, 320, *[4000] * full):
        half = Image.fromarray(damage(0.5, (height, 6000), 0))
        cases[f"Half the pixels of {height:,} rows"] = lambda draw, half=half: draw.bitmap((0, 0), half, 255)
    rows = []
    for name, paint in cases.items():
        mask = Image.new("L", canvas.size)
        paint(ImageDraw.Draw(mask))
        mask.save(folder / "mask.png", compress_level=1)
        words = folder / "photo.png", "--mask", folder / "mask.png", "-o", folder / "mended.png"
        target = "seconds" if "scratch" in name else "time in proportion" if "Half" in name else ""
        rows.append([name, *command("inpaint", *words), "; ".join(filter(None, [target, "under 1,500 MB"]))])
    method = "The whole command on a colour PNG of 6000×4000 pixels, on all cores."
    table("Inpainting 24 megapixels", method, ["Missing", "Seconds", "Peak MB", "Target"], rows)


def ksvd(truths, is_set12, full):
    random = np.random.default_rng(0)
    noisy = [np.float32(truth + random.normal(0, 25, truth.shape)) for truth in truths]
    peer = BM3D_SET12 if is_set12 else None
    if full:
        import bm3d

        peer = psnr([bm3d.bm3d(image, 25) for image in noisy], truths)
    rows = []
    for name in ("nonlocal", "ksvd"):
        seconds, results = timed(
            lambda name=name: [sparsecli.denoise(image, sigma=25, method=name, threads=1) for image in noisy]
        )
        target = (
            f"{peer - 0.5:.2f} dB (bm3d less 0.5), faster than `nonlocal`" if peer and name == "ksvd" else ""
        )
        rows.append([f"`{name}`", f"{psnr(results, truths):.2f}", seconds, target])
    method = f"{len(truths)} grey images with noise of sigma 25, on one thread. `ksvd` learns on each image."
    table("Denoising on a dictionary", method, ["Method", "PSNR", "Seconds", "Target"], rows)


def small_images(folder, data, count=1000, side=64):
    random, photos, images = np.random.default_rng(0), photographs(data), []
    (folder / "small").mkdir()
    for number in range(count):
        top, left = random.integers(0, 100, 2)
        crop = photos[number % len(photos)][top : top + side, left : left + side]
        images.append(np.uint8(np.clip(crop + random.normal(0, 20, crop.shape), 0, 255)))
        Image.fromarray(images[-1]).save(folder / f"small/{number:04}.png")
    turns = [
        (
            timed(lambda: [sparsecli.denoise(image, threads=1) for image in images])[0],
            command("denoise", folder / "small", "-o", folder / "clean", "--threads", 1)[0],
        )
        for _ in range(2)
    ]
    compute, whole = np.min(turns, axis=0)
    assert len(list((folder / "clean").iterdir())) == count
    method = (
        f"{count:,} noisy PNG files of {side}×{side} in one `denoise` command, start-up included, against "
        "`sparsecli.denoise` on the same images in memory. One thread computes in both; each is "
        "the better of two runs, taken in turn."
    )
    row = [compute, whole, f"{whole / compute - 1:.1%}", "at most 10%"]
    table("Many small images", method, ["Compute, s", "Command, s", "Overhead", "Target"], [row])


def main():
    given = arguments(__doc__)
    source = given.data / "images/set12" if given.data else SAMPLES / "grey"
    truths = [np.asarray(Image.open(path)) for path in sorted(source.glob("*.png"))]
    inpainting([truth for truth in truths if truth.shape == (256, 256)], given.full)
    ksvd(truths, bool(given.data), given.full)
    with tempfile.TemporaryDirectory() as folder:
        large_photo(Path(folder), given.data, given.full)
        small_images(Path(folder), given.data)


if __name__ == "__main__":
    main()
