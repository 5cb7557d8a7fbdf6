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
from weakref import WeakKeyDictionary

from .sessions import named_arguments

MANIFEST = "tuned.json"
_CPU = "CPUExecutionProvider"


def _digest(path: str) -> str | None:
    with suppress(OSError), FileIO(path) as file:
        digest = sha256()
        while chunk := file.read(1 << 22):
            digest.update(chunk)
        return digest.hexdigest()
    return None


class Applier:
    def __init__(self, folder: str, changes_nothing: bool) -> None:
        """`changes_nothing` is for a baseline, which must spend as long on matching models."""
        self._folder, self._changes_nothing = folder, changes_nothing
        with FileIO(join(folder, MANIFEST)) as file:
            self._entries: list[dict[str, Any]] = loads(file.readall())["sessions"]
        # Session options cannot be copied, so their methods' calls are kept to be repeated.
        self._calls: WeakKeyDictionary[Any, list[tuple[str, Any, Any]]] = WeakKeyDictionary()
        self._warned: set[str] = set()

    def patch(self, module: ModuleType) -> None:
        options_type, original = module.C.SessionOptions, module.InferenceSession.__init__
        for name in dir(options_type):
            if name.startswith(("add_", "register_")):
                setattr(options_type, name, self._noting(name, getattr(options_type, name)))

        @wraps(original)
        def create(session: Any, *args: Any, **kwargs: Any) -> None:
            given = named_arguments(args, kwargs)
            tuned = self._tuned(given) if given else None
            if tuned is None:
                original(session, *args, **kwargs)
            else:
                original(session, **tuned)

        module.InferenceSession.__init__ = create

    def _noting(self, name: str, original: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(original)
        def wrapper(options: Any, *args: Any, **kwargs: Any) -> Any:
            result = original(options, *args, **kwargs)
            self._calls.setdefault(options, []).append((name, args, kwargs))
            return result

        return wrapper

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            print(f"ortview: warning: {message}, so it was left alone.", file=sys.stderr)

    def _first_provider(self, given: dict[str, Any]) -> str:
        for name, args, _ in self._calls.get(given["sess_options"], ()):
            if name == "add_provider_for_devices" and args:
                return str(args[0][0].ep_name)
        available = sys.modules["onnxruntime"].get_available_providers()
        names = [p if isinstance(p, str) else p[0] for p in given.get("providers") or ()]
        return next((name for name in names if name in available), _CPU)

    def _matching(self, model: Any) -> list[dict[str, Any]]:
        if isinstance(model, bytes):
            digest = sha256(model).hexdigest()
            return [entry for entry in self._entries if entry["original_sha256"] == digest]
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
            self._warn(f"{basename(path)} has changed since it was tuned")
        return matching

    def _options(self, original: Any, entry: dict[str, Any]) -> Any:
        """A copy, since the program may use its options for other sessions too."""
        options = type(original)()
        for name, member in vars(type(original)).items():
            if isinstance(member, property) and member.fset:
                setattr(options, name, getattr(original, name))
        for name, args, kwargs in list(self._calls.get(original, ())):
            if name != "add_session_config_entry" or not args or args[0] not in entry["config"]:
                getattr(options, name)(*args, **kwargs)
        for name, value in entry["options"].items():
            if name == "graph_optimization_level":
                value = getattr(sys.modules["onnxruntime"].GraphOptimizationLevel, value)
            setattr(options, name, value)
        for key, value in entry["config"].items():
            options.add_session_config_entry(key, value)
        return options

    def _tuned(self, given: dict[str, Any]) -> dict[str, Any] | None:
        matching, provider = self._matching(given.get("path_or_bytes")), self._first_provider(given)
        entry = next((entry for entry in matching if entry["provider"] == provider), None)
        if matching and entry is None:
            name, tuned_for = matching[0]["name"], matching[0]["provider"]
            self._warn(f"{name} was tuned for {tuned_for}, but this session uses {provider}")
        if entry is None or self._changes_nothing:
            return None
        tuned = {**given, "sess_options": self._options(given["sess_options"], entry)}
        if entry["model"]:
            tuned["path_or_bytes"] = join(self._folder, entry["model"])
        if entry["provider_options"] and given.get("providers"):
            listed = given.get("provider_options") or [{}] * len(given["providers"])
            pairs = [
                (p, o) if isinstance(p, str) else p for p, o in zip(given["providers"], listed)
            ]
            tuned["provider_options"] = None
            tuned["providers"] = [
                (name, {**options, **entry["provider_options"]} if name == provider else options)
                for name, options in pairs
            ]
        return tuned
