"""Arrays of signals. Nothing here opens a file or prints."""
