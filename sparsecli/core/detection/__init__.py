"""Finding the signals that a dictionary of normal ones codes badly."""
