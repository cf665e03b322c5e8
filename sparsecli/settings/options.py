"""Declaring options once, for the command line, config files, the Python API and the result file."""

import math
from collections.abc import Collection, Mapping
from dataclasses import Field, dataclass, field
from functools import cache
from numbers import Integral, Real
from typing import Any, Self, get_args

from sparsecli.errors import UsageError

KINDS = {int: (Integral, "a whole number"), float: (Real, "a number"), str: (str, "text")}


def option(
    default: Any,
    help: str,
    *,
    choices: Collection[str] | None = None,
    least: float | None = None,
    above: float | None = None,
    most: float | None = None,
    metavar: str | None = None,
) -> Any:
    """A field of `Options`. A default of None means that the data or the other options decide."""
    limits = {"choices": choices, "least": least, "above": above, "most": most}
    return field(default=default, metadata={"help": help, "metavar": metavar, **limits})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@cache
def value_types(declared: Field[Any]) -> list[Any]:
    """[int] for a field of type `int` or `int | None`. The command line parses a value as the first."""
    return [kind for kind in get_args(declared.type) or [declared.type] if kind is not type(None)]


def check_keywords(values: Collection[str], *groups: type["Options"]) -> None:
    known = {name for group in groups for name in group.__dataclass_fields__}
    if unknown := sorted(set(values) - known):
        raise UsageError(f"{unknown[0]}: no such option; choose from {', '.join(sorted(known))}")


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options, each checked for its type and range on creation."""

    def __post_init__(self) -> None:
        for name, declared in self.__dataclass_fields__.items():
            if (value := getattr(self, name)) is not declared.default:
                object.__setattr__(self, name, _checked(declared, value))

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """The group's own options out of many. None stands for the default."""
        return cls(
            **{name: values[name] for name in cls.__dataclass_fields__ if values.get(name) is not None}
        )

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        declared = self.__dataclass_fields__
        return {name: value for name, value in vars(self).items() if value != declared[name].default}


def _checked(declared: Field[Any], value: Any) -> Any:
    name, kinds, limits = flag(declared.name), value_types(declared), declared.metadata
    if kinds == [bool]:
        if value not in (True, False):
            raise UsageError(f"{name}: must be true or false, not {value!r}")
        return bool(value)
    kind = next((kind for kind in kinds if isinstance(value, KINDS[kind][0])), None)
    if kind is None or isinstance(value, bool):
        raise UsageError(f"{name}: must be {' or '.join(KINDS[kind][1] for kind in kinds)}, not {value!r}")
    value = kind(value)
    if kind is float and not math.isfinite(value):
        raise UsageError(f"{name}: must be finite, not {value}")
    if limits["choices"] is not None and value not in limits["choices"]:
        raise UsageError(f"{name}: must be one of {', '.join(limits['choices'])}, not {value!r}")
    if limits["least"] is not None and value < limits["least"]:
        raise UsageError(f"{name}: must be at least {limits['least']}, not {value}")
    if limits["above"] is not None and value <= limits["above"]:
        raise UsageError(f"{name}: must be above {limits['above']}, not {value}")
    if limits["most"] is not None and value > limits["most"]:
        raise UsageError(f"{name}: must be at most {limits['most']}, not {value}")
    return value
