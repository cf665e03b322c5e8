"""The batch loop, through `inpaint`."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

from sparsecli.cli import batch, batch_report
from sparsecli.cli.inpaint_job import InpaintJob

FILL = ("inpaint", "--mask", "mask.png", "--effort", "fast")


def save(name, values):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.asarray(values, np.uint8)).save(name)


def flat(*names, level=50):
    for name in names:
        save(name, np.full((12, 16), level))


def read(name):
    with Image.open(name) as image:
        return np.asarray(image)


def files_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def statuses(ran):
    return [file["status"] for file in ran.json["files"]]


@pytest.fixture(autouse=True)
def mask(run):
    save("mask.png", 255 * np.eye(12, 16))


def test_folder_structure_names_and_formats_are_kept(run):
    flat("in/a.png", "in/deep/b.tif", "in/.hidden.png")
    for _ in range(2):  # the second run must not read the first one's outputs
        ran = run(*FILL, "in", "-o", "in/new/out")
        assert files_in("in/new/out") == ["a.png", "deep/b.tif"]
        assert (ran.out, ran.err) == ("", "")


def test_one_image_goes_to_a_file_or_into_a_folder(run):
    flat("a.png")
    Path("there").mkdir()
    for output in ("b.tif", "new/", "there", "c.h5"):
        run(*FILL, "a.png", "-o", output)
    run(*FILL, "c.h5", "-o", "new/", "--format", "bmp")
    assert files_in(".") == ["a.png", "b.tif", "c.h5", "mask.png", "new/a.png", "new/c.bmp", "there/a.png"]
    assert_array_equal(read("new/c.bmp"), read("a.png"))


def test_an_empty_folder_is_no_error(run):
    Path("in").mkdir()
    assert run(*FILL, "in", "-o", "out", "--json").json["files"] == []


@pytest.mark.parametrize("suffix", ["png", "jpg"])  # found out by the header, and only by decoding
def test_one_bad_file_does_not_stop_the_rest(run, suffix):
    names = [f"in/{number}.{suffix}" for number in range(5)]
    for name in names:
        save(name, np.random.default_rng(0).integers(0, 255, (12, 16)))
    Path(names[2]).write_bytes(Path(names[2]).read_bytes()[:-40])
    ran = run(*FILL, "in", "-o", "out", "--json", code=3)
    assert files_in("out") == ["0.png", "1.png", "3.png", "4.png"]
    assert statuses(ran) == ["written", "written", "failed", "written", "written"]
    assert ran.err == f"sparsecli: {ran.json['files'][2]['error']}\n"
    assert names[2] in ran.err
    assert [ran.json[key] for key in ("images", "written", "failed", "missing_pixels")] == [5, 4, 1, 48]
    run(*FILL, names[2], "-o", "alone.png", code=1)


def test_all_headers_are_checked_before_any_work(run, monkeypatch):
    events = []
    monkeypatch.setattr(batch_report, "tell", events.append)
    monkeypatch.setattr(InpaintJob, "run", lambda *_: 1 / 0)
    flat("in/a.png")
    save("in/b.png", np.zeros((30, 30)))
    run(*FILL, "in", "-o", "out", "--max-pixels", 200, code=3)
    assert "--max-pixels" in events[0]
    assert events[1].startswith("in/a.png: ZeroDivisionError")


def test_inputs_of_one_name_both_survive(run):
    flat("monday/a.png", level=1)
    flat("tuesday/a.png", level=2)
    run(*FILL, "monday/a.png", "tuesday/a.png", "-o", "out")
    assert [read(f"out/{day}/a.png").max() for day in ("monday", "tuesday")] == [1, 2]


@pytest.mark.parametrize(
    "arguments",
    [
        ("in/a.png", "-o", "in/../in/a.png"),
        ("in", "-o", "in"),
        ("in", "-o", "link"),
        ("in/a.png", "-o", "mask.png"),
        ("in/a.png", "-o", "clean", "--reference", "clean"),
    ],
)
def test_an_output_never_replaces_an_input(run, arguments):
    flat("in/a.png", "in/b.png", "clean/a.png")
    Path("link").symlink_to("in")
    before = {name: Path(name).stat().st_ino for name in files_in(".")}
    assert "is also an input" in run(*FILL, *arguments, code=2).err
    assert {name: Path(name).stat().st_ino for name in files_in(".")} == before


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("a.png", "-o", "nowhere/b.png"), 1, "folder does not exist"),
        (("a.png", "b.png", "-o", "c.png"), 2, "need a folder"),
        (("a.png", "b.png", "-o", "notes"), 1, "cannot be made a folder"),
        (("a.png", "-o", "c.png", "--format", "tiff"), 2, "--format"),
        (("a.png", "-o", "out/", "--format", "doc"), 2, "--format"),
        (("a.png", "-o", "c"), 2, "no image format"),
        (("a.png", "-o", "theirs.h5"), 1, "did not write"),
        (("gone.png", "-o", "out/"), 1, "no such file"),
        (("a.png", "-o", "c.png", "--reference", "gone"), 1, "no such file"),
    ],
)
def test_refusals_create_nothing(run, arguments, code, message):
    flat("a.png", "b.png")
    Path("notes").touch()
    h5py.File("theirs.h5", "w").close()
    before = sorted(Path().iterdir())
    assert message in run(*FILL, *arguments, code=code).err
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("changed", "redone"), [(None, 0), ("in/a.png", 1), ("mask.png", 2), ("atoms.npy", 2)]
)
def test_skip_existing_looks_at_the_image_the_mask_and_the_dictionary(run, changed, redone):
    flat("in/a.png", "in/b.png", "out/a.png", "out/b.png")
    np.save("atoms.npy", np.eye(16))
    for name in files_in("."):
        os.utime(name, (0, 300 if name == changed else 200 if name.startswith("out") else 100))
    ran = run(
        "inpaint", "in", "--mask", "mask.png", "-d", "atoms.npy", "-o", "out", "--skip-existing", "--json"
    )
    assert statuses(ran) == ["written"] * redone + ["skipped"] * (2 - redone)
    assert (Path("out/b.png").stat().st_mtime == 200) == (redone < 2)


def test_references_are_matched_by_stem(run):
    flat("in/a.png", "in/sub/a.png", "in/b.png", "in/c.png", "clean/sub/a.png")
    flat("clean/a.tif", level=55)
    save("clean/b.png", np.zeros((5, 5)))
    ran = run(*FILL, "in", "-o", "out", "--reference", "clean", "--json", code=3)
    near, other_size, unmatched, equal = ran.json["files"]
    assert near["psnr"] == pytest.approx(20 * np.log10(255 / 5))
    assert (equal["psnr"], equal["ssim"]) == (None, pytest.approx(1))
    assert "clean/b.png: is 5x5 grey" in other_size["error"]
    assert "no reference" in unmatched["error"]
    assert "b.png: PSNR 34.15 dB" in run(*FILL, "in/a.png", "-o", "b.png", "--reference", "clean/a.tif").out


@pytest.mark.filterwarnings("ignore:Setting `dashboard`")
def test_where_an_image_is_computed_does_not_change_it(run, monkeypatch):
    for number in range(4):
        save(f"in/{number}.png", np.random.default_rng(number).integers(0, 255, (12, 16)))
    run(*FILL, "in", "-o", "spread", "--threads", 3)
    run(*FILL, "in", "-o", "cluster", "--threads", 1, "--scheduler", "local")
    monkeypatch.setattr(batch, "SMALL_PIXELS", 0)
    monkeypatch.setattr(batch, "UNWRITTEN_PIXELS", 0)
    run(*FILL, "in", "-o", "in-turn", "--threads", 1)
    for name in files_in("in"):
        assert len({Path(folder, name).read_bytes() for folder in ("spread", "cluster", "in-turn")}) == 1
