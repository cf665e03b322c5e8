"""A damaged result file gives one clear line, or a result if the damage does no harm. It never crashes."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import sparsecli
from sparsecli.cli.main import main

READERS = [
    "decode bad.h5 -o out.h5",
    "encode x.npy -d bad.h5 -o out.h5",
    "export bad.h5 --what codes -o out.mtx",
    "inspect bad.h5",
]
SEEDS = 16
PATHS = ["atoms", "codes/data", "codes/indices", "codes/indptr", "means", "residual_norms", "status"]


@pytest.fixture(autouse=True)
def good(run, planted):
    signals, atoms, _ = planted(count=30, dtype=np.float32)
    np.save("x.npy", signals)
    sparsecli.write_result("good.h5", sparsecli.encode(signals, atoms, sparsity=3, center=True))
    shutil.copy("good.h5", "bad.h5")


@pytest.fixture
def read(monkeypatch, capfd):
    def read(line):
        monkeypatch.setattr("sys.argv", ["sparsecli", *line.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        error, outputs = capfd.readouterr().err, list(Path().glob("out.*"))
        if ending.value.code:
            assert error.count("\n") == 1 and "unexpected" not in error and not outputs, (line, error)
        for output in outputs:
            output.unlink()
        return error if ending.value.code else None

    return read


@pytest.mark.parametrize("line", READERS)
def test_a_truncated_file_is_refused(line, read):
    data = Path("good.h5").read_bytes()
    for length in (0, 7, 500, len(data) // 2, len(data) - 1):
        Path("bad.h5").write_bytes(data[:length])
        assert "bad.h5" in read(line)


@pytest.mark.parametrize(
    ("path", "place", "value"),
    [("indices", 5, 32), ("indices", 5, -1), ("indptr", 3, 80), ("indptr", -1, 2**31 - 1), ("indptr", 0, -3)],
)
def test_indices_out_of_range_are_refused(path, place, value, read):
    with h5py.File("bad.h5", "r+") as file:
        file["codes"][path][place] = value
    for line in READERS[:1] + READERS[2:]:
        assert "damaged" in read(line)


@pytest.mark.parametrize("line", [*READERS, "learn-dict bad.h5 --dataset atoms -o out.h5"])
def test_an_absurd_header_is_refused_before_anything_is_allocated(line, read):
    with h5py.File("bad.h5", "r+") as file:
        del file["atoms"]
        file.create_dataset("atoms", (10**12, 16), np.float32, chunks=(1, 16))
        file["codes"].attrs["shape"] = (30, 10**12)
    assert "bad.h5" in read(line)


def spoil_an_array(file, random):
    path = random.choice(PATHS)
    values = file.pop(path)[()]
    spoiled = [
        values[:-1],
        values[:0],
        values[None],
        values.flat[0],
        values.T,
        values.astype("S4"),
        values.astype(complex),
        values.astype(np.uint64),
        values.astype(np.float16),
        np.full(values.shape, np.nan),
        random.permutation(values),
        random.integers(-(2**62), 2**62, values.shape),
        h5py.SoftLink("/codes"),
        h5py.Empty("f4"),
        None,
    ][random.integers(15)]
    if spoiled is not None:
        file[path] = spoiled


def spoil_an_attribute(file, random):
    odd = [-1, 0, 1.5, 10**18, "", "text", [], [3], [30, -32], [1, 2, 3], [[1]], True, None, {"a": 1}]
    value, settings = odd[random.integers(len(odd))], json.loads(file.attrs["settings"])
    holder = [settings, settings["coder"], file.attrs, file["codes"].attrs][random.integers(4)]
    name = random.choice([*holder, "patch_shape", "l1"])
    is_json = isinstance(holder, dict) or name in ("settings", "summary") or value in (None, {"a": 1})
    holder[name] = json.dumps(value) if is_json and not isinstance(holder, dict) else value
    if isinstance(holder, dict):
        file.attrs["settings"] = json.dumps(settings)


@pytest.mark.parametrize("spoil", [spoil_an_array, spoil_an_attribute])
def test_inconsistent_files(spoil, read):
    refusals = 0
    for seed in range(SEEDS):
        shutil.copy("good.h5", "bad.h5")
        with h5py.File("bad.h5", "r+") as file:
            spoil(file, np.random.default_rng(seed))
        refusals += sum(read(line) is not None for line in READERS)
    assert refusals >= SEEDS / 2
