"""`--config`: a TOML file with a table for each command."""

from pathlib import Path
from typing import Any

import click

ACCEPTED = {"boolean": (bool,), "integer": (int,), "float": (int, float)}
DESCRIPTIONS = {"boolean": "true or false", "integer": "a whole number", "float": "a number"}


class Text(click.types.StringParamType):
    """An option such as `--rank`, that a config file may also give as a whole number."""

    name = "text or integer"


def load_config(context: click.Context, parameter: click.Parameter, path: Path | None) -> None:
    """The file's values become defaults, which flags and the environment override. All tables are checked."""
    if path is None or context.resilient_parsing:
        return
    import tomllib

    try:
        tables = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise click.UsageError(f"{path}: cannot be read as TOML in UTF-8: {error}") from error
    group: Any = context.find_root().command
    for name, table in tables.items():
        command = group.get_command(context, name)
        if command is None or not isinstance(table, dict):
            raise click.UsageError(f"{path}: {name!r} is not a table named after a command, such as [encode]")
        defaults = _defaults(command, table, f"{path}: [{name}]")
        if command is context.command:
            context.default_map = defaults
    if context.default_map is None:
        raise click.UsageError(f"{path}: has no [{context.info_name}] table")


def _defaults(command: click.Command, table: dict[str, Any], place: str) -> dict[str, Any]:
    flags = {flag: each for each in command.params if each.expose_value for flag in each.opts}
    defaults = {}
    for key, value in table.items():
        option = flags.get("--" + key.replace("_", "-"))
        if option is None:
            raise click.UsageError(f"{place} has the unknown key {key!r}")
        if option.name in defaults:
            raise click.UsageError(f"{place} gives {key} twice")
        accepted = (str, int) if isinstance(option.type, Text) else ACCEPTED.get(option.type.name, (str,))
        values = value if option.multiple and isinstance(value, list) else [value]
        if any(type(each) not in accepted for each in values):
            raise click.UsageError(
                f"{place} {key} must be {DESCRIPTIONS.get(option.type.name, 'text')}, not {value!r}"
            )
        defaults[str(option.name)] = values if option.multiple else value
    return defaults
