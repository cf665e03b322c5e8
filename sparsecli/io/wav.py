"""WAV files of integer or floating-point samples, streamed. Full scale is ±1."""

import struct
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from sparsecli.core.arrays import Array, dense
from sparsecli.core.parallel import Span, map_blocks, spans
from sparsecli.core.signals import SCAN_WORK
from sparsecli.core.source import Source
from sparsecli.errors import InputError
from sparsecli.io.atomic import atomic_output
from sparsecli.io.matrices.failures import reading
from sparsecli.io.matrices.slabs import RawSlabs
from sparsecli.io.matrices.stamp import FileStamp

INTEGER, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
SAMPLE_BYTES = {INTEGER: (1, 2, 3, 4), FLOAT: (4, 8)}
UNSTATED = 0xFFFFFFFF  # the size of what was written to a pipe, or has its size in RF64's ds64 chunk


@dataclass(frozen=True)
class WavKind:
    chunk: bytes  # the body of the `fmt ` chunk, which is written back as it was
    is_float: bool
    channels: int
    rate: int
    sample_bytes: int

    @classmethod
    def parse(cls, chunk: bytes, name: object) -> Self:
        encoding, channels, rate, _, frame_bytes = struct.unpack_from("<HHIIH", chunk)
        if encoding == EXTENSIBLE:
            (encoding,) = struct.unpack_from("<H", chunk, 24)
        if encoding not in SAMPLE_BYTES:
            raise InputError(f"{name}: is compressed; convert it, as with: ffmpeg -i IN.wav OUT.wav")
        if not channels or frame_bytes / channels not in SAMPLE_BYTES[encoding]:
            raise ValueError(f"{channels} channels in {frame_bytes} bytes")
        return cls(chunk, encoding == FLOAT, channels, rate, frame_bytes // channels)

    def to_values(self, data: Array) -> Array:
        """From the bytes of whole moments."""
        size = self.sample_bytes
        if self.is_float:
            return data.view(f"<f{size}")
        if size == 3:
            padded = np.zeros((data.size // 3, 4), np.uint8)
            padded[:, 1:] = data.reshape(-1, 3)
            data, size = padded, 4
        integers = (data ^ 128 if size == 1 else data).view(f"<i{size}")  # only 8 bits are unsigned
        return np.multiply(integers, 2.0 ** (1 - 8 * size), dtype=np.float32).reshape(-1, self.channels)

    def to_bytes(self, values: Array) -> bytes:
        size, full = self.sample_bytes, 2.0 ** (8 * self.sample_bytes - 1)
        if self.is_float:
            return values.astype(f"<f{size}").tobytes()
        integers = np.rint(np.multiply(values, full, dtype=float)).clip(-full, full - 1) + 128 * (size == 1)
        data = integers.astype("<i4").reshape(-1, 1)
        return (data.view(np.uint8)[:, :3] if size == 3 else data.astype(f"<u{size}")).tobytes()


class WavSource(Source):
    """A row for each moment and a column for each channel."""

    def __init__(self, path: Path) -> None:
        self.name = str(path)
        with reading(path), path.open("rb") as file:
            stamp = FileStamp.of(path)
            self.kind, size = _find_samples(file, stamp.size, path)
            frame_bytes = self.kind.channels * self.kind.sample_bytes
            self.count, self.width = size // frame_bytes, self.kind.channels
            self._slabs = RawSlabs(stamp, (self.count, frame_bytes), np.dtype(np.uint8), 0, file.tell())
        self.dtype = np.dtype(np.float64 if self.kind.sample_bytes == 8 else np.float32)

    def read(self, start: int, stop: int) -> Array:
        with reading(self.name):
            return self.kind.to_values(self._slabs.read(start, stop))


def write_wav(path: Path, kind: WavKind, recording: Source) -> None:
    """Integer samples are clamped. Past 4 GB the file is RF64."""
    size = recording.count * recording.width * kind.sample_bytes
    chunks = _chunk(b"fmt ", kind.chunk)
    if kind.is_float:
        chunks += _chunk(b"fact", struct.pack("<I", min(recording.count, UNSTATED)))
    total = 12 + len(chunks) + size + size % 2
    if total < UNSTATED:
        header = struct.pack("<4sI4s", b"RIFF", total, b"WAVE") + chunks + struct.pack("<4sI", b"data", size)
    else:
        sizes = _chunk(b"ds64", struct.pack("<QQQI", total + 36, size, recording.count, 0))
        header = b"RF64\xff\xff\xff\xffWAVE" + sizes + chunks + b"data\xff\xff\xff\xff"
    pieces = spans(recording.count, 4 * SCAN_WORK * recording.width, recording.width)
    with atomic_output(path) as file:
        file.write(header)
        for data in map_blocks(partial(_encoded, kind, recording), pieces, "Writing"):
            file.write(data)
            file.check()
        file.write(bytes(size % 2))


def _find_samples(file: BinaryIO, file_size: int, path: Path) -> tuple[WavKind, int]:
    """The kind and the bytes of the samples, with the file left at their start."""
    start, kind, large_size = file.read(12), None, None
    if start[:4] not in (b"RIFF", b"RF64", b"BW64") or start[8:] != b"WAVE":
        raise InputError(f"{path}: is not an ordinary WAV file; convert it, as with: ffmpeg -i IN OUT.wav")
    while len(header := file.read(8)) == 8:
        name, size = struct.unpack("<4sI", header)
        if name == b"data" and kind is not None:
            if size == 0 and file.tell() < file_size:
                raise ValueError("its header was never finished")
            return kind, size if size != UNSTATED else large_size or file_size - file.tell()
        end = file.tell() + size + size % 2
        if name == b"fmt ":
            kind = WavKind.parse(file.read(min(size, 1 << 16)), path)
        elif name == b"ds64":
            (large_size,) = struct.unpack("<8xQ", file.read(16))
        file.seek(end)
    raise ValueError("no samples were found")


def _chunk(name: bytes, body: bytes) -> bytes:
    return struct.pack("<4sI", name, len(body)) + body + bytes(len(body) % 2)


def _encoded(kind: WavKind, recording: Source, span: Span) -> bytes:
    return kind.to_bytes(dense(recording.read(*span)))
