"""The failures that the program expects. Each message is one line: the subject, the cause, the remedy."""

import warnings


class SparsecliError(Exception):
    """A job that cannot be done."""

    exit_code = 1


class InputError(SparsecliError, ValueError):
    """A file or an array that cannot be used."""


class UsageError(SparsecliError, ValueError):
    """Options that are out of range or do not go together."""

    exit_code = 2


def missing_extra(subject: str, extra: str) -> SparsecliError:
    return SparsecliError(
        f"{subject} needs the extra '{extra}'; in sparsecli's folder run: pip install '.[{extra}]'"
    )


class SparsecliWarning(UserWarning):
    """A result that is right but probably not what was wanted. The command line prints it, under cron too."""


def warn(message: str) -> None:
    warnings.warn(message, SparsecliWarning, stacklevel=2)


class Interrupted(BaseException):
    """A signal asked the program to stop."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.exit_code = 128 + signal_number
