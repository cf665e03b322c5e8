import numpy as np
import pytest
import tifffile
from PIL import Image


def test_it_reports_the_noise_and_the_quality(run, samples):
    line = "denoise", samples / "noisy.png", "-o", "clean.png", "--effort", "fast", "--json"
    summary = run(*line, "--reference", samples / "grey/camera.png").json
    assert summary["method"] == "nonlocal"
    assert summary["sigma"] == pytest.approx(20, rel=0.1)
    assert summary["noise"][0]["correlation"] == [[0, 0, 0, 0]]
    assert summary["psnr"] > 29.5


def test_a_stack_keeps_its_axes_and_has_a_level_for_each_channel(run):
    sigmas = np.array([5, 20, 80])
    stack = np.random.default_rng(0).normal(1000, sigmas[:, None, None], (2, 3, 48, 48)).astype(np.uint16)
    tifffile.imwrite("stack.tif", stack, imagej=True, metadata={"axes": "ZCYX", "spacing": 0.25})
    summary = run("denoise", "stack.tif", "-o", "out.tif", "--effort", "fast", "--json").json
    assert [each["channel"] for each in summary["noise"]] == [0, 1, 2]
    np.testing.assert_allclose([each["sigma"][0] for each in summary["noise"]], sigmas, rtol=0.08)
    with tifffile.TiffFile("out.tif") as file:
        assert (file.series[0].axes, file.imagej_metadata["spacing"]) == ("ZCYX", 0.25)
        result = file.asarray()
    assert result.dtype == np.uint16
    assert (result.std(axis=(0, 2, 3)) < sigmas / 3).all()


def test_three_grey_pages_stay_three_grey_pages(run):
    pages = np.random.default_rng(0).normal([[[50]], [[100]], [[150]]], 9, (3, 40, 40)).astype(np.uint8)
    tifffile.imwrite("pages.tif", pages, photometric="minisblack")
    run("denoise", "pages.tif", "-o", "out.tif", "--effort", "fast")
    with tifffile.TiffFile("out.tif") as file:
        assert [round(page.asarray().mean(), -1) for page in file.pages] == [50, 100, 150]


@pytest.mark.parametrize(
    ("options", "named"),
    [
        (["--method", "ksvd", "--effort", "normal"], "--effort"),
        (["--method", "nonlocal", "-d", "dct"], "--dictionary"),
        (["--sigma", "-1"], "--sigma"),
    ],
)
def test_options_that_cannot_apply_are_refused(run, tmp_path, options, named):
    Image.new("L", (20, 20)).save("in.png")
    assert named in run("denoise", "in.png", "-o", "out.png", *options, code=2).err
    assert not (tmp_path / "out.png").exists()
