"""Turning whatever a file's parser raises into one clear line."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from sparsecli.errors import InputError, SparsecliError


def damaged(subject: object, cause: str) -> InputError:
    return InputError(f"{subject}: is damaged or truncated ({cause}); copy it or make it again")


@contextmanager
def reading(subject: object) -> Iterator[None]:
    """Blame `subject` for any failure: given damaged bytes, the parsers raise nearly every kind."""
    try:
        yield
    except SparsecliError:
        raise
    except MemoryError as error:
        raise InputError(f"{subject}: does not fit in memory; check that the file is sound") from error
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            cause = os.strerror(error.errno)
            raise InputError(f"{subject}: cannot be read: {cause}; check the path and its rights") from error
        raise damaged(subject, " ".join(str(error).split()) or type(error).__name__) from error
