"""Turn profiling on for onnxruntime-genai's sessions, through its configuration overlay."""

from __future__ import annotations

import sys
from contextlib import suppress
from functools import wraps
from io import FileIO
from itertools import count
from json import dumps, loads
from os.path import join
from time import perf_counter_ns
from types import ModuleType
from typing import Any

from .describing import absolute
from .process import WatchedProcess

# Its log shares its numbers with the sessions of Python's onnxruntime module.
_FIRST_NUMBER = 1_000_000


def _decoder(folder: str | None) -> dict[str, Any]:
    with (
        suppress(OSError, ValueError, KeyError),
        FileIO(join(folder or "", "genai_config.json")) as file,
    ):
        return dict(loads(file.readall())["model"]["decoder"])
    return {}


class GenaiModels:
    def __init__(self, process: WatchedProcess) -> None:
        self._process, self._numbers = process, count(_FIRST_NUMBER)
        # By the id of a Config: its folder, and the prefix that the program's own overlay set.
        self._folders: dict[int, str] = {}
        self._prefixes: dict[int, str] = {}

    def patch(self, module: ModuleType) -> None:
        make_config, make_model = module.Config.__init__, module.Model.__init__

        @wraps(make_config)
        def noting_folder(config: Any, *args: Any, **kwargs: Any) -> None:
            make_config(config, *args, **kwargs)
            if args and isinstance(args[0], str):
                self._folders[id(config)] = absolute(args[0])
            self._prefixes.pop(id(config), None)

        @wraps(overlay := module.Config.overlay)
        def noting_prefix(config: Any, text: str) -> None:
            overlay(config, text)
            with suppress(ValueError, KeyError, TypeError):
                prefix = loads(text)["model"]["decoder"]["session_options"]["enable_profiling"]
                if not prefix.startswith(self._process.folder):
                    self._prefixes[id(config)] = prefix

        module.Config.overlay = noting_prefix

        @wraps(make_model)
        def with_profiling(model: Any, *args: Any, **kwargs: Any) -> None:
            if len(args) == 1 and not kwargs and isinstance(args[0], (str, module.Config)):
                config = module.Config(args[0]) if isinstance(args[0], str) else args[0]
                self._create(make_model, model, config)
            else:
                make_model(model, *args, **kwargs)

        module.Config.__init__, module.Model.__init__ = noting_folder, with_profiling

    def _create(self, make_model: Any, model: Any, config: Any) -> None:
        folder = self._folders.get(id(config))
        decoder = _decoder(folder)
        own_prefix = decoder.get("session_options", {}).get("enable_profiling")
        own_prefix = self._prefixes.get(id(config), own_prefix)
        prefix = absolute(own_prefix) if own_prefix else self._process.new_stem()
        if not own_prefix:
            with self._process.log.noting_faults():
                config.overlay(
                    dumps({"model": {"decoder": {"session_options": {"enable_profiling": prefix}}}})
                )
        start_ns = perf_counter_ns()
        make_model(model, config)
        path = join(folder, decoder["filename"]) if folder and "filename" in decoder else None
        self._process.sampler.has_sessions = True
        self._process.log.write(
            "session",
            number=next(self._numbers),
            profile=None,
            prefix=prefix,
            is_ours=not own_prefix,
            path=path,
            graph_name="decoder",
            created=(start_ns, perf_counter_ns()),
            ort_version=getattr(sys.modules.get("onnxruntime"), "__version__", ""),
        )
