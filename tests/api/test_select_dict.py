import pickle
from itertools import combinations

import numpy as np
import pytest

import sparsecli
from sparsecli import InputError, SparsecliWarning, UsageError
from sparsecli.core import parallel
from sparsecli.core.bases import built_in_atoms
from sparsecli.core.iteration import Journal, journaled_in
from sparsecli.settings.selection import FOUR_BASES, SELECTORS

WAYS = [
    *({"method": method, "sparsity": 3} for method in SELECTORS),
    {"average_sparsity": 2.5},
    {"average_sparsity": 2, "sparsity": 3, "method": "replacement-omp"},
    {"block_size": 7, "sparsity": 3, "max_coherence": 0.5},
    {"online": True, "batch_size": 60, "sparsity": 3},
]


def rows_of(result):
    return [int(name.removeprefix("row:")) for name in result.atom_names]


@pytest.fixture
def problem(planted):
    return planted(count=150, atoms=20, noise=0.1)[:2]


@pytest.mark.parametrize("options", WAYS, ids=str)
def test_scale_precision_threads_and_blocks_change_nothing(problem, monkeypatch, options):
    signals, ground = problem
    signals.setflags(write=False)
    options = {"ground_set": 3 * ground[:12], "atoms": 5, **options}
    first = sparsecli.select_dict(signals, threads=1, **options)
    np.testing.assert_allclose(first.atoms, ground[rows_of(first)])
    for factor in (1e-9, 1e9):
        scaled = sparsecli.select_dict((factor * signals).astype(np.float32), **options)
        assert (scaled.atom_names, scaled.atoms.dtype) == (first.atom_names, np.float32)
        np.testing.assert_allclose(scaled.history[-1], factor**2 * first.history[-1], rtol=1e-4)
    monkeypatch.setattr(parallel, "BLOCK_WORK", 1)
    one, three = (sparsecli.select_dict(signals, threads=threads, **options) for threads in (1, 3))
    assert one.atom_names == three.atom_names == first.atom_names
    np.testing.assert_array_equal(one.history, three.history)


class Resuming(Journal):
    """Keeps a copy after every step, and goes on from those that it is given."""

    def __init__(self, kept=()):
        self.given, self.kept, self.now = list(kept), [], []

    def begin(self):
        self.now.append(self.given.pop(0) if self.given else None)
        return self.now[-1] and pickle.loads(self.now[-1])

    def keep(self, outcome, is_last_chance):
        self.now[-1] = pickle.dumps(outcome)
        self.kept.append(list(self.now))


@pytest.mark.parametrize("options", [*WAYS[:-1], {"online": True}], ids=str)
def test_a_run_resumes_to_the_same_result(problem, options):
    def run(journal):
        with journaled_in(journal):
            return sparsecli.select_dict(problem[0], ground_set=problem[1], atoms=6, **options)

    whole = run(journal := Resuming())
    for kept in (journal.kept[1], journal.kept[-2]):
        resumed = run(Resuming(kept))
        assert resumed.atom_names == whole.atom_names
        np.testing.assert_array_equal(resumed.history, whole.history)


def greedily(worth, count, candidates):
    chosen = []
    for _ in range(count):
        chosen.append(max(set(range(candidates)) - set(chosen), key=lambda atom: worth([*chosen, atom])))
    return chosen


def test_modular_maximises_the_largest_squared_correlations(problem):
    signals, ground = problem
    squares = np.square(signals @ ground.T)
    expected = greedily(lambda atoms: np.sort(squares[:, atoms])[:, -3:].sum(), 9, 20)
    result = sparsecli.select_dict(signals, ground_set=ground, atoms=9, sparsity=3, method="modular")
    assert rows_of(result) == expected


def test_omp_evaluation_takes_the_atom_that_codes_best(problem, tier):
    signals, ground = problem

    def worth(atoms):
        return -sparsecli.encode(signals, ground[atoms], sparsity=min(3, len(atoms)), method="omp").objective

    result = sparsecli.select_dict(signals, ground_set=ground, atoms=11, sparsity=3, method="omp-evaluation")
    assert rows_of(result) == greedily(worth, 11, 20)
    assert result.history[-1] == pytest.approx(-worth(rows_of(result)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_omp_evaluation_takes_no_atom_for_rounding_alone(planted, dtype):
    ground = np.linalg.qr(np.random.default_rng(0).standard_normal((24, 24)))[0]
    signals = (planted(100, 24, 6, sparsity=2)[2] @ ground[:6]).astype(dtype)
    ground = np.concatenate([ground, planted(width=24, atoms=30, seed=1)[1]])
    with pytest.warns(SparsecliWarning, match="stopped at 6 of 10"):
        result = sparsecli.select_dict(
            signals, ground_set=ground, atoms=10, sparsity=2, method="omp-evaluation"
        )
    assert sorted(rows_of(result)) == list(range(6))


@pytest.mark.parametrize("method", ["replacement-greedy", "replacement-omp", "replacement-omp-decay"])
def test_replacement_follows_the_textbook_loop(problem, method):
    signals, ground = problem[0][:12], problem[1]
    coherence = np.abs(np.triu(ground @ ground.T, 1)).max()

    def fit(signal, support):
        weights = np.linalg.lstsq(ground[support].T, signal)[0]
        return signal - weights @ ground[support], weights

    def best_move(signal, support, atom, curvature):
        (residual, weights), moves = fit(signal, support), [(0, support)]
        for kept in combinations(range(len(support)), min(len(support), 1)):
            new = [*(support[place] for place in kept), atom]
            gain = residual @ residual - np.square(fit(signal, new)[0]).sum()
            if method != "replacement-greedy":
                lost = np.square(np.delete(weights, kept)).sum() if kept else 0
                gain = (residual @ ground[atom]) ** 2 / curvature - curvature * lost
            moves.append((gain, new))
        return max(moves)

    chosen, supports = [], [[]] * 12
    for step in range(1, 8):
        curvature = (1 + coherence) / (step**0.5 if "decay" in method else 1)
        offers = {
            atom: [best_move(*pair, atom, curvature) for pair in zip(signals, supports, strict=True)]
            for atom in set(range(20)) - set(chosen)
        }
        chosen.append(max(offers, key=lambda atom: sum(gain for gain, _ in offers[atom])))
        supports = [support for _, support in offers[chosen[-1]]]
    polish = {"polish": False} if method == "replacement-greedy" else {}
    result = sparsecli.select_dict(signals, ground_set=ground, atoms=7, sparsity=2, method=method, **polish)
    assert rows_of(result) == chosen


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_planted_atoms_of_the_four_bases_are_recovered(tier, planted, dtype):
    ground, names = built_in_atoms(FOUR_BASES, (8, 8, 1))
    truth = np.random.default_rng(1).choice(len(ground), 100, replace=False)
    signals = (planted(count=1000, atoms=100, sparsity=5)[2] @ ground[truth]).astype(dtype)
    result = sparsecli.select_dict(signals, ground_set=FOUR_BASES)
    assert set(result.atom_names) == {names[atom] for atom in truth}
    assert result.exchanges > 0
    assert (np.diff(result.history) <= 1e-6).all()


@pytest.mark.parametrize("options", [{}, *WAYS[1:3], *WAYS[4:6], {"online": True}], ids=str)
def test_it_stops_early_when_nothing_helps(planted, options):
    ground = np.linalg.qr(np.random.default_rng(0).standard_normal((16, 16)))[0]
    signals = (planted(atoms=4, sparsity=2)[2] @ ground[:4]).astype(np.float32)
    with pytest.warns(SparsecliWarning, match="stopped at 4 of 10 atoms"):
        result = sparsecli.select_dict(signals, ground_set=ground, atoms=10, **options)
    assert sorted(rows_of(result)) == [0, 1, 2, 3]
    assert sparsecli.encode(signals, result).relative_error < 1e-5


def test_small_details_on_a_large_offset_still_count(planted):
    ground, names = built_in_atoms("dct+haar", (4, 4, 1))
    signals = 1000 + planted(atoms=6, sparsity=2)[2] @ ground[[3, 7, 9, 20, 25, 28]]
    result = sparsecli.select_dict(signals.astype(np.float32), ground_set="dct+haar", atoms=7, sparsity=3)
    assert set(result.atom_names) == {names[atom] for atom in (0, 3, 7, 9, 20, 25, 28)}


def test_repeats_in_a_ground_set_go_and_rows_keep_their_numbers():
    ground = np.array([[0, 0, 0], [2, 0, 0], [-1, 0, 0], [0, 0, 5], [0, 1, 0], [0, 0, 5]])
    result = sparsecli.select_dict([[1.0, 2, 3]], ground_set=ground, sparsity=3)
    assert (result.atom_names, result.candidates) == (["row:3", "row:4", "row:1"], 3)


def test_quotas_bind_each_signal():
    ground, names = built_in_atoms("dct+haar", (1, 8, 1))
    signal = [5, 4, 1] @ ground[[names.index(name) for name in ("dct:3", "dct:7", "haar:5")]]
    for quotas, families in [({"dct": 1}, ["dct", "haar"]), ("dct=0", ["haar"] * 2), (None, ["dct"] * 2)]:
        result = sparsecli.select_dict(signal, ground_set="dct+haar", atoms=2, sparsity=2, quotas=quotas)
        assert sorted(name.split(":")[0] for name in result.atom_names) == families


def test_a_block_shares_its_support():
    signals = np.array([[3.0, 0, 0], [0, 2.9, 0], [0, 0, 1], [0, 0, 1], [0, 0, 1]])
    options = {"ground_set": np.eye(3), "atoms": 2, "sparsity": 1}
    assert rows_of(sparsecli.select_dict(signals, **options)) == [0, 1]
    assert rows_of(sparsecli.select_dict(signals, block_size=2, **options)) == [0, 2]


@pytest.mark.parametrize("options", [{}, {"online": True}, {"average_sparsity": 2}], ids=str)
def test_a_coherence_cap_holds(planted, options):
    signals = planted(count=100, width=9)[0]
    with pytest.warns(SparsecliWarning, match="within --max-coherence"):
        atoms = sparsecli.select_dict(signals, max_coherence=0.5, **options).atoms
    assert np.abs(np.triu(atoms @ atoms.T, 1)).max() <= 0.5 + 1e-5


def test_the_default_cap_yields_when_it_leaves_nothing(planted):
    atoms = sparsecli.select_dict(planted(count=500, width=4)[0], atoms=12, sparsity=1).atoms
    assert len(atoms) == 12
    coherences = np.abs(np.tril(atoms @ atoms.T, -1)).max(axis=1)
    assert coherences[:4].max() <= 0.8 < coherences.max()


def test_missing_entries_do_not_hide_planted_atoms(planted):
    signals, truth, _ = planted(width=32, atoms=8, sparsity=2)
    signals[np.random.default_rng(0).random(signals.shape) < 0.3] = np.nan
    ground = np.concatenate([truth, planted(width=32, seed=1)[1]])
    result = sparsecli.select_dict(signals, ground_set=ground, atoms=8, sparsity=2, missing="nan")
    assert sorted(rows_of(result)) == list(range(8))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"atoms": 21}, "21 is more than the ground set's 20"),
        ({"atoms": 3, "sparsity": 4}, "4 is more than the 3 atoms"),
        ({"ground_set": np.eye(5)}, "5 features but the signals have 16"),
        ({"ground_set": np.zeros((4, 16))}, "all its atoms are zero"),
        ({"ground_set": "dct+nothing"}, "nothing: is no file"),
        ({"average_sparsity": 4, "sparsity": 3}, "4 is more than the 3"),
        ({"average_sparsity": 0.001}, "not one atom for 150"),
        ({"average_sparsity": 2, "method": "replacement-greedy"}, "does not take --average-sparsity"),
        ({"average_sparsity": 2, "online": True}, "do not go together"),
        ({"online": True, "method": "omp-evaluation"}, "does not take --online"),
        ({"polish": True, "method": "modular"}, "does not take --polish"),
        ({"batch_size": 4}, "only to --online"),
        ({"batch_size": 4, "block_size": 3, "online": True}, "split a block of 3"),
        ({"block_size": 151}, "more than the 150 signals"),
        ({"quotas": "row=2", "sparsity": 3}, "3 is more than the 2 that --quotas"),
        ({"quotas": "row=0"}, "allow no atom"),
        ({"quotas": "haar=2"}, "no family 'haar'"),
        ({"quotas": "row"}, "name each family once"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(problem, options, message):
    with pytest.raises((InputError, UsageError), match=message):
        sparsecli.select_dict(problem[0], **{"ground_set": problem[1], **options})


@pytest.mark.parametrize("online", [False, True])
def test_signals_that_no_atom_can_serve(online):
    with pytest.raises(InputError, match="no usable signals"):
        sparsecli.select_dict(np.zeros((5, 4)), online=online)
    with pytest.raises(InputError, match="no atom of the ground set correlates"):
        sparsecli.select_dict(np.eye(4)[:2], ground_set=np.eye(4)[2:], online=online)


@pytest.mark.filterwarnings("ignore:stopped at")
@pytest.mark.parametrize(
    "options",
    [{"sparsity": 25}, {"sparsity": 25, "method": "replacement-omp-decay"}, {"average_sparsity": 24}],
    ids=str,
)
def test_supports_that_fill_the_space_stay_accurate_in_float32(options):
    signals = np.random.default_rng(0).standard_normal((60, 25)).cumsum(axis=1).astype(np.float32)
    history = sparsecli.select_dict(signals, atoms=60, max_coherence=1, **options).history
    assert history.max() == history[0]
    assert history[-1] < 1e-3 * history[0]


@pytest.mark.parametrize("options", [{"sparsity": 3}, {"average_sparsity": 2}, {"block_size": 2}], ids=str)
def test_zero_features_change_nothing_although_long_signals_are_shortened(problem, options):
    signals, ground = problem
    short, long = (
        sparsecli.select_dict(np.pad(signals, more), ground_set=np.pad(ground, more), atoms=7, **options)
        for more in (0, [(0, 0), (0, 200)])
    )
    assert rows_of(long) == rows_of(short)
    np.testing.assert_allclose(long.history, short.history)
    assert long.relative_error == pytest.approx(short.relative_error)
