"""Matrix files of every supported format, as sources of signals."""

from sparsecli.io.matrices.contents import MatrixEntry
from sparsecli.io.matrices.opening import list_matrices, open_matrix
from sparsecli.io.matrices.tenx_folder import is_matrix_folder

__all__ = ["MatrixEntry", "is_matrix_folder", "list_matrices", "open_matrix"]
