"""Note what a program computes and writes, so that `tune` can compare two runs of it.

Each process appends lines of JSON to a file of its own, and saves outputs as .npz files beside it.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import wraps
from io import FileIO
from json import dumps
from os import getpid, stat, unlink, urandom
from os.path import basename, join
from threading import RLock
from types import ModuleType
from typing import Any
from zlib import crc32

from .describing import absolute
from .keeping import save_arrays

_MOST_KEPT_RUNS, _MOST_KEPT_BYTES = 32, 1 << 28
_WRITING = os.O_WRONLY | os.O_RDWR


def _array(value: Any) -> Any:
    """Return an input or an output as an array, or None if it is not a tensor."""
    if hasattr(value, "device_name"):  # an OrtValue
        value = value.numpy()
    if isinstance(value, list) and all(isinstance(element, dict) for element in value):
        value = [element[key] for element in value for key in sorted(element)]
    with suppress(ValueError):
        array = sys.modules["numpy"].asarray(value)
        return array.astype(str) if array.dtype == object else array
    return None


class SessionResults:
    """The outputs of evenly spaced runs and of the last one, and a checksum of every decision.

    The shapes and the integer values of the inputs show what the program made of earlier outputs:
    which token it chose, or which box it cut out.
    """

    def __init__(self, stem: str, model: str) -> None:
        self.stem, self.model = stem, model
        self.runs = self.checksum = 0
        self.kept: list[int] = []
        self._stride = 1
        self._last: dict[str, Any] = {}

    def add(self, feeds: dict[str, Any], outputs: dict[str, Any]) -> None:
        for array in map(_array, feeds.values()):
            self.checksum = crc32(str(getattr(array, "shape", "")).encode(), self.checksum)
            if array is not None and array.dtype.kind != "f":
                self.checksum = crc32(array.tobytes(), self.checksum)
        both = {**{f"input:{name}": value for name, value in feeds.items()}, **outputs}
        arrays = {name: _array(value) for name, value in both.items()}
        # The program may go on to change these arrays in place.
        self._last = {name: array.copy() for name, array in arrays.items() if array is not None}
        self.runs += 1
        if (self.runs - 1) % self._stride == 0:
            self.keep_last()
            size_bytes = len(self.kept) * sum(array.nbytes for array in self._last.values())
            if len(self.kept) > _MOST_KEPT_RUNS or size_bytes > _MOST_KEPT_BYTES:
                self._thin_out()

    def keep_last(self) -> None:
        if self.runs - 1 not in self.kept:
            save_arrays(f"{self.stem}-{self.runs - 1}.npz", self._last)
            self.kept.append(self.runs - 1)

    def _thin_out(self) -> None:
        self._stride *= 2
        for run in [run for run in self.kept if run % self._stride]:
            unlink(f"{self.stem}-{run}.npz")
            self.kept.remove(run)


class Results:
    def __init__(self, folder: str) -> None:
        self._folder, self._lock = folder, RLock()
        self._sessions: dict[tuple[int, str], SessionResults] = {}  # by process and model
        self._paths: set[str] = set()
        sys.addaudithook(self._note_file)

    def _write(self, **entry: Any) -> None:
        with suppress(OSError), FileIO(join(self._folder, f"{getpid()}.results"), "a") as file:
            file.write(dumps(entry).encode() + b"\n")

    def _note_file(self, event: str, args: tuple[Any, ...]) -> None:
        """Log a file that is about to be written, with the size that it has until then."""
        if event == "open" and not isinstance(args[0], int) and args[2] & _WRITING:
            path, appends = args[0], bool(args[2] & os.O_APPEND)
        elif event == "os.rename":
            path, appends = args[1], False
        else:
            return
        path = absolute(os.fsdecode(path))
        if path in self._paths or path.startswith(self._folder) or "__pycache__" in path:
            return
        self._paths.add(path)
        size = None
        with suppress(OSError):
            size = stat(path).st_size
        self._write(file=path, size=size, appends=appends)

    def patch(self, module: ModuleType) -> None:
        for name in ("run", "run_with_ort_values"):
            setattr(module.Session, name, self._noting(getattr(module.Session, name)))

    def _noting(self, original: Any) -> Any:
        @wraps(original)
        def wrapper(session: Any, *args: Any, **kwargs: Any) -> Any:
            outputs = original(session, *args, **kwargs)
            given = {**dict(zip(("output_names", "input_feed"), args)), **kwargs}
            every = [output.name for output in session.get_outputs()]
            path = session._model_path
            model = absolute(path) if path else f"a model with the outputs {', '.join(every)}"
            with self._lock:
                if (key := (getpid(), model)) not in self._sessions:
                    stem = join(self._folder, urandom(8).hex())
                    self._sessions[key] = SessionResults(stem, model)
                feeds = given.get("input_feed") or given.get("input_dict_ort_values") or {}
                self._sessions[key].add(feeds, dict(zip(given["output_names"] or every, outputs)))
            return outputs

        return wrapper

    def finish(self) -> None:
        for key in [key for key in self._sessions if key[0] == getpid()]:
            results = self._sessions.pop(key)
            results.keep_last()
            self._write(
                model=results.model,
                stem=basename(results.stem),
                runs=results.runs,
                kept=results.kept,
                checksum=results.checksum,
            )
