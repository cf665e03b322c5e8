"""Turning whatever an image library says or raises into one line, or into silence."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sparsecli.errors import InputError, SparsecliError

for _library in ("PIL", "imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())
    logging.getLogger(_library).propagate = False


def silence_libraries() -> None:
    """A lasting filter, because `catch_warnings` is not safe among threads."""
    warnings.filterwarnings("ignore", module=r"(PIL|imagecodecs|tifffile)\b")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    silence_libraries()
    try:
        yield
    except SparsecliError:
        raise
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}; check the name and its permissions") from error
    except Exception as error:  # decoders meet damage with every type of exception
        raise InputError(
            f"{path}: cannot be read as an image: {cause_of(error)}; "
            "restore the file, or save it again as PNG or TIFF"
        ) from error


def cause_of(error: Exception) -> str:
    """The message on one line, without the control characters that a file may have put into it."""
    text = "".join(character if character.isprintable() else " " for character in str(error))
    return "it is damaged" if isinstance(error, LookupError) or not text else text[:200]
