import numpy as np
import pytest
import pywt
from scipy.fft import dctn

from sparsecli import InputError, UsageError
from sparsecli.core.bases import basis_shape, built_in_atoms


def test_dct_is_the_orthonormal_transform_over_pixels_and_colours():
    patch = np.random.default_rng(0).random((5, 6, 3))
    atoms = built_in_atoms("dct", patch.shape)[0]
    np.testing.assert_allclose(atoms @ patch.ravel(), dctn(patch, norm="ortho").ravel(), atol=1e-12)


@pytest.mark.filterwarnings("ignore:Level value")
@pytest.mark.parametrize("name", ["haar", "db4", "coif1", "sym5"])
def test_wavelets_give_the_periodized_transform(name):
    patch = np.random.default_rng(0).random((8, 8))
    expected = pywt.coeffs_to_array(pywt.wavedec2(patch, name, "periodization", 3))[0]
    found = built_in_atoms(name, (8, 8, 1))[0] @ patch.ravel()
    np.testing.assert_allclose(np.sort(found), np.sort(expected.ravel()), atol=1e-9)


def test_the_four_bases_repeat_only_the_constant():
    names = built_in_atoms("dct+haar+db4+coif1", (8, 8, 1))[1]
    assert len(names) == 253
    assert [name for name in names if name.endswith(":0")] == ["dct:0"]


@pytest.mark.parametrize("family", ["haar", "odct", "gabor", "edges", "rich"])
@pytest.mark.parametrize(
    "shape", [(1, 1, 1), (2, 2, 1), (7, 7, 1), (4, 4, 3), (3, 9, 1), (1, 50, 1), (20, 1, 2)]
)
def test_every_family_has_distinct_unit_atoms_that_span_any_shape(family, shape):
    atoms, names = built_in_atoms(family, shape)
    np.testing.assert_allclose(np.linalg.norm(atoms, axis=1), 1)
    assert len(set(names)) == len(atoms)
    assert np.abs(np.triu(atoms @ atoms.T, 1)).max() < 1 - 1e-9
    assert np.linalg.matrix_rank(atoms) == np.prod(shape)


def test_a_name_means_the_same_atom_in_any_union():
    (alone, names), (joined, all_names) = (built_in_atoms(each, (6, 6, 3)) for each in ("edges", "rich"))
    np.testing.assert_array_equal(alone[names.index("edges:200")], joined[all_names.index("edges:200")])


def test_edges_hold_a_step_and_gabor_a_wave_packet():
    down, across = np.indices((8, 8)) - 3.5
    packet = np.exp(-(down**2 + across**2) / 10) * np.sin(across + down)
    for family, picture in [("edges", np.sign(across + 0.4 * down)), ("gabor", packet)]:
        picture = picture.ravel() / np.linalg.norm(picture)
        assert np.abs(built_in_atoms(family, (8, 8, 1))[0] @ picture).max() > 0.93


def test_shapes_of_bare_widths():
    shapes = [basis_shape(width, None, size) for width, size in [(64, None), (60, None), (64, 64), (48, 4)]]
    assert shapes == [(8, 8, 1), (1, 60, 1), (1, 64, 1), (4, 4, 3)]


def test_refusals():
    with pytest.raises(UsageError, match="no built-in family"):
        built_in_atoms("dct+bior2.2", (8, 8, 1))
    with pytest.raises(InputError, match="GB of memory"):
        built_in_atoms("rich", (1000, 1000, 1))
