import pickle

import numpy as np
import pytest

import sparsecli
from sparsecli.core import windows
from sparsecli.core.rebuilding import Rebuilt
from sparsecli.core.source import ArraySource
from sparsecli.core.windows import WindowSource


@pytest.mark.parametrize(("size", "stride"), [(8, 8), (8, 3), (5, 1), (1, 1), (20, 7), (4, 50)])
def test_windows_are_slices_at_their_offsets(monkeypatch, size, stride):
    monkeypatch.setattr(windows, "STRETCH_VALUES", 16)
    recordings = [np.random.default_rng(length).random((length, 2)) for length in (37, 20, 24)]
    source = pickle.loads(pickle.dumps(WindowSource(list(map(ArraySource, recordings)), size, stride)))
    places = [
        (file, offset)
        for file, each in enumerate(recordings)
        for offset in [*range(0, len(each) - size, stride), len(each) - size]
    ]
    expected = np.array([recordings[file][offset : offset + size].ravel() for file, offset in places])
    assert list(zip(source.origins()["files"], source.origins()["offsets"], strict=True)) == places
    assert np.array_equal(source.read(0, source.count), expected)
    assert np.array_equal(source.take(np.array([1, source.count - 1])), expected[[1, -1]])


@pytest.mark.parametrize("stride", [1, 3, 8])
def test_any_stretch_is_the_mean_of_the_windows_over_it(stride):
    cut = windows.Windows(29, 8, stride)
    signals, sums, cover = np.random.default_rng(0).random((cut.count, 8, 2)), np.zeros((29, 2)), np.zeros(29)
    for signal, offset in zip(signals, [*range(0, 21, stride), 21], strict=True):
        sums[offset : offset + 8] += signal
        cover[offset : offset + 8] += 1
    rebuilt = Rebuilt("a", ArraySource(signals), 0, cut)
    for start in range(29):
        for stop in range(start + 1, 30):
            assert np.allclose(rebuilt.read(start, stop), (sums / cover[:, None])[start:stop])


def test_the_python_functions_take_a_window_and_a_dictionary_brings_its_own():
    sound = np.sin(0.3 * np.arange(1003))
    dictionary = sparsecli.learn_dict(sound, window=16, atoms=8, sparsity=2, iterations=2)
    codes = sparsecli.encode(sound, dictionary, stride=5)
    assert (dictionary.signals, codes.offsets[-2:].tolist()) == (988, [985, 987])
    assert np.allclose(sparsecli.decode(codes), sound[:, None])
    some = sparsecli.patches(sound, -sound, window=16, count=9)
    places = zip(some.files, some.offsets, strict=True)
    assert np.array_equal(some["signals"], [(-1) ** file * sound[at : at + 16] for file, at in places])
    assert sparsecli.encode(some, dictionary).codes.shape == (9, 8)


def test_sampling_finds_a_bad_value_without_cutting_every_window(monkeypatch):
    monkeypatch.setattr(WindowSource, "read", None)
    sound = np.sin(np.arange(50_000))
    sound[[30_000, 40_000]] = np.nan, np.inf
    for missing, message in {None: "sample 30000, channel 0.*NaN", "nan": "sample 40000.*infinite"}.items():
        with pytest.raises(sparsecli.InputError, match=message):
            sparsecli.learn_dict(sound, window=8, count=20, missing=missing)
