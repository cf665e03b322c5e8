from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from sparsecli.cli.command import PATH, command, result_argument
from sparsecli.cli.terminal import escaped, shown

PER_ATOM = ("atom_names", "atom_usage", "top_features")
LISTED_ATOMS = 12


@command(resumes=False, example="sparsecli inspect dict.h5 --plot atoms.png")
@result_argument
@click.option("--plot", type=PATH, help="Draw into this image file.")
@click.option(
    "--what",
    type=click.Choice(["atoms", "history", "ranks"]),
    help="What to draw. [default: the error by rank if several were tried, else the atoms]",
)
def inspect(file: Path, plot: Path | None, what: str | None, **options: Any) -> dict[str, Any]:
    """Describe a result, and draw its atoms or a sample of its patches.

    For atoms it gives the mutual coherence and what follows from it, and for codes how often each atom is
    used. Any other matrix file is taken for a dictionary.
    """
    from sparsecli.api.inspect import inspect
    from sparsecli.errors import UsageError
    from sparsecli.io.dictionaries import open_atoms
    from sparsecli.io.outputs import check_output
    from sparsecli.io.results.reading import is_result, read_result

    if what is not None and plot is None:
        raise UsageError("--what: says what --plot draws; give --plot")
    result = read_result(file) if is_result(file) else open_atoms(file)
    if plot is not None:
        from sparsecli.io.plots import draw

        check_output(plot, [file])
        draw(result, what, plot)
    facts = inspect(result)
    if entries := getattr(result, "entries", ()):
        facts["arrays"] = {entry.name: list(entry.shape) for entry in entries if "/" not in entry.name}
    if not click.get_current_context().params["as_json"]:
        click.echo("\n".join(_lines(facts)))
    return facts


def _lines(facts: dict[str, Any]) -> Iterator[str]:
    for name, value in facts.items():
        title = escaped(name).replace("_", " ")
        if name in ("settings", "arrays"):
            yield from [f"{title}:"] * bool(value)
            yield from (f"  {escaped(key):<20}{shown(each)}" for key, each in value.items())
        elif name not in PER_ATOM:
            yield f"{title + ':':<22}{shown(value)}"
    columns = {name: facts[name] for name in PER_ATOM if name in facts}
    if not columns:
        return
    order = list(range(min(map(len, columns.values()))))
    if "top_features" not in columns and "atom_usage" in columns:
        order.sort(key=lambda atom: -columns["atom_usage"][atom])
    listed = order if "top_features" in columns else order[:LISTED_ATOMS]
    yield "atoms:" if listed == order else f"atoms ({len(listed)} of {len(order)}; --json gives all):"
    for atom in listed:
        cells = (
            "used by " * (name == "atom_usage") + shown(values[atom]) for name, values in columns.items()
        )
        yield f"  {atom:<6}{'; '.join(cells)}"
