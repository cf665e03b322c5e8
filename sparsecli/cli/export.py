from pathlib import Path
from typing import Any

import click

from sparsecli.cli.command import command, output_option, result_argument

USUAL = ("labels", "scores", "codes", "atoms", "signals", "pixels")
COLUMN_NAMES = {"codes": "atom_names", "class_residuals": "classes"}


@command(
    resumes=False,
    example="sparsecli export codes.h5 --what codes -o codes.mtx\nsparsecli export dict.h5 -o atoms.csv",
)
@result_argument
@click.option(
    "--what",
    metavar="NAME",
    help=f"The array, such as history or residual_norms. [default: the first there is of {', '.join(USUAL)}]",
)
@output_option("A .csv, .mat, .npy or .mtx file.")
def export(file: Path, what: str | None, output: Path, **options: Any) -> dict[str, Any]:
    """Write one array of a result for pandas, R or MATLAB."""
    from sparsecli.errors import InputError
    from sparsecli.io.export import export_matrix
    from sparsecli.io.outputs import check_output
    from sparsecli.io.results.reading import read_result

    result = read_result(file)
    name = (what or next((name for name in USUAL if name in result), "atoms")).strip("/")
    if name not in result:
        held = ", ".join(path for path in result.arrays if "images/alpha" not in path)
        raise InputError(f"{file}: has no /{name}; give --what one of {held}")
    source = result.column(name)
    if name == "atoms":
        source.signal_names = result.get("atom_names")
    elif name in COLUMN_NAMES and (names := result.get(COLUMN_NAMES[name])) is not None:
        source.feature_names = [str(each) for each in names]
    check_output(output, [file])
    export_matrix(source, output, name.replace("/", "_"))
    return {"what": name, "rows": source.count, "columns": source.width}
