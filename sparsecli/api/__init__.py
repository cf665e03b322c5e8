"""One function for each command, on arrays or sources."""
