"""Swap tuned models and settings in as a program creates its sessions."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from hashlib import sha256
from io import FileIO
from json import loads
from os import fspath
from os.path import basename, dirname, join
from types import ModuleType
from typing import Any

from . import APPLIED_FILE, options

MANIFEST = "tuned.json"
_CPU = "CPUExecutionProvider"
_THREADS = "intra_op_num_threads"
_OTHER_GUARDED_METHODS = ("set_providers", "io_binding", "get_overridable_initializers")
_TUNING = "_ortview_tuning"  # the attribute of a tuned session that holds its `Tuning`
# Static int8 divides a range into this many steps, so one step beyond it is only rounding.
_INT8_STEPS = 255


def _digest(path: str) -> str | None:
    with suppress(OSError), FileIO(path) as file:
        digest = sha256()
        while chunk := file.read(1 << 22):
            digest.update(chunk)
        return digest.hexdigest()
    return None


class Tuning:
    """What was changed in one session, and the arguments that would create it unchanged."""

    def __init__(self, entry: dict[str, Any], original: dict[str, Any], session: Any) -> None:
        self.entry, self.original = entry, original
        self.has_lost_inputs = "constant-weights" in entry["changes"]
        self.has_lost_pool = session.get_session_options().intra_op_num_threads == 1 and (
            original["sess_options"].intra_op_num_threads != 1
        )
        accepted = [*session.get_inputs(), *session.get_overridable_initializers()]
        self.input_names = {value.name for value in accepted}

    def can_serve(self, method: str, feeds: Any, run_options: Any) -> bool:
        """Say whether the tuned session accepts this call whenever the original does."""
        if method == "set_providers" or (method == "run_async" and self.has_lost_pool):
            return False
        if not self.has_lost_inputs:
            return True
        # Run options can activate an adapter, which feeds optional inputs.
        return isinstance(feeds, dict) and feeds.keys() <= self.input_names and not run_options


class Applier:
    def __init__(self, folder: str, marker_folder: str, changes_nothing: bool) -> None:
        """Read a tuned folder.

        `changes_nothing` is for a baseline, which must spend as long on matching.
        """
        self._folder, self._changes_nothing = folder, changes_nothing
        self._marker = join(marker_folder, APPLIED_FILE)
        with FileIO(join(folder, MANIFEST)) as file:
            self._entries: list[dict[str, Any]] = loads(file.readall())["sessions"]
        self._warned: set[str] = set()

    def patch(self, module: ModuleType) -> None:
        options.patch()
        self._create_unchanged = original = module.InferenceSession.__init__

        @wraps(original)
        def create(session: Any, *args: Any, **kwargs: Any) -> None:
            given = options.creation_arguments(args, kwargs)
            entry = self._entry_for(given) if given else None
            if given is None or entry is None or self._changes_nothing:
                original(session, *args, **kwargs)
            else:
                self._create_tuned(session, given, entry)

        module.InferenceSession.__init__ = create
        for name in dir(module.Session):
            if name.startswith("run") or name in _OTHER_GUARDED_METHODS:
                setattr(module.Session, name, self._guarded(name, getattr(module.Session, name)))

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            print(f"ortview: warning: {message}.", file=sys.stderr)

    def _matching(self, model: Any) -> list[dict[str, Any]]:
        if isinstance(model, bytes):
            digest = sha256(model).hexdigest()
            return [
                entry
                for entry in self._entries
                if entry["original_sha256"] == digest and not entry["original_weights"]
            ]
        if not isinstance(model, str) and not hasattr(model, "__fspath__"):
            return []
        path = fspath(model)
        file_digest = _digest(path)
        matching = [
            entry
            for entry in self._entries
            if entry["original_sha256"] == file_digest
            and all(
                _digest(join(dirname(path), name)) == expected
                for name, expected in entry["original_weights"].items()
            )
        ]
        if not matching and any(e["original_name"] == basename(path) for e in self._entries):
            self._warn(f"{basename(path)} has changed since it was tuned, so it was left alone")
        return matching

    def _entry_for(self, given: dict[str, Any]) -> dict[str, Any] | None:
        matching = self._matching(given.get("path_or_bytes"))
        if not matching:
            return None
        name = matching[0]["name"]
        if why := options.why_not_reproducible(given):
            self._warn(f"{name} was left alone. {why}")
            return None
        available = sys.modules["onnxruntime"].get_available_providers()
        provider = next((p for p in options.requested_providers(given) if p in available), _CPU)
        entry = next((entry for entry in matching if entry["provider"] == provider), None)
        if entry is None:
            tuned_for = f"It was tuned for {matching[0]['provider']}, and uses {provider}"
            self._warn(f"{name} was left alone. {tuned_for}")
            return None
        with suppress(OSError), FileIO(self._marker, "a") as marker:
            marker.write(f"{entry['name']}\n".encode())
        return entry

    def _create_tuned(self, session: Any, given: dict[str, Any], entry: dict[str, Any]) -> None:
        original = {**given, "sess_options": options.copied(given["sess_options"], {})}
        changed = options.copied(given["sess_options"], entry["config"])
        for name, value in entry["options"].items():
            if name == "graph_optimization_level":
                value = getattr(sys.modules["onnxruntime"].GraphOptimizationLevel, value)
            if name != _THREADS or changed.intra_op_num_threads in (0, entry.get("own_threads")):
                setattr(changed, name, value)
        tuned = {**given, "sess_options": changed}
        if entry["model"]:
            tuned["path_or_bytes"] = join(self._folder, entry["model"])
        if entry["provider_options"] and given.get("providers"):
            requested = options.requested_providers(given)
            requested.get(entry["provider"], {}).update(entry["provider_options"])
            tuned["providers"], tuned["provider_options"] = list(requested.items()), None
        try:
            self._create_unchanged(session, **tuned)
        except Exception:  # ORT's own errors share no base class
            self._warn(f"{entry['name']} was left alone, because its tuned form does not load")
            self._create_unchanged(session, **given)
            return
        setattr(session, _TUNING, Tuning(entry, original, session))
        # Libraries read these, to find the files beside a model or to load it again.
        model = given["path_or_bytes"]
        session._model_path = None if isinstance(model, bytes) else fspath(model)
        session._model_bytes = model if isinstance(model, bytes) else None

    def _guarded(self, method: str, original: Callable[..., Any]) -> Callable[..., Any]:
        """Turn a tuned session back into the original before a call that it cannot serve."""
        options_at = 4 if method == "run_async" else 2

        @wraps(original)
        def wrapper(session: Any, *args: Any, **kwargs: Any) -> Any:
            if tuning := getattr(session, _TUNING, None):
                feeds = args[1] if len(args) > 1 else kwargs.get("input_feed")
                run_options = args[options_at] if len(args) > options_at else None
                if not tuning.can_serve(method, feeds, run_options or kwargs.get("run_options")):
                    self._create_unchanged(session, **tuning.original)
                    setattr(session, _TUNING, None)
                    name = tuning.entry["name"]
                    self._warn(f"{name} is no longer tuned, because a call of {method} needs that")
                elif isinstance(feeds, dict):
                    self._check_ranges(tuning.entry, feeds)
            return original(session, *args, **kwargs)

        return wrapper

    def _check_ranges(self, entry: dict[str, Any], feeds: dict[str, Any]) -> None:
        for name, (low, high) in entry.get("input_ranges", {}).items():
            value, step = feeds.get(name, ()), (high - low) / _INT8_STEPS
            array = sys.modules["numpy"].asarray(
                value.numpy() if hasattr(value, "numpy") else value
            )
            if array.size and (array.min() < low - step or array.max() > high + step):
                self._warn(
                    f"the input {name} of {entry['name']} has left the range that static int8 was "
                    f"calibrated on, {low:.3g} to {high:.3g}. Values beyond it are clipped"
                )
