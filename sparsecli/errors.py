"""The failures that the program expects. Each message is one line: the subject, the cause, the remedy."""


class SparsecliError(Exception):
    """A job that cannot be done."""

    exit_code = 1


class InputError(SparsecliError, ValueError):
    """A file or an array that cannot be used."""


class UsageError(SparsecliError, ValueError):
    """Options that are out of range or do not go together."""

    exit_code = 2
