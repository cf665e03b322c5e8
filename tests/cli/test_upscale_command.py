import numpy as np
import pytest
import tifffile
from PIL import Image

import sparsecli

PAGES = np.random.default_rng(0).integers(0, 4000, (2, 3, 10, 12), np.uint16)


@pytest.fixture
def x3(run, samples):
    summary = run(
        "learn-dict", samples / "colour", "--scale", 3, "--count", 5000, "-o", "x3.h5", "--json"
    ).json
    assert (summary["scale"], summary["atoms"]) == (3, 5)
    return "x3.h5"


def test_the_command_agrees_with_the_function(run, samples, x3, tmp_path):
    image = np.asarray(Image.open(samples / "colour/coffee.png").convert("RGBA"))[:30, :40]
    Image.fromarray(image).save("small.png", dpi=(100, 200))
    assert run("upscale", "small.png", "-d", x3, "-o", "large.png", "--json").json["scale"] == 3
    large = Image.open("large.png")
    np.testing.assert_array_equal(large, sparsecli.upscale(image, sparsecli.read_result(tmp_path / x3)))
    assert large.info["dpi"] == pytest.approx((300, 600), rel=1e-3)


def test_wrong_dictionaries_and_options(run, samples, x3, tmp_path):
    image = samples / "grey/coins.png"
    for words, code, message in [
        (["-d", x3, "--scale", 2], 1, "x3.h5: was learned for --scale 3, not 2"),
        (["-d", samples / "patches.h5"], 1, "patches.h5: is not a dictionary for upscaling"),
        (["-d", image], 1, "coins.png: is not a dictionary for upscaling"),
        (["-d", "dct"], 1, "dct: no such file"),
        (["--scale", 5], 2, "--scale: must be at most 4"),
    ]:
        assert message in run("upscale", image, "-o", "out/", *words, code=code).err
    assert not (tmp_path / "out").exists()
    learn = ["learn-dict", "-o", "bad.h5", "--scale", 2]
    assert "is for images" in run(*learn, samples / "patches.h5", code=2).err
    assert "--patch-size: does not go" in run(*learn, image, "--patch-size", 5, code=2).err
    assert "over the limit" in run(*learn, image, "--max-pixels", 100, code=1).err


def test_other_jobs_refuse_a_coupled_dictionary(run, samples, x3):
    for words in (
        ["encode", "-o", "out.h5", "-d"],
        ["learn-dict", "-o", "out.h5", "--init"],
        ["inpaint", "--mask", samples / "mask.png", "-o", "out.png", "-d"],
    ):
        assert "x3.h5: is a dictionary for upscale" in run(*words, x3, samples / "noisy.png", code=1).err


def test_imagej_calibration_follows(run):
    labels = list("abcdef")
    metadata = {
        "axes": "ZCYX",
        "unit": "um",
        "spacing": 1.5,
        "xorigin": 2.5,
        "Labels": labels,
        "ROI": b"Iout",
    }
    tifffile.imwrite("in.tif", PAGES, imagej=True, resolution=(4, 5), metadata=metadata)
    assert "selection and overlay" in run("upscale", "in.tif", "-o", "out.tif").err
    with tifffile.TiffFile("out.tif") as tiff:
        assert (tiff.series[0].axes, tiff.pages.first.resolution) == ("ZCYX", (8, 10))
        np.testing.assert_array_equal(tiff.asarray(), sparsecli.upscale(PAGES))
        kept = tiff.imagej_metadata
    assert (kept["spacing"], kept["xorigin"], kept["Labels"], "ROI" in kept) == (1.5, 5, labels, False)


def test_ome_calibration_and_shapes_follow(run):
    metadata = {"axes": "ZCYX", "PhysicalSizeX": 0.5, "PhysicalSizeY": 1e-7, "PhysicalSizeZ": 3.0}
    tifffile.imwrite("in.ome.tif", PAGES, photometric="minisblack", metadata=metadata)
    region = '<ROI ID="ROI:1"><Union><Polygon ID="Shape:1" TheZ="1" Points="1,2 3.5,4"/></Union></ROI></OME>'
    tifffile.tiffcomment("in.ome.tif", tifffile.tiffcomment("in.ome.tif").replace("</OME>", region))
    run("upscale", "in.ome.tif", "-o", "out.ome.tif", "--scale", 4)
    with tifffile.TiffFile("out.ome.tif") as tiff:
        assert (tiff.series[0].axes, tiff.asarray().shape) == ("ZCYX", (2, 3, 40, 48))
        assert 'ID="Shape:1" TheZ="1" Points="4,8 14,16"' in tiff.ome_metadata
        pixels = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
    assert [pixels[f"PhysicalSize{axis}"] for axis in "XYZ"] == [0.125, 2.5e-8, 3]
    assert (pixels["SizeX"], pixels["SizeY"], pixels["SizeZ"]) == (48, 40, 2)


@pytest.mark.parametrize(
    ("shape", "larger", "photometric"),
    [
        ((5, 5, 5, 5), (5, 5, 10, 10), "minisblack"),
        ((2, 3, 3, 3), (2, 6, 6, 3), "rgb"),
        ((5, 6, 7, 1), (5, 12, 14, 1), "minisblack"),
    ],
)
def test_a_saved_array_keeps_its_axes(run, shape, larger, photometric):
    tifffile.imwrite("in.tif", np.ones(shape, np.float32), photometric=photometric)
    run("upscale", "in.tif", "-o", "out.tif")
    np.testing.assert_array_equal(tifffile.imread("out.tif"), np.ones(larger, np.float32), strict=True)


def test_exif_follows(run):
    exif = Image.Exif()
    exif.update({271: "Maker", 282: 300.0, 283: 300.0, 296: 2})
    exif.get_ifd(34665).update({40962: 12, 40963: 10, 41486: 1000.5, 34855: 400})
    Image.new("RGB", (12, 10)).save("in.jpg", exif=exif, dpi=(300, 300))
    run("upscale", "in.jpg", "-o", "out.jpg")
    with Image.open("out.jpg") as large:
        kept = large.getexif()
        assert (large.info["dpi"], kept[271], kept[282]) == ((600, 600), "Maker", 600)
        assert kept.get_ifd(34665) == {40962: 24, 40963: 20, 41486: 2001, 34855: 400}
