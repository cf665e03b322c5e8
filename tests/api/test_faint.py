"""Signals whose squares all vanish in float64 have no error that could be reported."""

import numpy as np
import pytest

import sparsecli


@pytest.mark.parametrize(
    ("function", "options"),
    [
        ("encode", {"atoms": "dct"}),
        ("learn_dict", {"atoms": 8}),
        ("select_dict", {"atoms": 8}),
        ("select_dict", {"atoms": 8, "online": True}),
        ("factorize", {"rank": 3}),
    ],
)
def test_they_are_refused_unless_normalized(function, options):
    signals, run = np.random.default_rng(0).random((100, 16)), getattr(sparsecli, function)
    with pytest.raises(sparsecli.InputError, match="too small to be squared"):
        run(signals * 2.0**-700, **options)
    usual, faint = (run(signals * scale, normalize="l2", **options) for scale in (1, 2.0**-700))
    assert faint.relative_error == pytest.approx(usual.relative_error)
