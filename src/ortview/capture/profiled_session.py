"""An InferenceSession that profiles itself, for people's own loops."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import onnxruntime

from ortview.capture import explain, jobs
from ortview.capture.settings import OPTIMISATION_LEVELS, ProviderChoice, Settings, provider_table
from ortview.core.errors import OrtviewError
from ortview.core.files import StrPath, check_target
from ortview.core.trace import Notice, Trace
from ortview.model.graph import Graph
from ortview.reader.read import read

Result = TypeVar("Result")
_RESTARTED = Notice(
    "restarted", "set_providers() started a new profile, so runs before it are not in this one."
)


def _with_options(
    choices: Sequence[ProviderChoice] | None, options: Sequence[dict[str, Any]] | None
) -> dict[str, dict[str, str]]:
    if choices and options and len(choices) == len(options):
        choices = [
            (c, own) if isinstance(c, str) else c for c, own in zip(choices, options, strict=True)
        ]
    elif options:
        raise OrtviewError("provider_options needs one entry for each of providers.")
    return provider_table(choices)


class ProfiledSession(onnxruntime.InferenceSession, Generic[Result]):  # type: ignore[misc]
    def __init__(
        self,
        model: StrPath | bytes,
        sess_options: Any,
        providers: Sequence[ProviderChoice] | None,
        provider_options: Sequence[dict[str, Any]] | None,
        output: StrPath | None,
        wrap: Callable[[Trace, Graph | None], Result],
        **kwargs: Any,
    ) -> None:
        self._model = model if isinstance(model, bytes) else Path(model).expanduser().absolute()
        self._sources: list[StrPath] = [self._model] if isinstance(self._model, Path) else []
        if isinstance(self._model, Path) and not self._model.is_file():
            raise OrtviewError(f"Cannot read the model {model!s}: there is no such file.")
        self._output = None if output is None else check_target(output, self._sources).absolute()
        self._options = sess_options or onnxruntime.SessionOptions()
        self._asked = _with_options(providers, provider_options)
        self._wrap = wrap
        self._result: Result | None = None
        self._notices: tuple[Notice, ...] = ()
        self._folder = Path(tempfile.mkdtemp(prefix="ortview-"))
        self._remove_folder = weakref.finalize(self, shutil.rmtree, self._folder, True)
        source = self._model if isinstance(self._model, bytes) else str(self._model)
        with self._profiling():
            super().__init__(source, self._options, list(self._asked.items()) or None, **kwargs)

    @contextmanager
    def _profiling(self) -> Iterator[None]:
        """Enable profiling while a session is made, and leave the caller's options as they were."""
        options = self._options
        before = options.enable_profiling, options.profile_file_prefix
        options.enable_profiling = self._result is None
        # A folder each, since releases before 1.25 name files by the second.
        if self._result is None:
            options.profile_file_prefix = str(Path(tempfile.mkdtemp(dir=self._folder), "profile"))
        try:
            yield
        finally:
            options.enable_profiling, options.profile_file_prefix = before

    def set_providers(
        self,
        providers: Sequence[ProviderChoice] | None = None,
        provider_options: Sequence[dict[str, Any]] | None = None,
    ) -> None:
        self._asked = _with_options(providers, provider_options)
        self._notices = (_RESTARTED,)
        with self._profiling():
            super().set_providers(list(self._asked.items()) or None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        # A failure here must not hide the one that ended the block.
        with suppress(*[OrtviewError] * bool(error_type)):
            self._finish()

    @property
    def profile(self) -> Result:
        """The profile of the runs so far. The first use ends profiling."""
        return self._finish()

    def end_profiling(self) -> str:
        """End profiling. The result is in `.profile`, and at the returned path if one was given."""
        self._finish()
        return str(self._output or "")

    def _finish(self) -> Result:
        if self._result is None:
            from ortview.model.load import load_graph

            self._raw_path: str = super().end_profiling() or getattr(self, "_raw_path", "")
            raw, graph = Path(self._raw_path), None
            with suppress(OrtviewError):  # ORT also runs .ort files, which onnx cannot read
                graph = load_graph(self._model)
            settings, build = self._settings(), jobs.build()
            facts = explain.session_facts(settings, build, self.get_providers(), graph)
            facts = explain.explained(facts, settings, build, read([raw]), graph)
            target = self._output or self._folder / "profile.json"
            explain.save_with_facts(raw, facts, target, self._sources)
            trace = read([target])
            trace = replace(trace, warnings=(*trace.warnings, *self._notices))
            if self._output is None:
                trace = replace(trace, name=facts.model_name or "session", paths=())
            self._result = self._wrap(trace, graph)
            self._remove_folder()
        return self._result

    def _settings(self) -> Settings:
        level = self._options.graph_optimization_level.name
        name = next((key for key, own in OPTIMISATION_LEVELS.items() if own == level), "all")
        return Settings(self._model, self._asked, self._options.intra_op_num_threads, name)
