"""How files become signals, and what is done to a signal before it is coded."""

from dataclasses import dataclass

from sparsecli.settings.options import Options, option

DEFAULT_PATCH_SIZE = 8


@dataclass(frozen=True, kw_only=True)
class PixelLimit(Options):
    max_pixels: float = option(1e9, "Refuse an image with more pixels than this in one plane.", least=1)


@dataclass(frozen=True, kw_only=True)
class Reading(PixelLimit):
    dataset: str | None = option(None, "The matrix to read, in a file that holds several.", metavar="NAME")
    signals_in: str = option("rows", "Which way the signals of a matrix lie.", choices=("rows", "columns"))
    feature_names: str | None = option(None, "The dataset that names the features.", metavar="DATASET")


@dataclass(frozen=True, kw_only=True)
class Patching(Options):
    patch_size: int | None = option(
        None, f"The side of a patch. [default: the dictionary's, else {DEFAULT_PATCH_SIZE}]", least=1
    )
    stride: int | None = option(
        None,
        "The step between patches or windows; the last one ends flush. "
        "[default: 1 when they are sampled, else their size]",
        least=1,
        most=10**12,
    )
    per_channel: bool = option(
        False, "Cut each colour channel into grey patches, as is done when only some images are in colour."
    )


@dataclass(frozen=True, kw_only=True)
class Cutting(Patching):
    window: int | None = option(None, "Cut recordings into windows of this many samples.", least=1)


@dataclass(frozen=True, kw_only=True)
class Preparing(Options):
    center: bool | None = option(
        None, "Remove each signal's mean. [default: the dictionary's choice, else for image patches only]"
    )
    normalize: str | None = option(
        None,
        "Scale each signal to length one, or its magnitudes to sum one. [default: the dictionary's choice]",
        choices=("l2", "sum", "none"),
    )
    log1p: bool | None = option(None, "First replace each value x by log(1 + x), as suits counts.")
    missing: str | None = option(None, "Take NaN for missing data and fit the rest.", choices=("nan",))
    dtype: str | None = option(
        None,
        "The precision to work in. [default: float64 for float64 input, else float32]",
        choices=("float32", "float64"),
    )


@dataclass(frozen=True, kw_only=True)
class Sampling(Options):
    count: int | None = option(
        None, "Take this many signals at random, an equal share from each image.", least=1
    )
