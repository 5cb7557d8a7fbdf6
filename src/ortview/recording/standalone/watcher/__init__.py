"""Watches every ORT session of its process, and writes a log for ortview to collect.

It runs inside other people's programs: standard library only, Python 3.9 and later. Its modules
import functions by name before the program starts, so that they never call the program's mocks.
"""

from __future__ import annotations

import atexit
import os
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

FOLDER_VARIABLE = "ORTVIEW_WATCH_FOLDER"
MAX_INPUTS_VARIABLE = "ORTVIEW_WATCH_INPUTS"
MAX_EVENTS_VARIABLE = "ORTVIEW_WATCH_EVENTS"
# The folder that has a file for each build of ORT that can profile single runs.
PROOFS_VARIABLE = "ORTVIEW_WATCH_PROOFS"
TUNED_VARIABLE = "ORTVIEW_APPLY_FOLDER"
BASELINE_VARIABLE = "ORTVIEW_APPLY_NOTHING"
# The folder in which `APPLIED_FILE` is made once a session has matched the tuned folder.
MARKER_VARIABLE = "ORTVIEW_APPLY_MARKER"
APPLIED_FILE = "applied"
RESULTS_VARIABLE = "ORTVIEW_RESULTS_FOLDER"
SESSION_MODULE = "onnxruntime.capi.onnxruntime_inference_collection"
# Windows has no signal that asks a process to end, so ortview makes a file with this name.
STOP_FILE = "stop"
# ortview deletes this file when it cannot go on, such as on a full disk.
RECORDING_FILE = "recording"


class AfterImport:
    """A finder that calls its actions with a module, once that has been imported."""

    def __init__(self) -> None:
        self.actions: list[tuple[str, Callable[[ModuleType], None]]] = []

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        actions = [action for wanted, action in self.actions if wanted == name]
        spec = PathFinder.find_spec(name, path) if actions else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_act(module: ModuleType) -> None:
            execute(module)
            try:
                for action in actions:
                    action(module)
            except Exception as error:  # the program matters more than its profile
                print(f"ortview: this process is not watched: {error!r}", file=sys.stderr)

        spec.loader.exec_module = execute_and_act  # type: ignore[method-assign]
        return spec


def _watch(folder: str, finder: AfterImport) -> None:
    from .endings import Endings
    from .genai import GenaiModels
    from .process import WatchedProcess
    from .sessions import Sessions

    process = WatchedProcess(folder)
    max_inputs = int(os.environ.get(MAX_INPUTS_VARIABLE) or 0)
    max_events = int(os.environ.get(MAX_EVENTS_VARIABLE) or 0)
    finder.actions.append((SESSION_MODULE, Sessions(process, max_inputs, max_events).patch))
    finder.actions.append(("onnxruntime_genai", GenaiModels(process).patch))
    Endings(process)
    atexit.register(process.finish)
    if sys.version_info >= (3, 12):  # the sampler's thread would cause this warning
        warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)


def _note_results(folder: str, finder: AfterImport) -> None:
    from .results import Results

    results, leave = Results(folder), os._exit

    def finish_and_leave(status: int) -> None:
        results.finish()
        leave(status)

    os._exit = finish_and_leave  # type: ignore[assignment]  # forked workers end this way
    atexit.register(results.finish)
    finder.actions.append((SESSION_MODULE, results.patch))


def watch_this_process() -> None:
    finder = AfterImport()
    folder = os.environ.get(FOLDER_VARIABLE)
    if folder and os.path.isdir(folder):
        _watch(folder, finder)
    if tuned := os.environ.get(TUNED_VARIABLE):
        from .applying import Applier

        # This wraps the watcher's own wrapper, which therefore sees the tuned session.
        is_baseline = bool(os.environ.get(BASELINE_VARIABLE))
        applier = Applier(tuned, os.environ[MARKER_VARIABLE], is_baseline)
        finder.actions.append((SESSION_MODULE, applier.patch))
    if results_folder := os.environ.get(RESULTS_VARIABLE):
        _note_results(results_folder, finder)
    sys.meta_path.insert(0, finder)
