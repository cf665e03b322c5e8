"""The command line. Nothing here imports NumPy until a command runs."""
