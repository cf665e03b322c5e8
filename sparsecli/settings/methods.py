"""Name tables: which method takes which options, and which method a set of options implies."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from sparsecli.errors import UsageError
from sparsecli.settings.options import flag


@dataclass(frozen=True)
class Method:
    target: str  # "module:name" within the package, imported only when the method runs
    takes: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()

    def load(self) -> Any:
        module, name = self.target.split(":")
        return getattr(import_module(f"sparsecli.{module}"), name)


def choose_method(
    table: Mapping[str, Method], named: str | None, given: Collection[str], option: str = "--method"
) -> str:
    """The named method, or else the first in the table that takes all the given options.

    Options that no method of the table lists are common to all of them.
    """
    specific = [name for name in given if any(name in method.takes for method in table.values())]
    suitable = [name for name, method in table.items() if set(specific) <= set(method.takes)]
    if named is None and not suitable:
        raise UsageError(f"{' and '.join(map(flag, specific))}: no method takes these together; drop one")
    chosen = named or suitable[0]
    if chosen not in suitable:
        ignored = " or ".join(flag(name) for name in specific if name not in table[chosen].takes)
        remedy = f"use {option} {' or '.join(suitable)}" if suitable else "drop it"
        raise UsageError(f"{option} {chosen}: does not take {ignored}; {remedy}")
    for name in table[chosen].needs:
        if name not in given:
            subject = f"{option} {chosen}" if named else " and ".join(map(flag, specific))
            raise UsageError(f"{subject}: needs {flag(name)}; give that too")
    return chosen
