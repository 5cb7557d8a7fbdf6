"""Read one or several files into a Trace."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ortview.core.errors import OrtviewError
from ortview.core.trace import Notice, Trace
from ortview.reader import layer_files as alone
from ortview.reader import schema, split, workers
from ortview.reader.assemble import assemble
from ortview.reader.damage import FileReport, refusal
from ortview.reader.decode import Batch
from ortview.reader.gather import Gathered
from ortview.reader.layer_files import (
    Content,
    whole_content,
    with_contents,
    with_profile_beside,
    with_sample,
)
from ortview.reader.source import Opened, Source, opened
from ortview.reader.vendors import kinds, web_console

# Called with the events read so far and, where the size is known, the share done.
Progress = Callable[[int, float | None], None]

STRETCH_BYTES = 4 << 20
_LONGEST_STRETCH_BYTES = 24 << 20
_EVENTS_TO_JUDGE_BY, _SURELY_OVER = 100_000, 1.25
# Starting workers takes as long as decoding this much.
PARALLEL_ABOVE_BYTES = 32 << 20
_SAMPLE_BYTES = 1 << 16
# ORT's first event is its own; this many without one is some other tool's file.
_FOREIGN_AFTER_EVENTS = 100_000
_MIXED_MODELS = Notice(
    "mixed-models",
    "Its nodes differ from those of the earlier files, so the runs mix models. For the sessions of "
    "one program, open their folder or use --app.",
)


class _Plan(NamedTuple):
    stretch_bytes: int | None
    worker_count: int | None
    pool: workers.ReaderPool | None


def read(
    sources: Sequence[Source],
    progress: Progress | None = None,
    *,
    stretch_bytes: int | None = None,
    worker_count: int | None = None,
    pool: workers.ReaderPool | None = None,
) -> Trace:
    """Several sources become consecutive runs. Without a pool or a count, the size decides."""
    if not sources:
        raise OrtviewError("There is no profile to open: the list of files is empty.")
    gathered = Gathered()
    layer_files: list[Content] = []
    warnings: list[Notice] = []
    names: list[str] = []
    paths: list[Path] = []
    for number, source in enumerate(sources):

        def report(share: float | None, done: int = number) -> None:
            if progress:
                overall = None if share is None else (done + share) / len(sources)
                progress(gathered.all.events, overall)

        with opened(source) as file:
            start, blocks = with_sample(file)
            if kinds.is_layer_file(start):
                layer_files.append(whole_content(file, blocks))
                continue
            if web_console.is_log(start) and len(sources) == 1:
                trace = read([web_console.as_profile(whole_content(file, blocks).data)])
                paths += [file.path] if file.path else []
                notices = (web_console.NOTICE,)
                return replace(trace, name=file.name, paths=tuple(paths), warnings=notices)
            gathered.begin_file()
            found = _read_file(
                file, blocks, gathered, report, _Plan(stretch_bytes, worker_count, pool)
            )
        if gathered.is_another_model():
            found.append(_MIXED_MODELS)
        prefix = f"{file.name}: " if len(sources) > 1 else ""
        warnings += [Notice(notice.id, prefix + notice.message) for notice in found]
        names.append(file.name)
        paths += [file.path] if file.path else []
    if not names:
        return _read_alone(layer_files)
    name = names[0] if len(names) == 1 else f"{names[0]} and {len(names) - 1:,} more"
    return with_contents(assemble(name, tuple(paths), gathered.all, warnings), layer_files)


def _read_alone(contents: list[Content]) -> Trace:
    contents = with_profile_beside(contents)
    file, *more = kinds.read_layer_files([(one.name, one.data) for one in contents])
    if more:
        raise OrtviewError(f"{file.name} and {more[0].name} are two recordings. Compare them.")
    trace = replace(
        read([alone.as_profile(file)]),
        name=file.name,
        warnings=(Notice("layer-file", file.about_totals),),
        is_layer_file=True,
    )
    return with_contents(trace, contents)


def _read_file(
    file: Opened,
    blocks: Iterator[bytes],
    gathered: Gathered,
    progress: Callable[[float | None], None],
    plan: _Plan,
) -> list[Notice]:
    start = split.find_first_event(blocks)
    if start.rest is None:
        raise _no_events(file, start.prelude[:_SAMPLE_BYTES])
    first = next(start.rest)
    sample = start.prelude[:_SAMPLE_BYTES] + first[:_SAMPLE_BYTES]
    jobs: Iterator[workers.Job] = split.chunks(
        chain([first], start.rest), plan.stretch_bytes or STRETCH_BYTES
    )
    if file.path and file.is_plain:
        # Each stretch has its own table of names and shapes, so a few long ones cost less.
        even_bytes = min(max((file.size_bytes or 0) // 8, STRETCH_BYTES), _LONGEST_STRETCH_BYTES)
        jobs = split.file_ranges(file.path, len(start.prelude), plan.stretch_bytes or even_bytes)
    report = FileReport(start.prelude)
    with closing(_batches(jobs, file, plan)) as batches:
        for job, batch in batches:
            report.add(batch)
            gathered.add(batch)
            if not report.host_events and report.damage.total() > _FOREIGN_AFTER_EVENTS:
                break
            position = job.end if isinstance(job, split.FileRange) else file.stream.position
            share = min(1, position / file.size_bytes) if file.size_bytes else None
            _refuse_early(file, report.events, share)
            progress(share)
    if not report.host_events:
        raise _no_events(file, sample)
    return report.warnings(file.damage)


def _refuse_early(file: Opened, events: int, share: float | None) -> None:
    if share and events > _EVENTS_TO_JUDGE_BY and events / share > _SURELY_OVER * schema.EVENTS:
        raise OrtviewError(
            f"To judge by its start, {file.name} has {events / share / 1e6:,.0f} million events. "
            f"ortview's limit is {schema.EVENTS:,}. Open fewer runs at a time."
        )


def _no_events(file: Opened, sample: bytes) -> OrtviewError:
    if file.damage:
        return OrtviewError(f"{file.name} is damaged {file.damage} data with no whole event in it.")
    return refusal(file.name, sample)


def _batches(
    jobs: Iterator[workers.Job], file: Opened, plan: _Plan
) -> Generator[tuple[workers.Job, Batch], None, None]:
    """Decode here until the file proves large enough to pay for workers."""
    if plan.pool:
        yield from plan.pool.decode(jobs)
        return
    worker_count = plan.worker_count
    is_large = worker_count is not None or (file.size_bytes or 0) > PARALLEL_ABOVE_BYTES
    count = workers.usable_workers() if worker_count is None else worker_count
    decoded_bytes = 0
    for job in jobs:
        if count and (is_large or decoded_bytes > PARALLEL_ABOVE_BYTES // 2):
            with closing(workers.ReaderPool(count)) as pool:
                yield from pool.decode(chain([job], jobs))
            return
        decoded_bytes += len(job.data) if isinstance(job, split.Chunk) else 0
        yield job, workers.decode_job(job)
