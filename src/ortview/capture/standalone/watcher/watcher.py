"""Wraps the methods of ORT's sessions. Replacing the class would break its subclasses."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import sys
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from functools import wraps
from types import ModuleType
from typing import Any

from . import describing, endings, files
from .log import Log
from .sampler import Sampler

_RUN_METHODS = ("run", "run_with_ort_values", "run_with_iobinding", "run_with_ortvaluevector")


class Watched:
    """What is known of one session. It lets go of it when the program does."""

    def __init__(self, session: Any, number: int, forget: Callable[[Any], object]) -> None:
        self.session = weakref.ref(session, forget)
        self.native = getattr(session, "_sess", None)
        self.number = number
        self.profile: str | None = None
        self.is_ours = False  # whether we turned profiling on, and not the program
        self.has_run = False


class Watcher:
    def __init__(self, folder: str, keeps_inputs: bool) -> None:
        self._folder, self._keeps_inputs = folder, keeps_inputs
        self._originals: list[tuple[type, str, Any]] = []
        self._end_profiling: Callable[[Any], str] = lambda _: ""
        self._inherited: dict[int, int] = {}  # by a session's id: the descriptor of its profile
        self._parents: dict[int, Watched] = {}  # whose weak references tell when one goes
        self._is_finished = False
        self._begin()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._after_fork)

    def _begin(self) -> None:
        self._watched: dict[int, Watched] = {}  # by the session's id
        self._numbers = itertools.count()
        self._options_locks: dict[int, Any] = {}
        self._active: tuple[Log, Sampler] | None = None
        self._starting = threading.Lock()

    def started(self) -> tuple[Log, Sampler]:
        """Not before the first session, so that a process without one leaves no trace."""
        with self._starting:
            if self._active is None:
                log = Log(self._folder)
                self._active = log, Sampler(log)
            return self._active

    @contextlib.contextmanager
    def _harmlessly(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the program matters more than its profile
            with contextlib.suppress(Exception):
                self.started()[0].write("fault", message=repr(error))

    def _stem(self) -> str:
        return os.path.join(self._folder, os.urandom(8).hex())

    def patch(self, module: ModuleType) -> None:
        self._end_profiling = module.Session.end_profiling
        self._wrap(module.InferenceSession, "__init__", self._creating)
        self._wrap(module.Session, "set_providers", self._recreating)
        self._wrap(module.Session, "end_profiling", self._ending)
        for name in _RUN_METHODS:
            if hasattr(module.Session, name):
                self._wrap(module.Session, name, self._running)

    def _wrap(self, owner: type, name: str, around: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def wrapper(session: Any, *args: Any, **kwargs: Any) -> Any:
            if self._is_finished:
                return original(session, *args, **kwargs)
            return around(original, session, *args, **kwargs)

        self._originals.append((owner, name, original))
        setattr(owner, name, wrapper)

    def _watch(self, session: Any, profile: str | None, is_ours: bool, **more: Any) -> Watched:
        key = id(session)
        watched = Watched(session, next(self._numbers), lambda _: self._forget(key))
        watched.profile, watched.is_ours = profile, is_ours
        self._watched[key] = watched
        facts = describing.described(session, more.pop("requested", None))
        log, _ = self.started()
        log.write(
            "session", number=watched.number, profile=profile, is_ours=is_ours, **facts, **more
        )
        return watched

    def _forget(self, key: int) -> None:
        """ORT would now write the profile anyway. Here, samples can tell that from the program."""
        watched = self._watched.pop(key, None)
        self._inherited.pop(key, None)
        if parents := self._parents.pop(key, None):
            parents.native = None
        if watched and watched.is_ours and watched.native and not self._is_finished:
            with self._harmlessly():
                watched.native.end_profiling()

    def _with_profiling(self, session: Any, options: Any, requested: Any, make: Any) -> None:
        """The program's options are as before afterwards, and other threads may share them."""
        with self._options_locks.setdefault(id(options), threading.RLock()):
            was_on, prefix = options.enable_profiling, options.profile_file_prefix
            # Options that were copied from a watched session have our prefix.
            is_ours = not was_on or prefix.startswith(self._folder)
            if is_ours:
                options.enable_profiling, options.profile_file_prefix = True, self._stem()
            used_prefix = options.profile_file_prefix
            before, start_ns = files.with_prefix(used_prefix), time.perf_counter_ns()
            try:
                make()
            finally:
                options.enable_profiling, options.profile_file_prefix = was_on, prefix
            created = start_ns, time.perf_counter_ns()
        with self._harmlessly():
            profile = max(files.with_prefix(used_prefix) - before, default=None)
            self._watch(session, profile, is_ours, requested=requested, created=created)

    def _creating(self, original: Any, session: Any, *args: Any, **kwargs: Any) -> None:
        names = ("path_or_bytes", "sess_options", "providers", "provider_options")
        given = dict(zip(names, args))
        ort = sys.modules["onnxruntime"]
        options = given.get("sess_options") or kwargs.get("sess_options") or ort.SessionOptions()
        is_usual = len(args) <= len(names) and not given.keys() & kwargs.keys()
        if not is_usual or not isinstance(options, ort.SessionOptions):
            original(session, *args, **kwargs)  # which raises its own error
            return
        given = {**given, **kwargs, "sess_options": options}
        self._with_profiling(
            session, options, given.get("providers"), lambda: original(session, **given)
        )

    def _recreating(self, original: Any, session: Any, *args: Any, **kwargs: Any) -> None:
        """ORT makes a new session inside, from the options that it was first given."""
        options = getattr(session, "_sess_options_initial", None)
        if options is None:
            original(session, *args, **kwargs)
            return
        self._forget(id(session))
        requested = args[0] if args else kwargs.get("providers")
        self._with_profiling(
            session, options, requested, lambda: original(session, *args, **kwargs)
        )

    def _ending(self, original: Any, session: Any) -> Any:
        watched = self._watched.get(id(session))
        if (watched and watched.is_ours) or id(session) in self._inherited:
            return ""  # as for any session whose profiling the program did not turn on
        path = original(session)
        with self._harmlessly():
            if watched and path:  # the program may move or delete its file
                watched.profile = shutil.copyfile(path, f"{self._stem()}.json")
                self.started()[0].write("moved", number=watched.number, profile=watched.profile)
        return path

    def _first_run(self, session: Any, feeds: Any) -> Watched:
        watched = self._watched.get(id(session))
        if watched is None and id(session) in self._inherited:
            profile = f"{self._stem()}.json"
            files.redirect(self._inherited[id(session)], profile)
            watched = self._watch(session, profile, True, is_inherited=True)
        elif watched is None:
            watched = self._watch(session, None, False)
        watched.has_run, stem = True, self._stem()
        can_keep = self._keeps_inputs and isinstance(feeds, dict)
        if can_keep and describing.keep_inputs(session, feeds, stem):
            self.started()[0].write("inputs", number=watched.number, stem=stem)
        return watched

    def _running(self, original: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
        watched = self._watched.get(id(session))
        if watched is None or not watched.has_run:
            with self._harmlessly():
                feeds = args[1] if len(args) > 1 else kwargs.get("input_feed")
                watched = self._first_run(session, feeds)
        if watched is None or self._active is None:
            return original(session, *args, **kwargs)
        (log, sampler), thread = self._active, threading.get_ident()
        sampler.threads[thread] = None
        start_ns = time.perf_counter_ns()
        try:
            return original(session, *args, **kwargs)
        finally:
            log.runs.append((watched.number, thread, start_ns, time.perf_counter_ns()))

    def _after_fork(self) -> None:
        if self._is_finished:
            return
        parents, active = self._watched, self._active
        self._begin()
        with self._harmlessly():
            if active:
                active[1].stop()
            for key, watched in parents.items():
                descriptor = files.descriptor_of(watched.profile or "") if watched.is_ours else None
                if descriptor is not None:
                    files.redirect(descriptor, os.devnull)
                    self._inherited[key] = descriptor
            self._parents.update(parents)
            if self.finish not in endings.actions:
                endings.actions.append(self.finish)
                endings.catch_sudden_ends()

    def finish(self) -> None:
        """End the profiling of the sessions that are still alive. The others wrote their own."""
        was_finished, self._is_finished = self._is_finished, True
        if was_finished or self._active is None:
            return
        log, sampler = self._active
        sampler.stop()
        log.flush()
        log.write("end", at_ns=time.perf_counter_ns())
        for watched in list(self._watched.values()):
            session = watched.session()
            if session is not None and watched.is_ours:
                with self._harmlessly():
                    self._end_profiling(session)

    def unpatch(self) -> None:
        for owner, name, original in self._originals:
            setattr(owner, name, original)
