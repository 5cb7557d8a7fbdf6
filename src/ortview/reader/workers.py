"""Decode on other cores."""

import gc
import queue
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from ortview.core.errors import OrtviewError
from ortview.core.processes import usable_cores
from ortview.core.worker import Worker
from ortview.reader.decode import Batch, decode
from ortview.reader.split import Chunk, FileRange, read_range

Job = Chunk | FileRange

_MOST_WORKERS = 4  # each costs 60 MB, and beyond four the analyses take most of the time


def usable_workers() -> int:
    if getattr(sys, "frozen", False) or not sys.executable or usable_cores() < 2:
        return 0
    return min(usable_cores(), _MOST_WORKERS)


def decode_job(job: Job) -> Batch:
    return decode(read_range(job) if isinstance(job, FileRange) else job)


def _decode_in_worker(job: Job) -> Batch:
    gc.disable()  # decoding makes no cycles
    return decode_job(job)


class ReaderPool:
    """Several files may be read through one, from as many threads. Closing it ends the workers."""

    def __init__(self, count: int) -> None:
        self._workers: list[Worker] = []
        with suppress(OrtviewError, OSError):  # this process then decodes by itself
            for _ in range(count):
                self._workers.append(Worker(OPENBLAS_NUM_THREADS="1"))
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(count)

    def _delegate(self, job: Job) -> Batch | None:
        """Decode in a worker.

        Return None if it is gone, or met an error that the caller should meet.
        """
        if not self._workers:
            return None
        worker = self._idle.get()
        try:
            return worker.call(_decode_in_worker, job)
        except OrtviewError:
            return None
        finally:
            self._idle.put(worker)

    def decode(self, jobs: Iterator[Job]) -> Iterator[tuple[Job, Batch]]:
        """Yield each job with its batch, in order."""
        pending: deque[tuple[Job, Future[Batch | None]]] = deque()

        def oldest() -> tuple[Job, Batch]:
            job, future = pending.popleft()
            return job, future.result() or decode_job(job)

        for job in jobs:
            pending.append((job, self._threads.submit(self._delegate, job)))
            if len(pending) > 2 * len(self._workers):
                yield oldest()
        while pending:
            yield oldest()

    def close(self) -> None:
        for worker in self._workers:
            worker.kill()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._workers:
            worker.close()
