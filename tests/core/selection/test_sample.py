import numpy as np
import pytest

from sparsecli.api.arguments import as_signals
from sparsecli.core.selection.reservoir import Reservoir
from sparsecli.core.selection.sample import draw_pool, thinned
from sparsecli.settings.selection import Selecting


def from_a_stream(pool, members):
    reservoir = Reservoir(3, members, pool.dtype)
    reservoir.size, state = 600 // members, reservoir.start()
    for start in range(0, len(pool), 900):
        reservoir.offer(state, pool[start : start + 900], np.random.default_rng(start))
    return reservoir.sample(state)


def from_the_whole(pool, members):
    return thinned(pool, members, 600 // members, np.random.default_rng(0))


@pytest.mark.parametrize("draw", [from_a_stream, from_the_whole])
@pytest.mark.parametrize("members", [1, 3])
def test_a_weighted_sample_stands_for_its_pool(draw, members):
    random = np.random.default_rng(0)
    pool = random.standard_normal((4001, 3)) * [1, 2, 3] * random.lognormal(0, 0.5, (4001, 1))
    pool[::2] = 0
    sample = draw(pool, members)
    assert sample.signals == pytest.approx(600, abs=4)
    signals = sample.blocks((0, sample.count)).reshape(sample.count * members, -1)[:, :3] / sample.scale
    np.testing.assert_allclose(np.square(signals).sum(axis=0), np.square(pool).sum(axis=0), rtol=0.15)


def test_blocks_are_sampled_whole():
    signals = as_signals(np.arange(1.0, 101)[:, None], {})
    pool = draw_pool(signals, Selecting(block_size=4, count=42), np.eye(1), 0).reshape(10, 4) - 1
    np.testing.assert_array_equal(pool, pool[:, :1] // 4 * 4 + np.arange(4))
