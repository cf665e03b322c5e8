import struct
import wave

import numpy as np
import pytest
from scipy.io import wavfile

from sparsecli import InputError
from sparsecli.io.wav import WavSource, write_wav


def write_integers(path, integers, size):
    data = b"".join(int(value).to_bytes(size, "little", signed=size > 1) for value in integers.ravel())
    with wave.open(str(path), "wb") as file:
        file.setparams((integers.shape[1], size, 8000, 0, "NONE", ""))
        file.writeframes(data)


@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_integers_span_minus_one_to_one_and_are_written_back_as_they_were(tmp_path, size):
    full = 2 ** (8 * size - 1)
    signed = np.array([[-full, full // 2], [0, -full // 4], [full - max(1, full >> 23), full // 128]])
    write_integers(tmp_path / "a.wav", signed + 128 * (size == 1), size)
    source = WavSource(tmp_path / "a.wav")
    assert np.array_equal(source.read(0, 3), signed / full)
    assert np.array_equal(source.read(1, 9), signed[1:] / full)
    write_wav(tmp_path / "b.wav", source.kind, source)
    assert (tmp_path / "b.wav").read_bytes() == (tmp_path / "a.wav").read_bytes()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_keep_their_values(tmp_path, dtype):
    values = np.random.default_rng(0).normal(0, 9, (50, 3)).astype(dtype)
    wavfile.write(tmp_path / "a.wav", 44100, values)
    source = WavSource(tmp_path / "a.wav")
    write_wav(tmp_path / "b.wav", source.kind, source)
    rate, written = wavfile.read(tmp_path / "b.wav")
    assert (rate, written.dtype) == (44100, dtype)
    assert np.array_equal(written, values)


def test_values_past_full_scale_are_clamped(tmp_path):
    write_integers(tmp_path / "a.wav", np.zeros((1, 1)), 2)
    data = WavSource(tmp_path / "a.wav").kind.to_bytes(np.array([[1.5], [-1.5]]))
    assert np.frombuffer(data, "<i2").tolist() == [32767, -32768]


@pytest.mark.parametrize("is_large", [False, True])
def test_extensible_files_from_a_pipe_or_as_rf64(tmp_path, is_large):
    form = struct.pack("<HHIIHHHHIH14x", 0xFFFE, 1, 8000, 16000, 2, 16, 22, 16, 4, 1)
    sizes = struct.pack("<4sIQQQI", b"ds64", 28, 0, 4, 2, 0)
    start = b"RF64\xff\xff\xff\xffWAVE" + sizes if is_large else b"RIFF\xff\xff\xff\xffWAVE"
    body = b"LIST\3\0\0\0abc\0fmt (\0\0\0" + form + b"data\xff\xff\xff\xff" + struct.pack("<2h", 16384, -8192)
    (tmp_path / "a.wav").write_bytes(start + body + b"LIST\0\0\0\0" * is_large)
    assert WavSource(tmp_path / "a.wav").read(0, 9).ravel().tolist() == [0.5, -0.25]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-10], "truncated"),
        (lambda data: data[:30], "truncated"),
        (lambda data: data[:20] + b"\2" + data[21:], "compressed"),
        (lambda data: data[:22] + b"\0" + data[23:], "0 channels"),
        (lambda data: data[:40] + bytes(4) + data[44:], "never finished"),
        (lambda data: b"ID3" + data, "not an ordinary WAV"),
    ],
)
def test_bad_files_are_refused(tmp_path, change, message):
    write_integers(path := tmp_path / "a.wav", np.ones((20, 1)), 2)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        WavSource(path)
