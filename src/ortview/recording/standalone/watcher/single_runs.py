"""Profile one run by itself, which ORT can do from version 1.25 on.

Python has no binding for that, so this calls ORT's C API on the pointer inside a `RunOptions`.
A wrong pointer would crash the program. So ortview first runs this file as a script, once for each
build of ORT, and a process uses it only after that has succeeded.
"""

from __future__ import annotations

import os
import sys
from os import fsencode, listdir, stat
from os.path import dirname, join
from typing import Any
from zlib import crc32

_FIRST_VERSION = (1, 25)
_ENABLE_SLOT, _DISABLE_SLOT = 415, 416
_LIBRARY_NAMES = ("libonnxruntime.", "onnxruntime.dll")
# The native watcher has this function, which finds ORT's API without watching it.
_UNWATCHED_LOOK_UP = "ortview_unwatched_api"


def _binding_file() -> str:
    return str(sys.modules["onnxruntime.capi.onnxruntime_pybind11_state"].__file__)


def library_path() -> str | None:
    folder = dirname(_binding_file())
    return next((join(folder, n) for n in listdir(folder) if n.startswith(_LIBRARY_NAMES)), None)


def describe_build() -> dict[str, Any]:
    """Say which build of ORT this process has. Its `key` names the proof of that build."""
    version = sys.modules["onnxruntime.capi._pybind_state"].get_version_string()
    status = stat(_binding_file())
    identity = f"{_binding_file()} {status.st_size} {status.st_mtime_ns} {sys.version}"
    return {
        "key": f"{version}-{crc32(fsencode(identity)):08x}",
        "packages": dirname(dirname(dirname(_binding_file()))),
        "is_too_old": tuple(map(int, version.split(".")[:2])) < _FIRST_VERSION,
    }


class Switch:
    """Turns profiling on and off in a `RunOptions`. Its calls keep the GIL."""

    def __init__(self) -> None:
        import ctypes

        pointer, library = ctypes.c_void_p, ctypes.PyDLL(library_path())
        if sys.platform == "linux" and hasattr(process := ctypes.PyDLL(None), _UNWATCHED_LOOK_UP):
            look_up = getattr(process, _UNWATCHED_LOOK_UP)
            look_up.restype, look_up.argtypes = pointer, [pointer]
            base = look_up(library._handle)
        else:
            library.OrtGetApiBase.restype = pointer
            base = library.OrtGetApiBase()
        get_api = ctypes.PYFUNCTYPE(pointer, ctypes.c_uint32)(pointer.from_address(base).value or 0)
        table = ctypes.cast(get_api(_FIRST_VERSION[1]), ctypes.POINTER(pointer))
        self._pointer = pointer
        text = ctypes.c_wchar_p if sys.platform == "win32" else ctypes.c_char_p
        self._enable = ctypes.PYFUNCTYPE(pointer, pointer, text)(table[_ENABLE_SLOT])
        self._disable = ctypes.PYFUNCTYPE(pointer, pointer)(table[_DISABLE_SLOT])

    def _inside(self, options: Any) -> Any:
        """pybind11 keeps the pointer to the C++ object just after Python's own header."""
        return self._pointer.from_address(id(options) + object.__basicsize__)

    def turn_on(self, options: Any, prefix: str) -> None:
        self._enable(self._inside(options), prefix if os.name == "nt" else fsencode(prefix))

    def turn_off(self, options: Any) -> None:
        self._disable(self._inside(options))


def _prove(packages: str) -> bool:
    """Check that only the chosen run is profiled, and that nothing else in the options changes."""
    sys.path[0] = packages
    import tempfile

    import numpy as np
    import onnxruntime
    from onnxruntime.datasets import get_example

    session = onnxruntime.InferenceSession(
        get_example("mul_1.onnx"), None, ["CPUExecutionProvider"]
    )
    options, switch = onnxruntime.RunOptions(), Switch()
    options.logid, options.log_severity_level = "a name that is too long to be stored inline", 3
    feeds = {"X": np.ones((3, 2), np.float32)}
    with tempfile.TemporaryDirectory() as folder:
        switch.turn_on(options, join(folder, "run"))
        first = session.run(None, feeds, options)
        switch.turn_off(options)
        written = listdir(folder)
        for name in written:
            os.remove(join(folder, name))
        is_same = np.array_equal(first, session.run(None, feeds, options))
        is_only_one = len(written) == 1 and not listdir(folder)
    is_intact = options.logid.endswith("inline") and options.log_severity_level == 3
    return bool(is_same and is_only_one and is_intact and not options.terminate)


if __name__ == "__main__":
    sys.exit(0 if _prove(sys.argv[1]) else 1)
