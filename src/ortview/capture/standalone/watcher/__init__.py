"""Watches every ORT session of its process, and writes a log for ortview to collect.

It runs inside other people's programs: standard library only, Python 3.9 and later.
"""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

FOLDER_VARIABLE = "ORTVIEW_WATCH_FOLDER"
KEEP_INPUTS_VARIABLE = "ORTVIEW_WATCH_INPUTS"
SESSION_MODULE = "onnxruntime.capi.onnxruntime_inference_collection"


class AfterImport:
    """A finder that calls `action` with ORT's module of sessions, once that has been imported."""

    def __init__(self, action: Callable[[ModuleType], None]) -> None:
        self._action = action

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != SESSION_MODULE:
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            try:
                self._action(module)
            except Exception as error:  # the program matters more than its profile
                print(f"ortview: this process is not watched: {error!r}", file=sys.stderr)

        spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec


def watch_this_process() -> None:
    """Until ORT is imported, this costs a program next to nothing."""
    folder = os.environ.get(FOLDER_VARIABLE)
    if not folder or not os.path.isdir(folder):
        return
    from . import endings

    def start(module: ModuleType) -> None:
        from .watcher import Watcher

        watcher = Watcher(folder, bool(os.environ.get(KEEP_INPUTS_VARIABLE)))
        watcher.patch(module)
        endings.actions.append(watcher.finish)

    # Only the main thread may set a handler, and ORT may be imported by another.
    endings.catch_sudden_ends()
    atexit.register(endings.run_actions)
    sys.meta_path.insert(0, AfterImport(start))
