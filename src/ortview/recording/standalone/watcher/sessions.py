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
from .keeping import InputSample
from .log import IN_SESSION_PROFILE, ONLY_TIMED
from .process import WatchedProcess
from .sampling import SingleRuns
from .schedule import Allowance, Schedule
from .usage import UsageCounter

# The position of `run_options` among the arguments of each.
_RUN_METHODS = {
    "run": 2,
    "run_with_ort_values": 2,
    "run_with_iobinding": 1,
    "run_with_ortvaluevector": 0,
}
_ASYNC_OPTIONS = 4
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

    def __init__(
        self, session: Any, number: int, forget: Callable[[Any], object], allowance: Allowance
    ) -> None:
        self.session, self.number = ref(session, forget), number
        self.native: Any = None  # while we, and not the program, have its profiling on
        self.is_ours = False
        # ORT profiles a single run only while it does not profile the whole session.
        self.has_open_profile = self.may_sample = False
        self.given: dict[str, Any] | None = None  # the arguments that created it
        self.file: descriptors.OpenFile | None = None
        self.schedule = Schedule(allowance, session.get_providers() == ["CPUExecutionProvider"])
        self.usage = UsageCounter({value.name: value.shape for value in session.get_inputs()})
        self.inputs: InputSample | None = None
        self.running = 0
        self.has_news = self.is_inherited = self.was_profiled = False


class Call:
    """One call of a session, with the arguments that ORT is to get."""

    __slots__ = ("args", "kwargs", "nodes", "options", "own_options", "padding", "size", "watched")

    def __init__(self, watched: Watched, args: Any, kwargs: dict[str, Any], position: int) -> None:
        self.watched, self.args, self.kwargs = watched, args, kwargs
        self.own_options = args[position] if len(args) > position else kwargs.get("run_options")
        self.options: Any = None  # those in which profiling was turned on for it
        self.nodes = IN_SESSION_PROFILE if watched.has_open_profile else ONLY_TIMED
        self.size, self.padding = 0, 0.0

    def profile_with(self, options: Any, number: int, position: int) -> None:
        self.options, self.nodes = options, number
        if len(self.args) > position:
            self.args = (*self.args[:position], options, *self.args[position + 1 :])
        else:
            self.kwargs = {**self.kwargs, "run_options": options}


class Sessions:
    def __init__(self, process: WatchedProcess, max_inputs: int, max_events: int) -> None:
        self._process, self._max_inputs = process, max_inputs
        self._allowance, self._single_runs = Allowance(max_events), SingleRuns(process)
        self._originals: list[tuple[type, str, Any]] = []
        self._watched: dict[int, Watched] = {}  # by the session's id
        self._numbers = count()
        self._options_locks: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self._last_usage: UsageCounter | None = None
        process.chores += [self._log_usage, self._end_old_profiles]
        process.after_fork.append(self._after_fork)
        process.at_end.append(self._finish)

    def patch(self, module: ModuleType) -> None:
        self._wrap(module.InferenceSession, "__init__", self._creating)
        self._wrap(module.Session, "set_providers", self._recreating)
        self._wrap(module.Session, "end_profiling", self._ending)
        for name, position in _RUN_METHODS.items():
            if hasattr(module.Session, name):
                self._wrap(module.Session, name, partial(self._running, position))
        self._wrap(module.Session, "run_async", self._running_async)
        options.patch()
        with self._process.log.noting_faults():
            self._single_runs.announce_build()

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
            return around(original, session, args, kwargs)

        self._originals.append((owner, name, original))
        setattr(owner, name, wrapper)

    def _register(
        self, session: Any, given: Any, profile: str | None, is_ours: bool, **more: Any
    ) -> Watched:
        key, process = id(session), self._process
        watched = Watched(
            session, next(self._numbers), lambda _: self._forget(key), self._allowance
        )
        self._watched[key], process.sampler.has_sessions = watched, True
        watched.given, watched.has_open_profile = given, bool(profile)
        watched.was_profiled = bool(profile)
        if is_ours and profile:
            watched.native, watched.is_ours = session._sess, True
            watched.file = descriptors.find(profile)
            watched.may_sample = True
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
                watched.has_open_profile = False

    def _forget(self, key: int) -> None:
        """ORT would now write the profile anyway. Here, samples can tell that from the program."""
        watched = self._watched.pop(key, None)
        if watched and not self._process.is_finished:
            self._end_profiling(watched)
            self._write_usage(watched)

    def _with_profiling(self, session: Any, given: dict[str, Any], make: Callable[[], Any]) -> None:
        """Create a session with profiling on.

        Its options, which threads may share, are restored after.
        """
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

    def _running_async(self, original: Any, session: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        call, callback = None, args[2] if len(args) > 2 else kwargs.get("callback")
        with self._process.log.noting_faults():
            call = (
                self._begin(session, args, kwargs, _ASYNC_OPTIONS) if callable(callback) else None
            )
        if call is None or callback is None:
            return original(session, *args, **kwargs)
        start_ns, thread, args, kwargs = perf_counter_ns(), get_ident(), call.args, call.kwargs

        def when_done(outputs: Any, user_data: Any, error: str) -> Any:
            end_ns, usage = perf_counter_ns(), call.watched.usage
            if error:
                usage.add_error(describing.error_without_data(error, call.watched.session()))
            self._end(call, thread, start_ns, end_ns, 0)
            return callback(outputs, user_data, error)

        try:
            if "callback" in kwargs:
                return original(session, *args, **{**kwargs, "callback": when_done})
            return original(session, *args[:2], when_done, *args[3:], **kwargs)
        except Exception as error:
            call.watched.usage.add_error(describing.error_without_data(error, session))
            self._end(call, thread, start_ns, perf_counter_ns(), 0)
            raise

    def _creating(self, original: Any, session: Any, args: Any, kwargs: dict[str, Any]) -> None:
        given = options.creation_arguments(args, kwargs)
        if given is None:
            original(session, *args, **kwargs)
        else:
            self._with_profiling(session, given, partial(original, session, **given))

    def _recreating(self, original: Any, session: Any, args: Any, kwargs: dict[str, Any]) -> None:
        """ORT makes a new session inside, from the options that it was first given."""
        initial = getattr(session, "_sess_options_initial", None)
        given = options.creation_arguments((None, initial, *args), kwargs) if initial else None
        if given is None:
            original(session, *args, **kwargs)
            return
        self._forget(id(session))
        self._with_profiling(session, given, partial(original, session, *args, **kwargs))

    def _ending(self, original: Any, session: Any, *_: Any) -> Any:
        watched = self._watched.get(id(session))
        if watched and watched.is_ours:
            return ""  # as for any session whose profiling the program did not turn on
        path = original(session)
        with self._process.log.noting_faults():
            if watched and path:  # the program may move or delete its file
                watched.has_open_profile = False
                copy_path = f"{self._process.new_stem()}.json"
                with FileIO(path) as profile, FileIO(copy_path, "w") as copy:
                    while chunk := profile.read(1 << 24):
                        copy.write(chunk)
                self._process.log.write("moved", number=watched.number, profile=copy_path)
        return path

    def _adopt(self, session: Any, inherited: Watched | None) -> Watched:
        """Begin to watch a session that was created before the recording, or before a fork."""
        profile, file = None, inherited and inherited.native and inherited.file
        if file and file.is_intact:
            profile = f"{self._process.new_stem()}.json"
            descriptors.redirect(file.number, profile)
        why = _FROM_A_PACKAGE if getattr(session, "_from_model_package", 0) else _MADE_EARLIER
        about = {"is_inherited": bool(inherited), "why_unprofiled": why}
        given = inherited.given if inherited else None
        watched = self._register(session, given, profile, bool(profile), **about)
        if inherited and not profile:
            watched.may_sample = inherited.may_sample and not inherited.has_open_profile
        elif not inherited:
            watched.may_sample = not session.get_session_options().enable_profiling
        return watched

    def _keep_inputs(self, watched: Watched, feeds: Any) -> None:
        inputs, watched.inputs = watched.inputs, None  # after a fault, it stays off
        if inputs and isinstance(feeds, dict):
            inputs.offer(feeds)
            watched.inputs = inputs
        else:
            self._process.log.write("untunable", number=watched.number, why=_BINDS_TENSORS)

    def _begin(self, session: Any, args: Any, kwargs: dict[str, Any], position: int) -> Call:
        watched, single_runs = self._watched.get(id(session)), self._single_runs
        if watched is None or watched.is_inherited:
            watched = self._adopt(session, watched)
        if self._last_usage:
            self._last_usage.note_next_start()
        call = Call(watched, args, kwargs, position)
        names = args[0] if args else kwargs.get("output_names")
        feeds = args[1] if len(args) > 1 else kwargs.get("input_feed")
        call.size, call.padding = watched.usage.add_call(names, feeds, position != _ASYNC_OPTIONS)
        if watched.inputs:
            self._keep_inputs(watched, feeds)
        is_alone = call.own_options is None or single_runs.enter(call.own_options)
        # A thread pool's own profiler must not be started in the middle of another run.
        is_safe = is_alone and (watched.was_profiled or not watched.running)
        is_possible = watched.may_sample and not watched.has_open_profile and single_runs.is_proven
        if is_safe and is_possible and watched.schedule.is_due(call.size):
            call.profile_with(*single_runs.turn_on(call.own_options), position)
        watched.running += 1
        return call

    def _running(
        self, position: int, original: Any, session: Any, args: Any, kwargs: dict[str, Any]
    ) -> Any:
        try:
            call = self._begin(session, args, kwargs, position)
        except Exception as error:  # the program matters more than its profile
            self._process.log.note_fault(error)
            return original(session, *args, **kwargs)
        sampler, thread = self._process.sampler, get_ident()
        sampler.session_threads[thread] = None
        # Only among several threads can a run have to wait for the GIL.
        cpu_ns = thread_time_ns() if sampler.has_several_threads else None
        start_ns, outputs = perf_counter_ns(), None
        try:
            outputs = original(session, *call.args, **call.kwargs)
            return outputs
        except Exception as error:
            call.watched.usage.add_error(describing.error_without_data(error, session))
            raise
        finally:
            end_ns = perf_counter_ns()
            idle_ns = 0 if cpu_ns is None else end_ns - start_ns - (thread_time_ns() - cpu_ns)
            self._end(call, thread, start_ns, end_ns, idle_ns, outputs)

    def _end(
        self, call: Call, thread: int, start_ns: int, end_ns: int, idle_ns: int, outputs: Any = None
    ) -> None:
        log, watched, run_ns = self._process.log, call.watched, end_ns - start_ns
        try:
            watched.running -= 1
            if call.own_options is not None:
                self._single_runs.leave(call.own_options)
            if call.nodes > 0:
                self._single_runs.turn_off(call.options)
                watched.was_profiled = True
                if not watched.schedule.events_per_run:
                    watched.schedule.note_events_per_run(self._single_runs.count_events(call.nodes))
            row = watched.number, thread, start_ns, end_ns, idle_ns, call.size, call.padding
            log.runs.append((*row, call.nodes))
            if watched.native:
                watched.schedule.note_first_run(run_ns)
                self._end_first_runs_if_enough(watched)
            elif call.nodes == ONLY_TIMED:
                watched.schedule.note_timed_run(call.size, run_ns)
            if len(log.runs) > _MOST_UNWRITTEN_RUNS:
                log.flush()
            if watched.usage.wants_outputs:
                watched.usage.add_outputs(outputs)
            watched.has_news = True
            self._last_usage = watched.usage if watched.usage.note_end(run_ns) else None
        except Exception as error:  # the program matters more than its profile
            log.note_fault(error)

    def _end_first_runs_if_enough(self, watched: Watched) -> None:
        if watched.native and watched.schedule.has_enough_first_runs(self._single_runs.is_proven):
            self._process.log.write("limit", number=watched.number, is_cut=watched.running > 0)
            self._end_profiling(watched)

    def _end_old_profiles(self) -> None:
        """End the profiles of idle sessions. A busy session's is ended by its next run."""
        for watched in list(self._watched.values()):
            if not watched.running and not watched.is_inherited:
                self._end_first_runs_if_enough(watched)

    def _write_usage(self, watched: Watched) -> None:
        if watched.has_news:
            watched.has_news = False
            self._process.log.write("usage", number=watched.number, **watched.usage.as_entry())

    def _log_usage(self) -> None:
        for watched in list(self._watched.values()):
            self._write_usage(watched)

    def _after_fork(self) -> None:
        """Detach a forked child from its parent's open profiles, where both would write their
        events.
        """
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
