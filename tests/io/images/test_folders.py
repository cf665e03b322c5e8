from pathlib import Path

import pytest

from sparsecli.errors import InputError, UsageError
from sparsecli.io.images import find_images, output_paths


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def names_in(inputs, leave_out=None):
    return [image.name for image in find_images(inputs, leave_out)]


def test_a_folder_is_read_recursively_and_sorted(tmp_path):
    touch(tmp_path, "b.PNG", "a/z.tif", ".hidden.png", ".cache/c.png", "notes.txt", "out/b.png", "codes.h5")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert names_in([tmp_path], tmp_path / "out") == ["a/z.tif", "b.PNG"]


def test_an_empty_folder_holds_no_images(tmp_path):
    assert names_in([tmp_path]) == []


def test_inputs_of_one_name_are_told_apart_by_their_folders(tmp_path):
    touch(tmp_path, "monday/a.png", "tuesday/a.png")
    inputs = [tmp_path / "monday/a.png", tmp_path / "tuesday", tmp_path / "monday/a.png"]
    assert names_in(inputs) == ["monday/a.png", "tuesday/a.png"]


@pytest.mark.parametrize(
    ("names", "format", "lossless", "expected"),
    [
        (["a.JPG", "b/c.tiff", "d.psd"], None, False, ["a.JPG", "b/c.tiff", "d.tif"]),
        (["a.jpg", "a.png", "a-2.png", "b.tif"], None, True, ["a-3.png", "a.png", "a-2.png", "b.tif"]),
        (["a.png", "b.tiff"], "TIF", False, ["a.tif", "b.tiff"]),
        (["a.jpg"], "jpeg", True, ["a.jpg"]),
    ],
)
def test_every_output_has_a_name_of_its_own(names, format, lossless, expected):
    assert output_paths(names, Path("out"), format, lossless) == [Path("out", name) for name in expected]


def test_names_stay_inside_the_folder_and_formats_must_be_known():
    with pytest.raises(InputError, match="inside the output folder"):
        output_paths(["../a.png"], Path("out"), None)
    with pytest.raises(UsageError, match="--format: 'doc'"):
        output_paths(["a.png"], Path("out"), "doc")
