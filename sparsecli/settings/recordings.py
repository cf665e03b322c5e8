"""How a caller's array is cut into windows. The command line has these among its cutting options."""

from dataclasses import dataclass

from sparsecli.settings.options import Options, option


@dataclass(frozen=True, kw_only=True)
class Windowing(Options):
    window: int | None = option(None, "The samples in a window.", least=1)
    stride: int | None = option(None, "The samples from one window to the next.", least=1, most=10**12)
