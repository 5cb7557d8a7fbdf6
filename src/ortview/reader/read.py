"""Read one or several files into a Trace."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path

from ortview.core.errors import OrtviewError
from ortview.core.trace import Notice, Trace
from ortview.reader import split, workers
from ortview.reader.assemble import assemble
from ortview.reader.damage import FileReport
from ortview.reader.decode import Batch
from ortview.reader.foreign import refusal
from ortview.reader.gather import Gathered
from ortview.reader.source import Opened, Source, opened

# Called with the events read so far and, where the size is known, the share done.
Progress = Callable[[int, float | None], None]

STRETCH_BYTES = 4 << 20
# Starting workers takes as long as decoding this much.
PARALLEL_ABOVE_BYTES = 32 << 20
_SAMPLE_BYTES = 1 << 16
# ORT's first event is its own; this many without one is some other tool's file.
_FOREIGN_AFTER_EVENTS = 100_000
_MIXED_MODELS = Notice(
    "mixed-models",
    "Its nodes are not those of the files before it, so the runs mix models. For the sessions of "
    "one program, use --app.",
)


def read(
    sources: Sequence[Source],
    progress: Progress | None = None,
    *,
    stretch_bytes: int = STRETCH_BYTES,
    worker_count: int | None = None,
) -> Trace:
    """Several sources become consecutive runs. `worker_count=None` chooses by size."""
    if not sources:
        raise OrtviewError("There is no profile to open: the list of files is empty.")
    gathered = Gathered()
    warnings: list[Notice] = []
    names: list[str] = []
    paths: list[Path] = []
    for number, source in enumerate(sources):

        def report(share: float | None, done: int = number) -> None:
            if progress:
                overall = None if share is None else (done + share) / len(sources)
                progress(gathered.all.events, overall)

        with opened(source) as file:
            gathered.begin_file()
            found = _read_file(file, gathered, report, stretch_bytes, worker_count)
        if gathered.is_another_model():
            found.append(_MIXED_MODELS)
        prefix = f"{file.name}: " if len(sources) > 1 else ""
        warnings += [Notice(notice.id, prefix + notice.message) for notice in found]
        names.append(file.name)
        paths += [file.path] if file.path else []
    name = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"
    return assemble(name, tuple(paths), gathered.all, warnings)


def _read_file(
    file: Opened,
    gathered: Gathered,
    progress: Callable[[float | None], None],
    stretch_bytes: int,
    worker_count: int | None,
) -> list[Notice]:
    start = split.find_first_event(file.blocks())
    if start.rest is None:
        raise _no_events(file, start.prelude[:_SAMPLE_BYTES])
    first = next(start.rest)
    sample = start.prelude[:_SAMPLE_BYTES] + first[:_SAMPLE_BYTES]
    jobs: Iterator[workers.Job] = split.chunks(chain([first], start.rest), stretch_bytes)
    if file.path and file.is_plain:
        jobs = split.file_ranges(file.path, len(start.prelude), stretch_bytes)
    report = FileReport(start.prelude)
    with closing(_batches(jobs, file, worker_count)) as batches:
        for job, batch in batches:
            report.add(batch)
            gathered.add(batch)
            if not report.host_events and report.damage.total() > _FOREIGN_AFTER_EVENTS:
                break
            position = job.end if isinstance(job, split.FileRange) else file.stream.position
            progress(min(1, position / file.size_bytes) if file.size_bytes else None)
    if not report.host_events:
        raise _no_events(file, sample)
    return report.warnings(file.damage)


def _no_events(file: Opened, sample: bytes) -> OrtviewError:
    if file.damage:
        return OrtviewError(f"{file.name} is damaged {file.damage} data with no whole event in it.")
    return refusal(file.name, sample)


def _batches(
    jobs: Iterator[workers.Job], file: Opened, worker_count: int | None
) -> Generator[tuple[workers.Job, Batch], None, None]:
    """Decode here until the file proves large enough to pay for workers."""
    is_large = worker_count is not None or (file.size_bytes or 0) > PARALLEL_ABOVE_BYTES
    count = workers.usable_workers() if worker_count is None else worker_count
    decoded_bytes = 0
    for job in jobs:
        if count and (is_large or decoded_bytes > PARALLEL_ABOVE_BYTES // 2):
            yield from workers.decode_in_workers(chain([job], jobs), count)
            return
        decoded_bytes += len(job.data) if isinstance(job, split.Chunk) else 0
        yield job, workers.decode_job(job)
