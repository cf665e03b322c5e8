import struct
import zlib

import h5py
import numpy as np
import pytest
import tifffile
from PIL import Image

from sparsecli.errors import InputError, UsageError
from sparsecli.imaging.plane import split_samples
from sparsecli.io.images import kind_of, open_image, write_image


def read_all(path, max_pixels=1e9):
    image = open_image(path, max_pixels)
    return [image.read(page) for page in range(len(image.kind.pages))]


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif", ".h5", ".bmp", ".webp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
def test_a_truncated_file_gets_one_line(tmp_path, noise, capfd, suffix, share):
    path, plane = tmp_path / f"cut{suffix}", split_samples(noise((60, 60, 3)))
    write_image(path, kind_of(plane), [plane])
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"^[^\n]*cut\{suffix}[^\n]*$"):
        read_all(path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("options", [{"imagej": True}, {"ome": True}, {"metadata": None}, {}])
def test_a_truncated_stack_loses_no_page_quietly(tmp_path, noise, options):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, noise((6, 30, 30)), **options)
    whole = path.read_bytes()
    for length in range(100, 6 * 900, 700):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError):
            read_all(path)


def test_size_limits_are_checked_from_the_header(tmp_path):
    path = tmp_path / "a.png"
    Image.new("L", (10, 10)).save(path)
    with pytest.raises(InputError, match=r"10x10 .* 99; raise --max-pixels"):
        open_image(path, 99)
    data = bytearray(path.read_bytes())
    data[16:24] = struct.pack(">II", 2**30, 2**30)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    path.write_bytes(data)
    with pytest.raises(InputError, match="GB of memory"):
        open_image(path, 1e30)


@pytest.mark.parametrize(
    ("name", "dtype", "samples", "message"),
    [
        ("a.jpg", "uint16", 1, "JPEG cannot hold uint16 grey pixels; write PNG"),
        ("a.jpg", "uint8", 4, "JPEG cannot hold transparency; write PNG"),
        ("a.png", "float32", 3, "PNG cannot hold float32 colour pixels; write TIFF"),
        ("a.txt", "uint8", 1, "names no image format"),
    ],
)
def test_a_format_that_cannot_hold_the_image_names_one_that_can(tmp_path, name, dtype, samples, message):
    plane = split_samples(np.zeros((4, 5, samples), dtype))
    with pytest.raises((InputError, UsageError), match=message):
        write_image(tmp_path / name, kind_of(plane), [plane])
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", [".png", ".tif", ".h5"])
def test_a_failure_while_computing_leaves_the_old_output(tmp_path, suffix):
    def planes():
        raise InputError("no plane")
        yield

    path = tmp_path / f"a{suffix}"
    path.write_bytes(b"old")
    with pytest.raises(InputError, match=r"^no plane$"):
        write_image(path, kind_of(split_samples(np.zeros((4, 5), np.uint8))), planes())
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


def test_hdf5_without_usable_pixels(tmp_path):
    with h5py.File(tmp_path / "none.h5", "w") as file:
        file["other"] = np.zeros((5, 5))
    with h5py.File(tmp_path / "newer.h5", "w") as file:
        file.attrs.update(format="sparsecli", format_version=99)
    with h5py.File(tmp_path / "virtual.h5", "w") as file:
        layout = h5py.VirtualLayout((5, 5), "f4")
        layout[:] = h5py.VirtualSource("gone.h5", "pixels", (5, 5))
        file.create_virtual_dataset("pixels", layout)
    for name, message in [("none", "no dataset /pixels"), ("newer", "version 99"), ("virtual", "gone.h5")]:
        with pytest.raises(InputError, match=message):
            read_all(tmp_path / f"{name}.h5")
