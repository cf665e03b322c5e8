from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat, wavfile

from sparsecli import read_result

TRAIN, SIGNALS, NAMES = np.eye(4) + 0.1, np.eye(4)[[3, 0]], ["élan", "élan", "=1+1", "a, b"]
WORDS = ("classify", "in.npy", "-o", "out.h5")


def save(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update(arrays)


@pytest.mark.parametrize(
    "place", ["only list", "named", "categories", "old categories", "text file", "matrix file"]
)
def test_text_labels_are_found_and_stay_text(run, place):
    (
        np.save("in.npy", SIGNALS),
        np.save("names.npy", NAMES),
        Path("names.txt").write_text("\n".join(NAMES), "utf-8"),
    )
    arrays, flags = {
        "only list": ({"species": NAMES, "limits": [0, 1]}, ()),
        "named": ({"species": NAMES, "labels": [1, 2, 3, 4]}, ("--labels", "species")),
        "categories": (
            {"obs/kind/codes": [0, 0, 1, 2], "obs/kind/categories": NAMES[1:]},
            ("--labels", "obs/kind"),
        ),
        "old categories": ({"obs/kind": [0, 0, 1, 2], "uns/kind_categories": NAMES[1:]}, ()),
        "text file": ({}, ("--labels", "names.txt")),
        "matrix file": ({}, ("--labels", "names.npy")),
    }[place]
    save("train.h5", values=TRAIN, **arrays)
    assert "accuracy" not in run(*WORDS, "--train", "train.h5", *flags, "--json").json
    assert read_result("out.h5").labels == ["a, b", "élan"]


def test_numbers_keep_their_type_and_the_input_s_labels_give_the_accuracy(run):
    savemat("train.mat", {"fea": TRAIN, "gnd": np.array([[5], [5], [-2], [40]], np.int16)})
    savemat("in.mat", {"fea": SIGNALS, "gnd": [[40.0], [6.0]]})
    assert run("classify", "in.mat", "--train", "train.mat", "-o", "out.h5", "--json").json["accuracy"] == 0.5
    labels = read_result("out.h5").labels
    assert (labels.tolist(), labels.dtype) == ([40, 5], np.int16)


def test_one_file_may_hold_both_matrices(run):
    save("all.h5", known=TRAIN, labels=[1, 1, 2, 3], new=SIGNALS, truth=[3, 1])
    words = ("classify", "all.h5", "--dataset", "new", "--train", "all.h5", "--train-dataset", "known")
    assert "accuracy" not in run(*words, "-o", "out.h5", "--json").json
    assert run(*words, "--true-labels", "truth", "-o", "out.h5", "--json").json["accuracy"] == 1


def test_labels_that_are_unclear_or_miscounted_are_refused(run):
    (
        np.save("in.npy", SIGNALS),
        save("train.h5", values=TRAIN, age=[1, 2, 3], site=[1, 1, 2, 2], sex=[0, 1, 0, 1]),
    )
    for flags, message in {
        (): "one of sex, site",
        ("age",): "4 signals but 3 labels",
        ("x",): "no array 'x'",
    }.items():
        assert (
            message
            in run(*WORDS, "--train", "train.h5", *(("--labels", *flags) if flags else ()), code=1).err
        )
    assert not Path("out.h5").exists()


def test_subfolders_of_images_are_classes(run):
    random = np.random.default_rng(0)
    faces = {name: random.integers(0, 200, (6, 5)) for name in ("ann", "bo")}
    for path in ("one/ann/1.png", "one/bo/1.png", "two/bo/1.png", "new/ann/x.png", "new/bo/deep/y.png"):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((faces[path.split("/")[1]] + random.integers(0, 50, (6, 5))).astype("u1")).save(path)
    words = ("classify", "new", "--train", "one", "--train", "two", "-o", "out.h5")
    assert run(*words, "--json").json["accuracy"] == 1
    result = read_result("out.h5")
    assert (result.signal_names, result.labels) == (["ann/x.png", "bo/deep/y.png"], ["ann", "bo"])
    Image.new("L", (5, 6)).save("one/stray.png")
    assert "stray.png: is in no subfolder" in run(*words, code=1).err


def test_each_window_of_a_recording_is_labelled(run):
    tones = {name: np.sin(pitch * np.arange(320)) for name, pitch in {"low": 0.3, "high": 1.1}.items()}
    for name, tone in tones.items():
        Path("tones", name).mkdir(parents=True)
        wavfile.write(f"tones/{name}/a.wav", 8000, tone)
    wavfile.write("in.wav", 8000, np.append(tones["high"][5:37], tones["low"][9:73]))
    run("classify", "in.wav", "--train", "tones", "--window", 32, "-o", "out.h5")
    assert read_result("out.h5").labels == ["high", "low", "low"]
