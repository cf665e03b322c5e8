"""Arrays of pixels. Nothing here opens a file."""
