"""The result file: one HDF5 layout for dictionaries, codes, factors and the rest."""
