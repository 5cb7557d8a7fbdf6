"""An InferenceSession that profiles itself, for people's own loops.

It is made in this process, from the same options. Those cannot be copied or listed, so a child
process would lack their plugins, custom ops, config entries and fixed dimensions.
"""

import io
import os
import shutil
import sys
import tempfile
import warnings
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, redirect_stdout, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import IO, Any, Generic, Self, TypeVar

import msgspec
import onnxruntime

from ortview.core.errors import OrtviewError
from ortview.core.files import Target
from ortview.core.metadata import Cause, Reason
from ortview.core.ort import providers as known_providers
from ortview.core.ort import session_code
from ortview.core.ort.settings import (
    OPTIMISATION_LEVELS,
    Plugin,
    ProviderChoice,
    ProviderTable,
    Settings,
    provider_table,
)
from ortview.core.trace import Notice, Trace
from ortview.reader.model.graph import Graph
from ortview.reader.read import read
from ortview.recording.child import decoded, plain_message, scrubbed
from ortview.recording.machine import availability
from ortview.recording.model import explain, recording
from ortview.recording.model.explain import Placement
from ortview.recording.model.session_process import ASSIGNMENT_KEY, Model, Profiled, require_whole
from ortview.recording.standalone import runner
from ortview.recording.standalone.watcher.describing import error_without_data

Result = TypeVar("Result")

_RESTARTED = Notice(
    "restarted", "set_providers() started a new profile, so runs before it are not in this one."
)
_MOST_ERROR_MESSAGES = 10
_LARGEST_SECOND_COPY_BYTES = 300e6
_STANDARD_ERROR = 2
_CONTEXT_KEY = "ep.context_enable"


def _size_with_weights(model: Path) -> int:
    """External weights are usually named after their model."""
    beside = [path for path in model.parent.iterdir() if path.name.startswith(model.name)]
    return sum(path.stat().st_size for path in beside)


@cache
def _register_once(plugin: Plugin) -> list[str]:
    return availability.register(plugin)


def _table(
    choices: Sequence[ProviderChoice] | None, options: Sequence[dict[str, Any]] | None
) -> ProviderTable:
    if not options:
        return provider_table(choices)
    if not choices or len(choices) != len(options):
        raise OrtviewError("provider_options needs one entry for each of providers.")
    return provider_table(
        (choice, own) if isinstance(choice, str) else choice
        for choice, own in zip(choices, options, strict=True)
    )


def _resolved_here(table: ProviderTable) -> availability.Resolved:
    build = availability.build()
    # Once it is registered, ORT lists a plugin's provider as if it were built in.
    devices = onnxruntime.get_ep_devices() if hasattr(onnxruntime, "get_ep_devices") else []
    registered = {
        device.ep_name: build.plugins.get(device.ep_name)
        or Plugin(library=device.ep_metadata["library_path"])
        for device in devices
        if "library_path" in device.ep_metadata and device.ep_name in table
    }
    return availability.resolve(Settings(table, registered), build, _register_once)


class ProfiledSession(onnxruntime.InferenceSession, Generic[Result]):  # type: ignore[misc]
    def __init__(
        self,
        model: Model,
        sess_options: Any,
        providers: Sequence[ProviderChoice] | None,
        provider_options: Sequence[dict[str, Any]] | None,
        target: Target | None,
        wrap: Callable[[Trace, Graph | None], Result],
        **kwargs: Any,
    ) -> None:
        self._model, self._target, self._wrap, self._kwargs = model, target, wrap, kwargs
        self._source = model if isinstance(model, bytes) else str(model)
        self._options = sess_options or onnxruntime.SessionOptions()
        self._result: Result | None = None
        self._raw_path = ""
        self._notices: list[Notice] = []
        self._run_errors: Counter[str] = Counter()
        self._folder = Path(tempfile.mkdtemp(prefix="ortview-"))
        self._remove_folder = weakref.finalize(self, shutil.rmtree, self._folder, True)
        self._choose(_table(providers, provider_options))
        with self._profiling():
            super().__init__(self._source, self._options, self._provider_list, **kwargs)

    def _choose(self, table: ProviderTable) -> None:
        self._resolved = _resolved_here(table)
        settings = self._resolved.settings
        # What is not in the build stays in the list, so that ORT warns as it always does.
        self._provider_list = None if settings.plugins else list(table.items()) or None
        if settings.plugins and not self._options.has_providers():
            for name in settings.plugins:
                lines = session_code.device_lines(name, settings.providers[name])
                exec("\n".join(lines), {"onnxruntime": onnxruntime, "options": self._options})

    def _profiling(self) -> AbstractContextManager[None]:
        if self._result is not None:
            return with_attributes(self._options, enable_profiling=False)
        # A folder each, since releases before 1.25 name files by the second.
        prefix = Path(tempfile.mkdtemp(dir=self._folder), "profile")
        return with_attributes(
            self._options, enable_profiling=True, profile_file_prefix=str(prefix)
        )

    def set_providers(
        self,
        providers: Sequence[ProviderChoice] | None = None,
        provider_options: Sequence[dict[str, Any]] | None = None,
    ) -> None:
        table, error = _table(providers, provider_options), sys.exception()
        # ORT's own `run` calls this, and tries again, when a provider fails.
        if type(error).__name__ == "EPFail":
            self._note_failure(table, plain_message(error_without_data(str(error), self)))
        else:
            self._choose(table)
            self._notices = [_RESTARTED]
        with self._profiling():
            super().set_providers(self._provider_list)

    def _note_failure(self, fallback: ProviderTable, message: str) -> None:
        failed = [name for name in self.get_providers() if name not in fallback]
        detail = (
            f"{known_providers.short(failed[0])} failed during a run" if failed else "A run failed"
        )
        reason = Reason(Cause.FAILED, scrubbed(f"{detail}: {message}"))
        self._resolved = self._resolved._replace(
            requested=self._resolved.requested or self.get_providers(),
            missing=self._resolved.missing | dict.fromkeys(failed, reason),
        )
        self._provider_list = list(fallback.items())
        restarted = "ONNX Runtime then made a new session, so earlier runs are not in this profile."
        self._notices = [Notice("restarted", f"{detail}. {restarted}")]

    def _counting_errors(self, run: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        try:
            return run(*args, **kwargs)
        except Exception as error:
            message = scrubbed(plain_message(error_without_data(error, self)))
            if message not in self._run_errors and len(self._run_errors) >= _MOST_ERROR_MESSAGES:
                message = "Other errors"
            self._run_errors[message] += 1
            raise

    def run(self, *args: Any, **kwargs: Any) -> Any:
        return self._counting_errors(super().run, *args, **kwargs)

    def run_with_ort_values(self, *args: Any, **kwargs: Any) -> Any:
        return self._counting_errors(super().run_with_ort_values, *args, **kwargs)

    def run_with_iobinding(self, *args: Any, **kwargs: Any) -> Any:
        return self._counting_errors(super().run_with_iobinding, *args, **kwargs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        try:
            self.finish()
        except OrtviewError:
            # A failure here must not hide the one that ended the block.
            if error_type is None:
                raise

    @property
    def profile(self) -> Result:
        """The profile of the runs so far. The first use ends profiling."""
        return self.finish()

    def end_profiling(self) -> str:
        """End profiling. The result is in `.profile`, and at the returned path if one was given."""
        self.finish()
        return str(self._target.path) if self._target else ""

    def finish(self) -> Result:
        if self._result is None:
            self._result = self._wrap(*self._take_profile())
            self._remove_folder()
        return self._result

    def _take_profile(self) -> tuple[Trace, Graph | None]:
        from ortview.reader.model.load import load_graph

        origin_unix_ns = runner.clock_origin(self)
        # ORT gives the path only once, and an attempt to save may have failed.
        self._raw_path = self._raw_path or super().end_profiling()
        path = Path(self._raw_path)
        require_whole(path)
        graph = None
        with suppress(OrtviewError):  # ORT also runs .ort files, which onnx cannot read
            graph = load_graph(self._model)

        raw = Profiled(onnxruntime.__version__, self.get_providers(), path, origin_unix_ns)
        resolved = self._resolved._replace(settings=self._settings())
        metadata = explain.session_metadata(self._model, resolved, raw, graph)
        metadata = msgspec.structs.replace(metadata, run_errors=dict(self._run_errors))
        trace = read([path])
        metadata = explain.explained(metadata, trace, graph, resolved.settings, self._ask_ort)
        trace = recording.saved(
            trace, path, metadata, self._target, metadata.model_name or "session"
        )
        return trace.with_warnings(*self._notices), graph

    def _ask_ort(self) -> explain.Placement:
        source = self._source
        size_bytes = len(source) if isinstance(source, bytes) else _size_with_weights(Path(source))
        if size_bytes > _LARGEST_SECOND_COPY_BYTES:
            raise OrtviewError("A second session might not fit beside this one on the device.")
        return ask_ort(self._source, self._options, self._provider_list, **self._kwargs)

    def _settings(self) -> Settings:
        names = {level: name for name, level in OPTIMISATION_LEVELS.items()}
        return replace(
            self._resolved.settings,
            threads=self._options.intra_op_num_threads,
            optimization=names.get(self._options.graph_optimization_level.name),
        )


@contextmanager
def with_attributes(options: Any, **changed: object) -> Iterator[None]:
    """Leave the caller's options as they were."""
    before = {name: getattr(options, name) for name in changed}
    try:
        for name, value in changed.items():
            setattr(options, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(options, name, value)


@contextmanager
def _ort_log_into(file: IO[bytes]) -> Iterator[None]:
    standard_error = os.dup(_STANDARD_ERROR)
    os.dup2(file.fileno(), _STANDARD_ERROR)
    try:
        yield
    finally:
        os.dup2(standard_error, _STANDARD_ERROR)
        os.close(standard_error)


@contextmanager
def _writing_no_context_model(options: Any) -> Iterator[None]:
    """Turn off writing the context model.

    The first session wrote it, and ORT refuses to repeat that.
    """
    before = "0"
    with suppress(RuntimeError):  # for a key that was never set
        before = options.get_session_config_entry(_CONTEXT_KEY)
    if before == "0":
        yield
        return
    options.add_session_config_entry(_CONTEXT_KEY, "0")
    try:
        yield
    finally:
        options.add_session_config_entry(_CONTEXT_KEY, before)


def ask_ort(model: str | bytes, options: Any, providers: Any, **kwargs: Any) -> Placement:
    printed = io.StringIO()
    verbose = with_attributes(
        options, log_severity_level=0, enable_profiling=False, optimized_model_filepath=""
    )
    with tempfile.TemporaryFile() as log:
        with (
            _ort_log_into(log),
            redirect_stdout(printed),
            warnings.catch_warnings(action="ignore"),
            verbose,
            _writing_no_context_model(options),
        ):
            options.add_session_config_entry(ASSIGNMENT_KEY, "1")
            try:
                session = onnxruntime.InferenceSession(model, options, providers, **kwargs)
            except Exception as error:  # ORT's own errors share no base class
                raise OrtviewError(plain_message(error)) from error
            loaded, partitions = session.get_providers(), runner.partitions(session)
            del session  # it logs as it goes
        log.seek(0)
        return Placement(loaded, partitions, decoded(log.read()) + printed.getvalue())
