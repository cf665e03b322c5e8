"""Options, defaults and method tables. Standard library only, so that `--help` loads no NumPy."""

VERSION = "0.2.0"
