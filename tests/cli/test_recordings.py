from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy.io import wavfile

from sparsecli import read_result

EXACT = ("-d", "dct", "--max-error", 0, "--window", 16, "-o", "codes.h5")


def sound(path, length=203, channels=2, rate=8000):
    samples = np.random.default_rng(length).integers(-30000, 30000, (length, channels), np.int16)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    wavfile.write(path, rate, samples)
    return samples


@pytest.mark.parametrize("stride", [16, 5])
def test_a_wav_file_comes_back_byte_for_byte(run, stride):
    samples = sound("a.wav")
    run("encode", "a.wav", *EXACT, "--stride", stride, "--center")
    run("decode", "codes.h5", "-o", "b.wav")
    run("decode", "codes.h5", "-o", "b.npy")
    assert Path("b.wav").read_bytes() == Path("a.wav").read_bytes()
    assert np.allclose(np.load("b.npy"), samples / 32768, atol=1e-5)


def test_a_folder_comes_back_as_a_folder(run):
    for name, length in {"in/a.wav": 40, "in/deep/a.WAV": 33, "in/.hidden.wav": 50}.items():
        sound(name, length)
    run("encode", "in", *EXACT)
    result = read_result("codes.h5")
    assert result["recordings/names"] == ["a.wav", "deep/a.WAV"]
    assert (result.files.tolist(), result.offsets.tolist()) == ([0, 0, 0, 1, 1, 1], [0, 16, 24, 0, 16, 17])
    assert "name a folder" in run("decode", "codes.h5", "-o", "one.wav", code=2).err
    run("decode", "codes.h5", "-o", "out")
    assert Path("out/deep/a.WAV").read_bytes() == Path("in/deep/a.WAV").read_bytes()


@pytest.mark.parametrize(
    ("shape", "flags"), [((99, 3), ()), ((99,), ()), ((3, 99), ("--signals-in", "columns"))]
)
def test_a_dataset_is_time_by_channel(run, shape, flags):
    values = np.random.default_rng(0).normal(size=shape)
    with h5py.File("in.h5", "w") as file:
        file["volts"] = values
    run("learn-dict", "in.h5", "--window", 4, "--iterations", 1, "-o", "dict.h5", *flags)
    run("encode", "in.h5", "-d", "dict.h5", "--max-error", 1e-9, "-o", "codes.h5", *flags)
    run("decode", "codes.h5", "-o", "out.h5")
    assert np.allclose(read_result("out.h5")["signals"], values.T if flags else values.reshape(99, -1))
    assert "no sample rate" in run("decode", "codes.h5", "-o", "out.wav", code=2).err


def test_windows_with_gaps_are_not_added_together(run):
    sound("a.wav")
    run("patches", "a.wav", "--window", 16, "--stride", 100, "-o", "windows.h5")
    assert "gaps" in run("decode", "windows.h5", "-o", "b.wav", code=1).err
    assert "gaps" in run("decode", "windows.h5", "-o", "b.npy").err
    assert np.load("b.npy").shape == (3, 32)


def test_what_does_not_fit_is_refused(run, samples):
    sound("a.wav"), sound("mono.wav", channels=1), sound("short.wav", 5), sound("fast.wav", rate=16000)
    wavfile.write("nan.wav", 8000, np.where(np.arange(80).reshape(40, 2) == 43, np.nan, 1))
    run("learn-dict", "a.wav", "--window", 8, "--iterations", 1, "-o", "dict.h5")
    for words, code, message in [
        (("a.wav", "-d", "dct"), 2, "cut it with --window"),
        (("a.wav", "-d", "dict.h5", "--window", 9), 2, "windows of 8"),
        (("a.wav", "-d", "dict.h5", "--patch-size", 8), 2, "does not apply"),
        (("mono.wav", "-d", "dict.h5"), 1, "not windows of 1 channel"),
        (("a.wav", "mono.wav", "-d", "dict.h5"), 1, "mono.wav: has 1 channel"),
        (("short.wav", "-d", "dict.h5"), 1, "5 samples are fewer"),
        (("nan.wav", "-d", "dict.h5"), 1, "sample 21, channel 1"),
        ((samples / "noisy.png", "-d", "dict.h5"), 1, "dict.h5"),
        (("fast.wav", "-d", "dict.h5"), 0, "differ in sample rate"),
    ]:
        assert message in run("encode", *words, "-o", "codes.h5", code=code).err


def test_a_folder_of_matrices_is_recordings_only_with_a_window(run):
    Path("in").mkdir()
    np.save("in/a.npy", values := np.arange(40.0).reshape(20, 2))
    assert "name each" in run("encode", "in", "-d", "dct", "-o", "codes.h5", code=2).err
    run("encode", "in", *EXACT)
    run("decode", "codes.h5", "-o", "out/")
    assert np.allclose(np.load("out/a.npy"), values)
