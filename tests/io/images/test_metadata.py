"""An image comes back as the kind it was."""

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, JpegImagePlugin

from sparsecli.errors import InputError
from sparsecli.io.images import ImageKind, open_image

MAKE, EXIF_DIRECTORY, ISO = 271, 34665, 34855


@pytest.mark.parametrize("route", [[".jpg"], [".png"], [".tif"], [".tif", ".png", ".h5", ".jpg"]])
def test_profile_resolution_and_exif_are_kept(tmp_path, noise, copy, profile, route):
    path, exif = tmp_path / "a.jpg", Image.Exif()
    exif[MAKE], exif[EXIF_DIRECTORY] = "Camera", {ISO: 3200}
    Image.fromarray(noise((8, 9, 3))).save(path, exif=exif, icc_profile=profile, dpi=(300, 150))
    for suffix in route:
        path = copy(path, suffix)
    with Image.open(path) as image:
        assert image.info["icc_profile"] == profile
        assert [float(value) for value in image.info["dpi"]] == pytest.approx([300, 150], abs=0.02)
        assert image.getexif()[MAKE] == "Camera"
        assert image.getexif().get_ifd(EXIF_DIRECTORY)[ISO] == 3200


def test_jpeg_is_written_at_quality_95_without_subsampling(tmp_path, noise, copy):
    picture = Image.fromarray(noise((16, 16, 3)))
    picture.save(tmp_path / "a.jpg", quality=50)
    picture.save(tmp_path / "b.jpg", quality=95)
    with Image.open(copy(tmp_path / "a.jpg")) as written, Image.open(tmp_path / "b.jpg") as expected:
        assert JpegImagePlugin.get_sampling(written) == 0
        assert written.quantization == expected.quantization


@pytest.mark.parametrize("route", [[".tif"], [".h5", ".tif"]])
def test_three_grey_pages_stay_three_pages(tmp_path, noise, copy, route):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, pages := noise((3, 5, 3)), photometric="minisblack", metadata=None)
    for suffix in route:
        path = copy(path, suffix)
    with tifffile.TiffFile(path) as tiff:
        assert_array_equal([page.asarray() for page in tiff.pages], pages)


def test_pages_of_different_kinds_are_all_kept(tmp_path, noise, copy):
    pages = [noise((5, 6)), noise((8, 9, 3), "uint16"), noise((5, 6), "float32")]
    for page in pages:
        tifffile.imwrite(tmp_path / "a.tif", page, append=True)
    with tifffile.TiffFile(copy(tmp_path / "a.tif")) as tiff:
        for written, page in zip(tiff.pages, pages, strict=True):
            assert_array_equal(written.asarray(), page, strict=True)


@pytest.mark.parametrize("options", [{}, {"truncate": True}, {"byteorder": ">"}, {"compression": "zlib"}])
def test_an_imagej_stack_keeps_its_axes_and_spacing(tmp_path, noise, copy, options):
    path, stack, labels = tmp_path / "a.tif", noise((2, 3, 5, 6), "uint16"), list("abcdef")
    metadata = {"axes": "ZCYX", "spacing": 2.5, "unit": "um", "Labels": labels}
    tifffile.imwrite(path, stack, imagej=True, resolution=(4, 4), metadata=metadata, **options)
    assert [page.channel for page in open_image(path, 1e9).kind.pages] == [0, 1, 2, 0, 1, 2]
    with tifffile.TiffFile(copy(path)) as tiff:
        assert_array_equal(tiff.asarray(), stack)
        assert tiff.series[0].axes == "ZCYX"
        assert tiff.series[0].dataoffset is not None  # ImageJ reads only contiguous stacks
        assert [tiff.imagej_metadata[key] for key in ("spacing", "unit", "Labels")] == [2.5, "um", labels]
        assert tiff.pages.first.resolution == (4, 4)


@pytest.mark.parametrize("is_ome", [True, False])
def test_ome_and_tifffile_stacks_keep_their_axes(tmp_path, noise, copy, is_ome):
    path, stack = tmp_path / "a.tif", noise((2, 5, 6, 7), "uint16")
    tifffile.imwrite(path, stack, ome=is_ome, metadata={"axes": "CTYX", "PhysicalSizeX": 0.25})
    assert [page.channel for page in open_image(path, 1e9).kind.pages] == [0] * 5 + [1] * 5
    with tifffile.TiffFile(copy(path)) as tiff:
        assert_array_equal(tiff.asarray(), stack)
        assert (tiff.series[0].axes, tiff.is_ome) == ("CTYX", is_ome)
        assert "0.25" in tiff.pages.first.description


def test_a_microscopes_lookup_table_leaves_the_values_alone(tmp_path, noise, copy):
    table = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", values := noise((5, 6)), imagej=True, colormap=table)
    with tifffile.TiffFile(copy(tmp_path / "a.tif")) as tiff:
        assert_array_equal(tiff.asarray(), values)
        assert_array_equal(tiff.pages.first.colormap, table)


def test_a_kind_survives_json_and_damage_is_refused(tmp_path, noise):
    tifffile.imwrite(tmp_path / "a.tif", noise((40, 2, 5, 6)), imagej=True, metadata={"axes": "ZCYX"})
    kind = open_image(tmp_path / "a.tif", 1e9).kind
    text = kind.to_json()
    assert ImageKind.from_json(text) == kind
    for old, new in [
        ('"repeats":40', '"repeats":4000000000'),
        ("uint8", "object"),
        (":5,", ':"5",'),
        ("{", ""),
    ]:
        with pytest.raises(InputError, match="damaged"):
            ImageKind.from_json(text.replace(old, new))
