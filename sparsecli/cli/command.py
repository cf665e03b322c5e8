"""Making a command out of a function and its groups of options."""

from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from sparsecli.cli.config import Text, load_config
from sparsecli.settings.options import Options, flag, value_types
from sparsecli.settings.running import Checkpointing, Running

PATH = click.Path(path_type=Path, readable=False)
METAVARS = {int: "N", float: "X", str: "TEXT"}

inputs_argument = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=PATH)
images_argument = click.argument("images", metavar="IMAGE...", nargs=-1, required=True, type=PATH)
result_argument = click.argument("file", metavar="FILE.h5", type=PATH)
batch_output_option = click.option(  # text, because a path would lose the slash at its end
    "-o",
    "--output",
    required=True,
    metavar="PATH",
    help="An image; or a folder, if there are several inputs, one is a folder, or it ends in a slash.",
)


class FilePath(click.Path):
    """A path would lose the slash at its end, and with it the sign that a folder was meant."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).endswith("/"):
            self.fail(f"{value} is a folder and this command writes one file; name it", param, ctx)
        return Path(value)


def output_option(help: str) -> Callable[[Any], Any]:
    return click.option("-o", "--output", required=True, type=FilePath(), help=help)


def dictionary_option(help: str, required: bool = False) -> Callable[[Any], Any]:
    return click.option("-d", "--dictionary", required=required, metavar="DICT", help=help)


def command(
    *groups: type[Options], example: str, resumes: bool = True
) -> Callable[[Callable[..., dict[str, Any]]], click.Command]:
    """The function gets its own parameters, and as keywords those options of the groups that were given.

    It returns its summary, in which `exit_code` may set the exit status. Only a command that `resumes` has
    checkpoints.
    """

    def build(function: Callable[..., dict[str, Any]]) -> click.Command:
        name = function.__name__.replace("_", "-")
        examples = "\n".join(f"  {line}" for line in example.splitlines())
        made = click.command(name, epilog=f"\b\nExample:\n{examples}")(function)
        every_group = (*groups, Running, *[Checkpointing] * resumes)
        declared = {each.name: each for group in every_group for each in fields(group)}
        made.params += [*map(_option, declared.values()), *_manners()]
        for option in made.params:
            if isinstance(option, click.Option):
                variable = max(option.opts, key=len).lstrip("-")
                names = (f"sparsecli-{name}-{variable}", f"sparsecli-{variable}")
                option.envvar = [each.upper().replace("-", "_") for each in names]

        def run(as_json: bool, quiet: bool, verbose: bool, **values: Any) -> None:
            from sparsecli.cli.running import run_command

            values.pop("checkpoint_every", None)  # `deliver` finds it in the context
            given = {key: value for key, value in values.items() if value is not None or key not in declared}
            run_command(name, function, groups, given, as_json, quiet, verbose)

        made.callback = run
        return made

    return build


def _option(declared: Field[Any]) -> click.Option:
    """Its default is None, so that a value that was given can be told from one that was not."""
    kinds, name, help = value_types(declared), flag(declared.name), declared.metadata["help"]
    if kinds == [bool]:
        return click.Option([f"{name}/--no-{name[2:]}"], default=None, help=help)
    choices = declared.metadata["choices"]
    if declared.default is not None:
        help += f" [default: {declared.default:{'g' if kinds == [float] else ''}}]"
    kind = click.Choice(list(choices)) if choices else Text() if len(kinds) > 1 else kinds[0]
    metavar = declared.metadata["metavar"] or (None if choices else METAVARS[kinds[0]])
    if choices and len("|".join(choices)) > 30:
        metavar, help = "NAME", f"{help} One of {', '.join(choices)}."
    return click.Option([name], type=kind, metavar=metavar, help=help)


def _manners() -> list[click.Option]:
    return [
        click.Option(
            ["--config"],
            type=PATH,
            is_eager=True,
            expose_value=False,
            callback=load_config,
            help="A TOML file with a table of options for this command.",
        ),
        click.Option(["--json", "as_json"], is_flag=True, help="Print the summary as one JSON object."),
        click.Option(["-q", "--quiet"], is_flag=True, help="Show no progress and no summary."),
        click.Option(["-v", "--verbose"], is_flag=True, help="Always show the summary, and tracebacks."),
    ]
