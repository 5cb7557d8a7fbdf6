"""What runs in the child process."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ortview.capture.child import report_progress
from ortview.capture.settings import OPTIMISATION_LEVELS, Settings
from ortview.core import strings
from ortview.core.errors import OrtviewError
from ortview.ort import providers

Feeds = dict[str, NDArray[Any]]
RUN_FAILED = "The model failed on these inputs"
_BFLOAT16 = 16  # onnx.TensorProto's number
_PROGRESS_EVERY_S = 0.1


class Build(NamedTuple):
    version: str
    available: list[str]


class Placement(NamedTuple):
    build: Build
    loaded: list[str]
    partitions: list[tuple[str, list[tuple[str, str]]]]  # provider, and its nodes' names and ops


class Kernel(NamedTuple):
    provider: str
    domain: str
    op: str
    opsets: tuple[int, int]
    dtypes: frozenset[str]


def _message(error: Exception) -> str:
    text = re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : ", "", " ".join(str(error).split()))
    # ORT puts the place in its own source, and a C++ signature, before what went wrong.
    text = re.sub(r"\S+\.(cc|cpp|h):\d+ .*?\)( const)? (\[with .*?\] )?", "", text)
    return strings.head(text, 600).rstrip(".")


def build() -> Build:
    import onnxruntime

    return Build(onnxruntime.__version__, onnxruntime.get_available_providers())


def _session(settings: Settings, adjust: Callable[[Any], None] | None = None) -> Any:
    import onnxruntime

    if {"cuda", "tensorrt"} & set(map(providers.key, settings.providers)):
        with suppress(Exception):  # absent before 1.21; the session then says what is missing
            onnxruntime.preload_dlls()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = settings.threads
    level = OPTIMISATION_LEVELS[settings.optimization]
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    for key, value in settings.config.items():
        options.add_session_config_entry(key, value)
    if adjust:
        adjust(options)
    available = onnxruntime.get_available_providers()
    chosen: list[object] = [
        choice for choice in settings.providers.items() if choice[0] in available
    ]
    model = settings.model if isinstance(settings.model, bytes) else str(settings.model)
    try:
        return onnxruntime.InferenceSession(model, options, providers=chosen or [providers.CPU])
    except Exception as error:
        raise OrtviewError(f"ONNX Runtime cannot load the model: {_message(error)}.") from error


def _runner(session: Any, feeds: Feeds) -> Callable[[], list[Any]]:
    import onnxruntime

    def as_value(array: NDArray[Any]) -> Any:
        if array.dtype.name != "bfloat16":
            return onnxruntime.OrtValue.ortvalue_from_numpy(array)
        bits = array.view(np.uint16)
        return onnxruntime.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, _BFLOAT16)

    # A retry on the CPU would hide that the provider failed.
    session.disable_fallback()
    method, given = session.run, feeds
    if any("bfloat16" in value.type for value in (*session.get_inputs(), *session.get_outputs())):
        method = session.run_with_ort_values
        given = {name: as_value(array) for name, array in feeds.items()}

    def run() -> list[Any]:
        try:
            return list(method(None, given))
        except Exception as error:
            raise OrtviewError(
                f"{RUN_FAILED}: {_message(error)}. Set sizes with --dim, or "
                "give real inputs with --inputs."
            ) from error

    return run


def _time_us(
    run: Callable[[], object], count: int, title: str, most_s: float | None = None
) -> list[float]:
    times_us: list[float] = []
    began = told = time.perf_counter()
    for number in range(count):
        start = time.perf_counter()
        if not number or start - told > _PROGRESS_EVERY_S:
            report_progress(f"{title} {number + 1}/{count}")
            start = told = time.perf_counter()
        run()
        times_us.append((time.perf_counter() - start) * 1e6)
        if most_s is not None and number >= 2 and time.perf_counter() - began > most_s:
            break
    return times_us


def timed(
    settings: Settings, feeds: Feeds, warmup: int, repeat: int, most_s: float | None = None
) -> tuple[list[str], list[float]]:
    """The providers that loaded, and each run's time with profiling off."""
    report_progress("loading the model")
    session = _session(settings)
    run = _runner(session, feeds)
    _time_us(run, warmup, "warming up")
    return session.get_providers(), _time_us(run, repeat, "timing unprofiled", most_s)


class Profiled(NamedTuple):
    build: Build
    loaded: list[str]
    path: Path
    outputs: list[list[Any]]  # of the runs whose outputs were asked for


def profiled(
    settings: Settings, feeds: Feeds, runs: int, folder: Path, keep_outputs: bool = False
) -> Profiled:
    def enable(options: Any) -> None:
        options.enable_profiling = True
        options.profile_file_prefix = str(folder / "profile")

    report_progress("loading the model")
    session = _session(settings, enable)
    run = _runner(session, feeds)
    outputs: list[list[Any]] = []

    def keep() -> None:
        outputs.append([value for value in run() if isinstance(value, np.ndarray)])

    _time_us(keep if keep_outputs else run, runs, "profiling")
    report_progress("writing the profile")
    return Profiled(build(), session.get_providers(), Path(session.end_profiling()), outputs)


def placement(settings: Settings) -> Placement:
    """Create a session only to make ORT log where it puts each node, and why."""
    import onnxruntime

    def be_verbose(options: Any) -> None:
        options.log_severity_level = 0
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")

    onnxruntime.set_default_logger_severity(1)
    session = _session(settings, be_verbose)
    partitions = []
    with suppress(AttributeError):  # before 1.24
        for part in session.get_provider_graph_assignment_info():
            partitions.append((part.ep_name, [(n.name, n.op_type) for n in part.get_nodes()]))
    return Placement(build(), session.get_providers(), partitions)


def registry() -> list[Kernel]:
    """This can end in a segmentation fault, so it has a process to itself."""
    from onnxruntime.capi import _pybind_state

    return [
        Kernel(
            kernel.provider,
            kernel.domain or "ai.onnx",
            kernel.op_name,
            tuple(kernel.version_range),
            frozenset(
                re.sub(r"tensor\((.*)\)", r"\1", dtype)
                for dtypes in kernel.type_constraints.values()
                for dtype in dtypes
            ),
        )
        for kernel in _pybind_state.get_all_opkernel_def()
    ]
