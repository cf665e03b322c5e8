"""PNG through libpng, because Pillow cuts 16-bit colour to 8 bits."""

import os
import struct
import zlib
from functools import partial
from pathlib import Path
from typing import BinaryIO

from sparsecli.core.arrays import Array
from sparsecli.io.images import pillow
from sparsecli.io.images.exif import PREFIX, split_orientation, upright, upright_kind
from sparsecli.io.images.kind import CENTIMETRE, INCH, NO_UNIT, ImageKind, resolution_of
from sparsecli.io.images.samples import Decoder, page_of

SIGNATURE = b"\x89PNG\r\n\x1a\n"
HEADER_END = 33
SAMPLES = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # by colour type, with the palette expanded
COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP")
USED_CHUNKS = (b"IHDR", b"tRNS", b"acTL", b"iCCP", b"pHYs", b"eXIf", *COLOUR_CHUNKS)
MAX_PROFILE_BYTES = 2**26


def open_png(path: Path, file: BinaryIO) -> tuple[ImageKind, Decoder]:
    """`file` stands after the signature."""
    chunks = _read_chunks(file)
    if b"acTL" in chunks:  # libpng would give only the first frame of an animation
        return pillow.open_pillow(path)
    width, height, depth, colour_type = struct.unpack_from(">IIBB", chunks[b"IHDR"])
    samples = SAMPLES[colour_type] + (b"tRNS" in chunks and colour_type < 4)
    orientation, exif = split_orientation(chunks.get(b"eXIf", b""))
    across, down, metric = struct.unpack(">IIB", chunks.get(b"pHYs", bytes(9)))
    packed_profile = chunks.get(b"iCCP", b"").partition(b"\0")[2][1:]
    kind = ImageKind(
        "png",
        (page_of(height, width, samples, "uint16" if depth == 16 else "uint8"),),
        profile=zlib.decompressobj().decompress(packed_profile, MAX_PROFILE_BYTES),
        exif=exif,
        resolution=resolution_of(
            *((across / 100, down / 100, CENTIMETRE) if metric else (across, down, NO_UNIT))
        ),
        png_colour=b"".join(_chunk(name, chunks[name]) for name in COLOUR_CHUNKS if name in chunks),
    )
    return upright_kind(kind, orientation), partial(_decode, path, orientation)


def encode_png(kind: ImageKind, samples: Array) -> bytes:
    import imagecodecs

    chunks = kind.png_colour
    if profile := kind.profile_for(kind.pages[0].channels):
        chunks += _chunk(b"iCCP", b"ICC profile\0\0" + zlib.compress(profile))
    if kind.resolution:
        *densities, unit = kind.resolution
        scale = {NO_UNIT: 1, INCH: 100 / 2.54, CENTIMETRE: 100}[unit]
        across, down = (round(density * scale) for density in densities)
        if min(across, down) > 0 and max(across, down) < 2**31:
            chunks += _chunk(b"pHYs", struct.pack(">IIB", across, down, unit != NO_UNIT))
    if kind.exif:
        chunks += _chunk(b"eXIf", kind.exif.removeprefix(PREFIX))
    # On photographs this is six times as quick as the default, for files a few percent larger.
    encoded = memoryview(imagecodecs.png_encode(samples, level=1, filter=imagecodecs.PNG.FILTER.PAETH))
    return b"".join([encoded[:HEADER_END], chunks, encoded[HEADER_END:]])


def _decode(path: Path, orientation: int, _page: int) -> Array:
    import imagecodecs

    return upright(imagecodecs.png_decode(path.read_bytes()), orientation)


def _read_chunks(file: BinaryIO) -> dict[bytes, bytes]:
    """Skips the pixels but goes on to the end: EXIF may follow them, and a cut file shows there."""
    chunks: dict[bytes, bytes] = {}
    while len(head := file.read(8)) == 8:
        size, name = struct.unpack(">I4s", head)
        if name == b"IEND":
            return chunks
        if name in USED_CHUNKS:
            chunks[name] = file.read(size)
            if _chunk(name, chunks[name])[-4:] != file.read(4):
                raise ValueError(f"its {name.decode()} chunk is damaged")
        else:
            file.seek(size + 4, os.SEEK_CUR)
    raise ValueError("it is truncated")


def _chunk(name: bytes, data: bytes) -> bytes:
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))
