"""Finding both the atoms and the codes of a matrix."""
