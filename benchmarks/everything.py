"""Every command and method, as a function and as a command, at three sizes and in odd shapes."""

import argparse
import compileall
import os
import re
import shutil
import sys
import tempfile
import warnings
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
import scipy.io
from common import SPAMS_ENVIRONMENT, arguments, command, table, timed
from everything_cases import LARGE, METHODS, TINY, USUAL, encode, odd_shapes
from everything_inputs import picture, planted
from everything_yardsticks import settled
from PIL import Image
from scipy import sparse

import sparsecli

IMAGE_COMMANDS = ("denoise", "inpaint", "upscale", "patches")
MATRIX_LIBRARIES = "click, h5py, scipy.sparse"
IMAGE_LIBRARIES = "click, h5py, PIL.Image"
PEER_TARGET, FLOOR_TARGET = 0.5, 1.5
WORST = 15


@dataclass(frozen=True)
class Timing:
    name: str
    yardstick: str
    function: float
    reference: float
    command: float
    command_floor: float

    @property
    def ratio(self):
        return self.function / self.reference

    @property
    def target(self):
        return FLOOR_TARGET if self.yardstick.startswith("floor") else PEER_TARGET

    def cells(self):
        whole = f"{self.command:.2f} ({self.command / self.command_floor:.1f})" if self.command else ""
        return [f"{1000 * self.function:,.1f} ({self.ratio:.2f})", whole]


@cache
def importing(libraries):
    return min(command("-c", f"import {libraries}", program=sys.executable)[0] for _ in range(5))


def saved(value, path, is_image=False):
    """The file that holds a value for a command. Text stays as it is."""
    if isinstance(value, str):
        return value
    if isinstance(value, sparsecli.Result):
        sparsecli.write_result(path := path.with_suffix(".h5"), value)
    elif is_image:
        Image.fromarray(value).save(path := path.with_suffix(".png"), compress_level=1)
    elif sparse.issparse(value):
        scipy.io.savemat(path := path.with_suffix(".mat"), {"signals": value.astype(float)})
    else:
        with h5py.File(path := path.with_suffix(".h5"), "w") as file:
            file["values"] = value
    return path


def copying(files, folder):
    """The least that reading and writing these files can cost: an image is decoded and encoded."""

    def copy():
        for number, file in enumerate(files):
            if file.suffix == ".png":
                Image.open(file).save(folder / f"copy{number}.png", compress_level=1)
            else:
                shutil.copyfile(file, folder / f"copy{number}")

    return timed(copy)[0]


def as_command(job, folder):
    """Its seconds, and those of its imports and of copying its files."""
    is_image, output = job.command in IMAGE_COMMANDS, folder / f"output{job.suffix}"
    words = [job.command, saved(job.given, folder / "input", is_image), *["-o", output] * bool(job.suffix)]
    files = {name: saved(value, folder / name, is_image) for name, value in job.files.items()}
    for name, value in (job.options | files | {"threads": 1}).items():
        words += [f"--{name.replace('_', '-')}", value]
    seconds, files = command(*words)[0], list(folder.iterdir())
    return seconds, importing(IMAGE_LIBRARIES if is_image else MATRIX_LIBRARIES) + copying(files, folder)


def as_function(job, folder):
    if job.command == "export":
        from sparsecli.io.export import export_matrix

        return partial(export_matrix, job.given.column("codes"), folder / f"output{job.suffix}", "codes")
    files = {"atoms" if job.command == "encode" else name: value for name, value in job.files.items()}
    return partial(
        getattr(sparsecli, job.command.replace("-", "_")), job.given, threads=1, **files, **job.options
    )


def measured(name, job, with_command):
    with tempfile.TemporaryDirectory() as place:
        call = as_function(job, Path(place))
        seconds, found = timed(call)
        reference = job.measure(found)
        del found
        seconds = settled(seconds, call)
        whole, overhead = as_command(job, Path(place)) if with_command else (0, 0)
    return Timing(name, job.yardstick, seconds, reference, whole, overhead + seconds)


def sized_rows(wanted, with_command, timings):
    for make, methods in METHODS.items():
        for method in methods:
            if not wanted(name := f"{make.__name__.replace('_', '-')} {method}".strip()):
                continue
            sizes = {"tiny": TINY, "usual": USUAL, "large": LARGE}
            row = [
                measured(f"{name}, {word}", make(method, size), with_command) for word, size in sizes.items()
            ]
            timings += row[1:]
            growth = f"{row[2].function / row[1].function:.1f}×"
            yield [name, row[0].yardstick, *(cell for each in row for cell in each.cells()), growth]


def odd_rows(wanted, with_command, timings):
    for name, make in odd_shapes():
        if wanted(name):
            timings.append(measured(name, make(), with_command))
            yield [name, timings[-1].yardstick, *timings[-1].cells()]


def small_file_rows(folder, count=1000):
    images, matrices = folder / "images", [folder / f"{number}.npy" for number in range(count)]
    images.mkdir()
    whole, signals = picture(1100**2, noise=5), np.split(planted(20 * count)[0], count)
    for number, path in enumerate(matrices):
        top, left = 32 * np.array(divmod(number, 32))
        Image.fromarray(whole[top : top + 32, left : left + 32]).save(images / f"{number}.png")
        np.save(path, signals[number])
    pngs, codes, atoms = sorted(images.iterdir()), folder / "codes.h5", saved(planted(1)[1], folder / "atoms")
    reading = timed(lambda: [np.asarray(Image.open(path)) for path in pngs])[0]
    writing = timed(lambda: [Image.fromarray(whole[:32, :32]).save(folder / path.name) for path in pngs])[0]
    loading = timed(lambda: [np.load(path) for path in matrices])[0]
    for name, words, floor in [
        ("`patches`, PNG", ["patches", images, "-o", folder / "patches.h5"], reading),
        ("`encode`, PNG", ["encode", images, "-d", "dct", "-o", codes], reading),
        ("`decode`, PNG", ["decode", codes, "-o", folder / "decoded"], writing),
        ("`encode`, .npy", ["encode", *matrices, "-d", atoms, "-o", codes], loading),
    ]:
        seconds, floor = (
            command(*words, "--threads", 1)[0],
            floor + importing(f"{MATRIX_LIBRARIES}, PIL.Image"),
        )
        yield [name, seconds, floor, f"{seconds / floor:.1f}"]


def start_rows(folder):
    seconds, floor = min(command("--help")[0] for _ in range(5)), importing("click")
    yield ["`--help`", seconds, floor, f"{seconds / floor:.2f}×", "2×"]
    job = encode("forward", TINY)
    words = ["encode", saved(job.given, folder / "x"), "-d", saved(job.files["dictionary"], folder / "d")]
    seconds = min(command(*words, "-o", folder / "codes.h5")[0] for _ in range(5))
    floor = importing(MATRIX_LIBRARIES)
    yield ["A tiny `encode`", seconds, floor, f"{seconds - floor:+.3f} s", "+0.15 s"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", metavar="PATTERN", help="run the rows whose names match this")
    flags = arguments(__doc__, parser, functions="time only the Python API")
    wanted, timings = re.compile(flags.only).search, []
    warnings.simplefilter("ignore")
    compileall.compile_dir(Path(sparsecli.__file__).parent, quiet=1)  # as an installer does
    with mock.patch.dict(os.environ, SPAMS_ENVIRONMENT):  # which only its own BLAS is to see
        import spams  # noqa: F401
    with tempfile.TemporaryDirectory() as folder:
        if wanted("start-up"):
            method = f"Seconds, best of five, beside Python importing `click`, and `{MATRIX_LIBRARIES}`."
            header = ["Command", "Seconds", "Imports", "Measured", "Target"]
            table("Start-up", method, header, list(start_rows(Path(folder))))
        if wanted("a thousand files"):
            method = (
                "Whole commands on 32×32 images or 20 signals a file. The floor is the imports, and Pillow "
                "or NumPy reading or writing each file."
            )
            header = ["Command", "Seconds", "Floor", "Ratio"]
            table("A thousand small files", method, header, list(small_file_rows(Path(folder))))
    method = (
        "Made-up inputs, one thread. A function's cell is milliseconds and, in brackets, its time over the "
        f"yardstick's: the target is {PEER_TARGET} beside a peer and {FLOOR_TARGET} beside a floor. "
        "A command's cell is seconds and, in brackets, its time over that of the imports, the function and a "
        f"copy of its files: the target is {FLOOR_TARGET}. The peer is the fastest for the problem, whatever "
        "its method; a slow one is timed on the first signals and scaled up."
    )
    header = [f"{size}: {way}" for size in ("Tiny", "Usual", "10×") for way in ("function", "command")]
    rows = sized_rows(wanted, not flags.functions, timings)
    table("Every method", method, ["Job", "Yardstick", *header, "Growth"], rows)
    rows = odd_rows(wanted, not flags.functions, timings)
    table("Odd shapes", "The cells are as above.", ["Job", "Yardstick", "Function", "Command"], rows)
    short = sorted(
        (each for each in timings if each.ratio > each.target), key=lambda each: each.target / each.ratio
    )
    rows = [[each.name, each.yardstick, f"{each.ratio:.1f}", each.target] for each in short[:WORST]]
    method = f"{len(short)} of the {len(timings)} functions on usual, large and odd inputs miss their target."
    table("The worst ratios", method, ["Job", "Yardstick", "Ratio", "Target"], rows)


if __name__ == "__main__":
    main()
