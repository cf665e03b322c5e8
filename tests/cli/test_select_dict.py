import numpy as np
import pytest

import sparsecli
from sparsecli.core.bases import built_in_atoms


@pytest.mark.parametrize(("folder", "width"), [("grey", 25), ("colour", 75)])
def test_a_selected_dictionary_serves_the_other_commands(run, samples, folder, width):
    images = samples / folder
    selected = run(
        "select-dict", images, "-o", "d.h5", "--patch-size", 5, "--atoms", 30, "--count", 500, "--json"
    )
    assert (selected.json["signals"], selected.json["features"]) == (500, width)
    coded = run("encode", images, "-d", "d.h5", "-o", "c.h5", "--json").json
    assert coded["relative_error"] == pytest.approx(selected.json["relative_error"], rel=0.25)
    names = run("inspect", "d.h5", "--json").json["atom_names"]
    atoms, known = built_in_atoms("rich", (5, 5, width // 25))
    stored = sparsecli.read_result("d.h5").atoms
    np.testing.assert_allclose(stored, atoms[[known.index(name) for name in names]], atol=1e-6)
    learning = ("--init", "d.h5", "--iterations", 1, "--count", 500, "--json")
    assert run("learn-dict", images, "-o", "l.h5", *learning).json["atoms"] == 30
    again = run(
        "select-dict",
        images,
        "-o",
        "e.h5",
        "--ground-set",
        "d.h5",
        "--atoms",
        8,
        "--online",
        "--batch-size",
        500,
        "--json",
    )
    assert again.json["candidates"] == 30
    assert set(sparsecli.read_result("e.h5").atom_names) < set(names)


def test_the_stored_coder_keeps_the_shared_budget(run, planted):
    np.save("signals.npy", planted(width=12)[0])
    run("select-dict", "signals.npy", "-o", "d.h5", "--atoms", 10, "--average-sparsity", 2.5)
    assert run("encode", "signals.npy", "-d", "d.h5", "-o", "c.h5", "--json").json["mean_nonzeros"] == 2.5


def test_patch_size_makes_a_square_width_one_dimensional(run, planted):
    np.save("signals.npy", planted()[0])
    run("select-dict", "signals.npy", "-o", "d.h5", "--atoms", 10, "--patch-size", 16)
    assert sparsecli.read_result("d.h5").patch_shape == (1, 16, 1)


def test_the_ground_set_is_never_overwritten(run, planted, tmp_path):
    np.save("signals.npy", planted()[0])
    run("select-dict", "signals.npy", "-o", "d.h5", "--atoms", 10)
    before = (tmp_path / "d.h5").read_bytes()
    run("select-dict", "signals.npy", "-o", "d.h5", "--ground-set", "d.h5", code=2)
    assert (tmp_path / "d.h5").read_bytes() == before
