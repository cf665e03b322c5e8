"""Telling what became of each image of a batch."""

from collections.abc import Sequence
from math import inf
from statistics import fmean
from typing import Any, TypeAlias

import click

from sparsecli.cli.terminal import escaped, tell

SOME_FAILED = 3

Fate: TypeAlias = dict[str, Any]


def record(fate: Fate, news: Fate) -> None:
    fate.update(news)
    if "error" in news:
        tell(news["error"])
    if "psnr" in news and not click.get_current_context().params["as_json"]:
        click.echo(f"{escaped(fate['output'])}: PSNR {news['psnr']:.2f} dB, SSIM {news['ssim']:.4f}")


def summary_of(fates: list[Fate], added_up: Sequence[str]) -> dict[str, Any]:
    """The facts of a lone image stand at the top as well."""
    statuses = [fate["status"] for fate in fates]
    counts = {status: statuses.count(status) for status in ("written", "skipped", "failed")}
    alone = fates[0] if statuses == ["written"] else {}
    facts = {
        key: value for key, value in alone.items() if key not in ("input", "output", "status", "seconds")
    }
    totals = {key: sum(fate.get(key, 0) for fate in fates) for key in added_up}
    measured = [fate for fate in fates if "psnr" in fate]
    means: Fate = {key: fmean(fate[key] for fate in measured) for key in ("psnr", "ssim") if measured}
    for figures in (means, *measured):
        if figures.get("psnr") == inf:
            figures["psnr"] = None  # JSON has no infinity
    summary = {"images": len(fates), **counts, **facts, **totals, **means, "files": fates}
    return {**summary, "exit_code": SOME_FAILED if counts["failed"] else 0}
