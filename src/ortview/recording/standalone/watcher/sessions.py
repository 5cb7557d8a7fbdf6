"""Wraps the methods of ORT's sessions. Replacing the class would break its subclasses."""

from __future__ import annotations

import os
from _thread import RLock, get_ident
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from io import FileIO
from itertools import count
from os import listdir, sep
from os.path import split
from time import perf_counter_ns, thread_time_ns
from types import ModuleType
from typing import Any
from weakref import WeakValueDictionary, ref

from . import describing, descriptors, options
from .event_limit import EventCount, EventLimit, events_per_run
from .keeping import InputSample
from .process import WatchedProcess
from .usage import UsageCounter

_RUN_METHODS = ("run", "run_with_ort_values", "run_with_iobinding", "run_with_ortvaluevector")
_MOST_UNWRITTEN_RUNS = 50_000
_MADE_EARLIER = "It was created before the recording began"
_BINDS_TENSORS = "It runs with I/O binding, and ortview cannot see the tensors that are bound"
_FROM_A_PACKAGE = "It comes from a model package, and ortview cannot turn profiling on for those"
_NO_DESCRIPTORS = "The program had almost no file descriptors left, and ORT needs one for a profile"


def _files_with_prefix(prefix: str) -> set[str]:
    folder, start = split(describing.absolute(prefix))
    with suppress(OSError):
        return {folder + sep + name for name in listdir(folder) if name.startswith(start)}
    return set()


class Watched:
    """What is known of one session. It lets go of it when the program does."""

    def __init__(self, session: Any, number: int, forget: Callable[[Any], object]) -> None:
        self.session, self.number = ref(session, forget), number
        self.native: Any = None  # while we, and not the program, have its profiling on
        self.is_ours = False
        self.given: dict[str, Any] | None = None  # the arguments that created it
        self.file: descriptors.OpenFile | None = None
        self.count = EventCount(None)
        self.usage = UsageCounter({value.name: value.shape for value in session.get_inputs()})
        self.inputs: InputSample | None = None
        self.has_news = self.is_inherited = False


class Sessions:
    def __init__(self, process: WatchedProcess, max_inputs: int, max_events: int) -> None:
        self._process, self._max_inputs, self._limit = process, max_inputs, EventLimit(max_events)
        self._originals: list[tuple[type, str, Any]] = []
        self._watched: dict[int, Watched] = {}  # by the session's id
        self._numbers = count()
        self._options_locks: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._last_usage: UsageCounter | None = None
        process.chores.append(self._log_usage)
        process.after_fork.append(self._after_fork)
        process.at_end.append(self._finish)

    def patch(self, module: ModuleType) -> None:
        self._wrap(module.InferenceSession, "__init__", self._creating)
        self._wrap(module.Session, "set_providers", self._recreating)
        self._wrap(module.Session, "end_profiling", self._ending)
        for name in _RUN_METHODS:
            if hasattr(module.Session, name):
                self._wrap(module.Session, name, self._running)
        self._wrap(module.Session, "run_async", self._running_async)
        options.patch()

    def unpatch(self) -> None:
        for owner, name, original in self._originals:
            setattr(owner, name, original)
        options.unpatch()

    def _wrap(self, owner: type, name: str, around: Callable[..., Any]) -> None:
        original = getattr(owner, name)

        @wraps(original)
        def wrapper(session: Any, *args: Any, **kwargs: Any) -> Any:
            if self._process.is_finished:
                return original(session, *args, **kwargs)
            return around(original, session, *args, **kwargs)

        self._originals.append((owner, name, original))
        setattr(owner, name, wrapper)

    def _register(
        self, session: Any, given: Any, profile: str | None, is_ours: bool, **more: Any
    ) -> Watched:
        key, process = id(session), self._process
        watched = Watched(session, next(self._numbers), lambda _: self._forget(key))
        self._watched[key], process.sampler.has_sessions = watched, True
        watched.given = given
        if is_ours and profile:
            watched.native, watched.is_ours = session._sess, True
            watched.file = descriptors.find(profile)
            watched.count = EventCount(events_per_run(session))
        if self._max_inputs:
            watched.inputs = InputSample(session, process.new_stem(), self._max_inputs)
            more["inputs_folder"] = watched.inputs.folder
        about = describing.described(session, given)
        process.log.write(
            "session", number=watched.number, profile=profile, is_ours=is_ours, **about, **more
        )
        return watched

    def _end_profiling(self, watched: Watched) -> None:
        native, watched.native = watched.native, None
        if native is not None:
            with self._process.log.noting_faults(), descriptors.restored(watched.file):
                native.end_profiling()

    def _forget(self, key: int) -> None:
        """ORT would now write the profile anyway. Here, samples can tell that from the program."""
        watched = self._watched.pop(key, None)
        if watched and not self._process.is_finished:
            self._end_profiling(watched)
            self._write_usage(watched)
            self._limit.release(watched.count)

    def _with_profiling(self, session: Any, given: dict[str, Any], make: Callable[[], Any]) -> None:
        """The program's options are as before afterwards, and other threads may share them."""
        own, more = given["sess_options"], {}
        with self._options_locks.setdefault(id(own), RLock()):
            was_on, prefix = own.enable_profiling, own.profile_file_prefix
            # Options that were copied from a watched session have our prefix.
            is_ours = not was_on or prefix.startswith(self._process.folder)
            open_profiles = sum(bool(one.native) for one in list(self._watched.values()))
            if is_ours and descriptors.are_scarce(open_profiles):
                own.enable_profiling, more["why_unprofiled"] = False, _NO_DESCRIPTORS
            elif is_ours:
                own.enable_profiling = True
                own.profile_file_prefix = self._process.new_stem()
            used_prefix = own.profile_file_prefix
            before, start_ns = _files_with_prefix(used_prefix), perf_counter_ns()
            try:
                make()
            finally:
                own.enable_profiling, own.profile_file_prefix = was_on, prefix
            created = start_ns, perf_counter_ns()
        with self._process.log.noting_faults():
            profile = max(_files_with_prefix(used_prefix) - before, default=None)
            self._register(session, given, profile, is_ours, created=created, **more)

    def _running_async(self, original: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
        given = {**dict(zip(("output_names", "input_feed", "callback"), args)), **kwargs}
        watched, callback = None, given.get("callback")
        with self._process.log.noting_faults():
            watched = self._before_run(session, given.get("input_feed"))
        if watched is None or not callable(callback):
            return original(session, *args, **kwargs)
        start_ns = perf_counter_ns()

        def when_done(outputs: Any, user_data: Any, error: str) -> Any:
            end_ns = perf_counter_ns()
            with self._process.log.noting_faults():
                if error:
                    watched.usage.add_error(describing.error_without_data(error, watched.session()))
                self._process.log.runs.append((watched.number, get_ident(), start_ns, end_ns, 0))
                self._after_run(watched, end_ns - start_ns)
            return callback(outputs, user_data, error)

        if "callback" in kwargs:
            return original(session, *args, **{**kwargs, "callback": when_done})
        return original(session, *args[:2], when_done, *args[3:], **kwargs)

    def _creating(self, original: Any, session: Any, *args: Any, **kwargs: Any) -> None:
        given = options.creation_arguments(args, kwargs)
        if given is None:
            original(session, *args, **kwargs)
        else:
            self._with_profiling(session, given, partial(original, session, **given))

    def _recreating(self, original: Any, session: Any, *args: Any, **kwargs: Any) -> None:
        """ORT makes a new session inside, from the options that it was first given."""
        initial = getattr(session, "_sess_options_initial", None)
        given = options.creation_arguments((None, initial, *args), kwargs) if initial else None
        if given is None:
            original(session, *args, **kwargs)
            return
        self._forget(id(session))
        self._with_profiling(session, given, partial(original, session, *args, **kwargs))

    def _ending(self, original: Any, session: Any) -> Any:
        watched = self._watched.get(id(session))
        if watched and watched.is_ours:
            return ""  # as for any session whose profiling the program did not turn on
        path = original(session)
        with self._process.log.noting_faults():
            if watched and path:  # the program may move or delete its file
                copy_path = f"{self._process.new_stem()}.json"
                with FileIO(path) as profile, FileIO(copy_path, "w") as copy:
                    while chunk := profile.read(1 << 24):
                        copy.write(chunk)
                self._process.log.write("moved", number=watched.number, profile=copy_path)
        return path

    def _before_run(self, session: Any, feeds: Any) -> Watched:
        watched = self._watched.get(id(session))
        if watched is None or watched.is_inherited:
            profile = None
            if watched and watched.native and watched.file and watched.file.is_intact:
                profile = f"{self._process.new_stem()}.json"
                descriptors.redirect(watched.file.number, profile)
            why = _FROM_A_PACKAGE if getattr(session, "_from_model_package", 0) else _MADE_EARLIER
            about = {"is_inherited": bool(watched), "why_unprofiled": why}
            given = watched.given if watched else None
            watched = self._register(session, given, profile, bool(profile), **about)
        if self._last_usage:
            self._last_usage.note_next_start()
        if watched.inputs and not isinstance(feeds, dict):
            watched.inputs = None
            self._process.log.write("untunable", number=watched.number, why=_BINDS_TENSORS)
        if isinstance(feeds, dict):
            watched.usage.add_feeds(feeds)
            if watched.inputs:
                inputs, watched.inputs = watched.inputs, None  # after a fault, it stays off
                inputs.offer(feeds)
                watched.inputs = inputs
        return watched

    def _running(self, original: Any, session: Any, *args: Any, **kwargs: Any) -> Any:
        log, sampler = self._process.log, self._process.sampler
        try:
            watched = self._before_run(
                session, args[1] if len(args) > 1 else kwargs.get("input_feed")
            )
        except Exception as error:  # the program matters more than its profile
            log.note_fault(error)
            return original(session, *args, **kwargs)
        sampler.session_threads[get_ident()] = None
        # Only among several threads can a run have to wait for the GIL.
        cpu_ns = thread_time_ns() if sampler.has_several_threads else None
        start_ns = perf_counter_ns()
        try:
            return original(session, *args, **kwargs)
        except Exception as error:
            watched.usage.add_error(describing.error_without_data(error, session))
            raise
        finally:
            end_ns = perf_counter_ns()
            run_ns = end_ns - start_ns
            idle_ns = 0 if cpu_ns is None else run_ns - (thread_time_ns() - cpu_ns)
            log.runs.append((watched.number, get_ident(), start_ns, end_ns, idle_ns))
            self._after_run(watched, run_ns)

    def _after_run(self, watched: Watched, run_ns: int) -> None:
        log = self._process.log
        if watched.native and self._limit.is_reached(watched.count, run_ns):
            log.write("limit", number=watched.number)
            self._end_profiling(watched)
        if len(log.runs) > _MOST_UNWRITTEN_RUNS:
            log.flush()
        watched.usage.note_end(run_ns)
        watched.has_news, self._last_usage = True, watched.usage

    def _write_usage(self, watched: Watched) -> None:
        if watched.has_news:
            watched.has_news, usage = False, watched.usage
            counts, errors = dict(usage.counts), dict(usage.errors)
            self._process.log.write("usage", number=watched.number, counts=counts, errors=errors)

    def _log_usage(self) -> None:
        for watched in list(self._watched.values()):
            self._write_usage(watched)

    def _after_fork(self) -> None:
        """A child shares its parent's open profiles, and both would write their events there."""
        self._options_locks, self._last_usage = WeakValueDictionary(), None
        for watched in list(self._watched.values()):
            watched.is_inherited, watched.has_news = True, False
            if watched.native and watched.file and watched.file.is_intact:
                watched.file = descriptors.redirect(watched.file.number, os.devnull)
            elif watched.file:
                watched.file.path = os.devnull

    def _finish(self) -> None:
        self._log_usage()
        for watched in list(self._watched.values()):
            if not watched.is_inherited or (watched.file and not watched.file.is_intact):
                self._end_profiling(watched)
