"""The entry point: finds the command, and turns every way of ending into one line and an exit code."""

import atexit
import gc
import io
import signal
import sys
from importlib import import_module

import click

from sparsecli.cli.terminal import tell
from sparsecli.settings import VERSION

COMMANDS = {
    "learn-dict": "Learn a dictionary from signals or image patches.",
    "select-dict": "Select a dictionary from known atoms.",
    "encode": "Find sparse codes for signals or image patches.",
    "decode": "Rebuild signals, images or recordings from their codes.",
    "denoise": "Remove noise from images.",
    "inpaint": "Fill scattered pixels, text, scratches and holes.",
    "upscale": "Enlarge images by 2, 3 or 4.",
    "factorize": "Factorize a matrix into atoms and non-negative codes.",
    "classify": "Label signals from labelled examples.",
    "detect": "Find unusual signals, patches or windows.",
    "patches": "Cut images or recordings into a matrix of signals.",
    "inspect": "Describe a result, and draw it.",
    "export": "Write one array of a result for pandas, R or MATLAB.",
}


class Commands(click.Group):
    """Each command is the function of its name in the module of its name, loaded when it is wanted."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        module = name.replace("-", "_")
        return getattr(import_module(f"sparsecli.cli.{module}"), module) if name in COMMANDS else None


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, prog_name="sparsecli")
def sparsecli() -> None:
    """Sparse coding, dictionary learning, image restoration and matrix factorization.

    Signals are rows, and signals ≈ codes @ atoms. Each command's --help has an example.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a locale may lack the signs in the help
    atexit.register(gc.freeze)  # or the interpreter searches all that was imported for garbage as it exits
    try:
        status = sparsecli.main(prog_name="sparsecli", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        status = error.exit_code
    except click.ClickException as error:
        tell(f"{' '.join(error.format_message().split()).rstrip('.')}; see --help")
        status = error.exit_code
    except click.Abort:
        status = 128 + signal.SIGINT
    sys.exit(status)
