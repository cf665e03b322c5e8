"""EXIF inside a TIFF, where it is a few tags of the first page and two directories of their own."""

import struct
from contextlib import suppress
from typing import Any

from sparsecli.io.images.exif import parse_exif

TEXT_TAGS = (271, 272, 306, 315, 33432)  # make, model, date, artist, copyright
DIRECTORIES = {34665: "ExifTag", 34853: "GPSTag"}
INTEROPERABILITY = 40965  # a pointer into the old file


def read_exif(tiff: Any) -> bytes:
    tags = tiff.pages.first.tags
    if any(code in tags for code in (*TEXT_TAGS, *DIRECTORIES)):
        with suppress(Exception):  # damaged camera notes are no reason to refuse the picture
            source, kept = parse_exif(b""), parse_exif(b"")
            source.bigtiff, source.endian = tiff.is_bigtiff, tiff.byteorder
            source.load_from_fp(tiff.filehandle, tiff.pages.first.offset)
            kept.update({code: source[code] for code in TEXT_TAGS if code in source})
            kept.update({code: _directory(source, code) for code in DIRECTORIES if code in source})
            return kept.tobytes()
    return b""


def write_exif(file: Any, data: bytes, bigtiff: bool) -> list[tuple[Any, ...]]:
    """Write the directories at the file's position, and return the tags that the first page needs."""
    if not data:
        return []
    from PIL.TiffImagePlugin import ImageFileDirectory_v2

    exif = parse_exif(data)
    texts = {code: exif[code] for code in TEXT_TAGS if isinstance(exif.get(code), str)}
    tags: list[tuple[Any, ...]] = [
        (code, "s", 0, text.encode("latin-1"), True) for code, text in texts.items()
    ]
    header = struct.pack("<2sHHHQ", b"II", 43, 8, 0, 0) if bigtiff else struct.pack("<2sHI", b"II", 42, 0)
    for code, name in DIRECTORIES.items():
        if entries := _directory(exif, code):
            directory = ImageFileDirectory_v2(header, group=code)
            directory.update(entries)
            tags.append((name, "I", 1, file.tell(), True))  # tifffile takes these two only by name
            file.write(directory.tobytes(file.tell()))
    return tags


def _directory(exif: Any, code: int) -> dict[int, Any]:
    return {tag: value for tag, value in exif.get_ifd(code).items() if tag != INTEROPERABILITY}
