"""Writes sparsecli/__init__.pyi, which spells out each function's keywords for editors and type checkers.

Run it after adding an option; a test says when that is due.
"""

import ast
import inspect
import subprocess
from dataclasses import fields
from pathlib import Path

import sparsecli
from sparsecli.settings.options import value_types

STUB = Path(__file__).parent.parent / "sparsecli/__init__.pyi"
HEAD = """# Written by tools/write_stub.py from the functions and their settings.
from typing import Any

from numpy.typing import ArrayLike

from sparsecli.api.arguments import AtomsLike, SignalsLike
from sparsecli.core.arrays import Array
from sparsecli.core.result import Result as Result
from sparsecli.errors import InputError as InputError
from sparsecli.errors import SparsecliError as SparsecliError
from sparsecli.errors import SparsecliWarning as SparsecliWarning
from sparsecli.errors import UsageError as UsageError
from sparsecli.io.results.reading import read_result as read_result
from sparsecli.io.results.writing import write_result as write_result

__version__: str
"""


def declaration(function):
    (node,) = ast.parse(inspect.getsource(function)).body
    named = {each.arg for each in (*node.args.args, *node.args.kwonlyargs)}
    options = {each.name: each for group in function.option_groups for each in fields(group)}
    for name, option in options.items():
        if name not in named:
            kinds = " | ".join(kind.__name__ for kind in value_types(option))
            node.args.kwonlyargs.append(ast.arg(name, ast.Name(f"{kinds} | None")))
            node.args.kw_defaults.append(ast.Constant(option.default))
    node.args.kwarg, node.decorator_list, node.body = None, [], [ast.Expr(ast.Constant(...))]
    return ast.unparse(node)


def stub():
    functions = (getattr(sparsecli, name) for name in sparsecli.__all__)
    return "\n".join([HEAD, *(declaration(each) for each in functions if hasattr(each, "option_groups"))])


if __name__ == "__main__":
    STUB.write_text(stub())
    subprocess.run(["ruff", "format", STUB], check=True)
