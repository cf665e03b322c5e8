from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image

from sparsecli import read_result


@pytest.fixture
def cloth(run):
    random, weave = (
        np.random.default_rng(0),
        128 + 60 * np.sin(np.arange(64)) * np.sin(np.arange(48))[:, None],
    )
    Path("parts").mkdir()
    for name in ("good.png", "parts/fine.png", "parts/torn.png"):
        pixels = weave + random.normal(0, 2, weave.shape)
        pixels[18:21, 42:45] += 50 * ("torn" in name)
        Image.fromarray(pixels.astype(np.uint8)).save(name)
    run("learn-dict", "good.png", "--atoms", 16, "--iterations", 2, "-o", "good.h5")


@pytest.mark.parametrize("normal", [("-d", "good.h5"), ("--train", "good.png", "--iterations", 1)])
def test_images_get_heat_maps(run, cloth, normal):
    run("detect", "parts", *normal, "-o", "scores.h5", "--heat-map", "heat")
    result = read_result("scores.h5")
    heat, picture = result["heat_maps/1-0"], np.asarray(Image.open("heat/torn.png"), int)
    assert (result.scores.argmax(), result.flags[48 + 21]) == (48 + 21, True)
    assert np.array_equal(heat, np.kron(result.scores[48:].reshape(6, 8), np.ones((8, 8))))
    assert picture[19, 43, 0] - picture[19, 43, 1] > 200


def test_the_exit_status_raises_the_alarm_and_the_result_is_still_written(run, cloth):
    words = ("-d", "good.h5", "--threshold", 0.15, "--fail-on-anomaly", "-o", "scores.h5", "--json")
    assert run("detect", "parts/fine.png", *words).json["flagged"] == 0
    assert run("detect", "parts/torn.png", *words, code=4).json["flagged"] == 1
    assert read_result("scores.h5").flags.sum() == 1


def test_a_heat_map_replaces_no_input(run, cloth):
    before = Path("parts/torn.png").read_bytes()
    words = ("detect", "parts", "-d", "good.h5", "-o", "scores.h5", "--heat-map")
    assert "also an input" in run(*words, "parts", code=2).err
    assert "name a folder" in run(*words, "one.png", code=2).err
    assert Path("parts/torn.png").read_bytes() == before


@pytest.mark.parametrize(
    ("heat", "output", "code"), [("x.h5", "x.h5", 2), ("x/maps", "./x", 2), ("maps", "absent/x.h5", 1)]
)
def test_a_refusal_leaves_no_folder(run, cloth, heat, output, code):
    before = set(Path().iterdir())
    run("detect", "parts/torn.png", "-d", "good.h5", "--heat-map", heat, "-o", output, code=code)
    assert set(Path().iterdir()) == before


def test_a_damaged_detector_is_refused(run, cloth):
    with h5py.File("good.h5", "r+") as file:
        file["detector/scales"][0] = 0
    assert "damaged" in run("detect", "parts", "-d", "good.h5", "-o", "scores.h5", code=1).err
