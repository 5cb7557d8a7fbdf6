"""Decode on other cores. Run as a module, this file is the worker.

Workers are fresh interpreters: forking is unsafe beside polars' and Textual's threads, and
multiprocessing's spawn would import the user's script again.
"""

import gc
import pickle
import queue
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from ortview.core.errors import OrtviewError
from ortview.core.processes import python_command, python_environment, usable_cores
from ortview.reader.batch import Batch
from ortview.reader.decode import decode
from ortview.reader.split import Chunk, FileRange, read_range

Job = Chunk | FileRange
_MOST_WORKERS = 4  # each costs 60 MB, and beyond four the analyses take most of the time


def usable_workers() -> int:
    if getattr(sys, "frozen", False) or not sys.executable or usable_cores() < 2:
        return 0
    return min(usable_cores(), _MOST_WORKERS)


def decode_job(job: Job) -> Batch:
    return decode(read_range(job) if isinstance(job, FileRange) else job)


class _Worker:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        with suppress(OSError):
            self._process = subprocess.Popen(
                python_command("ortview.reader.workers"),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=python_environment(OPENBLAS_NUM_THREADS="1"),
            )

    def decode(self, job: Job) -> Batch | None:
        """None if the worker is gone, or met an error that the caller should meet for itself."""
        if self._process and self._process.stdin and self._process.stdout:
            with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
                pickle.dump(job, self._process.stdin)
                self._process.stdin.flush()
                batch: Batch | None = pickle.load(self._process.stdout)
                return batch
            self.kill()
        return None

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    def close(self) -> None:
        if self._process:
            with suppress(OSError), self._process:
                pass


class Pool:
    """Several files may be read through one, from as many threads. Closing it ends the workers."""

    def __init__(self, count: int) -> None:
        self._workers = [_Worker() for _ in range(count)]
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(count)

    def _delegate(self, job: Job) -> Batch | None:
        worker = self._idle.get()
        try:
            return worker.decode(job)
        finally:
            self._idle.put(worker)

    def decode(self, jobs: Iterator[Job]) -> Iterator[tuple[Job, Batch]]:
        """Each job with its batch, in order."""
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


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    gc.disable()  # decoding makes no cycles
    with suppress(EOFError, BrokenPipeError):
        while True:
            job = pickle.load(sys.stdin.buffer)
            try:
                batch = decode_job(job)
            except (OrtviewError, OSError):
                batch = None
            pickle.dump(batch, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
