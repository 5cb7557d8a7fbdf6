"""A bounded sample of a session's inputs, spread over the whole run and over its shapes."""

from __future__ import annotations

import sys
from contextlib import suppress
from functools import partial
from io import BufferedWriter, FileIO
from os import mkdir, replace, sep, unlink
from os import open as open_descriptor
from typing import Any

_MOST_BYTES = 1 << 30


def _private_file(path: str) -> BufferedWriter:
    return BufferedWriter(FileIO(path, "w", opener=partial(open_descriptor, mode=0o600)))


def _arrays(feeds: dict[str, Any], types: dict[str, str]) -> dict[str, Any] | None:
    numpy, arrays = sys.modules["numpy"], {}
    for name, value in feeds.items():
        if types.get(name, "").startswith(("seq", "map")):
            return None
        if hasattr(value, "device_name"):  # an OrtValue
            value = value.numpy()
        element = types.get(name, "").removeprefix("tensor(").removesuffix(")")
        if isinstance(value, list) and element not in ("", "string"):  # ORT converts a list too
            value = numpy.asarray(value, "float32" if element == "float" else element)
        array = numpy.asarray(value)
        arrays[name] = array.astype(str) if array.dtype == object else array
    return arrays


def save_arrays(path: str, arrays: dict[str, Any]) -> None:
    """Write an .npz file that only this user can read, whole or not at all."""
    from zipfile import ZipFile  # numpy's savez refuses an array called `file`

    with _private_file(f"{path}.part") as file, ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                sys.modules["numpy"].save(member, array)
    replace(f"{path}.part", path)


class InputSample:
    """Each run has the same chance to be kept (reservoir sampling). The first run with each shape
    is kept too, as long as there are few shapes. A file is named after its run and its shape."""

    def __init__(self, session: Any, folder: str, most: int) -> None:
        from random import Random

        self.folder, self._most, self._random = folder, most, Random(0)
        self._types = {value.name: value.type for value in session.get_inputs()}
        self._shapes: dict[str, int] = {}
        self._sample: list[str] = []
        self._runs = 0
        mkdir(folder, 0o700)
        if getattr(session, "_model_bytes", None):  # there is no other file to try changes on
            with _private_file(f"{folder}{sep}model.onnx") as file:
                file.write(session._model_bytes)

    def _write(self, name: str, feeds: dict[str, Any]) -> str:
        path, arrays = f"{self.folder}{sep}{name}.npz", _arrays(feeds, self._types)
        if arrays is None:
            return path
        save_arrays(path, arrays)
        size_bytes = sum(array.nbytes for array in arrays.values())
        self._most = max(min(self._most, _MOST_BYTES // max(size_bytes, 1)), len(self._sample), 1)
        return path

    def offer(self, feeds: dict[str, Any]) -> None:
        run, self._runs = self._runs, self._runs + 1
        shape = str([getattr(value, "shape", None) for value in feeds.values()])
        if shape not in self._shapes and len(self._shapes) <= self._most // 2:
            self._shapes[shape] = len(self._shapes)
            self._write(f"first-{run}-{self._shapes[shape]}", feeds)
        name = f"sample-{run}-{self._shapes.get(shape, len(self._shapes))}"
        if len(self._sample) < self._most:
            self._sample.append(self._write(name, feeds))
        elif (place := self._random.randrange(run + 1)) < len(self._sample):
            dropped, self._sample[place] = self._sample[place], self._write(name, feeds)
            with suppress(FileNotFoundError):
                unlink(dropped)
