"""The loop of the commands that turn images into images: check all, do the work, and tell each one's fate."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from math import inf
from pathlib import Path
from time import perf_counter
from typing import Any, ClassVar, Self, TypeAlias

from sparsecli.cli.batch_plan import Plan, Task
from sparsecli.cli.batch_report import Fate, record, summary_of
from sparsecli.core.observer import check_stop, progress
from sparsecli.core.parallel import Threads, in_order, map_blocks
from sparsecli.errors import InputError, SparsecliError
from sparsecli.imaging.plane import Plane
from sparsecli.imaging.stack import Stack
from sparsecli.io.images import ImageFile, ImageKind, check_writable, open_image, write_image
from sparsecli.settings.batch import Batch

TINY_PIXELS, UNWRITTEN_PIXELS, SMALL_PIXELS = 1 << 16, 1 << 18, 1 << 22
SHARES_PER_WORKER = 4

Step: TypeAlias = Callable[[], Fate]


class ImageJob(ABC):
    """What a command does to one image. It is pickled for a cluster."""

    totals: ClassVar[tuple[str, ...]] = ()  # the facts that the summary adds up

    @property
    def takes_nan(self) -> bool:
        return False

    @property
    def recipe(self) -> dict[str, Any]:
        """The options that affect the result."""
        return {}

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
        sizes[number] = _pixels(image.kind)
        return {}

    for number, image in enumerate(plan.images):
        check_stop()
        record(fates[number], _attempt(partial(check, number), image.path, plan.is_folder))
    work = partial(_work, job, batch, plan.is_folder)
    for number, fate in _scheduled(work, tasks, sizes, options.get("threads")):
        record(fates[number], fate)
    return summary_of(fates, job.totals)


def _scheduled(
    work: Callable[[Task], Step], tasks: dict[int, Task], sizes: dict[int, int], threads: int | None
) -> Iterator[tuple[int, Fate]]:
    """An image that is a small part of the whole goes to one worker. Any other has all, for its tiles."""
    workers = limit = 0
    if len(tasks) > 1:
        workers = Threads(threads).count
        limit = min(max(sum(sizes.values()) // (SHARES_PER_WORKER * workers), TINY_PIXELS), SMALL_PIXELS)
    small = {number: task for number, task in tasks.items() if sizes[number] <= limit}
    with (
        progress("Images" if len(tasks) > 1 else None, sum(sizes.values())) as advance,
        ThreadPoolExecutor(workers + 1) as writers,
    ):
        written = in_order(writers.submit, map_blocks(work, list(small.values())), 2 * workers + 2)
        for number, fate in zip(small, written, strict=True):
            yield number, fate
            advance(sizes[number])
        for number in sorted(tasks.keys() - small.keys()):
            check_stop()
            yield number, work(tasks[number])()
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


def _work(job: ImageJob, batch: Batch, goes_on: bool, task: Task) -> Step:
    """Returns what is left to do. A tiny image is not yet written: that wait for the disk rivals its work."""
    started = perf_counter()
    try:
        job, image, kind = _open(job, batch, task)
        facts: Fate = {}
        planes: Iterable[Plane] = job.run(image.stack(job.takes_nan), facts)
        if _pixels(kind) > UNWRITTEN_PIXELS:
            return partial(dict, _finish(job, batch, task, kind, planes, facts, perf_counter() - started))
        finish = partial(_finish, job, batch, task, kind, list(planes), facts, perf_counter() - started)
    except Exception as error:
        return partial(dict, _failure(error, task.image, goes_on))
    return partial(_attempt, finish, task.image, goes_on)


def _finish(
    job: ImageJob,
    batch: Batch,
    task: Task,
    kind: ImageKind,
    planes: Iterable[Plane],
    facts: Fate,
    spent: float,
) -> Fate:
    started = perf_counter()
    write_image(task.output, kind, planes, **job.recipe)
    facts["seconds"] = round(spent + perf_counter() - started, 3)
    if task.reference:
        from sparsecli.imaging.quality import compare

        written, clean = open_image(task.output, inf), open_image(task.reference, batch.max_pixels)
        facts.update(vars(compare(written.stack(), clean.stack())))
    return {"status": "written", **facts}


def _attempt(step: Step, image: Path, goes_on: bool) -> Fate:
    try:
        return step()
    except Exception as error:
        return _failure(error, image, goes_on)


def _failure(error: Exception, image: Path, goes_on: bool) -> Fate:
    """In a batch that `goes_on`, no failure of one image, however odd, costs the others."""
    if not goes_on:
        raise error
    cause = str(error) if isinstance(error, SparsecliError) else f"{error!r}; run it alone to see more"
    return {"status": "failed", "error": cause if str(image) in cause else f"{image}: {cause}"}


def _pixels(kind: ImageKind) -> int:
    return sum(page.height * page.width for page in kind.pages)


def _layout(kind: ImageKind) -> list[tuple[int, int, int]]:
    return [page.picture for page in kind.pages]


def _described(kind: ImageKind) -> str:
    height, width, channels = _layout(kind)[0]
    pages = f"{len(kind.pages)} pages of " * (len(kind.pages) > 1)
    return f"{pages}{width}x{height} {'colour' if channels == 3 else 'grey'}"
