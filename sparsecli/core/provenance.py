"""Following the preprocessing from images, through a file of patches, to a dictionary and back."""

from collections.abc import Mapping
from typing import Any

from sparsecli.core.result import Result

STEPS = ("log1p", "center", "normalize")


def earlier_steps(signals: Result) -> dict[str, Any]:
    """The settings that record what was done to these signals when they were cut."""
    if signals.kind != "patches" or signals.settings.get("medium") == "matrix":
        return {}
    return {"patches": {name: signals.settings.get(name) for name in STEPS}}


def settings_for(dictionary: Result, medium: str) -> Mapping[str, Any]:
    """Its settings, as they apply to signals of this medium.

    Atoms from a file of patches need images prepared as those patches were, and then as the learner did.
    """
    stored = dictionary.settings
    if medium == "matrix" or stored.get("medium") != "matrix":
        return stored
    if earlier := stored.get("patches"):
        steps = {name: value for name, value in earlier.items() if stored.get(name) in (None, False, "none")}
        return {**stored, **steps, "medium": medium}
    models_brightness = dictionary.kind == "factors" or stored.get("nonnegative_atoms")
    return {**stored, "medium": medium} if models_brightness else stored
