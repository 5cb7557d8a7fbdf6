"""Turns profiling on for single runs, in new `RunOptions` or in the program's own."""

from __future__ import annotations

import sys
from contextlib import suppress
from io import FileIO
from itertools import count
from os import F_OK, access, environ, listdir, sep
from os.path import basename
from typing import Any

from . import PROOFS_VARIABLE, single_runs
from .process import WatchedProcess


class SingleRuns:
    """The program's own options are used as they are, so that `terminate` still reaches the run."""

    def __init__(self, process: WatchedProcess) -> None:
        self._process, self._numbers = process, count(1)
        self._proof: str | None = None
        self.is_proven = False
        self._switch: single_runs.Switch | None = None
        # By the id of some options: how many runs use them, and whether profiling is on in them.
        self._users: dict[int, int] = {}
        self._turned_on: set[int] = set()
        process.chores.append(self._look_for_proof)
        process.after_fork += [self._users.clear, self.announce_build]

    def announce_build(self) -> None:
        """Ask ortview to prove that this process's ORT can profile single runs."""
        if "onnxruntime.capi._pybind_state" not in sys.modules:
            return
        build = single_runs.describe_build()
        self._process.log.write("build", **build)
        if not build["is_too_old"]:
            self._proof = environ.get(PROOFS_VARIABLE, "") + sep + build["key"]
            self._look_for_proof()

    def _look_for_proof(self) -> None:
        if self._proof and not self.is_proven:
            self.is_proven = access(self._proof, F_OK)

    def _prefix(self, number: int) -> str:
        return f"{self._process.log.stem}-run{number}"

    def enter(self, options: Any) -> bool:
        """Note that a run uses the program's options, and say whether it is the only one."""
        others = self._users.get(id(options), 0)
        self._users[id(options)] = others + 1
        self.turn_off(options)  # or this run would be written over the other one
        return not others

    def leave(self, options: Any) -> None:
        if (others := self._users.pop(id(options), 1) - 1) > 0:
            self._users[id(options)] = others

    def turn_on(self, options: Any) -> tuple[Any, int]:
        """Return the options to run with, and the run's number, or 0 if it cannot be profiled."""
        kind = sys.modules["onnxruntime"].RunOptions
        if options is not None and type(options) is not kind:
            return options, 0
        if self._switch is None:
            self.is_proven, self._proof = False, None  # after a fault, it stays off
            self._process.own_library = single_runs.library_path() or ""
            self._switch, self.is_proven = single_runs.Switch(), True
        options, number = options or kind(), next(self._numbers)
        self._turned_on.add(id(options))
        self._switch.turn_on(options, self._prefix(number))
        return options, number

    def turn_off(self, options: Any) -> None:
        if self._switch and id(options) in self._turned_on:
            self._turned_on.discard(id(options))
            self._switch.turn_off(options)

    def count_events(self, number: int) -> int:
        folder, start = self._process.folder, basename(self._prefix(number)) + "_"
        with suppress(OSError, StopIteration):
            name = next(name for name in listdir(folder) if name.startswith(start))
            with FileIO(folder + sep + name) as file:
                return file.readall().count(b"\n") - 2
        return 0
