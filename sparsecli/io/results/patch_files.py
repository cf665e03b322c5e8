"""Following a file of patches into the codes made from it, so that `decode` can still rebuild the originals.

What the file knew of its images or recordings goes into the group `/patches`.
"""

from dataclasses import dataclass, field
from typing import Any

from sparsecli.core.result import Result
from sparsecli.core.source import JoinedSource, Source
from sparsecli.core.unloaded import Unloaded

GROUP = "patches/"
ORIGINS = ("images/", "recordings/", "checksums")
UNDOING = ("means", "scales")


def has_originals(result: Result) -> bool:
    """Whether its signals are all the pieces of some images or recordings."""
    return "images/names" in result or "recordings/lengths" in result


class StoredPatches(JoinedSource):
    """The `signals` of a file that `has_originals`."""

    def __init__(self, signals: Source, patches: Result) -> None:
        super().__init__([signals])
        self.recipe, self._patches = {**signals.recipe, "stride": patches.settings.get("stride")}, patches

    def origins(self) -> dict[str, Any]:
        patches = self._patches
        arrays = {path: values for path, values in patches.arrays.items() if path.startswith(ORIGINS)}
        arrays |= {path: Unloaded.of(patches.column(path)) for path in UNDOING if path in patches}
        return {GROUP + path: values for path, values in arrays.items()}


@dataclass(frozen=True, repr=False, eq=False)
class _Approximated(Result):
    codes_file: Result = field(kw_only=True)
    decoded: Source = field(kw_only=True)

    def column(self, path: str) -> Source:
        return self.decoded if path == "signals" else self.codes_file.column(GROUP + path)


def patches_behind(result: Result, decoded: Source) -> Result | None:
    """The file of patches that `result` was made from, with `decoded` in place of its signals."""
    arrays = {
        path.removeprefix(GROUP): each for path, each in result.arrays.items() if path.startswith(GROUP)
    }
    if not arrays:
        return None
    settings = {**result.settings, "log1p": result.settings.get("patches", {}).get("log1p")}
    head = "patches", settings, {**arrays, "signals": None}, result.summary, result.name
    return _Approximated(*head, codes_file=result, decoded=decoded)
