"""Super-resolution on coupled dictionaries."""
