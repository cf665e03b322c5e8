"""Files that the first release wrote, one of each kind, still open whole. They are never made again."""

import json
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy import sparse
from scipy.io import wavfile

import sparsecli

FOLDER = Path(__file__).parent / "format_1"
KINDS = {path.stem: path.stem.split("-")[0] for path in sorted(FOLDER.glob("*.h5"))}
PIXELS = (np.arange(9 * 10 * 4) * 7 % 256).astype(np.uint8).reshape(9, 10, 4)
SOUND = (1000 * np.sin(np.arange(40) / 3)).astype(np.int16)
SIGNALS = np.outer(np.arange(1, 13), [1, 2, 4, 8]).astype(float)


def plain(node):
    if isinstance(node, h5py.Group):
        return sparse.csr_array(
            (node["data"], node["indices"], node["indptr"]), node.attrs["shape"]
        ).toarray()
    return node.asstr()[()] if node.dtype == object else node[()]


def paths_of(file):
    found = []
    file.visititems(lambda path, node: found.append(path) if isinstance(node, h5py.Dataset) else None)
    return {"codes" if path.startswith("codes/") else path for path in found}


def test_every_kind_is_kept():
    assert set(KINDS.values()) == {
        "codes",
        "coupled",
        "dictionary",
        "factors",
        "image",
        "labels",
        "patches",
        "scores",
        "signals",
    }


@pytest.mark.parametrize("name", KINDS)
def test_every_array_and_setting_is_read(run, name):
    result = sparsecli.read_result(FOLDER / f"{name}.h5")
    with h5py.File(FOLDER / f"{name}.h5") as file:
        assert (result.kind, file.attrs["format_version"]) == (KINDS[name], 1)
        assert result.settings == json.loads(file.attrs["settings"])
        for path in paths_of(file):
            value = result[path]
            np.testing.assert_array_equal(
                value.toarray() if sparse.issparse(value) else value, plain(file[path])
            )
    assert run("inspect", FOLDER / f"{name}.h5", "--json").json["kind"] == KINDS[name]


@pytest.mark.parametrize("name", ["codes-image", "patches"])
def test_an_image_is_rebuilt(run, name):
    run("decode", FOLDER / f"{name}.h5", "-o", "out.png")
    with Image.open("out.png") as image:
        np.testing.assert_array_equal(image, PIXELS)


def test_a_recording_and_a_matrix_are_rebuilt(run):
    run("decode", FOLDER / "codes-sound.h5", "-o", "out.wav")
    assert wavfile.read("out.wav")[0] == 8000
    np.testing.assert_array_equal(wavfile.read("out.wav")[1], SOUND)
    np.testing.assert_allclose(sparsecli.decode(sparsecli.read_result(FOLDER / "factors.h5")), SIGNALS)


def test_dictionaries_still_do_their_jobs():
    dictionary = sparsecli.read_result(FOLDER / "dictionary.h5")
    assert sparsecli.encode(SIGNALS, dictionary).relative_error < 0.01
    assert sparsecli.detect([SIGNALS[5], SIGNALS[5, ::-1]], dictionary, false_alarms=0.1).flags.tolist() == [
        False,
        True,
    ]
    ramp = np.add.outer(np.arange(12.0), np.arange(12.0))
    large = sparsecli.upscale(ramp, sparsecli.read_result(FOLDER / "coupled.h5"))
    right = np.add.outer(np.arange(24), np.arange(24)) / 2 - 0.5
    np.testing.assert_allclose(large[6:-6, 6:-6], right[6:-6, 6:-6], atol=0.3)
