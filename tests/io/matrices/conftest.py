import pickle

import h5py
import numpy as np
import pytest

from sparsecli.core.arrays import dense
from sparsecli.errors import InputError
from sparsecli.io.matrices import open_matrix


@pytest.fixture
def write_hdf5(tmp_path):
    """Write arrays by path, then attributes by path."""

    def write(arrays, attributes=None, name="data.h5", **options):
        with h5py.File(tmp_path / name, "w", **options) as file:
            for key, values in arrays.items():
                file[key] = values
            for key, values in (attributes or {}).items():
                file[key].attrs.update(values)
        return tmp_path / name

    return write


@pytest.fixture
def assert_holds():
    """The source and its pickled copy give `expected`, whole, in pieces and by position."""

    def check(source, expected):
        expected = np.asarray(expected)
        assert (source.count, source.width) == expected.shape
        for each in (source, pickle.loads(pickle.dumps(source))):
            assert each.read(0, each.count).dtype == each.dtype
            for step in (3, each.count):
                pieces = [dense(each.read(start, start + step)) for start in range(0, each.count, step)]
                np.testing.assert_array_equal(np.concatenate(pieces), expected)
            np.testing.assert_array_equal(dense(each.take(np.arange(0, each.count, 2))), expected[::2])

    return check


@pytest.fixture
def assert_refused():
    """Opening and reading fails with one line that names the file and matches `pattern`."""

    def check(path, pattern, **options):
        with pytest.raises(InputError, match=pattern) as caught:
            source = open_matrix(path, **options)
            source.read(0, source.count)
        assert path.name in str(caught.value)
        assert "\n" not in str(caught.value)

    return check
