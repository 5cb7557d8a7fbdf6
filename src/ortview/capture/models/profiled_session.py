"""An InferenceSession that profiles itself, for people's own loops."""

import shutil
import sys
import tempfile
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import msgspec
import onnxruntime

from ortview.capture.machine import availability, probing
from ortview.capture.models import explain, recording, second_session
from ortview.capture.models.ort_log import plain_message, scrubbed
from ortview.capture.models.session_process import Model, Profiled, require_whole
from ortview.capture.standalone import runner
from ortview.capture.standalone.watcher.describing import error_without_data
from ortview.core.errors import OrtviewError
from ortview.core.facts import Cause, Reason
from ortview.core.files import Target
from ortview.core.trace import Notice, Trace
from ortview.model.graph import Graph
from ortview.ort import providers as provider_facts
from ortview.ort import session_code
from ortview.ort.settings import (
    OPTIMISATION_LEVELS,
    Plugin,
    ProviderChoice,
    ProviderTable,
    Settings,
    provider_table,
)
from ortview.reader.read import read

Result = TypeVar("Result")

_RESTARTED = Notice(
    "restarted", "set_providers() started a new profile, so runs before it are not in this one."
)
_MOST_ERROR_MESSAGES = 10
_LARGEST_SECOND_COPY_BYTES = 300e6


def _size_with_weights(model: Path) -> int:
    """External weights are usually named after their model."""
    beside = [path for path in model.parent.iterdir() if path.name.startswith(model.name)]
    return sum(path.stat().st_size for path in beside)


@cache
def _register_once(plugin: Plugin) -> list[str]:
    return probing.register(plugin)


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
    build = probing.build()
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
            return second_session.with_attributes(self._options, enable_profiling=False)
        # A folder each, since releases before 1.25 name files by the second.
        prefix = Path(tempfile.mkdtemp(dir=self._folder), "profile")
        return second_session.with_attributes(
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
            f"{provider_facts.short(failed[0])} failed during a run" if failed else "A run failed"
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
        from ortview.model.load import load_graph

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
        facts = explain.session_facts(self._model, resolved, raw, graph)
        facts = msgspec.structs.replace(facts, run_errors=dict(self._run_errors))
        trace = read([path])
        facts = explain.explained(facts, trace, graph, resolved.settings, self._ask_ort)
        trace = recording.saved(trace, path, facts, self._target, facts.model_name or "session")
        return trace.with_warnings(*self._notices), graph

    def _ask_ort(self) -> explain.Placement:
        source = self._source
        size_bytes = len(source) if isinstance(source, bytes) else _size_with_weights(Path(source))
        if size_bytes > _LARGEST_SECOND_COPY_BYTES:
            raise OrtviewError("A second session might not fit beside this one on the device.")
        return second_session.ask_ort(
            self._source, self._options, self._provider_list, **self._kwargs
        )

    def _settings(self) -> Settings:
        names = {level: name for name, level in OPTIMISATION_LEVELS.items()}
        return replace(
            self._resolved.settings,
            threads=self._options.intra_op_num_threads,
            optimization=names.get(self._options.graph_optimization_level.name),
        )
