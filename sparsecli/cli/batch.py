"""The loop of the commands that turn images into images: check all, do the work, and tell each one's fate."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import inf
from pathlib import Path
from statistics import fmean
from time import perf_counter
from typing import Any, ClassVar, Self, TypeAlias

import click

from sparsecli.cli.batch_plan import Plan, Task
from sparsecli.cli.terminal import escaped, tell
from sparsecli.core.observer import check_stop, progress
from sparsecli.core.parallel import Threads, map_blocks
from sparsecli.errors import InputError, SparsecliError
from sparsecli.imaging.plane import Plane
from sparsecli.imaging.stack import Stack
from sparsecli.io.images import ImageFile, ImageKind, check_writable, open_image, write_image
from sparsecli.settings.batch import Batch

SOME_FAILED = 3
TINY_PIXELS, SMALL_PIXELS = 1 << 16, 1 << 22
SHARES_PER_WORKER = 4

Fate: TypeAlias = dict[str, Any]


class ImageJob(ABC):
    """What a command does to one image. It is pickled for a cluster."""

    totals: ClassVar[tuple[str, ...]] = ()  # the facts that the summary adds up

    @property
    def takes_nan(self) -> bool:
        return False

    @abstractmethod
    def run(self, stack: Stack, facts: dict[str, Any]) -> Iterator[Plane]:
        """A plane for each page, computed when it is asked for. `facts` go into the image's summary."""

    def check(self, image: ImageFile) -> ImageKind:
        """Refuse the image from its headers, or return the kind of its output."""
        return image.kind

    def with_mask(self, mask: ImageFile) -> Self:
        """The job for an image that has this mask."""
        raise NotImplementedError


def run_batch(
    job: ImageJob,
    inputs: Sequence[Path],
    output: str,
    options: Mapping[str, Any],
    also_read: Sequence[Path] = (),
    *,
    masks: Path | None = None,
    lossless: bool = False,
) -> dict[str, Any]:
    """Returns the command's summary. With `lossless`, a folder gets PNG in place of the lossy formats."""
    batch = Batch.pick(options)
    plan = Plan(inputs, output, batch, masks, also_read, lossless)
    fates = [
        {"input": str(each.path), "output": str(path)}
        for each, path in zip(plan.images, plan.outputs, strict=True)
    ]
    tasks: dict[int, Task] = {}
    sizes: dict[int, int] = {}

    def check(number: int) -> Fate:
        task = plan.task(number)
        if batch.skip_existing and plan.is_up_to_date(task):
            return {"status": "skipped"}
        _, image, _ = _open(job, batch, task)
        plan.make_room(task)
        tasks[number] = task.absolute() if options.get("scheduler") else task  # workers start elsewhere
        sizes[number] = sum(page.height * page.width for page in image.kind.pages)
        return {}

    for number, image in enumerate(plan.images):
        check_stop()
        _record(fates[number], _attempt(partial(check, number), image.path, plan.is_folder))
    work = partial(_work, job, batch, plan.is_folder)
    for number, fate in _scheduled(work, tasks, sizes, options.get("threads")):
        _record(fates[number], fate)
    return _summary(job, fates)


def _scheduled(
    work: Callable[[Task], Fate], tasks: dict[int, Task], sizes: dict[int, int], threads: int | None
) -> Iterator[tuple[int, Fate]]:
    """An image that is a small part of the whole goes to one worker. Any other has all, for its tiles."""
    limit = 0
    if len(tasks) > 1:
        share = sum(sizes.values()) // (SHARES_PER_WORKER * Threads(threads).count)
        limit = min(max(share, TINY_PIXELS), SMALL_PIXELS)
    small = {number: task for number, task in tasks.items() if sizes[number] <= limit}
    with progress("Images" if len(tasks) > 1 else None, sum(sizes.values())) as advance:
        for number, fate in zip(small, map_blocks(work, list(small.values())), strict=True):
            yield number, fate
            advance(sizes[number])
        for number in sorted(tasks.keys() - small.keys()):
            check_stop()
            yield number, work(tasks[number])
            advance(sizes[number])


def _open(job: ImageJob, batch: Batch, task: Task) -> tuple[ImageJob, ImageFile, ImageKind]:
    """The job for this image, the image, and the kind of its output, all checked from headers."""
    image = open_image(task.image, batch.max_pixels)
    if task.mask:
        job = job.with_mask(open_image(task.mask, batch.max_pixels))
    kind = job.check(image)
    check_writable(task.output, kind)
    if task.reference:
        clean = open_image(task.reference, batch.max_pixels).kind
        if _layout(clean) != _layout(kind):
            raise InputError(
                f"{task.reference}: is {_described(clean)} but the result of {task.image} is "
                f"{_described(kind)}; give a reference that matches"
            )
    return job, image, kind


def _work(job: ImageJob, batch: Batch, goes_on: bool, task: Task) -> Fate:
    return _attempt(partial(_restore, job, batch, task), task.image, goes_on)


def _restore(job: ImageJob, batch: Batch, task: Task) -> Fate:
    started = perf_counter()
    job, image, kind = _open(job, batch, task)
    facts: Fate = {}
    write_image(task.output, kind, job.run(image.stack(job.takes_nan), facts))
    facts["seconds"] = round(perf_counter() - started, 3)
    if task.reference:
        from sparsecli.imaging.quality import compare

        written, clean = open_image(task.output, inf), open_image(task.reference, batch.max_pixels)
        facts.update(vars(compare(written.stack(), clean.stack())))
    return {"status": "written", **facts}


def _attempt(step: Callable[[], Fate], image: Path, goes_on: bool) -> Fate:
    """In a batch that `goes_on`, no failure of one image, however odd, costs the others."""
    try:
        return step()
    except Exception as error:
        if not goes_on:
            raise
        cause = str(error) if isinstance(error, SparsecliError) else f"{error!r}; run it alone to see more"
        return {"status": "failed", "error": cause if str(image) in cause else f"{image}: {cause}"}


def _record(fate: Fate, news: Fate) -> None:
    fate.update(news)
    if "error" in news:
        tell(news["error"])
    if "psnr" in news and not click.get_current_context().params["as_json"]:
        click.echo(f"{escaped(fate['output'])}: PSNR {news['psnr']:.2f} dB, SSIM {news['ssim']:.4f}")


def _summary(job: ImageJob, fates: list[Fate]) -> dict[str, Any]:
    """The facts of a lone image stand at the top as well."""
    statuses = [fate["status"] for fate in fates]
    counts = {status: statuses.count(status) for status in ("written", "skipped", "failed")}
    alone = fates[0] if statuses == ["written"] else {}
    facts = {
        key: value for key, value in alone.items() if key not in ("input", "output", "status", "seconds")
    }
    totals = {key: sum(fate.get(key, 0) for fate in fates) for key in job.totals}
    measured = [fate for fate in fates if "psnr" in fate]
    means: Fate = {key: fmean(fate[key] for fate in measured) for key in ("psnr", "ssim") if measured}
    for figures in (means, *measured):
        if figures.get("psnr") == inf:
            figures["psnr"] = None  # JSON has no infinity
    summary = {"images": len(fates), **counts, **facts, **totals, **means, "files": fates}
    return {**summary, "exit_code": SOME_FAILED if counts["failed"] else 0}


def _layout(kind: ImageKind) -> list[tuple[int, int, int]]:
    return [(page.height, page.width, page.channels) for page in kind.pages]


def _described(kind: ImageKind) -> str:
    height, width, channels = _layout(kind)[0]
    pages = f"{len(kind.pages)} pages of " * (len(kind.pages) > 1)
    return f"{pages}{width}x{height} {'colour' if channels == 3 else 'grey'}"
