"""Choosing a dictionary from a ground set of known atoms (Fujii and Soma, 2018)."""
