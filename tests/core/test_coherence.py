import numpy as np
import pytest

from sparsecli.core.arrays import unit_rows
from sparsecli.core.coherence import distinct_rows, earlier_coherences


@pytest.mark.parametrize("count", [1, 256, 900])
def test_each_atom_is_compared_with_all_before_it(count):
    atoms = unit_rows(np.random.default_rng(0).standard_normal((count, 6)))
    expected = np.tril(np.abs(atoms @ atoms.T), -1).max(axis=1)
    np.testing.assert_allclose(earlier_coherences(atoms), expected, atol=1e-12)


@pytest.mark.parametrize("width", [8, 200])
def test_repeats_are_found_across_blocks_and_near_copies_are_kept(width):
    atoms = unit_rows(np.random.default_rng(0).standard_normal((1700, width)))
    atoms[1650], atoms[9], atoms[30], atoms[50] = -atoms[4], atoms[1600], 0, atoms[5] + 1e-3 * atoms[6]
    assert set(range(1700)) - set(distinct_rows(unit_rows(atoms))) == {30, 1600, 1650}
