"""Declaring options once, for the command line, config files, the Python API and the result file."""

import math
from collections.abc import Collection, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields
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


def value_type(declared: Field[Any]) -> type:
    """int for a field of type `int` or `int | None`."""
    kind: type = next(iter(get_args(declared.type)), declared.type)  # type: ignore[assignment]
    return kind


@dataclass(frozen=True, kw_only=True)
class Options:
    """A group of options, each checked for its type and range on creation."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            value = getattr(self, declared.name)
            if value is not None or declared.default is not None:
                object.__setattr__(self, declared.name, _checked(declared, value))

    @classmethod
    def pick(cls, values: Mapping[str, Any]) -> Self:
        """The group's own options out of many."""
        return cls(**{each.name: values[each.name] for each in fields(cls) if each.name in values})

    def given(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {each.name: (getattr(self, each.name), each.default) for each in fields(self)}
        return {name: value for name, (value, default) in values.items() if default is MISSING or value != default}


def _checked(declared: Field[Any], value: Any) -> Any:
    name, kind, limits = flag(declared.name), value_type(declared), declared.metadata
    if kind is bool:
        if value not in (True, False):
            raise UsageError(f"{name}: must be true or false, not {value!r}")
        return bool(value)
    accepted, description = KINDS[kind]
    if isinstance(value, bool) or not isinstance(value, accepted):
        raise UsageError(f"{name}: must be {description}, not {value!r}")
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
