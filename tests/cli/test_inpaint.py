from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageCms, ImageOps

import sparsecli


def save(name, values):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.uint8(values)).save(name)


def read(name):
    with Image.open(name) as image:
        return np.asarray(ImageOps.exif_transpose(image))


def spot(top, left):
    return np.pad(np.full((3, 4), 255), ((top, 17 - top), (left, 26 - left)))


def test_the_sample_is_mended(run, samples):
    damaged, mask = samples / "damaged.png", samples / "mask.png"
    ran = run(
        "inpaint",
        damaged,
        "--mask",
        mask,
        "-o",
        "a.png",
        "--reference",
        samples / "colour/chelsea.png",
        "--json",
    )
    known = read(mask) < 128
    assert ran.json["psnr"] > 39.5
    assert ran.json["missing_pixels"] == (~known).sum()
    assert_array_equal(read("a.png")[known], read(damaged)[known])


def test_masks_in_a_folder_are_matched_by_stem(run):
    for name, place in [("a", (2, 2)), ("sub/a", (9, 9)), ("b", (5, 20))]:
        save(f"in/{name}.bmp", np.maximum(spot(*place), 70))
        save(f"in/masks/{name}.png", 255 - spot(*place))
    ran = run(
        "inpaint", "in", "--mask", "in/masks", "--mask-marks", "dark", "--grow-mask", 1, "-o", "out", "--json"
    )
    assert [file["missing_pixels"] for file in ran.json["files"]] == [30, 30, 30]
    assert all((read(file["output"]) == 70).all() for file in ran.json["files"])


def test_a_turned_jpeg_comes_out_as_png_with_its_known_pixels_and_profile(run):
    exif, profile = Image.Exif(), ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif[274] = 6
    stored = np.rot90(np.dstack([np.maximum(spot(2, 3), 70)] * 3)).astype(np.uint8)
    Image.fromarray(stored).save("a.jpg", exif=exif, icc_profile=profile, quality=98)
    save("mask.png", spot(2, 3))
    run("inpaint", "a.jpg", "--mask", "mask.png", "-o", "out/")
    known = spot(2, 3) == 0
    assert_array_equal(read("out/a.png")[known], read("a.jpg")[known])
    assert read("out/a.png").max() < 80
    with Image.open("out/a.png") as image:
        assert image.info["icc_profile"] == profile
    for more in (["--format", "jpeg"], ["--sigma", 3]):
        ran = run("inpaint", "a.jpg", "--mask", "mask.png", "-o", "out/", "--json", *more)
        assert ran.json["files"][0]["output"] == "out/a.jpg"


def test_an_empty_mask_changes_nothing(run):
    tifffile.imwrite("a.tif", values := np.tile(np.uint16([1000, 1001, 1002]), (20, 30, 1)))
    save("mask.png", np.zeros((20, 30)))
    run("inpaint", "a.tif", "--mask", "mask.png", "-o", "b.png")
    run("inpaint", "b.png", "--mask", "mask.png", "-o", "c.tif")
    assert_array_equal(tifffile.imread("c.tif"), values, strict=True)


def test_nan_in_a_microscope_stack(run):
    stack = np.random.default_rng(0).random((2, 3, 20, 30), np.float32)
    stack[1, 0, 4, 5:8] = np.nan
    tifffile.imwrite("a.tif", stack, imagej=True, metadata={"axes": "ZCYX", "spacing": 2.5})
    assert run("inpaint", "a.tif", "--missing", "nan", "-o", "b.tif", "--json").json["missing_pixels"] == 3
    with tifffile.TiffFile("b.tif") as tiff:
        assert_array_equal(tiff.asarray(), sparsecli.inpaint(stack, missing="nan"), strict=True)
        assert (tiff.series[0].axes, tiff.imagej_metadata["spacing"]) == ("ZCYX", 2.5)
    save("mask.png", spot(0, 0))
    assert (
        "page 3, row 4, column 5" in run("inpaint", "a.tif", "--mask", "mask.png", "-o", "c.tif", code=1).err
    )
    assert not Path("c.tif").exists()


def test_an_images_own_transparency_is_its_mask(run):
    save("a.png", np.dstack([np.maximum(spot(2, 3), 70), 255 - spot(2, 3)]))
    run("inpaint", "a.png", "-o", "b.png")
    assert (read("b.png") == (70, 255)).all()


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("--mask", "small.png"), 1, "small.png: the mask is 5x4 but a.png is 30x20"),
        (("--mask", "white.png"), 1, "white.png: the mask covers everything"),
        (("--mask", "masks"), 1, "the mask masks/a.png covers all"),
        (("--mask", "pages.tif"), 1, "pages.tif: the mask has 2 pages"),
        (("--mask", "gone.png"), 1, "gone.png: no such file"),
        (("--mask-marks", "dark"), 2, "applies to a --mask"),
        ((), 2, "give --mask or --missing nan"),
    ],
)
def test_a_mask_that_cannot_be_used_is_refused_by_name(run, arguments, code, message):
    save("a.png", spot(1, 1))
    save("small.png", np.eye(4, 5))
    save("white.png", np.full((20, 30), 255))
    save("masks/a.png", np.full((20, 30), 255))
    tifffile.imwrite("pages.tif", np.uint8([spot(1, 1)] * 2), photometric="minisblack")
    assert message in run("inpaint", "a.png", "-o", "b.png", *arguments, code=code).err
    assert not Path("b.png").exists()
