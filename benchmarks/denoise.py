"""Denoising against the bm3d package: white, photon and camera noise, and a large photograph."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import bm3d
import numpy as np
import tifffile
from common import arguments, command, table, timed
from PIL import Image

import sparsecli

TARGETS = {"fast": "+0 dB, 15×", "normal": "+0.25 dB, 5×", "best": "+0.35 dB, 1×"}
PEER_COMMAND = (
    "import sys, bm3d, tifffile; tifffile.imwrite(sys.argv[2], bm3d.bm3d(tifffile.imread(sys.argv[1]), 25))"
)
CORNERS = ((0, 0), (186, 186), (372, 372))
denoise = partial(sparsecli.denoise, threads=1)


def read(paths):
    return [np.asarray(Image.open(path)) for path in sorted(paths)]


def psnr(results, truths, peak=255):
    """The mean over the images. `peak` is the results' value for white."""
    pairs = zip(results, truths, strict=True)
    errors = [np.mean((np.clip(result * (255 / peak), 0, 255) - truth) ** 2) for result, truth in pairs]
    return float(np.mean(10 * np.log10(255**2 / np.array(errors))))


def with_noise(truths, sigma):
    return [np.random.default_rng(seed).normal(truth, sigma) for seed, truth in enumerate(truths)]


def peer(image, sigma):
    profile = bm3d.BM3DProfile()
    profile.num_threads = 1
    return (bm3d.bm3d if image.ndim == 2 else bm3d.bm3d_rgb)(image, sigma, profile)


def scored(method, images, truths):
    seconds, results = timed(lambda: [method(image) for image in images])
    return psnr(results, truths), seconds


def white_noise(cases):
    rows, blind = [], []
    for name, truths, sigma in cases:
        noisy, case = with_noise(truths, sigma), f"{name} ({len(truths)}), sigma {sigma}"
        theirs, their_seconds = scored(partial(peer, sigma=sigma), noisy, truths)
        assert theirs > psnr(noisy, truths) + 3, "bm3d did not denoise"
        for effort, target in TARGETS.items():
            ours, seconds = scored(partial(denoise, sigma=sigma, effort=effort), noisy, truths)
            figures = theirs, their_seconds, ours, f"{ours - theirs:+.2f}", f"{their_seconds / seconds:.1f}×"
            rows.append([case, effort, *figures, target])
            if effort == "normal":
                blind.append([case, f"{scored(denoise, noisy, truths)[0] - ours:+.3f}", "above -0.1"])
    table(
        "Denoising white noise",
        "Mean PSNR with the true sigma, one thread each. The noise is not clipped or rounded. The number "
        "of images is in brackets: without `--full`, every third of Set12 and the first of Kodak.",
        ["Images", "Effort", "bm3d, dB", "bm3d, s", "sparsecli, dB", "Gain, dB", "Faster", "Target"],
        rows,
    )
    table(
        "Denoising white noise of unknown level",
        "The same images with no `--sigma`, against the result with the true one.",
        ["Images", "Change, dB", "Target"],
        blind,
    )


def anscombe_peer(counts):
    """With the closed form of the unbiased inverse, by Mäkitalo and Foi."""
    stable, root = np.maximum(peer(2 * np.sqrt(counts + 3 / 8), 1), np.sqrt(1.5)), np.sqrt(1.5)
    return stable**2 / 4 + root / 4 / stable - 11 / 8 / stable**2 + 5 / 8 * root / stable**3 - 1 / 8


def photon_noise(truths):
    rows = []
    for peak in (5, 50, 500):
        counts = [np.random.default_rng(peak).poisson(truth * (peak / 255)).astype(float) for truth in truths]
        theirs, ours = (psnr(map(method, counts), truths, peak) for method in (anscombe_peer, denoise))
        assert theirs > psnr(counts, truths, peak), "bm3d did not denoise"
        rows.append([peak, theirs, ours, f"{ours - theirs:+.2f}", "above 0"])
    table(
        "Denoising photon noise",
        f"Poisson counts of {len(truths)} Set12 images. bm3d is told the law of the noise; sparsecli is not.",
        ["Peak", "Anscombe and bm3d, dB", "sparsecli, dB", "Gain, dB", "Target"],
        rows,
    )


def camera_noise(folder):
    photos, means = (read(folder.glob(f"*_{kind}.png")) for kind in ("real", "mean"))
    gains = [
        psnr([denoise(photo)], [mean]) - psnr([photo], [mean])
        for photo, mean in zip(photos, means, strict=True)
    ]
    table(
        "Denoising camera noise",
        f"{len(gains)} high-ISO photographs with no options, against the mean of many shots. The noise model "
        "and its thresholds were designed with these pairs in view, so they are not a held-out test.",
        ["Gain on the input", "dB", "Target"],
        [["mean", np.mean(gains), "3.3"], ["least", min(gains), "above 0"]],
    )


def clean_texture(photos):
    crops = [photo[top : top + 128, left : left + 128] for photo in photos for top, left in CORNERS]
    rows = []
    for sigma in (0, 2, 5):
        noisy = with_noise(crops, sigma)
        errors = [np.mean((denoise(image) - crop) ** 2) for image, crop in zip(noisy, crops, strict=True)]
        scores = 10 * np.log10(255**2 / np.maximum(errors, 1e-3))
        rows.append([sigma, psnr(noisy, crops) if sigma else "exact", *np.quantile(scores, [0, 0.1, 0.5])])
    table(
        "Denoising clean pictures",
        f"PSNR with no options on {len(crops)} grey crops of Kodak, 128×128, many of them texture "
        "throughout. Their own film grain counts as picture, and 78 dB stands for no change.",
        ["Added sigma", "Input", "Least", "Lowest tenth", "Median"],
        rows,
    )


def commands(grey, colour, folder):
    source, target = folder / "noisy.tif", folder / "clean.tif"
    tifffile.imwrite(source, with_noise([grey], 25)[0].astype(np.float32))
    line = [sys.executable, "-c", PEER_COMMAND, source, target]
    theirs, _ = timed(partial(subprocess.run, line, check=True))
    ours, _ = command("denoise", source, "--sigma", 25, "-o", target)
    table(
        "Denoising as a whole command",
        "One 512×512 float TIFF at sigma 25, from starting Python to the written file, on all cores.",
        ["bm3d, s", "sparsecli, s", "Faster", "Target"],
        [[theirs, ours, f"{theirs / ours:.1f}×", "4×"]],
    )
    rows = []
    for down, across in (4, 3), (8, 12):
        mosaic = np.block(
            [[[colour[(row * across + n) % len(colour)]] for n in range(across)] for row in range(down)]
        )
        noise = 10 * np.random.default_rng(0).standard_normal(mosaic.shape, np.float32)
        tifffile.imwrite(source, (mosaic + noise).round().clip(0, 255).astype(np.uint8))
        seconds, megabytes = command("denoise", source, "-o", target)
        megapixels = mosaic.size / 3e6
        rows.append([megapixels, seconds, seconds / megapixels, megabytes, "even rate, under 1,500 MB"])
    table(
        "Denoising a large photograph",
        "Mosaics of Kodak with noise of sigma 10, with no options, on all cores.",
        ["Megapixels", "Seconds", "Seconds a megapixel", "Peak MB", "Target"],
        rows,
    )


def main():
    options = arguments(__doc__)
    if options.data is None:
        sys.exit("--data: this benchmark needs Set12, Kodak and the camera pairs; see docs/benchmarks.md")
    set12, kodak = (read((options.data / "images" / name).glob("*.png")) for name in ("set12", "kodak24"))
    grey, colour = (set12, kodak) if options.full else (set12[::3], kodak[:1])
    white_noise([*(("Set12", grey, sigma) for sigma in (15, 25, 50)), ("Kodak", colour, 25)])
    photon_noise(grey if options.full else grey[:3])
    camera_noise(options.data / "camera-noise")
    clean_texture([np.asarray(Image.fromarray(photo).convert("L")) for photo in kodak])
    with tempfile.TemporaryDirectory() as folder:
        commands(set12[9], kodak, Path(folder))


if __name__ == "__main__":
    main()
