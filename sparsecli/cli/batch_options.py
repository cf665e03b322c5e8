"""The part of the batch loop that `--help` needs, which loads no NumPy."""

import click

# Text, because a path would lose the slash at its end.
batch_output_option = click.option(
    "-o",
    "--output",
    required=True,
    metavar="PATH",
    help="An image; or a folder, if there are several inputs, one is a folder, or it ends in a slash.",
)
