import gzip
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest

import sparsecli
from sparsecli.core.parallel import working
from sparsecli.core.signals import Signals
from sparsecli.errors import InputError
from sparsecli.io.matrices import hdf5_chunks, hdf5_slabs, open_matrix
from sparsecli.settings.signals import Preparing


@pytest.fixture(autouse=True)
def small_limits(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(hdf5_slabs, "LEAST_INFLATED", 0)
    monkeypatch.setattr("sparsecli.core.parallel.BLOCK_VALUES", 300)
    for module in (hdf5_chunks, hdf5_slabs):
        monkeypatch.setattr(module, "BAND_BYTES", 5000)


@pytest.mark.parametrize("chunks", [(40, 4, 3), (190, 2, 1), (7, 5, 6)])
@pytest.mark.parametrize("filters", [{}, {"compression": "lzf"}, {"compression": 1, "shuffle": True}])
@pytest.mark.parametrize("signals_in", ["rows", "columns"])
def test_chunks_of_any_shape_give_the_values(chunks, filters, signals_in):
    values = np.random.default_rng(0).integers(-999, 999, (301, 5, 7)).astype(">i4")
    values[190:] = 7
    with h5py.File("x.h5", "w") as file:
        dataset = file.create_dataset("x", values.shape, values.dtype, chunks=chunks, fillvalue=7, **filters)
        dataset[:190] = values[:190]  # the later chunks are not stored
    source = open_matrix("x.h5", signals_in=signals_in)
    wanted = (values if signals_in == "rows" else np.moveaxis(values, -1, 0)).reshape(source.count, -1)
    for start, stop in ((0, 301), (3, 5), (2, 260)):
        np.testing.assert_array_equal(source.read(start, stop), wanted[start:stop])


@pytest.mark.parametrize("chunks", [(100, 3), (500, 1)])
def test_a_random_sample_decodes_each_chunk_once(chunks, monkeypatch):
    values, decoded = np.arange(10_000, dtype=np.float32).reshape(-1, 10), []
    with h5py.File("x.h5", "w") as file:
        count = file.create_dataset("x", data=values, chunks=chunks, compression=1).id.get_num_chunks()
    inflated = hdf5_chunks.ChunkedSlabs._inflated
    monkeypatch.setattr(
        hdf5_chunks.ChunkedSlabs, "_inflated", lambda *call: decoded.append(call[-1]) or inflated(*call)
    )
    with working(3):
        sample = Signals(open_matrix("x.h5"), Preparing()).sample(300, np.random.default_rng(0)).values
    np.testing.assert_array_equal(sample, values[sample[:, 0].astype(int) // 10])
    assert list(Counter(decoded).values()) == [1] * count


def test_a_damaged_chunk_is_an_error():
    with h5py.File("x.h5", "w") as file:
        dataset = file.create_dataset("x", data=np.eye(20), chunks=(10, 10), compression=1)
        dataset.id.write_direct_chunk((10, 0), dataset.id.read_direct_chunk((10, 0))[1][:-1] + b"?")
    with pytest.raises(InputError, match="damaged"):
        open_matrix("x.h5").read(0, 20)


def test_a_market_file_cut_within_its_last_number_is_refused():
    text = b"%%MatrixMarket matrix coordinate real general\n2 2 1\n1 2 125"
    Path("x.mtx").write_bytes(text[:-1])
    with pytest.raises(InputError, match="ends in mid-line"):
        open_matrix("x.mtx")
    Path("x.mtx.gz").write_bytes(gzip.compress(text))
    assert open_matrix("x.mtx.gz").read(0, 2)[0, 1] == 125


def test_the_columns_of_a_result_share_its_names():
    arrays = {"signals": np.eye(2), "means": np.ones(2), "signal_names": ["a", "b"]}
    sparsecli.write_result("x.h5", sparsecli.Result("patches", {}, arrays))
    result = sparsecli.read_result("x.h5")
    assert result.column("means").signal_names == ["a", "b"]
    assert result.column("means").signal_names is result.column("signals").signal_names


@pytest.mark.parametrize(("written", "user_block"), [(5000, 0), (3000, 0), (5000, 512)])
def test_a_vector_in_plain_chunks_that_are_out_of_order(tmp_path, written, user_block):
    values = np.arange(5000.0) * (np.arange(5000) < written)
    with h5py.File(tmp_path / "x.h5", "w", userblock_size=user_block) as file:
        vector = file.create_dataset("x", (5000,), ">f8", chunks=(600,))
        for start in reversed(range(0, written, 600)):
            vector[start : start + 600] = values[start : start + 600]
    source = open_matrix(tmp_path / "x.h5", signals_in="columns")
    for start, stop in [(0, 5000), (599, 601), (600, 1200), (1234, 4999)]:
        np.testing.assert_array_equal(source.read(start, stop), values[start:stop, None])
